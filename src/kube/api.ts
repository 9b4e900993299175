import type { Kind } from "../api/kind.ts";
import type { Metadata } from "../api/object.ts";
import type { NamespacedName } from "../api/ref.ts";
import type { Permit } from "./client.ts";

export type Json = Record<string, unknown>;

/** What identifies the very object, at the very version, that a decision was made on. */
export type Preconditions = Pick<Metadata, "namespace" | "name" | "uid" | "resourceVersion">;

/** One request that changes the cluster. */
export type Write =
  | { verb: "create"; kind: Kind; namespace: string; name: string; body: Json & { metadata?: Json }; dryRun?: boolean }
  /** A JSON merge patch. It fails with 409 unless the object is still at the preconditions's version. */
  | {
    verb: "patch";
    kind: Kind;
    preconditions: Preconditions;
    patch: Json & { metadata?: Json };
    subresource?: "status";
  }
  | { verb: "delete"; kind: Kind; preconditions: Preconditions };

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
  namespace?: string | undefined;
  labelSelector?: string | undefined;
}

export interface WatchOptions extends ListOptions {
  version: string;
  /** A silent connection is given up within this many milliseconds. */
  timeout: number;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  version: string;
  object: unknown;
}

/** The API server, by kind. Objects come back raw, for the caller to trim. */
export interface Api {
  /** Finds the preferred version in which an optional kind is served, and uses it from then on. */
  discover(kind: Kind, signal?: AbortSignal): Promise<string | undefined>;
  apiVersionOf(kind: Kind): string;
  /** Resolves to `undefined` on the API server's own 404. */
  get(kind: Kind, namespace: string, name: string, options?: ReadOptions): Promise<unknown>;
  /** The whole object as of an earlier version; `undefined` if it did not exist, or the server no longer knows. */
  getAt(kind: Kind, namespace: string, name: string, version: string): Promise<unknown>;
  /** Hands over each object as it arrives, and resolves to the version of the list. */
  list(kind: Kind, options: ListOptions, each: (raw: unknown) => void): Promise<string>;
  /** Resolves once the server has accepted the watch. */
  watch(kind: Kind, options: WatchOptions): Promise<AsyncIterable<WatchEvent>>;
  /**
   * Resolves to the server's reply, which after a create or a patch is the object. `silence` shortens the deadline,
   * in milliseconds.
   */
  write(write: Write, permit?: Permit, silence?: number): Promise<unknown>;
}
