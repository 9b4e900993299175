import { createInterface } from "node:readline";
import { Readable } from "node:stream";

/**
 * Runs `play` while keywake talks to an API server whose watch cache lags, for the resources that match `resource`.
 * Afterwards the cache catches up.
 */
export async function underOlderView({ cluster, proxy, model }, resource, play) {
  const began = performance.now();
  const view = new OlderView(cluster.admin);
  view.advanceTo(await view.presentVersion());
  model.tell(`the view of ${resource} stops`);
  const lags = (request) => !request.write && resource.test(request.resource ?? "") && mayComeFromCache(request);
  const rule = proxy.intercept(lags, (request, forward) => view.answer(request, forward));
  for (const watch of proxy.watches({ resource })) watch.end();
  await play(view);
  model.tell(`the view of ${resource} catches up`);
  view.advanceTo(Infinity);
  rule.remove();
  model.heardLate(began);
}

/** Kubernetes promises the newest data for a read without a `resourceVersion`, and nothing of a watch's speed. */
function mayComeFromCache({ verb, query }) {
  return verb === "watch" ||
    (verb === "list" && Boolean(query.resourceVersion) && query.resourceVersionMatch !== "Exact");
}

/** A watch cache that has every change up to one version, in order, and none after it. */
class OlderView {
  #admin;
  #version;
  /** For each open watch, a function that sends what has become visible. */
  #senders = new Set();

  constructor(admin) {
    this.#admin = admin;
  }

  async presentVersion() {
    return Number((await this.#admin.request("GET", "/api/v1/namespaces?limit=1")).metadata.resourceVersion);
  }

  advanceTo(version) {
    this.#version = version;
    for (const send of this.#senders) send();
  }

  async answer(request, forward) {
    if (request.verb === "list") return await this.#list(request, forward);
    const response = await forward();
    return response.ok ? new Response(this.#delayed(response.body), response) : response;
  }

  #list(request, forward) {
    if (Number(request.query.resourceVersion) > this.#version) {
      const details = { causes: [{ reason: "ResourceVersionTooLarge" }], retryAfterSeconds: 1 };
      const status = { kind: "Status", apiVersion: "v1", status: "Failure", reason: "Timeout", code: 504, details };
      return Response.json({ ...status, message: "Too large resource version" }, { status: 504 });
    }
    const query = { ...request.query, resourceVersion: this.#version, resourceVersionMatch: "Exact" };
    request.path = `${request.path.split("?")[0]}?${new URLSearchParams(query)}`;
    return forward();
  }

  /** A watch that ends has not sent what was still to come, so the next one has to ask for it again. */
  #delayed(body) {
    const input = Readable.fromWeb(body);
    const held = [];
    let output;
    const send = () => {
      while (held.length > 0 && held[0].version <= this.#version) {
        output.enqueue(new TextEncoder().encode(`${held.shift().line}\n`));
      }
    };
    const end = () => this.#senders.delete(send) && output.close();
    const pump = async () => {
      for await (const line of createInterface({ input })) {
        // An error has no version. A line that another fault has garbled has none either.
        held.push({ line, version: Number(/"resourceVersion":"(\d+)"/.exec(line)?.[1] ?? 0) });
        if (this.#senders.has(send)) send();
      }
    };
    return new ReadableStream({
      start: (controller) => {
        output = controller;
        this.#senders.add(send);
        pump().then(end, end);
      },
      cancel: () => {
        this.#senders.delete(send);
        input.destroy();
      },
    });
  }
}
