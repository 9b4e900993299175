import assert from "node:assert/strict";
import { createApp } from "../../../src/http/app.ts";
import { MOST_TOKEN_REVIEWS, Reviewer } from "../../../src/http/auth/reviewer.ts";
import { StaticTokens } from "../../../src/http/auth/static_tokens.ts";
import { ApiError, NetworkError } from "../../../src/kube/errors.ts";
import { eventually } from "../../support/eventually.ts";

const KINDS = [
  { kind: "Secret", group: "", plural: "secrets", namespaced: true },
  { kind: "Deployment", group: "apps", plural: "deployments", namespaced: true },
];

/** `request` stands in for the API server's reviews. */
async function setUp({ request, ...overrides } = {}) {
  const triggered = [];
  const backend = {
    readiness: () => ({ ready: true, waitingFor: [] }),
    kinds: () => KINDS,
    triggerAll: () => triggered.push("all"),
    requestRun: () => undefined,
    trigger: (ref) => triggered.push(ref) && ref.name !== "absent",
    ...overrides,
  };
  const staticTokens = await StaticTokens.load({ token: "right" });
  const app = createApp(backend, { staticTokens, reviewer: request && new Reviewer({ request }) });
  async function call(method, path, authorization = "Bearer right", body?) {
    const response = await app(new Request(`http://keywake${path}`, { method, headers: { authorization }, body }));
    const text = await response.text();
    const isJson = response.headers.get("content-type").includes("json");
    return { status: response.status, headers: response.headers, text, body: isJson && JSON.parse(text) };
  }
  return { call, triggered };
}

Deno.test("probes and metrics need no token, and /readyz says what it waits for", async () => {
  const { call } = await setUp({ readiness: () => ({ ready: false, waitingFor: ["Secret", "Namespace"] }) });
  assert.equal((await call("GET", "/healthz", "")).status, 200);
  const { status, body } = await call("GET", "/readyz", "");
  assert.deepEqual([status, body], [503, { reason: "NotReady", error: "Waiting for Secret, Namespace" }]);
  const metrics = await call("GET", "/metrics", "");
  assert.match(metrics.headers.get("content-type"), /^text\/plain; version=0\.0\.4/);
  assert.match(metrics.text, /^keywake_resident_memory_bytes [1-9]/m);
});

Deno.test("the OpenAPI document requires no query parameter, and a search needs a text or a kind", async () => {
  const { call } = await setUp();
  const { paths } = (await call("GET", "/openapi.json", "")).body;
  const required = Object.values(paths).flatMap(Object.values).flatMap(({ parameters }) => parameters)
    .filter((parameter) => parameter.in === "query" && parameter.required);
  assert.deepEqual(required, []);
  assert.equal((await call("GET", "/v1/search")).status, 400);
});

Deno.test("nothing under /v1 answers without the right token", async () => {
  const { call, triggered } = await setUp();
  for (const path of ["/v1", "/v1/trigger", "/v1/trigger/", "/v1/trigger/secret/a/db", "/v1/other", "/%761/trigger"]) {
    for (const authorization of ["", "Bearer", "Bearer righ", "Bearer rightt", "Basic right", "right"]) {
      const { status, headers } = await call("POST", path, authorization);
      assert.deepEqual([status, headers.get("www-authenticate")], [401, 'Bearer realm="keywake"'], path);
    }
  }
  assert.deepEqual(triggered, []);
});

Deno.test("a trigger takes any letter case, extra spaces and a final slash", async () => {
  const { call, triggered } = await setUp();
  for (const path of ["/v1/trigger/", "/v1/trigger/Secrets/Shop/db.v1/", "/v1/trigger/deployment/shop/web"]) {
    assert.equal((await call("POST", path, "bearer   right")).status, 202);
  }
  assert.deepEqual(triggered, [
    "all",
    { kind: "Secret", namespace: "shop", name: "db.v1" },
    { kind: "Deployment", namespace: "shop", name: "web" },
  ]);
});

for (
  const [method, path, status, reason, message] of [
    ["POST", "/v1/trigger/secret/shop/absent", 404, "NotFound", /Secret shop\/absent does not exist/],
    ["POST", "/v1/trigger/secert/shop/db", 404, "UnknownKind", /did you mean "secret"/],
    ["POST", "/v1/trigger/secret/shop/a%2Fb", 400, "InvalidName", /"a\/b" is not an object name/],
    ["POST", "/v1/trigger/secret/a%3Fb/db", 400, "InvalidName", /is not a namespace name/],
    ["POST", "/v1/trigger/secret/shop/%E0%A4%A", 400, "InvalidName", /is not an object name/],
    ["POST", "/v1/trigger/secret/db", 404, "UnknownPath", /POST \/v1\/trigger\/\{kind\}\/\{namespace\}\/\{name\}/],
    ["POST", "/v1/trigger/secret/shop/db?wait=1h1s", 400, "InvalidParameter", /longest wait is 1h/],
    ["POST", "/v1/trigger/secret/shop/db?wait=2m&amp;strict=1", 400, "InvalidParameter", /did you mean "strict"/],
    ["GET", `/v1/search?q=${"a".repeat(318)}`, 400, "InvalidParameter", /no name is this long/],
    ["GET", "/v1/search?q=+&namespace=shop", 400, "InvalidParameter", /give part of a name, or a kind/],
    ["GET", "/v1/search?kind=secert", 404, "UnknownKind", /did you mean "secret"/],
    ["GET", "/v1/search?q=db&limit=1001", 400, "InvalidParameter", /from 1 to 1000/],
    ["GET", "/v1/describe/secret/shop/db?members=50", 400, "InvalidParameter", /not one of all/],
    ["GET", "/v1/trigger", 405, "MethodNotAllowed", /takes POST, not GET/],
    ["POST", "/healthz", 405, "MethodNotAllowed", /takes GET, not POST/],
  ]
) {
  Deno.test(`${method} ${path.slice(0, 60)} is a ${status} that names the cause`, async () => {
    const reply = await (await setUp()).call(method, path);
    assert.deepEqual([reply.status, reply.body.reason], [status, reason]);
    assert.match(reply.body.error, message);
  });
}

Deno.test("a body is ignored, unless it holds a parameter; a token may keep the quotes that jq left", async () => {
  const { call, triggered } = await setUp();
  const send = (body) => call("POST", "/v1/trigger/secret/shop/db", 'Bearer "right"', body);
  const parts = new FormData();
  parts.set("wait", "2m");
  for (const body of ["wait=2m", "a=b&strict=true", '{ "wait": "2m" }', parts]) {
    assert.match((await send(body)).body.error, /is not read from the body/);
  }
  assert.deepEqual(triggered, []);
  for (const body of ["{}", "await=1", JSON.stringify({ after: "4f1c", commits: "x".repeat(1 << 20) })]) {
    assert.equal((await send(body)).status, 202);
  }
});

Deno.test("before the operator knows its kinds, a trigger is told to try again", async () => {
  const starting = { readiness: () => ({ ready: false, waitingFor: [] }), kinds: () => [] };
  assert.equal((await (await setUp(starting)).call("POST", "/v1/trigger/secret/shop/db")).status, 503);
});

Deno.test("a fault of the API server is a 503, and one of keywake's a 500 that reveals nothing", async () => {
  const { call } = await setUp({
    trigger: () => Promise.reject(new NetworkError("connection refused")),
    triggerAll: () => Promise.reject(new Error("s3cr3t")),
  });
  const unavailable = await call("POST", "/v1/trigger/secret/shop/db");
  assert.equal(unavailable.status, 503);
  assert.match(unavailable.body.error, /connection refused/);
  const broken = await call("POST", "/v1/trigger");
  assert.equal(broken.status, 500);
  assert.doesNotMatch(broken.text, /s3cr3t/);
});

Deno.test("a review that fails lets nobody in, and does not repeat the server's words", async () => {
  for (const [code, status, message] of [[403, 401, /"create" on tokenreviews/], [500, 503, /answered 500/]]) {
    const { call, triggered } = await setUp({ request: () => Promise.reject(new ApiError(code, "", "bad s3cr3t")) });
    const reply = await call("POST", "/v1/trigger", "Bearer s3cr3t");
    assert.deepEqual([reply.status, triggered], [status, []]);
    assert.match(reply.body.error, message);
    assert.doesNotMatch(reply.text, /s3cr3t/);
  }
});

Deno.test("token reviews in flight are capped, and a static token passes them by", async () => {
  const review = Promise.withResolvers();
  let asked = 0;
  const { call } = await setUp({ request: () => ++asked && review.promise });
  const waiting = Array.from({ length: MOST_TOKEN_REVIEWS }, () => call("POST", "/v1/trigger", "Bearer unknown"));
  await eventually(() => asked === MOST_TOKEN_REVIEWS);
  assert.equal((await call("POST", "/v1/trigger", "Bearer unknown")).status, 429);
  assert.equal((await call("POST", "/v1/trigger")).status, 202);
  review.resolve({ status: {} });
  await Promise.all(waiting);
  assert.equal((await call("POST", "/v1/trigger", "Bearer unknown")).status, 401);
});
