import { setTimeout as pause } from "node:timers/promises";
import { writeKubeconfig } from "./kubeconfig.ts";
import { startRelay } from "./relay.ts";
import { afterThisTest } from "./test.ts";

const VERBS = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
const RESOURCE_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?/;

/** A proxy for all the tests of a file. Call it after `useCluster`. */
export function useProxy(cluster) {
  const proxy = new ApiProxy(cluster);
  Deno.test.beforeAll(() => proxy.start());
  Deno.test.afterAll(() => proxy.close());
  return proxy;
}

/** A proxy for one test. Hold it with `await using`. */
export async function startProxy(cluster) {
  const proxy = new ApiProxy(cluster);
  await proxy.start();
  return proxy;
}

/**
 * Stands between the operator and the API server: start the operator with `{ kubeconfig: proxy.kubeconfig }`. It speaks
 * TLS and HTTP/2 as the real one does, and passes tokens on, but not client certificates.
 *
 * A filter is a function of a request, or fields to compare, each with a value or a RegExp:
 * `{ verb: /create|patch/, resource: "secrets" }`.
 */
class ApiProxy {
  /**
   * Every request in order of arrival: `{ verb, write, resource, namespace, name, query, headers, body, at }`, and as
   * the reply passes, `status` and `bytes`.
   */
  requests = [];

  #cluster;
  #client;
  #server;
  #relay;
  #observer;
  #rules = new Set();
  #watches = new Set();

  constructor(cluster) {
    this.#cluster = cluster;
  }

  async start() {
    // Not the admin's connection: the API server drops one on which hundreds of watches are given up at once.
    this.#client = Deno.createHttpClient({ caCerts: [this.#cluster.ca] });
    this.#server = Deno.serve({
      hostname: "127.0.0.1",
      port: 0,
      cert: await Deno.readTextFile(`${this.#cluster.dir}/server.crt`),
      key: await Deno.readTextFile(`${this.#cluster.dir}/server.key`),
      onListen() {},
      onError: (error) => failure(502, [error, error.cause ?? []].flat().join(": ")),
    }, (request) => this.#handle(request));
    this.#relay = await startRelay(this.#server.addr.port);
    this.server = `https://127.0.0.1:${this.#relay.port}`;
    this.kubeconfig = await writeKubeconfig(this.#cluster, { server: this.server });
  }

  /** Returns a function that lists the requests made from now on that pass a filter. */
  record() {
    const from = this.requests.length;
    return (filter = {}) => this.requests.slice(from).filter(matcher(filter));
  }

  /**
   * Gives matching requests to `handler(request, forward)`, which returns a Response, `times` times or until the test
   * ends. Returns `{ hits, remove() }`.
   */
  intercept(filter, handler, { times = Infinity } = {}) {
    const rule = { matches: matcher(filter), handler, times, hits: 0, remove: () => this.#rules.delete(rule) };
    this.#rules.add(rule);
    afterThisTest(rule.remove);
    return rule;
  }

  /** Like `intercept`, for all that reaches the API server, whatever other rules are in force. */
  observe(filter, handler) {
    this.#observer = { matches: matcher(filter), handler };
  }

  /** Answers with a Status in place of the API server. */
  fail(filter, code, { times, headers, message = "injected by the proxy" } = {}) {
    return this.intercept(filter, () => failure(code, message, headers), { times });
  }

  delay(filter, milliseconds, options?) {
    return this.intercept(filter, (_request, forward) => pause(milliseconds).then(forward), options);
  }

  /** Keeps matching requests back until the returned rule's `release()`, or the end of the test. */
  hold(filter, options?) {
    const { promise, resolve } = Promise.withResolvers();
    const rule = this.intercept(filter, (_request, forward) => promise.then(forward), options);
    rule.release = () => {
      rule.remove();
      resolve();
    };
    afterThisTest(rule.release);
    return rule;
  }

  /** The open watches, each with `end()`, `cut()`, `send(text)` and `mute()`, which drops all further events. */
  watches(filter = {}) {
    return [...this.#watches].filter(({ request }) => matcher(filter)(request));
  }

  /** Open connections go silent without closing. With `{ all: true }` new ones do too, until `thaw`. */
  freeze(options?) {
    this.#relay.freeze(options);
    afterThisTest(() => this.thaw());
  }

  /** Resets every connection, open or new, until `thaw`. */
  refuse() {
    this.#relay.refuse();
    afterThisTest(() => this.thaw());
  }

  thaw() {
    this.#relay.thaw();
  }

  close() {
    this.#relay.close();
    for (const watch of this.#watches) watch.end();
    // Not awaited: a request that a test holds for ever would keep it from finishing.
    this.#server.unref();
    this.#server.shutdown();
  }

  [Symbol.dispose]() {
    this.close();
  }

  async #handle(incoming) {
    const request = await describe(incoming);
    this.requests.push(request);
    const rule = [...this.#rules].find(({ matches, hits, times }) => hits < times && matches(request));
    if (rule) rule.hits++;
    const send = () => this.#forward(request);
    const forward = this.#observer?.matches(request) ? () => this.#observer.handler(request, send) : send;
    const response = await (rule ? rule.handler(request, forward) : forward());
    request.status = response.status;
    return response;
  }

  async #forward(request) {
    const { method, path, body, headers: { host: _host, "accept-encoding": _encoding, ...headers } } = request;
    const upstream = await fetch(this.#cluster.server + path, {
      client: this.#client,
      method,
      headers: { ...headers, "accept-encoding": "identity" },
      body: body || undefined,
    });
    if (request.verb === "watch" && upstream.ok) return new Response(this.#stream(request, upstream.body), upstream);
    const reply = await upstream.bytes();
    request.bytes = reply.length;
    return new Response(reply, upstream);
  }

  #stream(request, body) {
    const reader = body.getReader();
    let output;
    let muted = false;
    const finish = (close) => () => {
      if (!this.#watches.delete(watch)) return;
      reader.cancel().catch(() => {});
      close();
    };
    const watch = {
      request,
      end: finish(() => output.close()),
      cut: finish(() => output.error(new Error("cut by the proxy"))),
      send: (text) => output.enqueue(new TextEncoder().encode(text)),
      mute: () => muted = true,
    };
    this.#watches.add(watch);
    const pump = async () => {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        if (muted) continue;
        request.bytes += read.value.length;
        output.enqueue(read.value);
      }
    };
    return new ReadableStream({
      start(controller) {
        output = controller;
        pump().then(watch.end, watch.end);
      },
      cancel: finish(() => {}),
    });
  }
}

async function describe(incoming) {
  const { method } = incoming;
  const { pathname, search, searchParams } = new URL(incoming.url);
  const [, namespace, resource, name] = pathname.match(RESOURCE_PATH) ?? [];
  const query = Object.fromEntries(searchParams);
  const verb = VERBS[method] ?? (query.watch ? "watch" : resource && !name ? "list" : "get");
  const headers = Object.fromEntries(incoming.headers);
  const body = await incoming.text();
  const write = method !== "GET";
  const path = pathname + search;
  return { method, path, verb, write, resource, namespace, name, query, headers, body, at: Date.now(), bytes: 0 };
}

function matcher(filter) {
  if (typeof filter === "function") return filter;
  return (request) =>
    Object.entries(filter).every(([field, wanted]) =>
      wanted instanceof RegExp ? wanted.test(request[field] ?? "") : request[field] === wanted
    );
}

function failure(code, message, headers = {}) {
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", code, message };
  return Response.json(status, { status: code, headers });
}
