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

/** The staged sources above an object, and the values that they offer it. */
export interface Supply {
  stages: Stage[];
  /** Some link on the way is a template. */
  isTemplated: boolean;
  offer(sideOf: (stage: Stage) => Side): Promise<Offer | Condition>;
}

/** Which value of one staged source an object is to hold. */
export interface Share {
  stage: Stage;
  /** `same`: the object keeps its data, since it got an earlier value in its turn, or the last good value is lost. */
  side: Side | "same";
  /** The consumer whose turn gave the object the source's present value, as `Deployment/web`. */
  releasedFor?: string;
  /** The object's content for each side of this source, with every other source on the side that is due. */
  offers: { new: Offer | Condition; lastGood?: Offer | Condition };
}

export function awaitsTurn({ side, stage }: Share): boolean {
  return side !== "new" && stage.phase === "staged";
}

/**
 * A copy or template target at any depth below staged sources. Its content is computed from the sources at the top, by
 * each link's rules, ignoring what the links between hold now. So namespaces can take their turns in any order.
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
        // A change that leaves this object's keys alone needs no turn.
        if (existing && isOffer(offers.new) && !changesData(step.plan(offers.new).edit)) return "new";
        // A template cannot keep an earlier value: the source no longer has it, so it cannot be rendered with other
        // inputs.
        return !stage.lastGood || (!isTemplated && turnWhere(stage, "copy", existing?.content)) ? "same" : "lastGood";
      };
      shares.push({ stage, side: sideOf(), releasedFor, offers });
    }
    return new StagedCopy(step, shares);
  }

  shareIn(source: Ref): Share | undefined {
    return this.shares.find(({ stage }) => sameRef(stage.source.ref, source));
  }

  /** What to write now. Absent to leave the object as it is; a condition if a template does not render. */
  get offer(): Offer | Condition | undefined {
    const { shares } = this;
    if (shares.some(({ side }) => side === "same")) return this.step.own();
    const lead = shares.find(({ side, stage, releasedFor }) => side !== sideDue(stage, releasedFor)) ?? shares[0];
    const offer = lead?.side === "lastGood" ? lead.offers.lastGood : lead?.offers.new;
    return isOffer(offer) ? this.#withReleased(offer, shares) : offer;
  }

  /**
   * The offer that releases a source's new value for this consumer. If it does not render, only the turn is recorded.
   */
  release(share: Share, consumer: string): Offer | undefined {
    const offer = isOffer(share.offers.new) ? share.offers.new : this.step.own();
    return offer &&
      this.#withReleased(offer, this.shares.map((each) => each === share ? { ...each, releasedFor: consumer } : each));
  }

  /** What the object would hold on one side; `undefined` if that is not known. */
  contentOn({ offers }: Share, side: Side): Fingerprint | undefined {
    const offer = offers[side];
    return isOffer(offer) ? this.#contentWith(offer) : undefined;
  }

  /** Whether the object lacks the values that it should hold now, because the write is pending or blocked. */
  get lags(): boolean {
    const { offer } = this;
    if (!isOffer(offer)) return offer !== undefined;
    const { edit, condition } = this.step.plan(offer);
    return changesData(edit) || (condition?.state === "Blocked" && this.shares.some(({ side }) => side === "new"));
  }

  #contentWith(offer: Offer): Fingerprint | undefined {
    return this.step.plan(offer).edit?.content ?? this.step.existing?.content;
  }

  #withReleased(offer: Offer, shares: Share[]): Offer {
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

/** Seals a turn. With a forged `released` annotation, a tenant could get a value early, or keep an edited one. */
function tag(
  ref: Ref,
  { key, lastGood }: Stage,
  what: string,
  consumer: string,
  content: Fingerprint,
): string | undefined {
  return key?.digest(ref, [what, consumer, lastGood?.record.seal, contentDigest(ref, content, key)]);
}
