import assert from "node:assert/strict";
import { AwsClient } from "aws4fetch";
import { run } from "./command.ts";
import { inRepository } from "./paths.ts";
import { afterThisTest } from "./test.ts";

const SCRIPT = inRepository("scripts/gateway");
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** A real Ceph gateway of this test file's own, with a client that shares no code with the operator's. */
export function useGateway() {
  const gateway = new Gateway();
  Deno.test.beforeAll(() => gateway.up());
  Deno.test.afterAll(() => gateway.down());
  return gateway;
}

class Gateway {
  async up() {
    this.dir = await Deno.makeTempDir({ prefix: "keywake-gateway-" });
    globalThis.addEventListener("unload", () => this.down());
    await run(SCRIPT, ["up", this.dir]);
    const env = Object.fromEntries(this.#file("env").trim().split("\n").map((line) => line.split("=")));
    [this.http, this.https, this.ca] = [env.RGW_HTTP, env.RGW_HTTPS, this.#file("ca.crt")];
    this.keys = { accessKey: env.RGW_ACCESS_KEY, secretKey: env.RGW_SECRET_KEY, "ca.crt": this.ca };
    this.aws = new AwsClient({ accessKeyId: env.RGW_ACCESS_KEY, secretAccessKey: env.RGW_SECRET_KEY });
    this.client = Deno.createHttpClient({ caCerts: [this.ca], allowHost: true });
  }

  down() {
    if (!this.dir) return;
    this.client?.close();
    new Deno.Command(SCRIPT, { args: ["down", this.dir] }).outputSync();
    Deno.removeSync(this.dir, { recursive: true });
    this.dir = undefined;
  }

  /** Creates an S3 user, and returns its keys. A name like `tenant$user` puts it in another tenant. */
  async addUser(uid) {
    const args = ["--conf", `${this.dir}/ceph.conf`, "user", "create", "--uid", uid, "--display-name", uid];
    const [{ access_key: accessKey, secret_key: secretKey }] = JSON.parse(await run("radosgw-admin", args)).keys;
    return { accessKey, secretKey };
  }

  /** Sends an S3 request that has to succeed, by default as the gateway's first user, and returns the reply. */
  async s3(method, path, { body, headers, keys } = {}) {
    const reply = await this.#send("s3", method, path, body, headers, keys);
    ok(reply);
    return reply.text;
  }

  /** The IDs of a bucket's notifications. */
  async notifications(bucket, keys?) {
    const text = await this.s3("GET", `/${bucket}?notification`, { keys });
    return [...text.matchAll(/<Id>(.*?)<\/Id>/g)].map(([, id]) => id).sort();
  }

  /** `{ address, opaqueData, persistent, args }`, or null. */
  async topic(name) {
    const { status, text } = await this.#sns({ Action: "GetTopic", TopicArn: arnOf(name) });
    if (status === 404) return null;
    assert.equal(status, 200, text);
    const field = (tag) =>
      text.match(new RegExp(`<${tag}>(.*?)</${tag}>`, "s"))[1]
        .replace(
          /&(?:#x(\w+)|(\w+));/g,
          (_, hex, name) => hex ? String.fromCharCode(parseInt(hex, 16)) : ENTITIES[name],
        );
    return {
      address: field("EndpointAddress"),
      opaqueData: field("OpaqueData"),
      persistent: field("Persistent") === "True",
      args: Object.fromEntries(field("EndpointArgs").split("&").map((pair) => pair.split(/=(.*)/s, 2))),
    };
  }

  /** Creates or replaces a topic, as a party other than keywake. */
  async putTopic(name, attributes) {
    const entries = Object.entries(attributes).flatMap(([key, value], at) => [
      [`Attributes.entry.${at + 1}.key`, key],
      [`Attributes.entry.${at + 1}.value`, value],
    ]);
    ok(await this.#sns({ Action: "CreateTopic", Name: name, ...Object.fromEntries(entries) }));
  }

  async deleteTopic(name) {
    ok(await this.#sns({ Action: "DeleteTopic", TopicArn: arnOf(name) }));
  }

  /** Creates the bucket if need be, and puts a notification on it. */
  async attach(bucket, id, arn) {
    ok(await this.#send("s3", "PUT", `/${bucket}`));
    const body = `<NotificationConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><TopicConfiguration>` +
      `<Id>${id}</Id><Topic>${arn}</Topic><Event>s3:ObjectCreated:*</Event>` +
      `</TopicConfiguration></NotificationConfiguration>`;
    ok(await this.#send("s3", "PUT", `/${bucket}?notification`, body));
  }

  async detach(bucket) {
    ok(await this.#send("s3", "DELETE", `/${bucket}?notification`));
  }

  async upload(bucket, key) {
    ok(await this.#send("s3", "PUT", `/${bucket}/${key}`, "content"));
  }

  /**
   * An HTTPS proxy in front of the gateway, for one test. `requests` holds the parameters of each request, or of an S3
   * request its method as `Action`. Set
   * `intercept` to a function of those and `forward`, to answer in the gateway's place, or late.
   */
  proxy() {
    const proxy = { requests: [], intercept: undefined, mostWritesAtOnce: 0 };
    let writes = 0;
    const tls = { cert: this.#file("tls.crt"), key: this.#file("tls.key") };
    const stop = new AbortController();
    const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {}, ...tls }, async (request) => {
      const body = await request.text();
      const parameters = request.method === "POST"
        ? Object.fromEntries(new URLSearchParams(body))
        : { Action: request.method };
      const { method, headers } = request;
      const { pathname, search } = new URL(request.url);
      const forward = async () => {
        const reply = await fetch(this.https + pathname + search, {
          method,
          headers,
          body: body || undefined,
          client: this.client,
        });
        return new Response(await reply.text(), { status: reply.status });
      };
      const weight = /^(Create|Delete)/.test(parameters.Action) ? 1 : 0;
      proxy.requests.push(parameters);
      proxy.mostWritesAtOnce = Math.max(proxy.mostWritesAtOnce, writes += weight);
      try {
        return await Promise.race([
          stopped,
          Promise.resolve(proxy.intercept?.(parameters, forward)).then((reply) => reply ?? forward()),
        ]);
      } finally {
        writes -= weight;
      }
    });
    const stopped = new Promise((resolve) => stop.signal.onabort = () => resolve(new Response("", { status: 503 })));
    afterThisTest(() => {
      stop.abort();
      return server.shutdown();
    });
    return Object.assign(proxy, {
      url: `https://127.0.0.1:${server.addr.port}`,
      sent: (action) => proxy.requests.filter(({ Action }) => Action === action),
    });
  }

  #file(name) {
    return Deno.readTextFileSync(`${this.dir}/${name}`);
  }

  #sns(parameters) {
    const body = Object.entries(parameters).map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&");
    return this.#send("sns", "POST", "/", body, { "content-type": "application/x-www-form-urlencoded" });
  }

  async #send(service, method, path, body?, headers?, keys = this.keys) {
    for (let attempt = 1;; attempt++) {
      const aws = { service, region: "us-east-1", accessKeyId: keys.accessKey, secretAccessKey: keys.secretKey };
      const request = await this.aws.sign(this.https + path, { method, body, headers, aws });
      const response = await fetch(request, { client: this.client, signal: AbortSignal.timeout(30_000) });
      const reply = { status: response.status, text: await response.text() };
      // A write that overlaps with one of the operator's gets a 500.
      if (reply.status < 500 || attempt === 5) return reply;
    }
  }
}

export function arnOf(name) {
  return `arn:aws:sns:default::${name}`;
}

function ok({ status, text }) {
  assert.ok(status < 300, `The gateway answered ${status}: ${text}`);
}
