import { describe, keyOf } from "../api/ref.ts";
import { listSome } from "../api/text.ts";
import { readRules, type Templated } from "../model/workload/rules.ts";
import type { Manager } from "../runtime/manager.ts";
import { blocked, type Condition, isLeftAlone, pending } from "../runtime/result.ts";
import { gravestBy, itemOf } from "./items.ts";
import { isWorkload, type PodCensus } from "./pod_census.ts";
import type { Item, WithPods } from "./schema.ts";

/** A workload that has one of these reasons and no old pod must become healthy on the new value to count as done. */
const ON_TRIAL = ["Soaking", "Crashing", "CannotStart", "RolloutStalled", "RolloutTimedOut", "RolloutAborted"];

interface Outstanding {
  item: Item;
  /**
   * The UIDs of the workload's pods during this wait. They are kept because an orphaned pod no longer names its owner.
   */
  pods: Set<string>;
}

/**
 * The memory of one wait. An outstanding object stays outstanding until it is Current, or until it is deleted or has
 * left the chain and none of its pods remain. Becoming an advisory, or unreadable, does not clear it.
 */
export class Seen {
  readonly #outstanding = new Map<string, Outstanding>();
  /** The objects that were Current during this wait. If one fails later, it was not "unhealthy before". */
  readonly #wasCurrent = new Set<string>();
  readonly #wasOnTrial = new Set<string>();

  constructor(private readonly manager: Manager, private readonly pods: PodCensus) {}

  /** Notes the items of a trace. Returns one item for each object, with what earlier traces have left outstanding. */
  review(traced: WithPods<Item>[]): Item[] {
    for (const item of traced) if (item.state === "Current") this.#wasCurrent.add(keyOf(item));
    const inSight = new Map(gravestBy(traced, keyOf).map((item) => [keyOf(item), item]));
    const items = [...inSight].map(([key, item]) => this.#judge(key, item));
    for (const [key, outstanding] of this.#outstanding) {
      const condition = inSight.has(key) ? undefined : this.#outOfSight(outstanding);
      if (condition) items.push(itemOf(outstanding.item, condition));
    }
    return items;
  }

  #judge(key: string, traced: WithPods<Item>): Item {
    const item = itemOf(traced, traced);
    if (item.state === "Current") {
      this.#outstanding.delete(key);
      return item;
    }
    if (isLeftAlone(item)) {
      if (!this.#outstanding.has(key)) return item;
      const message =
        `It was outstanding earlier in this wait, and has not been shown to have the value. ${item.message}`;
      return { ...item, state: "Blocked", message, advisory: undefined };
    }
    // The workload controller calls a workload unhealthy only once no pod of it runs on another value.
    if (item.advisory === "unhealthy" && !this.#owesHealth(key, item)) {
      this.#outstanding.delete(key);
      return item;
    }
    if (ON_TRIAL.includes(item.reason ?? "") && !traced.pods?.length) this.#wasOnTrial.add(key);
    const pods = this.#outstanding.get(key)?.pods ?? new Set<string>();
    for (const { metadata } of isWorkload(item) ? this.pods.of(item) : []) pods.add(metadata.uid);
    this.#outstanding.set(key, { item, pods });
    return { ...item, advisory: undefined };
  }

  #owesHealth(key: string, item: Item): boolean {
    if (this.#wasCurrent.has(key)) return true;
    const workload = this.#wasOnTrial.has(key) && isWorkload(item) && this.manager.informers.find(item);
    return !!workload && !readRules(item.kind, workload as Templated, this.manager.settings).skip;
  }

  /** Why an object that the trace no longer lists is still outstanding, if it is. */
  #outOfSight({ item, pods: earlier }: Outstanding): Condition | undefined {
    const { namespace } = item;
    const informer = this.manager.informers.named(item.kind);
    const overLimit = this.manager.informers.quota.conditionIn(namespace);
    if (overLimit) return overLimit;
    const unreadable = (plural: string) =>
      blocked(
        "OutOfSight",
        `It was outstanding (${item.reason}) when keywake could last read ${plural}; its log gives the RBAC rule to grant`,
      );
    if (informer?.held && !informer.unserved && !informer.inScope(namespace)) return unreadable(informer.kind.plural);
    if (!isWorkload(item)) return undefined;
    if (earlier.size > 0 && !this.pods.covers(namespace)) return unreadable("pods");

    const object = this.manager.informers.find(item);
    const deleted = object === undefined || object.metadata.deletionTimestamp !== undefined;
    // A workload that has only left the chain may have new pods. Those never read the source, so only earlier ones
    // count.
    const own = this.pods.of(item).filter(({ metadata }) => deleted || earlier.has(metadata.uid));
    const orphans = this.pods.orphansAmong(namespace, earlier);
    const names = [...own, ...orphans].map(({ metadata }) => metadata.name).sort();
    if (names.length === 0) return undefined;
    const [what, fix] = deleted
      ? ["was deleted", "delete them if they stay"]
      : ["no longer depends on the source", `restart ${describe(item)}`];
    return pending(
      "PodsRemain",
      `It ${what}, but these pods may still run on the old value: ${listSome(names)}; ${fix}`,
    );
  }
}
