import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { Kind } from "../api/kind.ts";
import type { Writes } from "../api/models.ts";
import type { KubeObject, Metadata } from "../api/object.ts";
import type { NamespacedName } from "../api/ref.ts";
import type { Permit } from "./client.ts";

export type Json = Record<string, unknown>;

/** Identifies the object, and the version of it, that a decision was made on. */
export type Preconditions = Pick<Metadata, "namespace" | "name" | "uid" | "resourceVersion">;

type Body = Json & { metadata?: Json };

/** One request that changes the cluster. Build it with `createWrite` or `patchWrite`, which check the body. */
export type Write =
  | { verb: "create"; kind: Kind; namespace: string; name: string; body: Body; dryRun?: boolean }
  /** `anyVersion`: only the UID has to match, for the second half of a change whose first half has been made. */
  | {
    verb: "patch";
    kind: Kind;
    preconditions: Preconditions;
    patch: Body;
    subresource?: "status";
    anyVersion?: boolean;
    dryRun?: boolean;
    /** For a write that is a user's and not the operator's. */
    fieldManager?: string;
  }
  | { verb: "delete"; kind: Kind; preconditions: Preconditions }
  /** A pod's deletion by the Eviction API, which keeps to its PodDisruptionBudget. Only the UID has to match. */
  | { verb: "evict"; kind: Kind; preconditions: Preconditions };

/** A body must fit its kind's model. Of a custom resource, which has none, only the metadata is checked. */
type Checked<B extends Body, Model> = B & Writes<B, Model> & Writes<B["metadata"], V1ObjectMeta>;

export function createWrite<Model, B extends Body>(
  kind: Kind<KubeObject, Model>,
  { namespace, name }: NamespacedName,
  body: Checked<B, Model>,
): Write & { verb: "create" } {
  return { verb: "create", kind, namespace, name, body };
}

/** A JSON merge patch, in which null removes a field. It fails with 409 if the object has changed meanwhile. */
export function patchWrite<Model, B extends Body>(
  kind: Kind<KubeObject, Model>,
  preconditions: Preconditions,
  body: Checked<B, Model>,
): Write & { verb: "patch" } {
  return { verb: "patch", kind, preconditions, patch: body };
}

export function targetOf(write: Write): NamespacedName {
  return write.verb === "create" ? write : write.preconditions;
}

export interface ReadOptions {
  /** Fetch the whole object even if its kind is cached as metadata only. */
  whole?: boolean;
  signal?: AbortSignal;
}

export interface ListOptions extends ReadOptions {
  /** Absent for the whole cluster. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Lists the objects as they were at this resourceVersion. The server answers 410 once it has compacted that. */
  at?: string;
}

export interface WatchOptions extends ListOptions {
  version: string;
  /** A silent connection is given up within this many milliseconds. */
  timeout: number;
}

export interface VersionOptions {
  /** Absent for the whole cluster. */
  namespace?: string;
  /** Ask how far the API server's watch cache is, and not etcd. */
  cached?: boolean;
  signal?: AbortSignal;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  version: string;
  object: unknown;
}

/** The API server, by kind. Objects come back raw, for the caller to transform. */
export interface Api {
  /** Finds the preferred version in which an optional kind is served, and uses it from then on. */
  discover(kind: Kind, signal?: AbortSignal): Promise<string | undefined>;
  apiVersionOf(kind: Kind): string;
  /** Resolves to `undefined` on the API server's own 404. */
  get(kind: Kind, namespace: string, name: string, options?: ReadOptions): Promise<unknown>;
  /** The whole object as of an earlier version; `undefined` if it did not exist, or that version is compacted. */
  getAt(kind: Kind, namespace: string, name: string, version: string): Promise<unknown>;
  /** Passes each object to `each` as it arrives, and resolves to the version of the list. */
  list(kind: Kind, options: ListOptions, each: (raw: unknown) => void): Promise<string>;
  /** The version that a list of the kind would have now, at the cost of reading one object. */
  latestVersion(kind: Kind, options: VersionOptions): Promise<string>;
  /** Resolves once the server has accepted the watch. */
  watch(kind: Kind, options: WatchOptions): Promise<AsyncIterable<WatchEvent>>;
  /**
   * Resolves to the server's reply, which after a create or a patch is the object. `silence` shortens the deadline,
   * in milliseconds.
   */
  write(write: Write, permit?: Permit, silence?: number): Promise<unknown>;
}
