import assert from "node:assert/strict";
import { eventually } from "./eventually.ts";
import { afterThisTest } from "./test.ts";

/** Stands in for a chat or a webhook on loopback until the test ends. Set `answer` to give other replies. */
export function startEndpoint() {
  const endpoint = {
    /** `{ url, headers, text, body }` for each request, answered or not. */
    posts: [],
    answer: (_post) => new Response("ok"),
    /** Waits until there are this many, and returns them. */
    received: (count) => eventually(() => (assert.equal(endpoint.posts.length, count), endpoint.posts)),
  };
  const stop = new AbortController();
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {}, signal: stop.signal }, async (request) => {
    const text = await request.text();
    const body = request.headers.get("content-type").includes("json") ? JSON.parse(text) : undefined;
    const post = { url: request.url, headers: Object.fromEntries(request.headers), text, body };
    endpoint.posts.push(post);
    return await endpoint.answer(post);
  });
  afterThisTest(() => stop.abort());
  return Object.assign(endpoint, { url: `http://127.0.0.1:${server.addr.port}/hooks/url-t0ken` });
}
