import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import type { Write } from "../kube/api.ts";
import { perObject } from "../per_object.ts";
import type { Clock } from "../time.ts";
import type { Contents } from "./cache/contents.ts";
import type { Informer } from "./cache/informer.ts";
import type { Informers } from "./cache/informers.ts";
import type { Change, Condition, ObjectCondition, Result, Summary } from "./result.ts";

export const READ = ["get", "list", "watch"] as const;

/** One RBAC rule that a controller needs. */
export interface PolicyRule {
  kind: Kind;
  verbs: readonly (typeof READ[number] | "create" | "patch" | "delete" | "lock")[];
  subresource?: "status" | "eviction";
  /** The rule is needed in keywake's own namespace only. */
  ownNamespace?: boolean;
}

/** How the objects of one kind map to a controller's queue keys. */
export interface Watch<T extends KubeObject = KubeObject> {
  informer: Informer<T>;
  /** The controller sleeps while this kind is not served, or forbidden. */
  required?: boolean;
  /**
   * Runs the informer only while this is true; the controller works on while that cache fills. It is asked after every
   * event on any of the controller's watches, so it must be cheap.
   */
  while?(): boolean;
  /** The keys whose result depends on this object. On an update it is asked about both versions. */
  keys(object: T): Iterable<string>;
  /** Further keys that report on this object, but are woken by other keys' summaries and not by its events. */
  reporters?(object: T): Iterable<string>;
}

/** Lets watches of different kinds share one list. */
export function watch<T extends KubeObject>(declared: Watch<T>): Watch {
  return declared as unknown as Watch;
}

/** What every replica and the command line have for reading the cluster. */
export interface Caches {
  settings: Settings;
  informers: Informers;
  contents: Contents;
}

/** Creates something on first use and shares it among all readers of the same informers, so an index is built once. */
export function perCaches<T>(create: (caches: Caches) => T): (caches: Caches) => T {
  return perObject(create, ({ informers }) => informers);
}

/** Where a strict wait for an object stands. */
export interface Landing {
  /** The first cause of its not being over. It is `Blocked` if a person has to act. */
  obstacle?: Condition & {
    object: Ref;
    /** Something is not merely unhealthy, but may hold another value. */
    holdsOther: boolean;
    /** All that is outstanding only waits for its turn. */
    isRoutine?: boolean;
  };
  /** The workloads whose pods it has judged, as `keyOf` gives them. */
  judged: Set<string>;
}

export interface Context extends Caches {
  clock: Clock;
  /** The manager only makes a plan, perhaps inside a running operator, whose metrics it must leave alone. */
  dryRun?: boolean;
  /** Asks every controller, so only a prober may. With `afresh` it lists the cluster first, as a wait does. */
  landing(ref: Ref, afresh: boolean, signal: AbortSignal): Promise<Landing>;
  /**
   * The longest stall of any of the controller's keys, in milliseconds; 0 on a standby. A key is stalled while its
   * result has `stalledSince`, while a restart or a change with `warn` fails or is held back, and once such a change or
   * the key's evaluation has hung, or the evaluation has kept failing, for 10 s.
   */
  stalledFor(): number;
  /** Why the key's last reconcile could not write to objects, by `keyOf`. Empty on a standby. */
  failedWrites(key: string): ReadonlyMap<string, string>;
}

/** What came of a probe or an effect. Durations are in milliseconds. */
export interface LastCall<Output> {
  output: Output;
  /** The time since it ended. */
  age: number;
  /** The age at which a failed call is due again. It grows with each failure in a row. */
  retryAfter: number;
  /** A sequence number, to compare with another call's `failedAt`. */
  began: number;
}

export interface ProbeState<Output> {
  last?: LastCall<Output>;
  /** The sequence number at which the last call failed, whatever its input was; 0 if it did not. */
  failedAt: number;
  /** The key was triggered, and no call that began after that has ended yet. */
  triggered: boolean;
}

/** In milliseconds: the longest that one request to a server outside the cluster may take. */
export const OUTSIDE_DEADLINE = 10_000;

/** The impure half of a controller that works outside the cluster. */
export interface Prober<Input = unknown> {
  /** In milliseconds: where the backoff of failed calls stops growing. */
  longestRetry: number;
  /** The output of a probe that goes well. A plan for manifests goes on with it, and says so in `assumption`. */
  success?(inputVersion: string): { output: unknown; assumption: string };
  /** The other side's failure is an output. An exception fails the reconcile, and is not remembered. */
  call(input: Input, signal: AbortSignal): Promise<{ output: unknown; failed: boolean }>;
}

/** What the runtime remembers for a controller. On the leader only its workers change it. */
export interface View {
  /** Milliseconds since a result first listed this timer; 0 if none lists it. */
  elapsed(timer: string): number;
  /** When the key was last triggered, in epoch milliseconds, or 0. Kept while reconciles ask this or `lastCall`. */
  triggeredAt(): number;
  /** The last call of this name, if its input had this version. It is forgotten once no key's reconcile asks. */
  lastCall<Output>(name: string, inputVersion: string): ProbeState<Output>;
  /**
   * The leader's worker asks, and not a query. Only then may `observe` use what this process alone has seen, and only
   * to make a write: every answer comes from the cluster.
   */
  leads: boolean;
  /** Another key's last summary; `null` if it has none. `undefined` for a query, or while that key has work to do. */
  summaryOf<Data>(key: string): Summary<Data> | null | undefined;
  /**
   * The keys that have work to do, or were decided since an earlier call gave this `mark`. `keys` is absent if that is
   * not known, as for a query.
   */
  changedSince(mark: number | undefined): { keys?: string[]; mark: number };
  /** Observes and decides another key now, and applies nothing. */
  evaluate(key: string): Promise<Result>;
  /** Whether a restart that another key decided on may be in flight. */
  isRestarting(key: string): boolean;
  /** The API server's message, if it has just forbidden one of the reads that the result asked to `confirm`. */
  forbidden?: string;
}

/** The object that stands for a run, and the write that creates it unless it is there already. */
export interface Requested {
  object: Ref;
  write?: Write;
  /** Of a rotation, which has no object of its own. */
  number?: number;
}

/** One controller's rules. Traces and plans call `observe` and `decide` too, so neither may change anything. */
export interface Reconciler<Observed = unknown> {
  watches: Watch[];
  /** Reads what the decision needs. `undefined` means that there is nothing to do or report for the key. */
  observe(key: string, view: View): Observed | undefined | Promise<Observed | undefined>;
  /** A pure function. `now` is in epoch milliseconds. */
  decide(observed: Observed, now: number): Result;
  /**
   * A key in a namespace that is over its memory limit is not observed, and its object is `Blocked`. These are that
   * object's links to other namespaces, by which a trace from there finds it.
   */
  linksOverLimit?(key: string): ObjectCondition[];
  prober?: Prober;
  /** Keys to reconcile even while no watched object maps to them. */
  staticKeys?: string[];
  /** A trigger has the leader check something outside the cluster, so a standby's wait must not end before that. */
  readonly checksOnTrigger?: boolean;
  /** The run that a trigger of this very object asks for. A trigger of one of its sources asks for none. */
  requested?(ref: Ref): Promise<Requested | undefined>;
  /** Called for each change that was applied, for metrics. */
  applied?(change: Change): void;
}

export interface ControllerDefinition {
  name: string;
  /** A new leader lets this controller go through its keys once before the others start. */
  goesFirst?: boolean;
  /** How many of `--concurrency` one reconcile takes, for writes that cost the API server more than a Secret's. */
  weight?: number;
  rbac(settings: Settings): PolicyRule[];
  /** Imports the controller's code, so that a controller that is off costs no memory. */
  load(context: Context): Promise<Reconciler>;
}
