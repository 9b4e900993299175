// examples/rotation on real pods. Only the server, its address, the image and the times differ from the example.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { installCrds } from "../support/crds.ts";
import { PATIENCE } from "../support/installed.ts";
import { eventually, inRepository, secret, test, useNode, useOperator } from "../support/mod.ts";
import { keywake, waitFor } from "../support/rotation.ts";
import { expectReason } from "../support/templates.ts";
import { usePostgres } from "./postgres.ts";

const node = useNode();
const postgres = usePostgres(node);
const { admin, expect } = node;
const APPS = ["web", "api", "reports"];
const objects = ["01-namespaces", "02-postgres", "03-hooks", "04-password", "05-apps"].flatMap((name) =>
  loadAll(
    readFileSync(inRepository(`examples/rotation/${name}.yaml`), "utf8")
      .replace("postgres.orders-data.svc", node.address)
      .replaceAll("orders-", `${node.stem}-`)
      .replaceAll("docker.io/library/postgres:17", postgres.image)
      .replace("overlap: 30s", "overlap: 2s")
      .replace("rollout-soak: 10s", "rollout-soak: 0s"),
  )
);
const named = (kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name);
const resource = named("RotatingSecret", "database");
const db = secret(resource.metadata.namespace, "database");

Deno.test.beforeAll(() => installCrds(node, "RotatingSecret", "SecretTemplate"));
const operator = useOperator(node, { "system-namespace": `${node.stem}-system`, "restart-debounce": "0s" });

/** To another database than the apps', so that a refusal here does not count as theirs. */
const accepts = ({ username, password }) => postgres.accepts(username, password);

const expectPhase = (phase) =>
  eventually(async () => assert.equal((await admin.get(resource)).status.phase, phase), PATIENCE);

/** Every app has just logged in, and none has ever failed to. */
async function expectLogins() {
  const { accepted } = postgres.logins("orders");
  await eventually(() => postgres.logins("orders").accepted > accepted + 3 * APPS.length, PATIENCE);
  assert.equal(postgres.logins("orders").failed, 0);
}

test("the example comes up, with a first password that its hook has set", async () => {
  const apply = (wanted) => Promise.all(objects.filter(wanted).map((each) => admin.apply(each)));
  await apply(({ kind }) => kind === "Namespace");
  await apply(({ metadata }) => metadata.name === "postgres-admin");
  await expectReason(admin, named("RotatingSecret", "postgres-admin"), "Published");
  const { password } = await admin.data(secret(db.metadata.namespace, "postgres-admin"));
  await postgres.sql(`ALTER ROLE postgres PASSWORD '${password}'`);
  for (const statement of named("ConfigMap", "postgres-setup").data["setup.sql"].trim().split("\n")) {
    await postgres.sql(statement);
  }
  await apply(({ metadata }) => metadata.name !== "postgres");
  for (const name of APPS) {
    await eventually(
      async () => assert.equal((await admin.get(named("Deployment", name))).status.availableReplicas, 1),
      PATIENCE,
    );
  }
  await expectLogins();
});

test("three rotations, with keywake killed in each step, fail no login and leave each old password refused", async () => {
  for (const username of ["orders_b", "orders_a", "orders_b"]) {
    const old = await admin.data(db);
    await operator.trigger(resource);
    for (const phase of ["Creating", "Landing", "Overlapping", "Revoking"]) {
      await expectPhase(phase);
      await operator.kill();
      if (phase !== "Revoking") assert.ok(await accepts(old), `The old password while ${phase}`);
      await operator.start();
    }
    await expectPhase("Ready");
    const present = await admin.data(db);
    assert.deepEqual([present.username, await accepts(present), await accepts(old)], [username, true, false]);
    await expectLogins();
  }
  assert.equal((await admin.get(resource)).status.rotation, 4);
});

test("a broken create publishes nothing, and a broken canary is rolled back; the old password works on", async () => {
  const [before, hook] = [await admin.get(db), named("CronJob", "set-password")];
  const running = (script) => JSON.parse(JSON.stringify(hook).replace("PASSWORD :'password';", script));
  await admin.apply(running("PASWORD :'password';"));
  const { status, body } = await waitFor(operator, resource, "wait=110s");
  assert.deepEqual([status, body.outstanding[0].reason], [409, "HookFailed"]);
  await expect.untouched(before);
  await expectLogins();
  const { "next.username": username } = await admin.data(secret(db.metadata.namespace, "keywake-store-database"));

  // The hook now succeeds, and sets another password than it was given.
  await admin.apply(running("PASSWORD 'other';"));
  const waiting = ["--wait", "--timeout=110s", `--system-namespace=${operator.flags["system-namespace"]}`];
  const { code, out } = await keywake(node.kubeconfig, "rotate", "database", "-n", db.metadata.namespace, ...waiting);
  assert.deepEqual([code, /rolled back/.test(out)], [1, true], out);
  await expectPhase("RolledBack");
  await expect.data(db, before.data);
  assert.deepEqual([await accepts(before.data), await accepts({ username, password: "other" })], [true, false]);
  assert.deepEqual(postgres.refusedUsers("orders"), [username]);
  for (const name of APPS) {
    const [pod, ...others] = await admin.list("Pod", { namespace: `${node.stem}-${name}` });
    assert.deepEqual([pod.status.containerStatuses[0].restartCount, others], [0, []]);
  }
});
