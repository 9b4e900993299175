import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import type { Write } from "../kube/api.ts";
import type { Contents } from "./cache/contents.ts";
import type { Informer } from "./cache/informer.ts";
import type { Informers } from "./cache/informers.ts";
import type { Change, ObjectCondition, Result } from "./result.ts";

export type Verb = "get" | "list" | "watch" | "create" | "patch" | "delete";

export const READ: readonly Verb[] = ["get", "list", "watch"];

/** One RBAC rule that a controller needs. */
export interface PolicyRule {
  kind: Kind;
  verbs: readonly Verb[];
  subresource?: "status";
  /** It is needed in keywake's own namespace only. */
  ownNamespace?: boolean;
}

/** How the objects of one kind map to a controller's keys. */
export interface Watch<T extends KubeObject = KubeObject> {
  informer: Informer<T>;
  /** The controller sleeps while this kind is not served, or forbidden. */
  required?: boolean;
  /** The controller holds the informer itself while it needs it, and works on while that cache fills. */
  onDemand?: boolean;
  /** The keys whose result depends on this object. On a change it is asked about both versions. */
  keys(object: T): Iterable<string>;
}

/** Lets watches of different kinds share one list. */
export function watch<T extends KubeObject>(declared: Watch<T>): Watch {
  return declared as unknown as Watch;
}

export interface Context {
  settings: Settings;
  informers: Informers;
  contents: Contents;
  /** A live read of a whole object, for the rare change that needs more than the cache keeps. */
  read(kind: Kind, namespace: string, name: string): Promise<unknown>;
  /** The changes that other controllers mean to make to an object, however long they may take to make them. */
  upcoming(ref: Ref): Promise<Change[]>;
  /** For a change of result that no watch shows. */
  requeue(key: string): void;
}

/** The object that stands for a run, and the write that creates it unless it is there already. */
export interface Requested {
  object: Ref;
  write?: Write;
}

export interface Reconciler {
  watches: Watch[];
  /** Decides what should change, and changes nothing: it also runs on a standby, and beside the controller's own run. */
  evaluate(key: string): Promise<Result>;
  /** Keys that are due even while no watched object maps to them. */
  standingKeys?(): Iterable<string>;
  /** Told that a trigger asks for a key, so that it can look again at what it checks only on a timer. */
  triggered?(key: string): void;
  /** A trigger has the leader check something outside the cluster, so a standby's wait must not end before that. */
  readonly checksOnTrigger?: boolean;
  /** The run that a trigger of this very object asks for. A trigger of anything else that reaches it asks for none. */
  requested?(ref: Ref): Promise<Requested | undefined>;
  /** Told of each of its changes that was made. */
  applied?(change: Change): void;
  /** Told what the leader reports for a key, which includes the changes that it could not make. */
  reported?(key: string, conditions: readonly ObjectCondition[]): void;
  /** Told when this replica begins to lead. Until then it evaluated keys only when asked, so saw only some states. */
  elected?(): void;
  /** Told when the controller stops working, as on losing the Lease, after which its results are not kept current. */
  onStoppedLeading?(): void;
}

export interface ControllerDefinition {
  name: string;
  /** A new leader lets it go through its keys once before the others start. */
  goesFirst?: boolean;
  /** How many of `--concurrency` one of its reconciles takes, if its writes cost the API server more than a copy's. */
  weight?: number;
  rbac(settings: Settings): PolicyRule[];
  /** Loads the controller's code, which an installation without it then never does. */
  load(context: Context): Promise<Reconciler>;
}
