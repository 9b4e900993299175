import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import type { Kind } from "../api/kind.ts";
import { EVENT, SECRET } from "../api/kinds/core.ts";
import { keyOf, type NamespacedName } from "../api/ref.ts";
import {
  type Api,
  type Json,
  type ListOptions,
  type ReadOptions,
  targetOf,
  type WatchEvent,
  type WatchOptions,
  type Write,
} from "./api.ts";
import { ApiError } from "./errors.ts";
import { isMap, merged } from "./merge_patch.ts";

/** Far above any real version, so that caches treat a simulated write as the newest. */
const FIRST_VERSION = 10n ** 18n;

const StoredSchema = v.object({ metadata: v.object({ generation: v.optional(v.number(), 0) }) });

/**
 * Reads the real cluster, and simulates writes in memory. Controllers see each other's simulated writes, so a plan
 * includes knock-on changes.
 */
export class DryRunApi implements Api {
  /** `undefined` for a deleted object. */
  readonly #written = new Map<string, Json | undefined>();
  /** The error for each object whose last read failed. The operator may have RBAC rights that the user lacks. */
  readonly unread = new Map<string, unknown>();
  /** Told of each simulated write. `before` is only there for a patch or a `put`. */
  onWrite?: (key: string, before: unknown, after: Json | undefined) => void;
  /** What `put` has stored. */
  readonly #put: { kind: Kind; namespace: string; key: string }[] = [];
  #version = FIRST_VERSION;

  constructor(private readonly real: Omit<Api, "write">) {}

  readonly discover: Api["discover"] = (...args) => this.real.discover(...args);
  readonly apiVersionOf: Api["apiVersionOf"] = (...args) => this.real.apiVersionOf(...args);
  readonly getAt: Api["getAt"] = (...args) => this.real.getAt(...args);
  readonly latestVersion: Api["latestVersion"] = (...args) => this.real.latestVersion(...args);

  /** A cache that starts later must find what was `put`. It keeps the newer of two versions. */
  async list(kind: Kind, options: ListOptions, each: (raw: unknown) => void): Promise<string> {
    const version = await this.real.list(kind, options, each);
    for (const put of options.labelSelector || options.fieldSelector ? [] : this.#put) {
      const object = this.#written.get(put.key);
      if (object && put.kind === kind && put.namespace === (options.namespace ?? put.namespace)) each(object);
    }
    return version;
  }

  /** Stores a whole object as a user's write would, and returns it as the API server would. */
  put(kind: Kind, { namespace, name }: NamespacedName, before: Json | undefined, object: Json): Json {
    const key = keyOf({ kind: kind.kind, namespace, name });
    const generation = before && v.parse(StoredSchema, before).metadata.generation +
        Number(!isDeepStrictEqual(before.spec, object.spec));
    const metadata = {
      ...before ? { generation } : newMetadata({ namespace, name }),
      resourceVersion: String(this.#version++),
      managedFields: hasSameData(before, object) ? undefined : ownedBy("kubectl-client-side-apply"),
    };
    const after = merged(object, { metadata });
    this.#put.push({ kind, namespace, key });
    this.#written.set(key, after);
    this.onWrite?.(key, before, after);
    return after;
  }

  async get(kind: Kind, namespace: string, name: string, options?: ReadOptions): Promise<unknown> {
    const key = keyOf({ kind: kind.kind, namespace, name });
    if (kind === EVENT || this.#written.has(key)) return this.#written.get(key);
    try {
      const raw = await this.real.get(kind, namespace, name, options);
      this.unread.delete(key);
      return raw;
    } catch (error) {
      this.unread.set(key, error);
      throw error;
    }
  }

  /** Delivers nothing: a dry run works on the cluster as it was listed. */
  watch(_kind: Kind, { signal }: WatchOptions): Promise<AsyncIterable<WatchEvent>> {
    const silence = new ReadableStream<WatchEvent>({
      start: (stream) => signal?.addEventListener("abort", () => stream.close()),
    });
    return Promise.resolve(silence);
  }

  async write(write: Write): Promise<unknown> {
    const { kind } = write;
    if (kind === EVENT || ("dryRun" in write && write.dryRun)) return {};
    const { namespace, name } = targetOf(write);
    const key = keyOf({ kind: kind.kind, namespace, name });
    const isEdit = write.verb === "patch" || write.verb === "evict";
    const stored = isEdit ? await this.get(kind, namespace, name, { whole: true }) : undefined;
    const result = write.verb === "delete" ? undefined : resultOf(write, stored);
    const metadata = { resourceVersion: String(this.#version++), managedFields: ownership(write) };
    this.#written.set(key, result && merged(result, { metadata }));
    this.onWrite?.(key, stored, this.#written.get(key));
    return this.#written.get(key);
  }
}

/** Whether two versions of an object hold the same values. One that does not exist differs even from an empty one. */
export function hasSameData(a: unknown, b: unknown): boolean {
  return isMap(a) && isMap(b) &&
    ["data", "binaryData"].every((field) => isDeepStrictEqual(a[field] ?? {}, b[field] ?? {}));
}

function resultOf(write: Exclude<Write, { verb: "delete" }>, stored: unknown): Json {
  const { namespace, name } = targetOf(write);
  if (write.verb === "create") {
    const metadata = newMetadata({ namespace, name });
    return merged({ metadata, type: write.kind === SECRET ? "Opaque" : undefined }, write.body);
  }
  if (stored === undefined) throw new ApiError(404, "NotFound", `${write.kind.plural} "${name}" not found`);
  if (write.verb === "evict") return merged(stored, { metadata: { deletionTimestamp: new Date().toISOString() } });
  const generation = v.parse(StoredSchema, stored).metadata.generation + 1;
  return merged(merged(stored, write.patch), write.patch.spec === undefined ? {} : { metadata: { generation } });
}

function newMetadata(name: NamespacedName): Json {
  return { ...name, uid: crypto.randomUUID(), creationTimestamp: new Date().toISOString(), generation: 1 };
}

function ownership(write: Write): Json[] | undefined {
  const body = write.verb === "create" ? write.body : write.verb === "patch" ? write.patch : {};
  return body.data ?? body.binaryData ? ownedBy("keywake") : undefined;
}

/** Dates a write of data, as the API server would, since pods are judged by that time. */
function ownedBy(manager: string): Json[] {
  return [{ manager, time: new Date().toISOString(), fieldsV1: { "f:data": {} } }];
}
