import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { eventually } from "./eventually.ts";
import { apiVersionOf } from "./kinds.ts";
import { afterThisTest } from "./test.ts";

/**
 * The tests' own client, which shares no code with the operator.
 *
 * A `ref` is anything with a `kind`, a `metadata` and, for a custom kind, an `apiVersion`: a whole object, or the
 * result of `ref`, `secret` or `configMap`. A Secret's `data` is plain text both ways; `rawData` bypasses that.
 */
export class Admin {
  #cluster;
  #resources = new Map();
  #prefixes = 0;

  constructor(cluster) {
    this.#cluster = cluster;
  }

  /** Any request. A refusal throws an error whose `code` is the HTTP status. */
  async request(method, path, body?, contentType?) {
    const response = await this.#fetch(method, path, body, contentType);
    const text = await response.text();
    if (!response.ok) throw Object.assign(new Error(`${method} ${path}: ${text}`), { code: response.status });
    return JSON.parse(text);
  }

  /** Inside `test`, the object is deleted when the test ends, unless it is a Namespace or `keep` is set. */
  async create(object, { keep = false } = {}) {
    const path = await this.#collection(object, object.metadata.namespace);
    const created = decode(await this.request("POST", path, encode(object)));
    if (!keep && object.kind !== "Namespace") afterThisTest(() => this.delete(created));
    return created;
  }

  /** Waits until a new quota refuses this object. The API server's admission hears of a quota some time after its write. */
  async untilQuotaRefuses(object) {
    const path = `${await this.#collection(object, object.metadata.namespace)}?dryRun=All`;
    await eventually(() => assert.rejects(this.request("POST", path, encode(object)), /exceeded quota/));
  }

  /** Creates many objects, a few at a time. */
  async createAll(objects, options?) {
    const created = [];
    for (let from = 0; from < objects.length; from += 16) {
      created.push(...await Promise.all(objects.slice(from, from + 16).map((object) => this.create(object, options))));
    }
    return created;
  }

  /** The object, or null. */
  async get(ref) {
    return await this.request("GET", await this.path(ref)).then(decode, nullIfMissing);
  }

  /** The object's `data`, or null if there is no such object. */
  async data(ref) {
    const object = await this.get(ref);
    return object && (object.data ?? {});
  }

  /** `kind` is a name or a `{ apiVersion, kind }`. The query takes `labelSelector` and `fieldSelector`. */
  async list(kind, { namespace = undefined, ...query } = {}) {
    const type = typeof kind === "string" ? { kind } : kind;
    const list = await this.request("GET", `${await this.#collection(type, namespace)}?${new URLSearchParams(query)}`);
    return list.items.map((item) => decode({ ...item, apiVersion: list.apiVersion, kind: type.kind }));
  }

  /** Every version of an object from the one given, as `create` returned it, to the present one. */
  async history(first) {
    const { namespace, name, resourceVersion } = first.metadata;
    const last = Number((await this.get(first)).metadata.resourceVersion);
    const versions = [first];
    if (last === Number(resourceVersion)) return versions;
    const query = { namespace, resourceVersion, fieldSelector: `metadata.name=${name}` };
    for await (const { object } of this.watch(first, query)) {
      versions.push(object);
      if (Number(object.metadata.resourceVersion) >= last) return versions;
    }
    throw new Error(`The watch of ${namespace}/${name} ended early`);
  }

  /** The events of one watch. With `resourceVersion: 0`, they begin with an ADDED for each object that exists. */
  async *watch(type, { namespace, ...query }, signal?) {
    const path = `${await this.#collection(type, namespace)}?${new URLSearchParams({ watch: true, ...query })}`;
    const response = await this.#fetch("GET", path, undefined, undefined, signal);
    if (!response.ok) throw new Error(`GET ${path}: ${await response.text()}`);
    let unfinished = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop();
      for (const { type, object } of lines.map((line) => JSON.parse(line))) {
        if (type === "ERROR") throw new Error(`GET ${path}: ${object.message}`);
        yield { type, object: decode(object) };
      }
    }
  }

  /** A merge patch, in which null removes a key. */
  async patch(ref, changes, { subresource = "", fieldManager = "admin" } = {}) {
    const path = `${await this.path(ref)}${subresource && `/${subresource}`}?fieldManager=${fieldManager}`;
    const body = encode({ ...changes, kind: ref.kind, apiVersion: ref.apiVersion });
    return decode(await this.request("PATCH", path, body, "application/merge-patch+json"));
  }

  annotate(ref, annotations) {
    return this.patch(ref, { metadata: { annotations } });
  }

  label(ref, labels) {
    return this.patch(ref, { metadata: { labels } });
  }

  /** Server-side apply. */
  async apply(object, { fieldManager = "admin", force = false } = {}) {
    const path = `${await this.path(object)}?fieldManager=${fieldManager}&force=${force}`;
    return decode(await this.request("PATCH", path, encode(object), "application/apply-patch+yaml"));
  }

  /** An object that is already gone is no error. */
  async delete(ref) {
    await this.request("DELETE", await this.path(ref)).catch(nullIfMissing);
  }

  /** A prefix for names that no other test of this cluster uses, such as "t7". */
  prefix() {
    return `${this.#cluster.stem ?? "t"}${++this.#prefixes}`;
  }

  async namespace(name, metadata = {}) {
    await this.create({ kind: "Namespace", metadata: { name, ...metadata } });
    return name;
  }

  /**
   * `namespaces("a", "b")` creates t7-a and t7-b and returns `{ a: "t7-a", b: "t7-b", prefix: "t7" }`.
   * Begin every pattern and label value with the prefix, so that it reaches no other test's namespaces.
   */
  async namespaces(...names) {
    const prefix = this.prefix();
    const created = await this.createAll(
      names.map((name) => ({ kind: "Namespace", metadata: { name: `${prefix}-${name}` } })),
    );
    return { ...Object.fromEntries(names.map((name, at) => [name, created[at].metadata.name])), prefix };
  }

  /** The Events about whatever has, or had, this kind and name. */
  events({ kind, metadata: { namespace, name } }) {
    return this.list("Event", { namespace, fieldSelector: `involvedObject.kind=${kind},involvedObject.name=${name}` });
  }

  async warnings(ref) {
    return (await this.events(ref)).filter(({ type }) => type === "Warning");
  }

  async path(ref) {
    return `${await this.#collection(ref, ref.metadata.namespace)}/${ref.metadata.name}`;
  }

  #fetch(method, path, body?, contentType = "application/json", signal = AbortSignal.timeout(30_000)) {
    const { server, token, httpClient } = this.#cluster;
    return fetch(server + path, {
      method,
      client: httpClient,
      headers: { authorization: `Bearer ${token}`, "content-type": contentType, "user-agent": "admin" },
      body: body && JSON.stringify(body),
      signal,
    });
  }

  async #collection({ kind, apiVersion = apiVersionOf(kind) }, namespace) {
    const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const key = `${apiVersion} ${kind}`;
    if (!this.#resources.has(key)) {
      const { resources } = await this.request("GET", root);
      const found = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
      if (!found) throw new Error(`${apiVersion} has no kind ${kind}; give an apiVersion`);
      this.#resources.set(key, found.name);
    }
    return `${root}${namespace ? `/namespaces/${namespace}` : ""}/${this.#resources.get(key)}`;
  }
}

function nullIfMissing(error) {
  if (error.code === 404) return null;
  throw error;
}

function encode({ rawData, ...object }) {
  const typed = { ...object, apiVersion: object.apiVersion ?? apiVersionOf(object.kind) };
  if (object.kind !== "Secret" || !(object.data || rawData)) return typed;
  return { ...typed, data: rawData ?? recode(object.data, "utf8", "base64") };
}

function decode(object) {
  if (object.kind !== "Secret" || !object.data) return object;
  const decoded = { ...object, data: recode(object.data, "base64", "utf8") };
  // Not enumerable, so that spreading an object and changing its `data` does what it seems to.
  return Object.defineProperty(decoded, "rawData", { value: object.data });
}

function recode(data, from, to) {
  return Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, value && Buffer.from(value, from).toString(to)]),
  );
}
