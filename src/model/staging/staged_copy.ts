// Which values an object below a staged source is to hold now.
import * as v from "valibot";
import { RELEASED, type Released, STAGING_FIELDS, type Turn } from "../../api/annotations/staging.ts";
import { type Ref, sameRef } from "../../api/ref.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Condition } from "../../runtime/result.ts";
import { changesData } from "../owned_data.ts";
import { contentDigest } from "../rotation/records.ts";
import { isOffer, type Offer, type Step } from "../step.ts";
import type { Stage } from "./staging.ts";

/** A staged source's present value, or its last good one. */
export type Side = "new" | "lastGood";

/** What comes down a chain from its staged sources. */
export interface Supply {
  stages: Stage[];
  /** Some link on the way is a template. */
  isTemplated: boolean;
  offer(sideOf: (stage: Stage) => Side): Promise<Offer | Condition>;
}

/** How an object stands towards one staged source. */
export interface Share {
  stage: Stage;
  /** `same`: what it has, since that is an earlier value whose turn had come, or the last good one is lost. */
  side: Side | "same";
  /** The consumer for whom it got the source's present value, as `Deployment/web`. */
  releasedFor?: string;
  /** What it is offered on each side, while every other source gives what is due. */
  offers: { new: Offer | Condition; lastGood?: Offer | Condition };
}

export function awaitsTurn({ side, stage }: Share): boolean {
  return side !== "new" && stage.phase === "staged";
}

/**
 * A copy or a template's target, at any depth below staged sources. Its values come from the top, through the rules of
 * each link and past what that link holds now. So each namespace can have its turn, whatever the order of the links.
 */
export class StagedCopy {
  private constructor(readonly step: Step, readonly shares: Share[]) {}

  static async of(step: Step, { stages, isTemplated, offer }: Supply): Promise<StagedCopy> {
    const { ref, existing } = step;
    const parsed = v.safeParse(STAGING_FIELDS.released, existing?.object.metadata.annotations[RELEASED]);
    const turns: Turn[] = parsed.success ? [parsed.output, ...parsed.output.more ?? []] : [];
    const turnWhere = (stage: Stage, what: "source" | "copy", content?: Fingerprint) =>
      turns.find((turn) =>
        stage.phase === "staged" && content && turn[what] === tag(ref, stage, what, turn.for, content)
      );
    const released = new Map(stages.map((stage) => [stage, turnWhere(stage, "source", stage.source.content)?.for]));

    const shares: Share[] = [];
    for (const [stage, releasedFor] of released) {
      const on = (side: Side) => offer((each) => each === stage ? side : sideDue(each, released.get(each)));
      const offers = {
        new: await on("new"),
        lastGood: stage.phase !== "open" && stage.lastGood ? await on("lastGood") : undefined,
      };
      const sideOf = (): Share["side"] => {
        if (stage.phase === "open" || releasedFor !== undefined) return "new";
        if (stage.phase === "rejected" && stage.lastGood) return "lastGood";
        // The change may leave this object's keys alone.
        if (existing && isOffer(offers.new) && !changesData(step.plan(offers.new).edit)) return "new";
        // An earlier value is gone from its source, so a template could not mix it with other inputs.
        return !stage.lastGood || (!isTemplated && turnWhere(stage, "copy", existing?.content)) ? "same" : "lastGood";
      };
      shares.push({ stage, side: sideOf(), releasedFor, offers });
    }
    return new StagedCopy(step, shares);
  }

  shareIn(source: Ref): Share | undefined {
    return this.shares.find(({ stage }) => sameRef(stage.source.ref, source));
  }

  /** Absent if it is to be left exactly as it is. A condition says why a template gives nothing. */
  get offer(): Offer | Condition | undefined {
    const { shares } = this;
    if (shares.some(({ side }) => side === "same")) return this.step.own();
    const lead = shares.find(({ side, stage, releasedFor }) => side !== sideDue(stage, releasedFor)) ?? shares[0];
    const offer = lead?.side === "lastGood" ? lead.offers.lastGood : lead?.offers.new;
    return isOffer(offer) ? this.#marked(offer, shares) : offer;
  }

  /** The offer that gives it a source's new value in this consumer's turn. If that does not render, only the turn. */
  release(share: Share, consumer: string): Offer | undefined {
    const offer = isOffer(share.offers.new) ? share.offers.new : this.step.own();
    return offer &&
      this.#marked(offer, this.shares.map((each) => each === share ? { ...each, releasedFor: consumer } : each));
  }

  /** What it would hold on one side; `undefined` if that is not known. */
  contentOn({ offers }: Share, side: Side): Fingerprint | undefined {
    const offer = offers[side];
    return isOffer(offer) ? this.#contentWith(offer) : undefined;
  }

  /** Whether it lacks the values that it is to hold now, since the write is yet to come or cannot be made. */
  get lags(): boolean {
    const { offer } = this;
    if (!isOffer(offer)) return offer !== undefined;
    const { edit, condition } = this.step.plan(offer);
    return changesData(edit) || (condition?.state === "Blocked" && this.shares.some(({ side }) => side === "new"));
  }

  #contentWith(offer: Offer): Fingerprint | undefined {
    return this.step.plan(offer).edit?.content ?? this.step.existing?.content;
  }

  #marked(offer: Offer, shares: Share[]): Offer {
    const content = shares.some(({ releasedFor }) => releasedFor !== undefined) ? this.#contentWith(offer) : undefined;
    const { ref } = this.step;
    const [first, ...more] = shares.flatMap(({ stage, releasedFor: consumer }): Turn[] =>
      consumer === undefined || !content || !stage.key ? [] : [{
        for: consumer,
        source: tag(ref, stage, "source", consumer, stage.source.content) ?? "",
        copy: tag(ref, stage, "copy", consumer, content) ?? "",
      }]
    );
    if (first === undefined) return offer;
    return {
      ...offer,
      mark: JSON.stringify({ v: 1, ...first, more: more.length > 0 ? more : undefined } satisfies Released),
    };
  }
}

function sideDue({ phase, lastGood }: Stage, releasedFor: string | undefined): Side {
  return phase === "open" || releasedFor !== undefined || !lastGood ? "new" : "lastGood";
}

/** Whoever could forge a mark would get a value ahead of its turn, or keep one that is edited. */
function tag(
  ref: Ref,
  { key, lastGood }: Stage,
  what: string,
  consumer: string,
  content: Fingerprint,
): string | undefined {
  return key?.digest(ref, [what, consumer, lastGood?.record.seal, contentDigest(ref, content, key)]);
}
