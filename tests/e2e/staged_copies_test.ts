import assert from "node:assert/strict";
import { startEndpoint } from "../support/endpoint.ts";
import { PATIENCE } from "../support/installed.ts";
import { eventually, native, secret, startOperator, test, useNode } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";
import { scratch } from "../support/scratch.ts";
import { DatabaseApp, usePostgres } from "./postgres.ts";

const node = useNode();
const postgres = usePostgres(node);
const { admin, expect } = node;

/** Four apps in three namespaces, which log in with copies of one Secret. The canary has no old pod to fall back on. */
async function withApps(annotations) {
  const { prefix, platform, shop, billing, reports } = await admin.namespaces("platform", "shop", "billing", "reports");
  const url = await postgres.createRole(`${prefix}-blue`, "s3cr3t-one");
  const all = native({ "mirror-to": `${shop},${billing},${reports}`, "rollout-soak": "2s", ...annotations });
  const db = await admin.create(secret(platform, "db", { url }, { annotations: all }));
  for (const namespace of [shop, billing, reports]) await expect.data(secret(namespace, "db"), { url });
  const app = (namespace, name, options) => new DatabaseApp(node, postgres, namespace, name).create(options);
  const [canary, api, worker, dashboard] = await Promise.all([
    app(shop, "canary", { order: 1, strategy: "Recreate" }),
    app(billing, "api", { order: 2 }),
    app(billing, "worker", { order: 3 }),
    app(reports, "dashboard", { order: 4, readsFile: true }),
  ]);
  const pushTypo = () => admin.patch(db, { data: { url: postgres.urlOf(`${prefix}-blue`, "s3cr3t-typo") } });
  return { prefix, db, canary, api, worker, dashboard, others: [api, worker, dashboard], pushTypo };
}

const failures = (apps) => apps.map(({ logins }) => logins.failed);
const wait = (operator, db) => waitFor(operator, db, "wait=110s&strict=true");

test("while a wrong password stands stopped, no other app fails a login, whatever happens to its pods", async () => {
  await using operator = await startOperator(node, { "system-namespace": `${node.stem}-system` });
  const { prefix, db, canary, api, worker, dashboard, others, pushTypo } = await withApps({
    "rollout-copies": "staged",
  });
  await pushTypo();
  assert.equal((await wait(operator, db)).status, 409);
  assert.ok(canary.logins.failed > 0);

  const [evicted, redeployed] = [await api.evict(), await worker.pods()];
  await admin.patch(api, { spec: { replicas: 2 } });
  await admin.patch(worker, { spec: { template: { metadata: { annotations: { release: "2" } } } } });
  await Promise.all([
    api.isReady({ without: evicted }),
    worker.isReady({ without: redeployed }),
    dashboard.rereadsFile(),
  ]);
  assert.deepEqual(failures(others), [0, 0, 0]);

  await admin.patch(db, { data: { url: await postgres.createRole(`${prefix}-green`, "s3cr3t-two") } });
  await eventually(async () => assert.equal((await wait(operator, db)).status, 200), PATIENCE);
  await postgres.sql(`DROP ROLE "${prefix}-blue"`);
  const [before] = failures([canary]);
  await Promise.all([canary, ...others].map((app) => app.triesAgain()));
  assert.deepEqual(failures([canary, ...others]), [before, 0, 0, 0]);
});

test("with rollback the canary recovers by itself, and one message arrives", async () => {
  const system = await admin.namespace(`${node.stem}-notifying`);
  const endpoint = startEndpoint();
  await admin.create(secret(system, "chat", { url: endpoint.url }));
  using folder = scratch();
  const file = folder.write("destinations.yaml", { destinations: [{ name: "chat", type: "slack", secret: "chat" }] });
  await using operator = await startOperator(node, { "system-namespace": system, "notify-file": file });
  const { db, canary, others, pushTypo } = await withApps({ "rollout-copies": "staged", "on-failure": "rollback" });

  const source = await pushTypo();
  const { status, body } = await wait(operator, db);
  assert.deepEqual([status, /was rolled back/.test(body.error)], [409, true]);
  const { accepted, failed } = canary.logins;
  await canary.triesAgain();
  assert.ok(failed > 0 && canary.logins.accepted > accepted);
  assert.deepEqual(failures([canary, ...others]), [failed, 0, 0, 0]);
  await expect.untouched(source);
  await operator.settled();
  const [{ text }] = await endpoint.received(1);
  assert.match(text, /was rolled back.*canary/);
});

test("with staged restarts alone, an eviction and a re-read file do fail a login", async () => {
  await using operator = await startOperator(node, { "system-namespace": `${node.stem}-system` });
  const { db, api, dashboard, pushTypo } = await withApps({ "rollout-batch": "1" });
  await pushTypo();
  assert.equal((await wait(operator, db)).status, 409);
  await Promise.all([api.evict(), dashboard.rereadsFile()]);
  await eventually(() => failures([api, dashboard]).every((count) => count > 0), PATIENCE);
});
