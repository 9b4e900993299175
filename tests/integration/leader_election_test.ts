import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import {
  afterThisTest,
  eventually,
  native,
  ref,
  secret,
  spawnOperator,
  startOperator,
  startProxy,
  test,
  useCluster,
} from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;

const ONE = { password: "one" };
const TWO = { password: "two" };
const LEASE = ref("Lease", "keywake-system", "keywake");
const SECRET_WRITES = { write: true, resource: "secrets" };

/** A replica with a proxy of its own, which shows whose requests are whose. */
async function replica(flags = {}) {
  const proxy = await startProxy(cluster);
  afterThisTest(() => proxy.close());
  afterThisTest(() => admin.delete(ref("Lease", flags["system-namespace"] ?? "keywake-system", "keywake")));
  const operator = await startOperator(cluster, { "kubeconfig": proxy.kubeconfig, "leader-elect": true, ...flags });
  return Object.assign(operator, { proxy });
}

const leads = async (operator) => (await operator.metrics()).sum("leader") === 1;

const triggerAndWait = (operator, { metadata }, wait = "25s") =>
  operator.request("POST", `/v1/trigger/secret/${metadata.namespace}/${metadata.name}?wait=${wait}`);

async function leaderAndStandby() {
  const leader = await replica();
  await eventually(() => leads(leader));
  return { leader, standby: await replica() };
}

async function mirrored() {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": b }) }));
  return { source, copy: await expect.data(secret(b, "db"), ONE) };
}

test("a standby is ready and writes nothing, passes triggers on, and takes over when SIGTERM frees the Lease", async () => {
  const { leader, standby } = await leaderAndStandby();
  const standbyMade = standby.proxy.record();
  const { source, copy } = await mirrored();
  await standby.settled();
  assert.equal(await leads(standby), false);
  assert.deepEqual(standbyMade({ write: true }), []);
  const lease = await admin.get(LEASE);
  assert.equal(lease.metadata.labels["app.kubernetes.io/name"], "keywake");
  assert.equal(lease.spec.leaseDurationSeconds, 15);

  await leader.settled();
  const leaderMade = leader.proxy.record();
  await standby.trigger(source);
  await eventually(() => leaderMade({ verb: "get", namespace: source.metadata.namespace, name: "db" }).length > 0);

  assert.equal(await leader.stop(), 0);
  assert.notEqual((await admin.get(LEASE)).spec.holderIdentity, lease.spec.holderIdentity);
  await admin.patch(source, { data: TWO });
  await expect.data(copy, TWO);
  assert.equal(await leads(standby), true);
});

/** Ends the leader, and returns how long the standby took to claim the Lease. Their writes must not interleave. */
async function takeover({ leader, standby }, signal) {
  const [leaderMade, standbyMade] = [leader.proxy.record(), standby.proxy.record()];
  const signalledAt = Date.now();
  leader.signal(signal);
  await eventually(() => leads(standby), { timeout: 40_000 });
  await leader.exited;
  // A relayed trigger is a Lease too, which a standby may write.
  const [first] = standbyMade(({ write, resource, name }) => write && (resource !== "leases" || name === "keywake"));
  assert.equal(first.resource, "leases");
  assert.deepEqual(leaderMade(({ write, at }) => write && at > first.at), []);
  return Date.parse((await admin.get(LEASE)).spec.acquireTime) - signalledAt;
}

test("after SIGTERM the standby leads within 5 s, even while a write of the leader hangs, and makes that write", async () => {
  const replicas = await leaderAndStandby();
  const { source, copy } = await mirrored();
  const hanging = replicas.leader.proxy.hold(SECRET_WRITES);
  await admin.patch(source, { data: TWO });
  await eventually(() => hanging.hits > 0);

  const waited = await takeover(replicas, "SIGTERM");
  assert.ok(waited < 5000, `It took ${waited} ms`);
  await expect.data(copy, TWO);
});

test("after kill -9 the standby leads within the Lease's term, and a trigger that waits on it meanwhile succeeds", async () => {
  const replicas = await leaderAndStandby();
  const { source, copy } = await mirrored();
  const hanging = replicas.leader.proxy.hold(SECRET_WRITES);
  await admin.patch(source, { data: TWO });
  await eventually(() => hanging.hits > 0);

  const [waited, reply] = await Promise.all([
    takeover(replicas, "SIGKILL"),
    triggerAndWait(replicas.standby, source),
  ]);
  assert.ok(waited > 10_000 && waited <= 15_000, `It took ${waited} ms`);
  assert.equal(reply.status, 200, reply.text);
  assert.deepEqual(await admin.data(copy), TWO);
});

test("a waiting trigger on either replica answers only once the leader has written the copy", async () => {
  const { leader, standby } = await leaderAndStandby();
  const { source, copy } = await mirrored();
  for (const [password, asked] of Object.entries({ leader, standby })) {
    const held = leader.proxy.hold(SECRET_WRITES);
    await admin.patch(source, { data: { password } });
    assert.equal((await triggerAndWait(asked, source, "1s")).status, 504);
    const reply = triggerAndWait(asked, source);
    held.release();
    assert.equal((await reply).status, 200);
    assert.deepEqual(await admin.data(copy), { password });
  }
  assert.deepEqual(standby.proxy.requests.filter(({ write, resource }) => write && resource !== "leases"), []);
});

test("a leader that cannot renew stops writing before its Lease passes, and becomes a standby", async () => {
  differs("Reloader", "The leader loses its Lease");
  const { leader, standby } = await leaderAndStandby();
  const { source, copy } = await mirrored();
  const [leaderMade, standbyMade] = [leader.proxy.record(), standby.proxy.record()];
  const renewals = leader.proxy.hold({ resource: "leases" });

  let rotation = 0;
  await eventually(async () => {
    await admin.patch(source, { data: { password: `rotation ${++rotation}` } });
    return await leads(standby);
  }, { timeout: 40_000 });
  await expect.data(copy, { password: `rotation ${rotation}` });

  const [takeover] = standbyMade({ write: true, resource: "leases", status: 200 });
  const margin = takeover.at - leaderMade(SECRET_WRITES).at(-1).at;
  assert.ok(margin > 2000, `The old leader wrote until ${margin} ms before the takeover`);
  assert.equal(await leads(leader), false);

  renewals.release();
  assert.equal(await standby.stop(), 0);
  await admin.patch(source, { data: TWO });
  await expect.data(copy, TWO);
});

test("a leader whose connections go silent renews over a new one, without waiting for --watch-timeout", async () => {
  const leader = await replica();
  await eventually(() => leads(leader));
  // Slow replies make it open many sockets, which then lie idle in its pool.
  const slow = leader.proxy.hold({ verb: "create", resource: "secrets" });
  const { prefix, a } = await admin.namespaces("a", ...Array.from({ length: 16 }, (_, n) => n));
  await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": `${prefix}-*` }) }));
  await eventually(() => slow.hits === 16);
  slow.release();
  await leader.settled();

  leader.proxy.freeze();
  const made = leader.proxy.record();
  await eventually(() => made({ write: true, resource: "leases", status: 200 }).length > 0);
  assert.deepEqual(leader.logs.filter(({ message }) => message.includes("Lost the Lease")), []);
});

test("a leader that was paused past its Lease writes nothing when it resumes", async () => {
  const { leader, standby } = await leaderAndStandby();
  const { source, copy } = await mirrored();
  await leader.settled();
  leader.signal("SIGSTOP");
  const made = leader.proxy.record();

  await admin.patch(source, { data: TWO });
  await expect.data(copy, TWO, { timeout: 40_000 });
  leader.signal("SIGCONT");
  await leader.settled();

  assert.deepEqual([await leads(leader), await leads(standby)], [false, true]);
  assert.deepEqual(made(SECRET_WRITES), []);
});

test("keywake refuses to run beside a live installation in another namespace, until that one has stopped", async () => {
  const installed = await replica({ "system-namespace": "installed" });
  await eventually(() => leads(installed));

  for (const elects of [true, false]) {
    await using laptop = spawnOperator(cluster, { "system-namespace": "laptop", "leader-elect": elects });
    await eventually(() => !laptop.running);
    assert.equal((await laptop.exited).code, 1);
    assert.match(laptop.logs.at(-1).message, /installed/);
  }

  await installed.stop();
  const laptop = await replica({ "system-namespace": "laptop" });
  await eventually(() => leads(laptop));
});

test("the expired Lease of a dead installation stands in nobody's way", async () => {
  const { dead } = await admin.namespaces("dead");
  await admin.create({
    kind: "Lease",
    metadata: { namespace: dead, name: "keywake", labels: { "app.kubernetes.io/name": "keywake" } },
    spec: { holderIdentity: "gone", leaseDurationSeconds: 15, renewTime: "2020-01-01T00:00:00.000000Z" },
  });

  const operator = await replica();
  await eventually(() => leads(operator));
});
