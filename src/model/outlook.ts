import type { Caches } from "../runtime/reconciler.ts";
import type { Change, ChangeSummary, Condition } from "../runtime/result.ts";
import { heldCopy } from "./staging/conditions.ts";
import { awaitsTurn } from "./staging/staged_copy.ts";
import { CUT_OFF, offerTo } from "./staging/supply.ts";
import { isOffer, type Offer, type Step } from "./step.ts";

/** What keywake will do to a copy or a template's target. */
export interface Outlook {
  change?: Change;
  /** Why the object will still differ from its source after the change. */
  condition?: Condition;
  /** Why a template above the object does not render. */
  failure?: Condition;
  /** Why staging withholds the source's present value. `postponed` is the change that the object's turn will bring. */
  held?: Condition;
  postponed?: ChangeSummary[];
}

export async function outlookFor(caches: Caches, step: Step): Promise<Outlook> {
  const { offer, staged } = await offerTo(caches, step);
  if (offer && !isOffer(offer)) return { failure: offer };
  const planFor = (offer: Offer | undefined) => {
    const { edit, condition } = offer ? step.plan(offer) : {};
    const refusal = edit && step.refusal?.(edit);
    if (refusal) return { condition: refusal };
    return { change: offer && edit && step.change(offer, edit), condition };
  };
  const copy = staged === CUT_OFF ? undefined : staged;
  const waiting = copy?.shares.find(awaitsTurn);
  const later = waiting && planFor(copy?.release(waiting, "")).change;
  return {
    ...planFor(offer),
    held: staged && heldCopy(staged),
    postponed: later && [{ ...later, detail: `${later.detail}; in its turn` }],
  };
}
