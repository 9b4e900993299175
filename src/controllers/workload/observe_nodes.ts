import type { Baseline, CachedObject } from "../../api/annotations/restart.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { type Consumer, type Id, refIn } from "../../model/workload/consumer.ts";
import { isProven } from "../../model/workload/proven.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { Drift } from "./baseline.ts";
import type { Consumers } from "./consumers.ts";
import type { Input } from "./entry.ts";
import { NodeUses } from "./node_uses.ts";
import type { Pods } from "./pods.ts";
import { onStaleNodes, recordOf, staleCondition } from "./stale_nodes.ts";
import type { Dependency } from "./state.ts";

/** Finds a workload's pods whose kubelets may serve an immutable object that has been replaced. */
export class NodeObserver {
  readonly #uses: NodeUses;

  constructor(private readonly context: Context, private readonly consumers: Consumers, private readonly pods: Pods) {
    this.#uses = new NodeUses(context, (ref) => consumers.hasCached(ref));
  }

  /** Also brings the records in the drift's baselines up to date. `remembered`: with what this process has seen. */
  observe(consumer: Consumer, stored: Baseline | undefined, inputs: Input[], drift: Drift, remembered: boolean) {
    const stale = new Map<Id, Dependency["stale"]>();
    const [kept, current]: [Record<Id, CachedObject>, Record<Id, CachedObject>] = [{}, {}];
    for (const input of consumer.workload ? inputs.filter(({ read }) => read) : []) {
      const { id, existing } = input;
      const [own, entry] = [stored?.cached?.[id], drift.present[id]];
      if (!existing || !entry?.digest || input.awaitsRepair) {
        if (own) kept[id] = current[id] = own;
        continue;
      }
      const ref = refIn(consumer.ref.namespace, id);
      const { uid, createdAt, content } = existing;
      const present = { id, uid, createdAt, content, digest: entry.digest };
      const uses = () => this.#uses.of(ref, remembered);
      const record = recordOf(present, {
        own,
        baselined: stored?.objects[id]?.digest,
        peers: () => this.consumers.staleRecordsOf(ref),
        wasOutlived: remembered && this.#uses.knows(ref),
        uses,
      });
      if (record === undefined) continue;
      current[id] = record;
      // The first release's entries have no times, and an upgrade writes nothing.
      if (own || record.replaced || drift.kept.objects[id]?.since !== undefined) kept[id] = record;

      // The others are known to be old, and their replacements may go to other nodes.
      const seemsNew = (pod: Pod) => !pod.ended && isProven(pod, entry, input);
      const pods = onStaleNodes(this.pods.of(consumer.ref), present, record).filter(seemsNew);
      const condition = staleCondition(id, pods, uses, this.context.clock.now());
      if (condition && !input.muted) stale.set(id, { pods, condition });
    }
    const recording = (baseline: Baseline, records: Baseline["cached"] = {}) =>
      Object.keys(records).length > 0 || baseline.cached
        ? { ...baseline, cached: Object.keys(records).length > 0 ? records : undefined }
        : baseline;
    return {
      stale,
      drift: { ...drift, kept: recording(drift.kept, kept), current: recording(drift.current, current) },
    };
  }
}
