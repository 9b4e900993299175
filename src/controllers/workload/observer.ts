import { PREFIX } from "../../api/annotations/field.ts";
import type { Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { compare, type Input, MOST_FOLLOWED } from "./baseline.ts";
import { type Consumer, refIn } from "./consumer.ts";
import type { Consumers } from "./consumers.ts";
import { type Followed, followedBy } from "./follow.ts";
import { inspect } from "./inspect.ts";
import { passagesOf, withSealedSlots } from "./passages.ts";
import type { PodWatches } from "./pod_watches.ts";
import type { Sources } from "./sources.ts";
import type { Standing } from "./standing.ts";

/** Gathers from the caches what the pure functions need to know of a consumer. */
export class Observer {
  constructor(
    private readonly settings: Settings,
    private readonly consumers: Consumers,
    private readonly sources: Sources,
    private readonly podWatches: PodWatches,
  ) {}

  followedBy(consumer: Consumer): Followed[] {
    const neighbours = this.sources.neighbours(consumer.ref.namespace);
    const followed = followedBy(consumer, neighbours, this.settings.compat.has("reloader"));
    // Deleted objects that a pattern once matched make room first.
    return followed.length <= MOST_FOLLOWED
      ? followed
      : followed.filter(({ id, read }) => read || neighbours.annotationsOf(id));
  }

  /** Whether it holds a slot, or some source limits or holds its restarts. */
  isStaged(consumer: Consumer): boolean {
    const { ref, rules } = consumer;
    if ((rules.baseline ?? this.consumers.history(consumer).lastBaseline)?.restart?.holding) return true;
    return rules.optedIn && this.followedBy(consumer).some(({ id }) => this.sources.gates(refIn(ref.namespace, id))[0]);
  }

  /** Resolves to a condition if nothing can be decided for the consumer now. */
  async observe(consumer: Consumer, key: DigestKey): Promise<Standing | Condition> {
    const { ref, rules, template, workload } = consumer;
    const followed = this.followedBy(consumer);
    if (followed.length > MOST_FOLLOWED) {
      const fix = `narrow its lists, or use ${PREFIX}restart-except`;
      return blocked("TooManyObjects", `It follows more than ${MOST_FOLLOWED} Secrets and ConfigMaps; ${fix}`);
    }
    const inputs: Input[] = [];
    for (const each of followed) inputs.push({ ...each, present: await this.#present(consumer, each) });
    const history = this.consumers.history(consumer);
    const stored = withSealedSlots(rules.baseline ?? history.lastBaseline, ref, key);
    const gates = await passagesOf({ consumer, followed, history, restart: stored?.restart }, this.sources, key);
    // A copy that arrived meanwhile would count neither as changed nor as behind, and its consumer would lose its turn.
    const hasMoved = ({ id, present }: Input) =>
      this.sources.find(refIn(ref.namespace, id))?.metadata.resourceVersion !== present?.version;
    if (gates.length > 0 && inputs.some(hasMoved)) return await this.observe(consumer, key);

    const [oldestPod] = this.podWatches.podsOf(ref).filter(({ leaving }) => !leaving)
      .map(({ metadata }) => metadata.creationTimestamp).sort();
    const podless = oldestPod === undefined && this.podWatches.pods.inScope(ref.namespace);
    // Only a restart ends the doubt about a rollout, so it would be reported for ever while none is made.
    const rolledAt = this.settings.restarts === "enforce" ? history.rolledAt : undefined;
    const evidence = { templateChange: history.templateChange, rolledAt, oldestPod, podless };
    const driftOf = (each: Input[]) => compare(consumer, stored, each, key, evidence);
    const seen = driftOf(inputs);
    const doomed = await this.#awaitingRepair(
      ref,
      inputs.filter(({ id }) => seen.changed.includes(id) && stored?.objects[id]),
    );
    // No pod should start on such a value, so it counts as absent: what comes after is compared with what was there.
    const drift = doomed.length === 0
      ? seen
      : driftOf(inputs.map((each) => doomed.includes(each) ? { ...each, present: undefined } : each));
    if (drift.changed.length > 0 && !this.podWatches.hasSynced && stored?.template !== template.hash) {
      return pending("Syncing", "keywake is reading its pods, to see whether they have the new value");
    }

    const now = performance.now();
    const { restartDebounce } = this.settings;
    if (drift.changed.length === 0) history.owesNothing();
    const signature = JSON.stringify(drift.current.objects);
    const wait = drift.changed.length === 0
      ? 0
      : history.wait(signature, restartDebounce, rules.reloader.pausePeriod, now);
    const { restart } = drift.kept;
    const healthyFor = history.healthySince === undefined ? undefined : now - history.healthySince;
    const sinceHealthLost = history.healthLostAt === undefined ? undefined : now - history.healthLostAt;
    const proven = restart?.at === history.provenRestart && (!restart?.holding || healthyFor !== undefined);
    const unproven = proven ? undefined : restart;
    const contentOf = (id: string) => {
      const data = refIn(ref.namespace, id);
      if (this.sources.inScope(data) && this.sources.find(data) === undefined) return null;
      return inputs.find((input) => input.id === id)?.present?.content;
    };
    const condition = workload === undefined
      ? noted("Watching", "It starts a Job for each change")
      : inspect(workload, template, { ...this.podWatches.around(ref), contentOf }, unproven !== undefined);
    return { consumer, followed, drift, gates, condition, wait, healthyFor, sinceHealthLost, unproven };
  }

  async #present({ ref: { namespace } }: Consumer, { id }: Followed): Promise<Input["present"]> {
    const ref = refIn(namespace, id);
    const object = this.sources.find(ref);
    if (object === undefined) return undefined;
    const content = await this.sources.content({ ref, object });
    const { resourceVersion: version, creationTimestamp: createdAt } = object.metadata;
    const interlude = this.sources.interludeOf(object);
    return { content, version, createdAt, justCreated: this.sources.wasJustCreated(object), interlude };
  }

  async #awaitingRepair({ namespace }: Ref, inputs: Input[]): Promise<Input[]> {
    const answers = await Promise.all(
      inputs.map(({ id, present }) => present && this.sources.isAwaitingRepair(refIn(namespace, id), present.content)),
    );
    return inputs.filter((_, at) => answers[at]);
  }
}
