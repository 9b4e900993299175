// Which value one copy of a staged source is to hold now.
import * as v from "valibot";
import { RELEASED, type Released, STAGING_FIELDS } from "../../api/annotations/staging.ts";
import type { Ref } from "../../api/ref.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Sync } from "../mirror/assign.ts";
import { changesData, type Offer, ownedKeys, planSync, type SyncContents } from "../mirror/sync.ts";
import type { Existing } from "../owned_data.ts";
import { contentDigest } from "../rotation/records.ts";
import type { Stage } from "./staging.ts";

/** One link of a chain, with what it holds. */
export interface Step {
  ref: Ref;
  task: Sync;
  existing: SyncContents["existing"];
}

/**
 * - `new`: the source's present value.
 * - `lastGood`: the last good one.
 * - `same`: what it has, since that is an earlier value whose turn had come, or the last good one is lost.
 */
export type Side = "new" | "lastGood" | "same";

/**
 * A copy at any depth below a staged source. Its values come from the top of the chain, through the rules of each link
 * and past what that link holds now. So each namespace can have its turn, whatever the order of the links.
 */
export class StagedCopy {
  readonly side: Side;
  /** The consumer for whom it got the source's present value, as `Deployment/web`. */
  readonly releasedFor: string | undefined;

  /** `above` runs from the source's own copy down to this one's source. */
  constructor(readonly stage: Stage, private readonly above: Step[], readonly step: Step) {
    const { existing } = step;
    const parsed = v.safeParse(STAGING_FIELDS.released, existing?.object.metadata.annotations[RELEASED]);
    const mark = parsed.success && stage.phase === "staged" && stage.key ? parsed.output : undefined;
    const valid = mark && existing && this.#markFor(mark.for, existing.content);
    this.releasedFor = mark && mark.source === valid?.source ? mark.for : undefined;
    this.side = this.#choose(mark !== undefined && mark.copy === valid?.copy);
  }

  /** Absent if it is to be left exactly as it is. */
  get offer(): Offer | undefined {
    const { side, step: { existing }, releasedFor } = this;
    if (side === "new") return releasedFor === undefined ? this.#offerOf("new") : this.release(releasedFor);
    if (side === "lastGood") return this.#offerOf("lastGood");
    if (existing?.policy.record === undefined) return undefined;
    // Its own values, so that a narrower list of keys still takes effect.
    const owned = ownedKeys(existing);
    const entries = new Map([...existing.content.entries].filter(([key]) => owned?.has(key) ?? true));
    return { offered: { ...existing.content, entries }, holders: [existing] };
  }

  /** The offer that gives it the new value, since it is this consumer's turn. */
  release(consumer: string): Offer {
    const offer = this.#offerOf("new");
    const content = this.#contentWith(this.step, offer.offered);
    return { ...offer, mark: content && JSON.stringify(this.#markFor(consumer, content)) };
  }

  /** What it would hold on one side; `undefined` if that is not known. */
  contentOn(side: "new" | "lastGood"): Fingerprint | undefined {
    if (side === "lastGood" && this.stage.lastGood === undefined) return undefined;
    return this.#contentWith(this.step, this.#offerOf(side).offered);
  }

  get awaitsTurn(): boolean {
    return this.side !== "new" && this.stage.phase === "staged";
  }

  /** Whether it lacks the values that it is to hold now, since the write is yet to come or cannot be made. */
  get lags(): boolean {
    const { offer, step: { ref, task, existing } } = this;
    const { edit, condition } = offer ? planSync(ref, { ...task, ...offer, existing }) : {};
    return changesData(edit) || (condition?.state === "Blocked" && this.side === "new");
  }

  #choose(holdsReleased: boolean): Side {
    const { stage: { phase, lastGood }, step: { ref, task, existing } } = this;
    if (phase === "open" || this.releasedFor !== undefined) return "new";
    if (phase === "rejected" && lastGood) return "lastGood";
    // The change may leave this copy's keys alone.
    const hasNew = existing && !changesData(planSync(ref, { ...task, ...this.#offerOf("new"), existing }).edit);
    return hasNew ? "new" : holdsReleased || !lastGood ? "same" : "lastGood";
  }

  #offerOf(side: "new" | "lastGood"): Offer {
    const { source, lastGood = source } = this.stage;
    const top: Existing = side === "new" ? source : lastGood;
    const offered = this.above.reduce((content, step) => this.#contentWith(step, content) ?? content, top.content);
    return { offered, holders: [top, ...this.above.flatMap(({ existing }) => existing ?? [])] };
  }

  #contentWith({ ref, task, existing }: Step, offered: Fingerprint): Fingerprint | undefined {
    return planSync(ref, { ...task, offered, existing }).edit?.content ?? existing?.content;
  }

  /** Whoever could forge a mark would get a value ahead of its turn, or keep one that is edited. */
  #markFor(consumer: string, content: Fingerprint): Released | undefined {
    const { stage: { key, source, lastGood }, step: { ref } } = this;
    const tag = (what: string, values: Fingerprint) =>
      key?.digest(ref, [what, consumer, lastGood?.record.seal, contentDigest(ref, values, key)]) ?? "";
    return key && { v: 1, for: consumer, source: tag("source", source.content), copy: tag("copy", content) };
  }
}
