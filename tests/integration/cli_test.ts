import assert from "node:assert/strict";
import {
  eventually,
  ref,
  spawnOperator,
  startOperator,
  startProxy,
  test,
  useCluster,
  writeKubeconfig,
} from "../support/mod.ts";
import { KEYWAKE } from "../support/paths.ts";
import { kubeconfigOf, scratch } from "../support/scratch.ts";

const cluster = useCluster();

/** Expects exit code 1 and one line on stderr, and returns that line. */
async function complaint(flags) {
  const operator = spawnOperator(cluster, flags);
  assert.equal((await operator.exited).code, 1);
  assert.equal(operator.logs.length, 1);
  assert.match(operator.logs[0].message, /^keywake: /);
  return operator.logs[0].message;
}

test("a bad flag, a missing kubeconfig and an unknown context each get one sentence", async () => {
  assert.match(await complaint({ concurrency: "many" }), /Invalid --concurrency/);
  assert.match(await complaint({ kubeconfig: `${cluster.dir}/absent` }), /absent": there is no such file/);
  assert.match(await complaint({ context: "throwaway" }), /did you mean "throw-away"/);
});

test("a refused login gets one sentence, without the token", async () => {
  const refused = await complaint({ kubeconfig: await writeKubeconfig(cluster, { token: "s3cr3t" }) });
  assert.match(refused, /refused the login \(401/);
  assert.doesNotMatch(refused, /s3cr3t/);
  assert.match(await complaint({ kubeconfig: await writeKubeconfig(cluster, { token: "" }) }), /sent no credential/);
});

test("a server that is down, or is no API server, gets one sentence", async () => {
  const other = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response("", { status: 404 }));
  const at = async (scheme) => ({
    kubeconfig: await writeKubeconfig(cluster, { server: `${scheme}://127.0.0.1:${other.addr.port}` }),
  });
  try {
    assert.match(await complaint(await at("http")), /answered 404 for \/api/);
  } finally {
    await other.shutdown();
  }
  assert.match(await complaint(await at("https")), /Cannot reach the API server at https:.*connection was refused/);
});

test("a server that accepts the login and fails every read gets one sentence, from each command", async () => {
  await using proxy = await startProxy(cluster);
  proxy.fail(({ path }) => path !== "/api", 500);
  assert.match(await complaint({ kubeconfig: proxy.kubeconfig }), /Cannot read the cluster: /);
  for (const command of ["plan", "status"]) {
    const args = [command, "--kubeconfig", proxy.kubeconfig];
    const { code, stderr } = await new Deno.Command(KEYWAKE, { args, stdin: "null" }).output();
    assert.equal(code, 1);
    assert.match(new TextDecoder().decode(stderr), /^keywake: Cannot read the cluster: .*\n$/);
  }
});

test("a port in use and a key of another certificate each get one sentence", async () => {
  using taken = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  assert.match(await complaint({ listen: `127.0.0.1:${taken.addr.port}` }), /the port is in use/);
  const tls = { "tls-cert-file": `${cluster.dir}/server.crt`, "tls-key-file": `${cluster.dir}/admin.key` };
  assert.match(await complaint(tls), /does not belong to/);
  assert.match(await complaint({ ...tls, "tls-cert-file": tls["tls-key-file"] }), /holds no PEM certificate/);
});

test("variables configure it, beside those that a Service named keywake injects", async () => {
  using folder = scratch();
  const command = folder.script("plugin", `echo '{"status": {"token": "${cluster.token}"}}'`);
  const config = kubeconfigOf({ server: cluster.server, "certificate-authority-data": btoa(cluster.ca) }, {
    exec: { command },
  });
  const env = {
    KUBECONFIG: `${folder.dir}/absent:${folder.write("config", config)}`,
    KEYWAKE_SYSTEM_NAMESPACE: "from-variable",
    KEYWAKE_PORT: "tcp://10.96.0.9:8080",
    KEYWAKE_SERVICE_HOST: "10.96.0.9",
  };
  await using operator = await startOperator(cluster, { kubeconfig: undefined, "log-format": undefined }, { env });
  assert.ok(await cluster.admin.get(ref("Namespace", "from-variable")));
  assert.deepEqual(operator.logs.filter(({ logger }) => logger === undefined || logger === "cli"), []);
});

for (const signal of ["SIGTERM", "SIGINT"]) {
  test(`${signal} exits 0, even with a request half sent`, async () => {
    await using operator = await startOperator(cluster, { "leader-elect": true });
    using client = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(operator.url).port) });
    await client.write(new TextEncoder().encode("POST /v1/trigger HTTP/1.1\r\n"));
    operator.signal(signal);
    assert.equal((await operator.exited).code, 0);
  });
}

for (const [step, filter] of [["the login", { path: "/api" }], ["the start", { resource: "leases" }]]) {
  test(`SIGTERM exits 0 while ${step} hangs`, async () => {
    await using proxy = await startProxy(cluster);
    const held = proxy.hold(filter);
    const operator = spawnOperator(cluster, { kubeconfig: proxy.kubeconfig });
    await eventually(() => held.hits > 0);
    operator.signal("SIGTERM");
    await eventually(() => !operator.running, { timeout: 8000 });
    assert.equal((await operator.exited).code, 0);
  });
}
