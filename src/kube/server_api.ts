import { Buffer } from "node:buffer";
import * as v from "valibot";
import type { Kind } from "../api/kind.ts";
import { POD } from "../api/kinds/pods.ts";
import { ObjectSchema } from "../api/object.ts";
import type { NamespacedName } from "../api/ref.ts";
import {
  type Api,
  type ListOptions,
  type ReadOptions,
  targetOf,
  type VersionOptions,
  type WatchEvent,
  type WatchOptions,
  type Write,
} from "./api.ts";
import type { Client, Permit } from "./client.ts";
import { hasCode, ignoring, NetworkError } from "./errors.ts";
import { type Decode, JsonSplitter } from "./json_stream.ts";
import { decodeWithoutLastApplied } from "./last_applied.ts";
import { watchEvents, watchTimes } from "./watch.ts";

const METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/** The server holds a whole page in memory, so pages start small and are then sized by the objects seen. */
const PAGE = { first: 50, most: 500, bytes: 8 << 20 };

const PageSchema = v.object({ metadata: v.object({ resourceVersion: v.string(), continue: v.optional(v.string()) }) });
const ItemsSchema = v.object({ items: v.array(v.unknown()) });
const VersionSchema = v.object({ version: v.string() });
const GroupSchema = v.object({ preferredVersion: v.optional(VersionSchema), versions: v.array(VersionSchema) });
const ResourcesSchema = v.object({
  resources: v.array(v.object({ name: v.string(), kind: v.optional(v.string()), namespaced: v.optional(v.boolean()) })),
});

/** The real API server. */
export class ServerApi implements Api {
  readonly #discovered = new Map<Kind, string>();

  constructor(private readonly client: Client) {}

  async discover(kind: Kind, signal?: AbortSignal): Promise<string | undefined> {
    const read = (path: string) =>
      this.client.request({ method: "GET", path, resource: "discovery", signal }).catch(ignoring(404));
    const group = await read(`/apis/${kind.group}`);
    if (group === undefined) return undefined;
    const { preferredVersion, versions } = v.parse(GroupSchema, group);
    for (const version of new Set([preferredVersion ?? [], versions].flat().map((each) => each.version))) {
      const served = await read(`/apis/${kind.group}/${version}`);
      if (!v.is(ResourcesSchema, served) || !served.resources.some(({ name }) => name === kind.plural)) continue;
      this.#discovered.set(kind, version);
      return version;
    }
    return undefined;
  }

  /** Every kind that is served under an apiVersion, known to keywake or not. */
  async kindsIn(apiVersion: string): Promise<Kind[]> {
    const [version, group = ""] = apiVersion.split("/").reverse();
    const path = `${group === "" ? "/api" : "/apis"}/${apiVersion}`;
    const served = await this.client.request({ method: "GET", path, resource: "discovery" }).catch(ignoring(404));
    return (served === undefined ? [] : v.parse(ResourcesSchema, served).resources)
      .filter(({ name }) => !name.includes("/"))
      .map(({ name: plural, kind = "", namespaced = true }) => (
        { kind, group, version, plural, namespaced, schema: ObjectSchema }
      ));
  }

  apiVersionOf(kind: Kind): string {
    const version = kind.version ?? this.#discovered.get(kind);
    if (version === undefined) throw new Error(`${kind.kind} was used before it was discovered`);
    return kind.group === "" ? version : `${kind.group}/${version}`;
  }

  get(kind: Kind, namespace: string, name: string, { whole, signal }: ReadOptions = {}): Promise<unknown> {
    return this.client.request({
      method: "GET",
      path: this.#path(kind, namespace, name),
      accept: kind.metadataOnly && !whole ? METADATA : undefined,
      resource: kind.plural,
      signal,
    }).catch((error) => {
      // A proxy without a route also answers 404. The API server omits the reason only for a kind it does not serve.
      if (!hasCode(error, 404) || (error.reason !== "NotFound" && kind.version !== undefined)) throw error;
    });
  }

  async getAt(kind: Kind, namespace: string, name: string, version: string): Promise<unknown> {
    const exactly = { fieldSelector: `metadata.name=${name}`, resourceVersion: version, resourceVersionMatch: "Exact" };
    const path = this.#path(kind, namespace) + query(exactly);
    const list = await this.client.request({ method: "GET", path, verb: "list", resource: kind.plural }).catch(
      ignoring(410),
    );
    return v.is(ItemsSchema, list) ? list.items[0] : undefined;
  }

  async list(kind: Kind, options: ListOptions, each: (raw: unknown) => void): Promise<string> {
    const { namespace, labelSelector, fieldSelector, at, whole, signal } = options;
    for (let limit = PAGE.first, next: string | undefined;;) {
      const from = at && !next ? { resourceVersion: at, resourceVersionMatch: "Exact" } : { continue: next };
      const chunks = await this.client.stream({
        method: "GET",
        path: this.#path(kind, namespace) + query({ limit, labelSelector, fieldSelector, ...from }),
        accept: kind.metadataOnly && !whole ? METADATA_LIST : undefined,
        verb: "list",
        resource: kind.plural,
        signal,
      });
      const splitter = new JsonSplitter(2, decoderFor(kind));
      let bytes = 0;
      for await (const chunk of chunks) {
        bytes += chunk.length;
        for (const raw of splitter.push(chunk)) each(raw);
      }
      const page = pageOf(kind, splitter.finish());
      if (!page.continue) return page.resourceVersion;
      next = page.continue;
      limit = Math.min(PAGE.most, Math.ceil(limit * PAGE.bytes / bytes));
    }
  }

  async latestVersion(kind: Kind, { namespace = "default", cached, signal }: VersionOptions): Promise<string> {
    // With a namespace and a name, etcd looks up one key. No object needs to have that name.
    const parameters = { fieldSelector: "metadata.name=keywake-version", resourceVersion: cached ? 0 : undefined };
    const path = this.#path(kind, namespace) + query(parameters);
    const request = { method: "GET", path, accept: METADATA_LIST, verb: "list", resource: kind.plural, signal };
    return pageOf(kind, await this.client.request(request)).resourceVersion;
  }

  async watch(kind: Kind, options: WatchOptions): Promise<AsyncIterable<WatchEvent>> {
    const { namespace, labelSelector, version, timeout, signal } = options;
    const { serverSeconds, silence } = watchTimes(timeout);
    const parameters = { watch: "true", allowWatchBookmarks: "true", resourceVersion: version, labelSelector };
    return watchEvents(
      await this.client.stream({
        method: "GET",
        path: this.#path(kind, namespace) + query({ ...parameters, timeoutSeconds: serverSeconds }),
        accept: kind.metadataOnly ? METADATA : undefined,
        verb: "watch",
        resource: kind.plural,
        signal,
        silence,
      }),
      decoderFor(kind),
    );
  }

  /** What a pod's only container has printed. */
  async log(pod: NamespacedName): Promise<string> {
    const path = `${this.#path(POD, pod.namespace, pod.name)}/log`;
    const chunks: Uint8Array[] = [];
    for await (const chunk of await this.client.stream({ method: "GET", path })) chunks.push(Buffer.from(chunk));
    return Buffer.concat(chunks).toString();
  }

  write(write: Write, permit?: Permit, silence?: number): Promise<unknown> {
    const { kind, verb } = write;
    const { namespace, name } = targetOf(write);
    const send = (method: string, path: string, body: unknown) => {
      const accept = kind.metadataOnly && verb !== "delete" ? METADATA : undefined;
      return this.client.request({ method, path, body, accept, verb, resource: kind.plural, permit, silence });
    };
    if (verb === "create") {
      const parameters = query({ fieldManager: "keywake", dryRun: write.dryRun ? "All" : undefined });
      const metadata = { ...write.body.metadata, name };
      const body = { apiVersion: this.apiVersionOf(kind), kind: kind.kind, ...write.body, metadata };
      return send("POST", this.#path(kind, namespace) + parameters, body);
    }
    const path = this.#path(kind, namespace, name);
    const { uid, resourceVersion } = write.preconditions;
    if (verb === "delete") {
      return send("DELETE", path, { preconditions: { uid, resourceVersion }, propagationPolicy: "Background" });
    }
    if (verb === "evict") {
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } };
      return send("POST", `${path}/eviction`, { ...eviction, deleteOptions: { preconditions: { uid } } });
    }
    const metadata = { ...write.patch.metadata, ...write.anyVersion ? { uid } : { resourceVersion } };
    const part = write.subresource === undefined ? "" : `/${write.subresource}`;
    const parameters = query({
      fieldManager: write.fieldManager ?? "keywake",
      dryRun: write.dryRun ? "All" : undefined,
    });
    return send("PATCH", path + part + parameters, { ...write.patch, metadata });
  }

  #path(kind: Kind, namespace?: string, name?: string): string {
    const scope = kind.namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
    const root = kind.group === "" ? "/api" : "/apis";
    return `${root}/${this.apiVersionOf(kind)}${scope}/${kind.plural}${name === undefined ? "" : `/${segment(name)}`}`;
  }
}

function pageOf(kind: Kind, list: unknown): v.InferOutput<typeof PageSchema>["metadata"] {
  if (!v.is(PageSchema, list)) throw new NetworkError(`the API server's list of ${kind.plural} is garbled`);
  return list.metadata;
}

/** Only for metadata: in a whole object the first last-applied annotation may be a pod template's, which is hashed. */
function decoderFor({ metadataOnly }: Kind): Decode | undefined {
  return metadataOnly ? decodeWithoutLastApplied : undefined;
}

function segment(name: string): string {
  // URL parsing resolves these away, which would address another resource.
  if (/^\.{0,2}$/.test(name)) throw new Error(`"${name}" cannot be the name of an object`);
  return encodeURIComponent(name);
}

function query(parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}
