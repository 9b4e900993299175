import { PREFIX } from "../../api/annotations/field.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { awaitsRepair } from "../../model/mirror/repair.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import type { Context, View } from "../../runtime/reconciler.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { compare, type Input, MOST_FOLLOWED } from "./baseline.ts";
import { bindingsOf, withSealedSlots } from "./bindings.ts";
import { Consumers } from "./consumers.ts";
import { inspect } from "./inspect.ts";
import { Pods } from "./pods.ts";
import { Sources } from "./sources.ts";
import type { WorkloadState } from "./state.ts";
import { Waits } from "./waits.ts";

/** Reads one consumer's state from the caches. Digests are computed here, where a pass over thousands can yield. */
export class StateObserver {
  readonly pods: Pods;
  readonly consumers: Consumers;
  readonly sources: Sources;

  constructor(private readonly context: Context) {
    this.pods = new Pods(context.informers);
    this.consumers = new Consumers(context);
    this.sources = new Sources(context);
  }

  /** Whether the consumer holds a slot, or some source limits or holds its restarts. */
  isStaged(consumer: Consumer): boolean {
    const { ref, rules } = consumer;
    if ((rules.baseline ?? this.consumers.history(consumer).lastBaseline)?.restart?.holding) return true;
    return rules.optedIn &&
      this.sources.followedBy(consumer).some(({ id }) => this.sources.policies(refIn(ref.namespace, id))[0]);
  }

  /** Resolves to a condition if nothing can be decided for the consumer now. */
  async observe(consumer: Consumer, key: DigestKey, view: View): Promise<WorkloadState | Condition> {
    const { sources, sources: { lineage }, pods, context: { settings, clock } } = this;
    const { ref, rules, template, workload } = consumer;
    const followed = sources.followedBy(consumer);
    if (followed.length > MOST_FOLLOWED) {
      const fix = `narrow its lists, or use ${PREFIX}restart-except`;
      return blocked("TooManyObjects", `It follows more than ${MOST_FOLLOWED} Secrets and ConfigMaps; ${fix}`);
    }
    const inputs: Input[] = [];
    for (const each of followed) inputs.push({ ...each, existing: await sources.read(refIn(ref.namespace, each.id)) });
    const history = this.consumers.history(consumer);
    const stored = withSealedSlots(rules.baseline ?? history.lastBaseline, ref, key);
    const waits = new Waits(view, consumer);
    const policies = await bindingsOf({ consumer, followed, waits, restart: stored?.restart }, sources, key);
    // A copy that arrived meanwhile would count neither as changed nor as behind, and its consumer would lose its turn.
    const hasMoved = ({ id, existing }: Input) =>
      lineage.find(refIn(ref.namespace, id))?.metadata.resourceVersion !== existing?.version;
    if (policies.length > 0 && inputs.some(hasMoved)) return await this.observe(consumer, key, view);

    const [oldestPod] = pods.of(ref).filter(({ leaving }) => !leaving)
      .map(({ metadata }) => metadata.creationTimestamp).sort();
    const podless = oldestPod === undefined && pods.informer.inScope(ref.namespace);
    // A rollout that may have begun on an edited copy is cleared only by a restart, which `observe` mode never makes.
    const rolledAt = settings.restarts === "enforce" ? history.rolledAt : undefined;
    const evidence = { templateChange: history.templateChange, rolledAt, oldestPod, podless };
    const driftOf = (each: Input[]) => compare(consumer, stored, each, key, evidence);
    const seen = driftOf(inputs);
    const pendingRepair = new Set<string>();
    for (const { id, existing } of inputs.filter(({ id }) => seen.changed.includes(id) && stored?.objects[id])) {
      if (existing && await awaitsRepair(this.context, refIn(ref.namespace, id), existing.content)) {
        pendingRepair.add(id);
      }
    }
    // No pod should start on an edit that keywake is about to overwrite, so such a copy counts as absent.
    const drift = pendingRepair.size === 0
      ? seen
      : driftOf(inputs.map((each) => pendingRepair.has(each.id) ? { ...each, existing: undefined } : each));
    if (drift.changed.length > 0 && !pods.hasSynced && stored?.template !== template.hash) {
      return pending("Syncing", "keywake is reading its pods, to see whether they have the new value");
    }

    const since = (time: number | undefined) => time === undefined ? undefined : clock.monotonic() - time;
    const { restart } = drift.kept;
    const healthyFor = since(history.healthySince);
    const recovered = restart?.at === history.healthyAfter && (!restart?.holding || healthyFor !== undefined);
    const recoveringFrom = recovered ? undefined : restart;
    const contentOf = (id: string) => {
      const data = refIn(ref.namespace, id);
      if (lineage.inScope(data) && lineage.find(data) === undefined) return null;
      return inputs.find((input) => input.id === id)?.existing?.content;
    };
    return {
      consumer,
      followed,
      drift,
      policies,
      condition: workload === undefined
        ? noted("Watching", "It starts a Job for each change")
        : inspect(workload, template, { ...pods.environmentOf(ref), contentOf }, recoveringFrom !== undefined),
      wait: drift.changed.length === 0 ? 0 : waits.forRestart(drift.current.objects, settings.restartDebounce),
      timers: waits.timers,
      healthyFor,
      sinceHealthLost: since(history.healthLostAt),
      recoveringFrom,
    };
  }
}
