import assert from "node:assert/strict";
import * as v from "valibot";
import { CredentialCache } from "../../../src/kube/connect/credential.ts";
import { runExecPlugin } from "../../../src/kube/connect/exec_plugin.ts";
import { ExecSchema } from "../../../src/kube/connect/extra_fields.ts";
import { credentialSource } from "../../../src/kube/connect/login.ts";
import { until } from "../../../src/time.ts";
import { scratch } from "../../support/scratch.ts";

const SECRET = "eyJhbGciOiJSUzI1NiJ9.c2VjcmV0";
const cluster = { server: "https://one.example", skipTLSVerify: false };

async function runPlugin(body, fields = {}, options = {}) {
  using folder = scratch();
  const exec = { command: folder.script("plugin", body), interactiveMode: "Never", ...fields };
  return await runExecPlugin(v.parse(ExecSchema, exec), cluster, options);
}

Deno.test("a plugin gets its arguments, its variables and the cluster", async () => {
  const { authorization, staleAt } = await runPlugin(
    `info=$(printf %s "$KUBERNETES_EXEC_INFO" | base64 | tr -d '\\n')
     echo '{"status": {"token": "'$1:$REGION:$info'", "expirationTimestamp": "2040-01-01T00:00:00Z"}}'`,
    { args: ["get-token"], env: [{ name: "REGION", value: "north" }], provideClusterInfo: "true" },
  );
  const [argument, region, info] = authorization.replace("Bearer ", "").split(":");
  assert.deepEqual([argument, region, staleAt], ["get-token", "north", Date.UTC(2040, 0)]);
  assert.deepEqual(JSON.parse(atob(info)), {
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    spec: { interactive: false, cluster: { server: "https://one.example", "insecure-skip-tls-verify": false } },
  });
});

for (
  const [fault, body, fields, message] of [
    ["fails", `echo "session of ${SECRET} expired" >&2; exit 3`, {}, /exit code 3 \(session of … expired\)/],
    ["repeats its password", 'echo "bad $P" >&2; exit 1', { env: [{ name: "P", value: "hunter2" }] }, /\(bad …\)/],
    ["prints a bare token", `echo ${SECRET}`, {}, /did not print a valid ExecCredential/],
    ["prints no credential", `echo '{"status": {}}'`, {}, /did not print a valid ExecCredential/],
    ["never stops printing", `exec yes ${SECRET}`, {}, /printed more than 1 MiB/],
    ["is absent", "", { command: "no-such-plugin", installHint: "get it\nfrom us" }, /not found; get it from us/],
  ]
) {
  Deno.test(`a plugin that ${fault} is reported without any credential`, async () => {
    const error = await runPlugin(body, fields).catch((error) => error);
    assert.equal(error.name, "UserError");
    assert.match(error.message, message);
    assert.ok(!Deno.inspect(error).includes(SECRET));
  });
}

Deno.test("a plugin that hangs is ended at its deadline", async () => {
  await assert.rejects(runPlugin("exec sleep 60", {}, { deadline: 100 }), /gave no answer within 0.1s/);
});

Deno.test("a plugin is done when it exits, though a process that it started keeps its stderr", async () => {
  const agent = "while echo waiting >&2; do sleep 0.1; done >/dev/null &";
  const { authorization } = await runPlugin(`${agent} echo '{"status": {"token": "one"}}'`);
  assert.equal(authorization, "Bearer one");
});

Deno.test("a token file is due again within a minute, and its last token outlasts a gap", async () => {
  using folder = scratch();
  const tokenFile = folder.write("token", "\uFEFFone\r\n");
  const source = credentialSource({ cluster, user: { tokenFile } }, new AbortController().signal);
  assert.ok((await source()).staleAt <= Date.now() + 60_000);
  folder.write("token", "");
  assert.equal((await source()).authorization, "Bearer one");
  folder.write("token", "two");
  assert.equal((await source()).authorization, "Bearer two");
});

Deno.test("a login that keeps being refused is not renewed for every request", async () => {
  let runs = 0;
  const cache = new CredentialCache(() => Promise.resolve({ authorization: `Bearer ${++runs}`, staleAt: Infinity }));
  for (let request = 0; request < 50; request++) cache.refuse(cache.fresh ?? await cache.renew());
  assert.equal(runs, 2);
});

Deno.test("a renewal that failed is tried again", async () => {
  const results = [() => Promise.reject(new Error("offline")), () => Promise.resolve({ staleAt: Infinity })];
  const cache = new CredentialCache(() => results.shift()());
  await assert.rejects(cache.renew(), /offline/);
  assert.equal(await cache.renew(), cache.fresh);
});

Deno.test("a client certificate does not wait for an OIDC issuer that never answers", async () => {
  using issuer = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const config = { "idp-issuer-url": `http://127.0.0.1:${issuer.addr.port}`, "client-id": "x", "refresh-token": "x" };
  const pem = (label) => btoa(`-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----\n`);
  const user = { certData: pem("CERTIFICATE"), keyData: pem("PRIVATE KEY"), "auth-provider": { name: "oidc", config } };
  const closing = new AbortController();
  const login = credentialSource({ cluster, user }, closing.signal)();
  const { certificate } = await until(login, AbortSignal.timeout(10_000)).finally(() => closing.abort());
  assert.match(certificate.cert, /BEGIN CERTIFICATE/);
});
