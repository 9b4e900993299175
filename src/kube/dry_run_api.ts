import * as v from "valibot";
import type { Kind } from "../api/kind.ts";
import { EVENT, SECRET } from "../api/kinds/core.ts";
import { keyOf } from "../api/ref.ts";
import {
  type Api,
  type Json,
  type ReadOptions,
  targetOf,
  type WatchEvent,
  type WatchOptions,
  type Write,
} from "./api.ts";
import { ApiError } from "./errors.ts";
import { merged } from "./merge_patch.ts";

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
  #version = FIRST_VERSION;

  constructor(private readonly real: Omit<Api, "write">) {}

  readonly discover: Api["discover"] = (...args) => this.real.discover(...args);
  readonly apiVersionOf: Api["apiVersionOf"] = (...args) => this.real.apiVersionOf(...args);
  readonly getAt: Api["getAt"] = (...args) => this.real.getAt(...args);
  readonly list: Api["list"] = (...args) => this.real.list(...args);
  readonly latestVersion: Api["latestVersion"] = (...args) => this.real.latestVersion(...args);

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
    const result = write.verb === "delete" ? undefined : await this.#resultOf(write);
    const metadata = { resourceVersion: String(this.#version++), managedFields: ownership(write) };
    this.#written.set(key, result && merged(result, { metadata }));
    return this.#written.get(key);
  }

  async #resultOf(write: Exclude<Write, { verb: "delete" }>): Promise<Json> {
    const { namespace, name } = targetOf(write);
    if (write.verb === "create") {
      const creationTimestamp = new Date().toISOString();
      const metadata = { namespace, name, uid: crypto.randomUUID(), creationTimestamp, generation: 1 };
      return merged({ metadata, type: write.kind === SECRET ? "Opaque" : undefined }, write.body);
    }
    const stored = await this.get(write.kind, namespace, name, { whole: true });
    if (stored === undefined) throw new ApiError(404, "NotFound", `${write.kind.plural} "${name}" not found`);
    if (write.verb === "evict") return merged(stored, { metadata: { deletionTimestamp: new Date().toISOString() } });
    const generation = v.parse(StoredSchema, stored).metadata.generation + 1;
    return merged(merged(stored, write.patch), write.patch.spec === undefined ? {} : { metadata: { generation } });
  }
}

/** Dates a write of data, as the API server would, since pods are judged by that time. */
function ownership(write: Write): Json[] | undefined {
  const body = write.verb === "create" ? write.body : write.verb === "patch" ? write.patch : {};
  const entry = { manager: "keywake", time: new Date().toISOString(), fieldsV1: { "f:data": {} } };
  return body.data ?? body.binaryData ? [entry] : undefined;
}
