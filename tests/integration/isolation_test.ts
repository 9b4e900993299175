import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { startKubelet } from "../support/kubelet.ts";
import { afterThisTest, eventually, native, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { healthyFleet, waitFor } from "../support/rotation.ts";
import { deployment, reads, rolloutsOf } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ "kubeconfig": proxy.kubeconfig, "restart-debounce": "1s" }));

const ONE_BY_ONE = { annotations: native({ "rollout-batch": "1", "rollout-soak": "0s" }) };
const staged = (namespace, name) => admin.create(secret(namespace, name, { password: "one" }, ONE_BY_ONE));
const set = (source, password) => admin.patch(source, { data: { password } });
const stalledFor = async () => (await operator.metrics()).sum("oldest_stalled_rotation_seconds");
const patiently = (check) => eventually(check, { timeout: 60_000 });

/** Its Warnings, but for the one that a busy machine can bring about. */
const alarms = async (source) => (await admin.warnings(source)).filter(({ reason }) => reason !== "RolloutSlow");

function reader(name, ...sources) {
  return deployment(sources[0].metadata.namespace, name, sources.map((source) => reads.key(source, "password")));
}

async function landed(source) {
  const { status, text } = await waitFor(operator, source);
  assert.equal(status, 200, text);
}

function warned(source, pattern) {
  return patiently(async () => {
    assert.match(
      (await admin.warnings(source)).map(({ reason, message }) => `${reason}: ${message}`).join("\n"),
      pattern,
    );
  });
}

/**
 * Changes the sources up to ten times a second, until the returned function is called. They change together, and less
 * often if the API server is slow, or no moment would be left in which all can be read.
 */
function keepChanging(sources) {
  let going = true;
  const loops = (async () => {
    for (let count = 0; going; count++) {
      const began = performance.now();
      await Promise.all(sources.map((source) => set(source, `value-${count}`)));
      await pause(Math.max(100, 4 * (performance.now() - began)));
    }
  })();
  const stop = () => (going = false, loops);
  afterThisTest(stop);
  return stop;
}

test("a staged rotation lands beside a patch that hangs, reads that fail and Secrets that never rest", async () => {
  const { hung, unread, busy, calm } = await admin.namespaces("hung", "unread", "busy", "calm");
  startKubelet(admin, [hung, unread, busy, calm]);
  const [hungDb, unreadDb, calmDb] = await Promise.all([hung, unread, calm].map((each) => staged(each, "db")));
  const tokens = await Promise.all([1, 2, 3, 4, 5].map((number) => staged(busy, `token-${number}`)));
  const fleet = await healthyFleet(
    admin,
    operator,
    reader("hung", hungDb),
    reader("unread", unreadDb),
    reader("busy", ...tokens),
    reader("first", calmDb),
    reader("second", calmDb),
  );
  const restarts = async (name) => (await rolloutsOf(admin, fleet.named(name))).length;
  const hanging = proxy.hold({ verb: "patch", resource: "deployments", namespace: hung });
  const failing = proxy.fail({ verb: "get", resource: "secrets", namespace: unread }, 500);
  proxy.delay({}, 20);

  await set(hungDb, "two");
  await warned(hungDb, /^WriteFailed: Cannot restart Deployment \S+hung: the API server has not answered/m);
  assert.ok(await stalledFor() >= 10);

  const stopChanging = keepChanging(tokens);
  await set(unreadDb, "two");
  await set(calmDb, "two");
  await landed(calmDb);
  assert.deepEqual(await Promise.all(["first", "second", "hung", "unread"].map(restarts)), [1, 1, 0, 0]);
  await warned(unreadDb, /^Error: .*injected by the proxy/m);
  assert.deepEqual(await alarms(calmDb), []);
  // Nor does the stream of changes put off its own reader's restart for good.
  await patiently(async () => await restarts("busy") > 0);

  await stopChanging();
  hanging.release();
  await Promise.all([hungDb, tokens[0]].map(landed));
  await patiently(async () => await stalledFor() >= 10);

  failing.remove();
  await landed(unreadDb);
  await patiently(async () => assert.equal(await stalledFor(), 0));
  assert.deepEqual(await Promise.all(["first", "second", "hung", "unread"].map(restarts)), [1, 1, 1, 1]);
});

test("a staged rotation lands beside one that has stalled, a stranger's pull and a pull that was revoked", async () => {
  const { stalled, owner, revoked, stranger, calm } = await admin
    .namespaces("stalled", "owner", "revoked", "stranger", "calm");
  startKubelet(admin, [stalled, owner, revoked, stranger, calm]);
  const [stalledDb, ownerDb, calmDb] = await Promise.all([stalled, owner, calm].map((each) => staged(each, "db")));
  const pull = (namespace, from) =>
    admin.create(
      secret(namespace, "db", { password: "own" }, { annotations: native({ "mirror-from": `${from}/db` }) }),
    );
  await admin.annotate(ownerDb, native({ "allow-pull": revoked }));
  const [revokedDb, strangerDb] = [await pull(revoked, owner), await pull(stranger, calm)];
  await expect.data(revokedDb, { password: "one" });
  const fleet = await healthyFleet(
    admin,
    operator,
    reader("canary", stalledDb),
    reader("rest", stalledDb),
    reader("owner", ownerDb),
    reader("revoked", revokedDb),
    reader("stranger", strangerDb),
    reader("first", calmDb),
    reader("second", calmDb),
  );
  await warned(strangerDb, /^PullNotAllowed/m);
  assert.equal(await stalledFor(), 0);

  await set(stalledDb, "wrong");
  await warned(stalledDb, /^RolloutStalled: The rotation stopped at Deployment \S+canary/m);
  await patiently(async () => await stalledFor() > 0);
  await admin.annotate(ownerDb, native({ "allow-pull": null }));
  await warned(revokedDb, /^PullNotAllowed/m);
  await set(ownerDb, "two");

  await set(calmDb, "two");
  await landed(calmDb);
  await fleet.expectRollouts({ canary: 1, owner: 1, first: 1, second: 1 });
  assert.deepEqual(await alarms(calmDb), []);
  for (const source of [stalledDb, ownerDb]) assert.equal((await waitFor(operator, source)).status, 409);

  await set(stalledDb, "two");
  await admin.annotate(ownerDb, native({ "allow-pull": revoked }));
  await fleet.expectRollouts({ canary: 2, rest: 1, owner: 1, revoked: 1, first: 1, second: 1 });
  await Promise.all([stalledDb, ownerDb].map(landed));
  await patiently(async () => assert.equal(await stalledFor(), 0));
});
