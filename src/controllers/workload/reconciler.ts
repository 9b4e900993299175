import { invalid } from "../../api/issue.ts";
import { DATA_KINDS } from "../../api/kinds/core.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import { CLAIM } from "../../api/kinds/claim.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { counter, gauge } from "../../metrics.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import { DigestKey, Keyring, KEYRING_KEY } from "../../model/keyring.ts";
import {
  blocked,
  type Change,
  type Condition,
  issueConditions,
  noted,
  NOTHING,
  type ObjectCondition,
  type Result,
} from "../../runtime/result.ts";
import { TimeSlice } from "../../time.ts";
import { recordChange } from "./changes.ts";
import { type Consumer, idOf, refIn } from "./consumer.ts";
import { Consumers } from "./consumers.ts";
import { startingJob } from "./cron_job.ts";
import { decide, KEY_LOST, unfollowed } from "./decide.ts";
import { follow } from "./follow.ts";
import { readStaging } from "./gates.ts";
import { selects } from "./inspect.ts";
import { Observer } from "./observer.ts";
import { PodWatches } from "./pod_watches.ts";
import { Sources } from "./sources.ts";
import { planStages } from "./stages.ts";
import { needsStages, type Standing } from "./standing.ts";

/** The one key under which all restarts that need a slot are decided. */
const STAGES_KEY = "stages";
/** A pass over thousands of workloads lets other keys run this often, in milliseconds. */
const TIME_SLICE = 20;

const restarts = counter("restarts_total", "Workloads restarted, and Jobs started for CronJobs.", ["kind"]);
let stalledFor = () => 0;
gauge(
  "oldest_stalled_rotation_seconds",
  "Age of the oldest rotation that waits for an unhealthy workload, or for a write that fails.",
  [],
  (age) => age.set(stalledFor() / 1000),
);
const resets = counter("baselines_reset_total", "Baselines started afresh because the digest key was lost.");

/** A key is one consumer, or a source with a mistake in its stage annotations. */
export class WorkloadReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #consumers: Consumers;
  readonly #sources: Sources;
  readonly #observer: Observer;
  readonly #keyring: Keyring;
  /** The last pass over the stages found no slot held or wanted, so a workload's own events need not cause another. */
  #stagesIdle = false;

  constructor(private readonly context: Context) {
    const { settings, informers, contents } = context;
    stalledFor = () => context.stalledFor(STAGES_KEY);
    const podWatches = new PodWatches(informers);
    const consumers = this.#consumers = new Consumers(settings, informers);
    this.#sources = new Sources(context);
    this.#observer = new Observer(settings, consumers, this.#sources, podWatches);
    this.#keyring = new Keyring(settings, informers, contents);
    const optedIn = (refs: Ref[]) =>
      verdictKeys(refs.filter((ref) => consumers.optedIn.has(keyOf(ref))).flatMap((ref) => consumers.find(ref) ?? []));
    this.watches = [
      ...consumers.informers.map((informer) =>
        watch({
          informer,
          keys: (object) => {
            const consumer = consumers.consumer(informer.kind.kind, object);
            return this.#keysOf([consumer, ...consumers.borrowers(consumer.ref)], !this.#stagesIdle);
          },
        })
      ),
      ...this.#sources.informers.map((informer) =>
        watch({ informer, keys: (object) => this.#keysForData(informer.kind.kind, object) })
      ),
      this.#keyring.watch(() => [...consumers.optedIn, STAGES_KEY]),
      watch({
        informer: podWatches.pods,
        while: () => consumers.optedIn.size > 0,
        keys: (pod) => optedIn(podWatches.ownerOf(pod)),
      }),
      watch({
        informer: podWatches.claims,
        while: () => consumers.optedIn.size > 0,
        keys: (claim) => optedIn(podWatches.podsOf(refTo(CLAIM.kind, claim)).flatMap((pod) => podWatches.ownerOf(pod))),
      }),
      watch({
        informer: podWatches.services,
        while: () => consumers.optedIn.size > 0,
        keys: (service) =>
          verdictKeys(
            consumers.optedInWithin(service.metadata.namespace).filter(({ template }) =>
              selects(service, template.labels)
            ),
          ),
      }),
    ];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    if (key === KEYRING_KEY) return this.#keyring.evaluate(this.#consumers.optedIn.size > 0);
    if (key === STAGES_KEY) return await this.#evaluateStages();
    const ref = refOf(key);
    if (DATA_KINDS.some(({ kind }) => kind === ref.kind)) {
      const source = this.#sources.find(ref);
      return { changes: [], conditions: source ? issueConditions(ref, invalid(readStaging(source).problems)) : [] };
    }
    const consumer = this.#consumers.find(ref);
    if (consumer === undefined || consumer.object.metadata.deletionTimestamp !== undefined) return NOTHING;
    if (ref.kind === JOB.kind) return { changes: [], conditions: jobFindings(consumer) };
    const result = await this.#evaluateConsumer(consumer);
    return { ...result, conditions: [...issueConditions(ref, consumer.rules.issues), ...result.conditions] };
  }

  applied({ action, object, event }: Change): void {
    if (action === "restart") restarts.inc({ kind: object.kind });
    if (event?.reason === KEY_LOST) resets.inc();
  }

  onStoppedLeading(): void {
    this.#consumers.forgetWaits();
    this.#sources.forgetWaits();
  }

  async #evaluateConsumer(consumer: Consumer): Promise<Result> {
    const { ref, rules, workload } = consumer;
    const { settings, requeue } = this.context;
    if (rules.invalid) {
      return this.#stopped(
        consumer,
        blocked("InvalidAnnotation", "It has an annotation that is not valid; its Events give the fix"),
      );
    }
    if (rules.optedIn && !workload && !settings.triggerCronjobs) {
      const message =
        "Its next Job reads the new values anyway; to start one on each change, run keywake with --trigger-cronjobs";
      const own = { object: ref, ...noted("CronJobNotTriggered", message), warn: ref };
      return { changes: [], conditions: [own, ...unfollowed(consumer)] };
    }
    if (!rules.optedIn) {
      // Left in place, it would restart the workload for old changes on the day that it opts in again.
      const mayWrite = rules.hasBaseline && (workload || settings.triggerCronjobs);
      const changes = mayWrite ? [recordChange(consumer, undefined, "it has opted out, so its baseline goes")] : [];
      return { changes, conditions: unfollowed(consumer) };
    }

    const key = await this.#keyring.key();
    if (!(key instanceof DigestKey) && key.state === "Pending") requeue(KEYRING_KEY);
    const standing = key instanceof DigestKey ? await this.#observer.observe(consumer, key) : key;
    if ("state" in standing) return this.#stopped(consumer, standing, standing.state === "Blocked");
    if (this.#stagesIdle && settings.restarts === "enforce" && needsStages(standing)) requeue(STAGES_KEY);
    const result = decide(standing, settings.restarts, new Date());
    const [change] = result.changes;
    if (workload || change?.action !== "restart") return result;
    return { ...result, changes: [startingJob(change as never, standing)] };
  }

  /** Nothing is done for the consumer, and every rotation that reaches it says why. */
  #stopped(consumer: Consumer, condition: Condition, warn = false): Result {
    const { ref, template } = consumer;
    const ids = new Set([...template.references.map(idOf), ...this.#observer.followedBy(consumer).map(({ id }) => id)]);
    const links = [...ids].map((id): ObjectCondition => ({
      object: ref,
      source: refIn(ref.namespace, id),
      ...condition,
    }));
    return { changes: [], conditions: [...warn ? [{ object: ref, ...condition, warn: ref }] : [], ...links] };
  }

  async #evaluateStages(): Promise<Result> {
    this.#stagesIdle = false;
    const key = await this.#keyring.key();
    if (this.context.settings.restarts !== "enforce" || !(key instanceof DigestKey)) {
      return NOTHING;
    }
    const standings: Standing[] = [];
    const slice = new TimeSlice(this.context.clock, TIME_SLICE);
    for (const each of [...this.#consumers.optedIn]) {
      if (slice.over) await slice.yield();
      const consumer = this.#consumers.find(refOf(each));
      if (!consumer?.workload || consumer.object.metadata.deletionTimestamp) continue;
      if (!this.#observer.isStaged(consumer)) continue;
      const standing = await this.#observer.observe(consumer, key);
      // Without one consumer the slots cannot be counted; the pods' cache wakes this key when it has synced.
      if ("state" in standing && standing.state === "Pending") return NOTHING;
      if (!("state" in standing)) standings.push(standing);
    }
    const plan = planStages(standings, new Date());
    this.#stagesIdle = !standings.some(needsStages);
    return plan;
  }

  #keysOf(consumers: Consumer[], withStages = true): string[] {
    const concerned = consumers.filter(({ ref, rules }) => ref.kind !== JOB.kind || rules.optedIn);
    const staged = withStages && concerned.some((each) => this.#observer.isStaged(each));
    return [...concerned.map(({ ref }) => keyOf(ref)), ...staged ? [STAGES_KEY] : []];
  }

  #keysForData(kind: string, object: KubeObject): string[] {
    const ref = refTo(kind, object);
    const { values, problems } = readStaging(object);
    const isGate = problems.length > 0 || Object.keys(values).length > 0;
    // A source that is back releases what its copies held while it was gone.
    const mayGovern = isGate || this.context.settings.defaultRolloutBatch !== undefined;
    const governs = (mayGovern || this.#sources.wasJustCreated(object)) && this.#consumers.optedIn.size > 0;
    const reached = governs ? this.#sources.withCopies(ref) : [ref];
    const consumers = reached.flatMap((data) =>
      this.#consumers.around(data).filter((consumer) =>
        consumer.template.references.some((each) => idOf(each) === idOf(data)) ||
        follow(consumer, idOf(data), undefined, false)
      )
    );
    return [...problems.length > 0 ? [keyOf(ref)] : [], ...isGate ? [STAGES_KEY] : [], ...this.#keysOf(consumers)];
  }
}

/** For what can change only a condition. The stages, which go through every gated consumer, need only their holders'. */
function verdictKeys(consumers: Consumer[]): string[] {
  const holding = consumers.some(({ rules }) => rules.baseline?.restart?.holding);
  return [...consumers.map(({ ref }) => keyOf(ref)), ...holding ? [STAGES_KEY] : []];
}

function jobFindings({ ref, rules, object }: Consumer): ObjectCondition[] {
  // A CronJob's Jobs inherit its pod template, annotations and all.
  if (!rules.optedIn || object.metadata.ownerReferences?.some(({ kind }) => kind === CRON_JOB.kind)) return [];
  const message = "A Job is never deleted or run again for a change; remove the annotation, or use a CronJob";
  return [{ object: ref, ...noted("JobNotRestarted", message), warn: ref }];
}
