import assert from "node:assert/strict";
import { Webhook } from "standardwebhooks";
import { backupSession, configuration, restoreSession } from "../support/backups.ts";
import { useCrds } from "../support/crds.ts";
import { startEndpoint } from "../support/endpoint.ts";
import { afterThisTest, configMap, eventually, secret, spawnOperator, startOperator, test } from "../support/mod.ts";
import { useCluster } from "../support/mod.ts";
import { healthyFleet, keywake, waitFor } from "../support/rotation.ts";
import { scratch } from "../support/scratch.ts";
import { withStagedSource } from "../support/staging.ts";
import { deployment } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "Repository", "BackupConfiguration", "BackupSession", "RestoreSession");

const SIGNING = `whsec_${btoa("thirty-two bytes of a signing key")}`;

/** An operator in a namespace of its own, with a loopback endpoint for each of these destinations, by name. */
async function withDestinations(destinations, more = {}) {
  const system = await admin.namespace(`system-${admin.prefix()}`);
  const endpoints = {};
  for (const name of Object.keys(destinations)) {
    endpoints[name] = startEndpoint();
    await admin.create(secret(system, name, { "url": `${endpoints[name].url}\n`, "signing-secret": SIGNING }));
  }
  const folder = scratch();
  afterThisTest(() => folder[Symbol.dispose]());
  const listed = Object.entries(destinations).map(([name, fields]) => ({
    name,
    secret: name,
    type: "webhook",
    ...fields,
  }));
  const file = folder.write("destinations.yaml", { destinations: listed });
  const flags = { "restart-debounce": "0s", "system-namespace": system, "notify-file": file, ...more };
  return { ...endpoints, system, file, flags, operator: await startOperator(cluster, flags) };
}

const typesOf = ({ posts }) => posts.map(({ body }) => body.type);

function assertNothingTold(operator, ...more) {
  assert.doesNotMatch(JSON.stringify([operator.logs, more]), /url-t0ken|s3cr3t|whsec_dGh/);
}

test("a rollback is one message in each format, signed where that is asked for, and filters leave it out", async () => {
  const { operator, hook, slack, teams, chat, elsewhere, landings } = await withDestinations({
    hook: {},
    slack: { type: "slack" },
    teams: { type: "Teams" },
    chat: { type: "google-chat" },
    elsewhere: { namespaces: ["other-*"] },
    landings: { events: "landed" },
  });
  const { db, home, rotate } = await withStagedSource(cluster, operator, { "on-failure": "rollback" });
  await rotate("wrong-s3cr3t");
  await waitFor(operator, db);
  for (const endpoint of [hook, slack, teams, chat]) {
    const [{ text }] = await endpoint.received(1);
    assert.match(text, new RegExp(`Secret ${home}/db was rolled back.*canary.*keywake rollout retry secret/db`));
    assert.doesNotMatch(text, /s3cr3t/);
  }
  const [{ text, headers }] = hook.posts;
  const { type, data } = new Webhook(SIGNING).verify(text, headers);
  assert.deepEqual([type, data.id, data.fault.name], ["rotation.rolled_back", headers["webhook-id"], "canary"]);

  await rotate("s3cr3t-two");
  await landings.received(1);
  await hook.received(2);
  await operator.settled();
  assert.deepEqual([hook, elsewhere].map(typesOf), [["rotation.rolled_back", "rotation.landed"], []]);
  assertNothingTold(operator);
});

test("a stall is told once, and a landing only when the old pods are gone, with who is left behind", async () => {
  const { operator, hook } = await withDestinations({ hook: {} });
  const { db, b, idle, password, fleet, rotate } = await withStagedSource(cluster, operator, {
    "rollout-copies": "all",
  });
  await healthyFleet(admin, operator, deployment(idle, "forgotten", password, {}));
  await rotate("wrong");
  const [stall] = await hook.received(1);
  assert.match(stall.body.data.cause, /stopped at Deployment .*Pod .*crash/i);

  const [pod] = (await admin.list("Pod", { namespace: b })).filter(({ status }) => status.containerStatuses?.[0].ready);
  // On a node it stays until its kubelet lets go.
  await admin.request("POST", `${await admin.path(pod)}/binding`, { metadata: pod.metadata, target: { name: "slow" } });
  await admin.delete(fleet.named("last"));
  await eventually(async () => "deletionTimestamp" in (await admin.get(pod)).metadata);
  await rotate("s3cr3t-two");
  await fleet.rolledOut("canary", "neighbour");
  assert.equal((await waitFor(operator, db, "wait=4s")).status, 504);
  assert.deepEqual(typesOf(hook), ["rotation.stalled"]);
  await admin.request("DELETE", `${await admin.path(pod)}?gracePeriodSeconds=0`);
  const [, { body: { data } }] = await hook.received(2);
  assert.match(`${data.title} ${data.next}`, /with readers left behind.*restart these.*forgotten/);
});

test("a dead endpoint holds up nothing, and the next leader delivers its messages in order with the same ids", async () => {
  const { operator, flags, system, dead, hung, live } = await withDestinations({ dead: {}, hung: {}, live: {} });
  dead.answer = () => new Response(`no hook at ${dead.url}`, { status: 503 });
  const { promise: answered, resolve } = Promise.withResolvers();
  hung.answer = () => answered;
  afterThisTest(() => resolve(new Response()));
  const { db, rotate } = await withStagedSource(cluster, operator);
  for (const [at, value] of ["s3cr3t-two", "s3cr3t-three"].entries()) {
    await rotate(value);
    assert.equal((await waitFor(operator, db)).status, 200);
    await live.received(at + 1);
  }
  const warning = await expect.warning(configMap(system, "keywake-notifications"), /^NotificationFailed.*dead.*503/);
  assertNothingTold(operator, warning);
  await eventually(async () => {
    const stored = await admin.list("ConfigMap", { namespace: system });
    assert.equal(JSON.stringify(stored).match(/\\"delivered\\"/g).length, 2);
  });

  await operator.kill();
  const [first] = dead.posts.splice(0);
  dead.answer = hung.answer = () => new Response(null, { status: 202 });
  const next = await startOperator(cluster, flags);
  await dead.received(2);
  await next.settled();
  const idsOf = ({ posts }) => posts.map(({ headers }) => headers["webhook-id"]);
  assert.deepEqual(idsOf(dead), idsOf(live));
  assert.equal(idsOf(dead)[0], first.headers["webhook-id"]);
});

test("a new destination hears nothing of the past, and one message that is refused does not hold up the next", async () => {
  const { operator, file, hook } = await withDestinations({ hook: {} }, { "notify-file": undefined });
  const { rotate, expectHistory } = await withStagedSource(cluster, operator);
  await rotate("s3cr3t-two");
  const [{ began, durationSeconds }] = await expectHistory("Landed");
  await operator.kill();
  await eventually(() => Date.now() > Date.parse(began) + (durationSeconds + 2) * 1000);
  hook.answer = ({ body }) => new Response(null, { status: body.data.rotation === 2 ? 400 : 200 });
  await operator.start({ "notify-file": file });
  await rotate("s3cr3t-three");
  await expectHistory("Landed", "Landed");
  await rotate("s3cr3t-four");
  await eventually(() => assert.deepEqual([...new Set(hook.posts.map(({ body }) => body.data.rotation))], [2, 3]));
});

test("a backup and a restore that fail are told", async () => {
  const { hook } = await withDestinations({ hook: { events: ["backup-failed", "RestoreFailed"] } });
  const { shop } = await admin.namespaces("shop");
  await admin.create(deployment(shop, "diskless", []));
  await admin.create(configuration(shop, { target: { kind: "Deployment", name: "diskless" } }));
  await admin.create(backupSession(shop, "now"));
  await admin.create(restoreSession(shop, "back", { target: { name: "data" }, timeout: "1s" }));
  await hook.received(2);
  assert.deepEqual(typesOf(hook).sort(), ["backup.failed", "restore.failed"]);
  assert.match(hook.posts.find(({ body }) => body.type === "backup.failed").body.data.cause, /diskless/);
});

test("notify test sends a sample to each destination, and names the cause of a failure without the URL", async () => {
  const { system, file, hook, slack } = await withDestinations({
    hook: {},
    slack: { type: "slack", events: ["stalled"] },
  });
  await eventually(() => admin.get(configMap(system, "keywake-notifications")));
  const run = (...args) => keywake(cluster.kubeconfig, "notify", "test", "--system-namespace", system, ...args);
  assert.equal((await run()).out, "hook (webhook)  Delivered\nslack (slack)  Delivered\n");
  assert.deepEqual([typesOf(hook), slack.posts.length], [["test"], 1]);

  slack.answer = () => Response.redirect(hook.url, 302);
  await admin.patch(secret(system, "hook"), { data: { "signing-secret": "short" } });
  const { code, out } = await run("--notify-file", file);
  assert.equal(code, 1);
  assert.match(out, /hook .*Failed.*signing-secret.*openssl rand.*\nslack .*Failed {2}It answered 302/);

  const closed = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  await admin.patch(secret(system, "slack"), { data: { url: `http://127.0.0.1:${closed.addr.port}/url-t0ken` } });
  closed.close();
  const refused = await run("--destination", "Slack");
  assert.match(refused.out, /^slack .*refuses the connection/);
  assert.doesNotMatch(refused.out + refused.err, /url-t0ken/);
  assert.match((await run("--destination", "slak")).err, /did you mean.*slack/);
});

test("a file of destinations without its controller ends the start", async () => {
  using folder = scratch();
  const file = folder.write("destinations.yaml", { destinations: [{ name: "a", type: "slack", secret: "a" }] });
  const operator = spawnOperator(cluster, { "notify-file": file, "controllers": "mirror" });
  assert.equal((await operator.exited).code, 1);
  assert.match(operator.logs[0].message, /needs the notification controller/);
});
