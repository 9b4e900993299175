import { parseEnv } from "node:util";
import * as v from "valibot";
import { OWN_USER_AGENT, Recording } from "./audit_log.ts";
import { runScript } from "./run_script.ts";

const CONCURRENCY = 32;
const METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const EventSchema = v.object({ object: v.object({ metadata: v.object({ resourceVersion: v.string() }) }) });
const EnvSchema = v.object({ KUBE_SERVER: v.string(), KUBE_TOKEN: v.string() });

/** Works through the items as the floor is defined: 32 at a time. */
export async function inParallel<T>(items: Iterable<T>, work: (item: T) => Promise<void>): Promise<void> {
  const queue = [...items].values();
  await Promise.all(Array.from({ length: CONCURRENCY }, async () => {
    for (const item of queue) await work(item);
  }));
}

/** A throw-away control plane and a bare client for it, which shares no code with the operator. */
export class ControlPlane {
  readonly #dir: string;
  readonly #server: string;
  readonly #token: string;
  readonly #client: Deno.HttpClient;

  static async start(): Promise<ControlPlane> {
    const dir = await Deno.makeTempDir();
    await runScript("scripts/cluster", "up", dir, "--audit");
    return new ControlPlane(dir);
  }

  private constructor(dir: string) {
    const env = v.parse(EnvSchema, parseEnv(Deno.readTextFileSync(`${dir}/env`)));
    this.#dir = dir;
    this.#server = env.KUBE_SERVER;
    this.#token = env.KUBE_TOKEN;
    this.#client = Deno.createHttpClient({ caCerts: [Deno.readTextFileSync(`${dir}/ca.crt`)], http2: false });
  }

  get port(): number {
    return Number(new URL(this.#server).port);
  }

  /** The same login as this client's, since the API server spends more on a certificate than on a token. */
  async writeKubeconfig(port = this.port): Promise<string> {
    const path = `${this.#dir}/token-kubeconfig-${port}`;
    const config = {
      "current-context": "bench",
      contexts: [{ name: "bench", context: { cluster: "bench", user: "bench" } }],
      clusters: [{
        name: "bench",
        cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": "ca.crt" },
      }],
      users: [{ name: "bench", user: { token: this.#token } }],
    };
    await Deno.writeTextFile(path, JSON.stringify(config));
    return path;
  }

  record(): Recording {
    return new Recording(`${this.#dir}/audit.log`);
  }

  async get<T>(path: string, schema: v.GenericSchema<unknown, T>): Promise<T> {
    return v.parse(schema, JSON.parse(await this.#send("GET", path, {})));
  }

  /** A collection's events, until the signal makes it throw. The server ends a watch that falls behind, which then resumes. */
  async *watch<T>(collection: string, schema: v.GenericSchema<unknown, T>, signal: AbortSignal): AsyncGenerator<T> {
    for (let version = "0";;) {
      const { body } = await this.#request("GET", `${collection}?watch=true&resourceVersion=${version}`, {});
      let rest = "";
      for await (const text of body?.pipeThrough(new TextDecoderStream(), { signal }) ?? []) {
        const lines = (rest + text).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) {
          const event: unknown = JSON.parse(line);
          if (!v.is(EventSchema, event)) throw new Error(`The watch of ${collection} failed: ${line}`);
          version = event.object.metadata.resourceVersion;
          yield v.parse(schema, event);
        }
      }
    }
  }

  async create(collection: string, object: unknown): Promise<void> {
    await this.#send("POST", collection, { accept: METADATA_ONLY, "content-type": "application/json" }, object);
  }

  async patch(path: string, changes: unknown): Promise<void> {
    await this.#send("PATCH", path, { accept: METADATA_ONLY, "content-type": "application/merge-patch+json" }, changes);
  }

  async put(path: string, object: unknown): Promise<void> {
    await this.#send("PUT", path, { accept: METADATA_ONLY, "content-type": "application/json" }, object);
  }

  /** Fetches one page of a list, and throws it away unread. */
  async discard(path: string, metadataOnly: boolean): Promise<void> {
    const { body } = await this.#request("GET", path, metadataOnly ? { accept: METADATA_LIST } : {});
    await body?.pipeTo(new WritableStream());
  }

  async delete(path: string): Promise<void> {
    await this.#send("DELETE", path, {});
  }

  createNamespaces(names: string[]): Promise<void> {
    return inParallel(names, (name) => this.create("/api/v1/namespaces", { metadata: { name } }));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#client.close();
    await runScript("scripts/cluster", "down", this.#dir);
    await Deno.remove(this.#dir, { recursive: true });
  }

  async #send(method: string, path: string, headers: Record<string, string>, body?: unknown): Promise<string> {
    return await (await this.#request(method, path, headers, body)).text();
  }

  async #request(method: string, path: string, headers: Record<string, string>, body?: unknown): Promise<Response> {
    const response = await fetch(this.#server + path, {
      method,
      client: this.#client,
      headers: { ...headers, authorization: `Bearer ${this.#token}`, "user-agent": OWN_USER_AGENT },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path} got ${response.status}: ${await response.text()}`);
    return response;
  }
}
