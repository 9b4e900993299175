// What --server makes of addresses, tokens and replies that are not keywake's.
import assert from "node:assert/strict";
import { tokenSource } from "../../../src/cli/service/token.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { runMain } from "../../support/in_process.ts";
import { kubeconfigOf, scratch } from "../../support/scratch.ts";

const TOKEN = "s3cr3t-token";
const object = { kind: "Secret", namespace: "a", name: "db" };
const counts = { Current: 1, Pending: 0, Blocked: 0 };
const DONE = { status: "done", object, counts, outstanding: [], advisories: [] };
const WAITING = { ...DONE, status: "waiting", outstanding: [{ ...object, state: "Pending" }] };
const STATUS = { counts, items: [] };

/** A stand-in for keywake, or for what stands before it. Hold it with `await using`. */
function serve(reply, tls = {}) {
  const requests = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {}, ...tls }, (request) => {
    const { pathname, search } = new URL(request.url);
    requests.push({ path: pathname + search, authorization: request.headers.get("authorization") });
    return reply(requests.length);
  });
  const url = `${tls.cert ? "https" : "http"}://127.0.0.1:${server.addr.port}`;
  return { url, requests, [Symbol.asyncDispose]: () => server.shutdown() };
}

async function keywake(env, line) {
  const end = await runMain({ KEYWAKE_TOKEN: TOKEN, ...env }, ...line.split(" "));
  assert.doesNotMatch(end.out + end.err, /s3cr3t/i);
  return end;
}

const lines = (...all) =>
  new Response(all.map((each) => typeof each === "string" ? each : JSON.stringify(each)).join("\n"));

for (
  const [name, reply, message] of [
    ["a login page", () => new Response("<html>Sign in</html>"), /answered 200, and not as keywake does/],
    ["an empty 200", () => new Response(""), /Time ran out .* ended before the wait did/],
    ["a 203", () => Response.json(DONE, { status: 203 }), /answered 203/],
    ["a done with something outstanding", () => Response.json({ ...WAITING, status: "done" }), /answered 200/],
    ["a stream that ends early", () => lines(WAITING, ""), /Time ran out/],
    ["a stream that is cut in its last line", () => lines(WAITING, JSON.stringify(DONE).slice(0, -1)), /Time ran out/],
    ["a proxy's timeout", () => new Response(`timeout for ${TOKEN}`, { status: 504 }), /Time ran out .* answered 504/],
    ["a redirect", () => new Response(null, { status: 307, headers: { location: "/there" } }), /redirects \(307\)/],
    [
      "an error that quotes the token",
      () => Response.json({ error: `bad ${TOKEN}`, reason: "X" }, { status: 400 }),
      /bad …/,
    ],
    ["an older keywake", () => Response.json({ error: "", reason: "UnknownPath" }, { status: 404 }), /upgrade it/],
  ]
) {
  Deno.test(`a wait is not done on ${name}`, async () => {
    await using server = serve(reply);
    const { code, out, err } = await keywake({}, `wait secret/db -n a --timeout 400ms --server ${server.url}`);
    assert.deepEqual([code, out, server.requests.length], [1, "", 1]);
    assert.match(err, message);
  });
}

for (
  const [name, state] of [["its own object", "Pending"], ["an object that a lagging trace calls Current", "Current"]]
) {
  Deno.test(`a wait that is cut is not done once ${name} has become an advisory`, async () => {
    const advisories = [{ ...object, state: "Pending", advisory: "unmanaged" }];
    const trace = { state, counts, sources: [], object: { ...object, state, dependents: [] } };
    await using server = serve((count) => lines([WAITING, { ...DONE, advisories }, trace][count - 1]));
    const { code, out } = await keywake({}, `wait secret/db -n a --server ${server.url}`);
    assert.equal(code, 1);
    assert.match(out, /Blocked {2}OutOfSight/);
  });
}

Deno.test("a wait is taken up again for the time that is left, but not one with --after", async () => {
  await using server = serve((count) => count % 2 ? lines(WAITING) : lines(WAITING, "", DONE));
  const env = { KEYWAKE_SERVER: `${server.url}/prefix/v1/#/secret/a/db` };
  assert.equal((await keywake(env, "wait --strict secret/db -n=a --only=b,c")).code, 0);
  const [first, second] = server.requests.map(({ path }) => path);
  assert.equal(first, "/prefix/v1/wait/secret/a/db?timeout=120000ms&strict=true&namespaces=b%2Cc&stream=true");
  assert.match(second, /timeout=11\d{4}ms&strict=true/);
  assert.match((await keywake(env, "wait secret/db -n a --after 5")).err, /cannot be taken up again/);
});

Deno.test("the token is the file's, else the variable's, else the kubeconfig's, and a private CA can be named", async () => {
  const { ca, ...tls } = await makeCertificates();
  await using server = serve(() => Response.json(STATUS), tls);
  using folder = scratch();
  const command = folder.script("plugin", `echo '{"status": {"token": "s3cr3t-plugin"}}'`);
  const KUBECONFIG = folder.write("config", kubeconfigOf({ server: server.url }, { exec: { command } }));
  const env = { KEYWAKE_SERVER: server.url, KUBECONFIG };
  assert.match((await keywake(env, "status")).err, /--certificate-authority/);
  env.KEYWAKE_CERTIFICATE_AUTHORITY = folder.write("ca", ca);
  await keywake(env, `status --token-file ${folder.write("token", "\ufeff# mine\r\n s3cr3t-file \r\n")}`);
  await keywake(env, "status");
  await keywake({ ...env, KEYWAKE_TOKEN: "" }, "status");
  const sent = server.requests.map(({ authorization }) => authorization);
  assert.deepEqual(sent, ["s3cr3t-file", TOKEN, "s3cr3t-plugin"].map((token) => `Bearer ${token}`));
});

Deno.test("what cannot be served soundly is refused before any request", async () => {
  await using server = serve(() => Response.json(STATUS));
  using folder = scratch();
  const withUser = (user) => ({
    KEYWAKE_TOKEN: "",
    KUBECONFIG: folder.write(crypto.randomUUID(), kubeconfigOf({ server: server.url }, user)),
  });
  for (
    const [line, message, env] of [
      ["rollout undo secret/db -n a", /never does; keywake rollout abort .* unset KEYWAKE_SERVER/],
      ["notify test", /unset KEYWAKE_SERVER/],
      ["plan --compat none", /its own settings; leave out --compat/],
      ["status --context staging", /KEYWAKE_SERVER may be another's/],
      ["status --server=", /--server is empty/],
      [`status --server ${TOKEN}`, /is no URL/],
      [`status --server ${server.url.replace("//", `//me:${TOKEN}@`)}`, /has a login/],
      [`status --token-file ${TOKEN}`, /names no file/],
      [`status --token-file ${`${TOKEN}.`.repeat(30)}`, /names no file/],
      [`status --token-file ${folder.write("empty", "\n")}`, /holds no token; put a token in/],
      [`--token ${TOKEN} status`, /unknown option '--token'/],
      ["status", /KEYWAKE_TOKEN has a space/, { KEYWAKE_TOKEN: `Bearer ${TOKEN}` }],
      ["status --token-file token", /name it with --server/, { KEYWAKE_SERVER: "" }],
      ["trace secret/db", /Name the namespace with -n/],
      ["trace secret/db -A", /not looked up across namespaces/],
      ["trace ../db -n a", /does not name an object/],
      ["rotate secret/db -n a", /is no RotatingSecret/],
      ["status", /needs a token/, { KEYWAKE_TOKEN: "" }],
      ["status", /impersonates/, withUser({ token: TOKEN, as: "ann" })],
      ["status", /has no token/, withUser({ username: "ann", password: TOKEN })],
    ]
  ) {
    const { code, out, err } = await keywake({ KEYWAKE_SERVER: server.url, ...env }, line);
    assert.deepEqual([code, out], [1, ""], line);
    assert.match(err, message);
  }
  assert.deepEqual(server.requests, []);
});

Deno.test("flags are read as kubectl reads them, and only the flag -n narrows the status", async () => {
  await using server = serve(() => Response.json(STATUS));
  const env = { KEYWAKE_SERVER: server.url, KEYWAKE_NAMESPACE: "other", KEYWAKE_WATCH: "true" };
  for (
    const [line, query] of [
      ["status -ojson", ""],
      ["status -o=json -A", ""],
      ["status --output JSON -n a --all-namespaces=true", ""],
      ["-n a -o json status", "?namespace=a"],
      ["--namespace=b status -na --watch=false --output=json", "?namespace=a"],
      ["-n=A status -A=false -o json", "?namespace=a"],
    ]
  ) {
    assert.deepEqual(JSON.parse((await keywake(env, line)).out), STATUS, line);
    assert.equal(server.requests.at(-1).path, `/v1/status${query}`, line);
  }
});

Deno.test("the kubeconfig's token is for HTTPS and loopback alone", async () => {
  using folder = scratch();
  const config = kubeconfigOf({ server: "https://cluster.example" }, { token: TOKEN });
  // Choosing a token makes no request.
  const choose = (url) => tokenSource(url, {}, { KUBECONFIG: folder.write("config", config) });
  for (const url of ["https://keywake.example", "http://localhost:8080", "http://[::1]"]) await choose(url);
  for (const url of ["http://keywake.example", "http://127.0.0.1.example", "http://localhost.example"]) {
    await assert.rejects(choose(url), /not sent over plain HTTP/);
  }
});
