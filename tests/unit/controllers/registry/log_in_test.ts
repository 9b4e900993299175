import assert from "node:assert/strict";
import { parseServer } from "../../../../src/api/registry_server.ts";
import { isForbiddenAddress, urlRefusal } from "../../../../src/controllers/registry/addresses.ts";
import { logIn, parseChallenges } from "../../../../src/controllers/registry/log_in.ts";
import { checked, ForbiddenAddress } from "../../../../src/controllers/registry/transport.ts";

const BASIC = `Basic ${btoa("robot:one")}`;
const bearer = (realm) => ({ status: 401, challenge: `Bearer realm="${realm}",service="SAID"` });
const TOKEN = { status: 200, body: '{"access_token":"SAID"}' };

/** Logs in over a stand-in for the network, which gives these replies in turn. Nothing is sent anywhere. */
async function attempt(replies, { server = "registry.test", plainHttp = [], ...target } = {}) {
  const calls = [];
  const send = ({ url, authorization }) => {
    calls.push([url.href, authorization].filter(Boolean).join(" "));
    const reply = replies.shift();
    return reply instanceof Error ? Promise.reject(reply) : Promise.resolve({ body: "SAID", ...reply });
  };
  const whole = {
    server: parseServer(server),
    credentials: { username: "robot", password: "one" },
    plainHttp,
    ...target,
  };
  const answer = await logIn(whole, new AbortController().signal, send);
  assert.doesNotMatch(answer.message, /said/i);
  return { ...answer, calls };
}

Deno.test("link-local addresses are known in every spelling, and others are not taken for them", () => {
  const refused = ["169.254.0.1", "0xa9fe0001", "2851995649", "0251.0376.0.1", "169.254.1", "[fe80::1]", "[FEBF::1]"];
  for (const host of [...refused, "[::ffff:169.254.0.1]", "[64:ff9b::169.254.0.1]", "[fd00:ec2::254]"]) {
    assert.match(urlRefusal(new URL(`https://${host}/`), [host]), /link-local/, host);
  }
  for (const address of ["169.253.255.255", "169.255.0.0", "10.0.0.1", "127.0.0.1", "fec0::1", "::1", "fe80.example"]) {
    assert.ok(!isForbiddenAddress(address), address);
  }
  assert.throws(() => checked([{ address: "10.0.0.1" }, { address: "fe80::1%eth0" }]), ForbiddenAddress);
});

Deno.test("plain HTTP needs its host, or its host and port, in the flag", () => {
  const allowed = (url) => urlRefusal(new URL(url), ["a.test", "b.test:5000", "c.test:80"]) === undefined;
  const urls = [
    "http://a.test:1",
    "http://b.test:5000",
    "http://c.test",
    "http://b.test",
    "http://x.a.test",
    "ftp://a.test",
  ];
  assert.deepEqual(urls.map(allowed), [true, true, true, false, false, false]);
});

Deno.test("challenges are parsed with quotes, commas and several schemes", () => {
  const parsed = parseChallenges('Basic realm="a, \\"b\\"", BEARER Realm = "https://t/x?a=b,c", service=bare');
  assert.deepEqual([...parsed].map(([scheme, values]) => [scheme, Object.fromEntries(values)]), [
    ["basic", { realm: 'a, "b"' }],
    ["bearer", { realm: "https://t/x?a=b,c", service: "bare" }],
  ]);
});

Deno.test("a token from the registry's own host is confirmed, and one from another host is never handed on", async () => {
  const own = await attempt([bearer("https://registry.test/token"), TOKEN, { status: 401 }]);
  assert.deepEqual([own.result, own.calls.at(-1)], ["Refused", "https://registry.test/v2/ Bearer SAID"]);
  const other = await attempt([bearer("https://auth.test/token"), TOKEN]);
  assert.deepEqual([other.result, other.calls], ["Accepted", [
    "https://registry.test/v2/",
    `https://auth.test/token?service=SAID&account=robot ${BASIC}`,
  ]]);
});

Deno.test("a realm or a redirect that points where it must not gets no request", async () => {
  const replies = [
    ...["http://said.test/", "https://169.254.0.1/", "file:///said", "https://a:b@said.test/"].map(bearer),
    ...["https://said.test/v2/", "http://registry.test/v2/", "//registry.test:8443/"].map((location) => ({
      status: 307,
      location,
    })),
  ];
  for (const reply of replies) {
    const { result, calls } = await attempt([reply]);
    assert.deepEqual([result, calls.length], ["NotAllowed", 1], JSON.stringify(reply));
  }
  const later = await attempt([bearer("https://auth.test/"), { status: 302, location: "https://said.test/" }]);
  assert.deepEqual([later.result, later.calls.length], ["NotAllowed", 2]);
  assert.equal((await attempt([new ForbiddenAddress()])).result, "NotAllowed");
  assert.deepEqual((await attempt([], { server: "169.254.0.1" })).calls, []);
});

Deno.test("a refusal is told apart from everything else", async () => {
  const asks = { status: 401, challenge: "Basic" };
  const moved = { status: 301, location: "/said/" };
  const cases = [
    [[asks, { status: 200 }], "Accepted"],
    [[moved, asks, moved, { status: 200 }], "Accepted"],
    [[bearer("https://auth.test/"), { status: 200, body: '{"token":null,"access_token":"SAID"}' }], "Accepted"],
    [[asks, { status: 403 }], "Refused"],
    [[bearer("https://auth.test/"), { status: 401 }], "Refused"],
    [[{ status: 403 }], "Unreachable"],
    [[asks, { status: 429 }], "Unreachable"],
    [[bearer("https://auth.test/"), { status: 200 }], "Unreachable"],
    [[bearer("said")], "Unreachable"],
    [[...Array(3).fill(moved), asks, { status: 200 }], "Accepted"],
    [[...Array(4).fill(moved), asks, { status: 200 }], "Unreachable"],
    [[new Error("certificate is for SAID")], "Unreachable"],
  ];
  for (const [replies, result] of cases) {
    assert.equal((await attempt([...replies])).result, result, JSON.stringify(replies));
  }
  assert.match((await attempt([asks], { credentials: undefined })).message, /asks for a login/);
});

Deno.test("an allowed host falls back to plain HTTP only if HTTPS gave no answer and was not asked for", async () => {
  const schemes = async (server, ...replies) =>
    (await attempt(replies, { server, plainHttp: ["a.test"] })).calls.map((call) => call.split(":")[0]);
  assert.deepEqual(await schemes("a.test", new Error(), { status: 500 }), ["https", "http"]);
  assert.deepEqual(await schemes("a.test", { status: 401 }, new Error()), ["https", "https"]);
  assert.deepEqual(await schemes("https://a.test", new Error()), ["https"]);
  assert.deepEqual(await schemes("b.test", new Error()), ["https"]);
});
