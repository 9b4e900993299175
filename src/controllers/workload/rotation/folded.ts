// A staged rotation decides several times for each consumer, so a decision must not cost a look at all of them.
import { perObject } from "../../../per_object.ts";
import { inTurn } from "./stages.ts";
import type { Claim, ConsumerSummary } from "./summary.ts";

/** `null` for a consumer that has nothing to tell; `undefined` for one that has work to do. */
export type Known = ConsumerSummary | null | undefined;

/**
 * A rotation's consumers, with those that are done or far back in the line folded into groups. All in a group are alike
 * but for their names, so a stand-in is decided for them. The groups hold until one of their members changes.
 */
export class Folded {
  /** The consumers that are not in a group, and so are read for each decision. */
  readonly keys: string[] = [];
  readonly standIns: ConsumerSummary[];
  readonly #hidden = new Set<string>();

  /** `known` has the summary of each of `members`. Those in `apart` stay out of the groups. */
  constructor(root: string, members: readonly string[], known: Known[], apart: ReadonlySet<string>) {
    const foldable = known.filter((summary, at): summary is ConsumerSummary =>
      !apart.has(members[at] ?? "") && Boolean(summary && isOrdinary(summary, root))
    );
    // The front of the line stays apart. It lasts for √n turns, which balances folding anew against reading it.
    const waiting = foldable.flatMap((summary) => summary.turn?.claim ? [{ summary, claim: summary.turn.claim }] : [])
      .sort((a, b) => inTurn(a.claim, b.claim));
    const back = [...Map.groupBy(waiting, ({ claim }) => claim.ahead[0]?.key).values()].flatMap((line) =>
      line.slice(batchOf(line[0]?.claim) + Math.ceil(Math.sqrt(members.length))).map(({ summary }) => summary)
    );
    const folded = new Set([...foldable.filter(({ turn }) => !turn?.claim), ...back]);
    this.standIns = [...Map.groupBy(folded, shapeOf).values()]
      .flatMap(([first, ...alike]) => first ? [{ ...first, alike }] : []);
    for (const [at, key] of members.entries()) {
      const summary = known[at];
      if (summary ? folded.has(summary) : summary === null && !apart.has(key)) this.#hidden.add(key);
      else this.keys.push(key);
    }
  }

  hidesAny(keys: Iterable<string>): boolean {
    return Iterator.from(keys).some((key) => this.#hidden.has(key));
  }

  /** Whether those ahead of each stand-in take all its slots, so that no group's turn can come. `known` is of `keys`. */
  areAllWaiting(root: string, known: Known[]): boolean {
    const front = known.flatMap((summary) => summary && isOrdinary(summary, root) && summary.turn?.claim || []);
    return this.standIns.flatMap(({ turn }) => turn?.claim ?? []).every((claim) =>
      front.filter((each) => each.ahead[0]?.key === claim.ahead[0]?.key && inTurn(each, claim) < 0).length >=
        batchOf(claim)
    );
  }
}

/** Whether no record or condition of others names the consumer, and it needs at most one slot, in this root's chain. */
function isOrdinary({ statuses, turn, frozen, unknown }: ConsumerSummary, root: string): boolean {
  const claim = turn?.claim;
  const onlyWaits = !claim || (claim.held.length === 0 && claim.ahead.length === 1 && claim.ahead[0]?.root === root &&
    !claim.skip && !claim.onHold && !claim.wasUnhealthy);
  return onlyWaits && !frozen && !unknown &&
    statuses.every(({ step, trouble, tries, isUnvouched, keepsRejected }) =>
      (step === "moving" || step === "done") && !trouble && !tries && !isUnvouched && !keepsRejected
    );
}

/** All that a decision reads of an ordinary consumer whose turn does not come, except its name. */
const shapeOf = perObject(({ statuses, turn }: ConsumerSummary) =>
  JSON.stringify([
    statuses,
    turn?.pools.map(({ source, ...pool }) => [pool, source.metadata.resourceVersion]),
    turn?.claim && [turn.claim.ahead[0]?.key, turn.claim.isClosed, turn.claim.dueAt === 0],
  ])
);

function batchOf(claim: Claim | undefined): number {
  return claim?.ahead[0]?.batch ?? Infinity;
}
