import assert from "node:assert/strict";
import { dirname } from "node:path";
import { VERSION } from "../../src/version.ts";
import { run } from "../support/command.ts";
import { useCrds } from "../support/crds.ts";
import { inRepository, native, secret, startOperator, test, useCluster, writeKubeconfig } from "../support/mod.ts";
import { urlTemplate } from "../support/templates.ts";

const COMPILE = inRepository("scripts/compile");
const cluster = useCluster();
const { admin, expect } = cluster;
useCrds(cluster, "SecretTemplate");

async function compile(args, env = {}) {
  const { code, stderr } = await new Deno.Command(COMPILE, { args, env, stdin: "null" }).output();
  return { code, stderr: new TextDecoder().decode(stderr) };
}

test("every step of deno compile passes on the pinned Deno", async () => {
  const { code, stderr } = await compile(["--dry-run"]);
  assert.equal(code, 0, stderr);
});

test("without the base executable, compile says so and leaves no file", async () => {
  await using proxy = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(null, { status: 403 }),
  );
  const output = `${cluster.dir}/never-built`;
  // Built first, because the empty cache that hides any earlier download also hides the bundle's packages.
  await run(inRepository("scripts/bundle"), []);
  const { code, stderr } = await compile(["--target", "macos-arm64", "--output", output], {
    DENO_DIR: `${cluster.dir}/empty-cache`,
    HTTPS_PROXY: `http://127.0.0.1:${proxy.addr.port}`,
    NO_PROXY: "",
    no_proxy: "",
  });
  assert.equal(code, 1, stderr);
  assert.match(stderr, /aarch64-apple-darwin/);
  assert.match(stderr, /cannot download Deno's base executable/);
  assert.throws(() => Deno.statSync(output), Deno.errors.NotFound);
});

test("the offline executable mirrors a Secret, outside the checkout and with no module cache", async () => {
  const executable = `${cluster.dir}/bin/keywake`;
  await run(COMPILE, ["--offline", "--output", executable]);
  const program = `${cluster.dir}/run-alone`;
  const launcher = `#!/bin/sh\ncd "${dirname(executable)}" && exec env -i HOME="$PWD" ./keywake "$@"\n`;
  await Deno.writeTextFile(program, launcher, { mode: 0o755 });
  assert.ok((await run(program, ["--version"])).includes(VERSION));

  const { a, b } = await admin.namespaces("a", "b");
  const source = await admin.create(secret(a, "db", { password: "one" }, { annotations: native({ "mirror-to": b }) }));
  const flags = { kubeconfig: await writeKubeconfig(cluster), "leader-elect": true };
  await using operator = await startOperator(cluster, flags, { program });
  await expect.data(secret(b, "db"), { password: "one" });

  await admin.patch(source, { data: { password: "two" } });
  await expect.data(secret(b, "db"), { password: "two" });
  await admin.delete(secret(b, "db"));
  await expect.data(secret(b, "db"), { password: "two" });
  await admin.create(urlTemplate(a, { data: { URL: "{{ db.password | json }}" } }));
  await expect.data(secret(a, "url"), { URL: '"two"' });

  assert.match((await operator.request("GET", "/")).text, /<script type="module" src="page\/main.js">/);
  assert.match((await operator.request("GET", "/page/main.js")).text, /^import /m);
  assert.match((await operator.request("GET", "/page/bundle.js")).text, /Has the rotation landed\?/);
  const waited = await operator.request("POST", `/v1/trigger/secret/${a}/db?wait=25s`, { token: cluster.token });
  assert.equal(waited.status, 200, waited.text);

  assert.equal((await operator.metrics()).sum("build_info", { deno: /^1\.41\./ }), 1);
  assert.deepEqual(operator.logs.filter(({ level }) => level !== "debug" && level !== "info"), []);
  assert.equal(await operator.stop(), 0);
});
