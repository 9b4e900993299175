import assert from "node:assert/strict";
import { MOST_WAITERS } from "../../src/http/waiters.ts";
import { withoutLanding } from "../support/answers.ts";
import { Hopeless } from "../support/eventually.ts";
import { crashOnWrongValue } from "../support/kubelet.ts";
import {
  afterThisTest,
  eventually,
  native,
  ref,
  secret,
  startOperator,
  startProxy,
  test,
  useCluster,
  useOperator,
  useProxy,
} from "../support/mod.ts";
import { brief, call, healthyFleet, keywake, pathOf, waitFor, withCopies } from "../support/rotation.ts";
import { BASELINE, deployment, Fleet, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin } = cluster;
const FLAGS = { "restart-debounce": "0s", "leader-elect": true, "watch-timeout": "10m" };
const leaderProxy = useProxy(cluster);
const leader = useOperator(cluster, () => ({ ...FLAGS, kubeconfig: leaderProxy.kubeconfig }));

const outcome = ({ status, body }) => [status, ...brief(body.outstanding ?? [])];
const waiters = async (operator) => (await operator.metrics()).sum("waiting_triggers");
const patiently = (check) => eventually(check, { timeout: 90_000 });

async function startStandby(prepare = (_proxy) => {}) {
  await patiently(async () => (await leader.metrics()).sum("leader") === 1);
  const proxy = await startProxy(cluster);
  afterThisTest(() => proxy.close());
  prepare(proxy);
  return { proxy, standby: await startOperator(cluster, { ...FLAGS, kubeconfig: proxy.kubeconfig }) };
}

/** From now on the open watches of these resources deliver nothing, and do not show it. */
async function lag(proxy, ...resources) {
  for (const resource of resources) {
    await patiently(() => proxy.watches({ resource }).length > 0);
    for (const watch of proxy.watches({ resource })) watch.mute();
  }
}

/** Waits until an object's trace has an item like "web Blocked Crashing". */
function traced(object, wanted) {
  const all = (node) => [node, ...node.dependents.flatMap(all)];
  return patiently(async () => {
    const found = brief(all((await call(leader, "GET", `/v1/trace/${pathOf(object)}`)).body.object));
    assert.ok(found.includes(wanted), found.join(", "));
  });
}

test("readers that have not opted in, or were unhealthy before, fail only a strict wait", async () => {
  const decide = (_values, { metadata }) => metadata.labels.app === "ill" ? "crashing" : "ready";
  const { b, c, db, rotate, password } = await withCopies(cluster, {}, decide);
  await Fleet.create(admin, leader, [deployment(b, "ill", password), deployment(c, "legacy", password, {})]);
  await healthyFleet(admin, leader, deployment(b, "well", password));
  await traced(db, "ill Blocked Crashing");
  await rotate("s3cr3t-two");
  const { status, body } = await waitFor(leader, db);
  const advisories = body.advisories.map(({ name, advisory }) => `${name} ${advisory}`).sort();
  assert.deepEqual([status, advisories], [200, ["ill unhealthy", "legacy unmanaged"]]);
  await traced(db, "ill Blocked Crashing");
  assert.deepEqual(outcome(await waitFor(leader, db, "wait=90s&strict=true")), [
    409,
    "ill Blocked Crashing",
    "legacy Blocked NotOptedIn",
  ]);
});

test("a wait on a workload does not end while its copy is behind the source", async () => {
  const { b, rotate, password } = await withCopies(cluster);
  const fleet = await healthyFleet(admin, leader, deployment(b, "web", password));
  const wait = (timeout) => keywake(cluster.kubeconfig, "wait", "deploy/web", "-n", b, "--timeout", timeout);
  await leader.stop();
  await rotate("s3cr3t-two");
  await patiently(async () => {
    const { code, out } = await wait("2s");
    if (code === 0) throw new Hopeless(out);
    assert.match(out, new RegExp(`^Secret ${b}/db  Pending`));
  });
  await leader.start();
  assert.equal((await wait("90s")).code, 0);
  assert.deepEqual(await fleet.order(), ["web"]);
});

test("namespaces= narrows the wait, and a misspelt one is no success", async () => {
  const { b, c, prefix, db, rotate, password } = await withCopies(cluster);
  await healthyFleet(admin, leader, deployment(c, "web", password));
  await rotate("wrong-s3cr3t");
  await traced(db, "web Blocked Crashing");
  const replies = await Promise.all(
    [b, `${prefix}-*,!${c}`, c, `${b},${b}x`, "nowhere-*"].map((list) =>
      waitFor(leader, db, `wait=90s&namespaces=${list}`)
    ),
  );
  const unknown = [409, "* Blocked UnknownNamespace"];
  assert.deepEqual(replies.map(outcome), [[200], [200], [409, "web Blocked Crashing"], unknown, unknown]);
});

test("after= waits for other content, and not for an edit of metadata, with or without the server's history", async () => {
  const { a, b, db, rotate } = await withCopies(cluster);
  const after = `after=${db.metadata.resourceVersion}`;
  const compacted = leaderProxy.fail(({ query }) => query.resourceVersionMatch === "Exact", 410);
  // Or the mirror's reads of the source would pass for those of the wait.
  await leader.settled();
  const made = leaderProxy.record();
  let early;
  const waiting = waitFor(leader, db, `wait=90s&${after}`).then((reply) => early = reply);
  await patiently(() => made({ verb: "get", namespace: a, name: "db", status: 200 }).length >= 2);
  // Once a later wait has looked at the content, so has this one.
  const hasNoNewContent = async () => {
    const reply = await waitFor(leader, db, `wait=1s&${after}`);
    assert.deepEqual(outcome(reply), [504, "db Pending NoNewContent"]);
  };
  await patiently(hasNoNewContent);
  await admin.label(db, { edited: "yes" });
  await patiently(() => compacted.hits > 0);
  compacted.remove();
  await patiently(hasNoNewContent);
  assert.equal(early, undefined);

  const newcomer = secret(a, "late", { password: "s3cr3t" }, { annotations: native({ "mirror-to": b }) });
  const waitingForNewcomer = waitFor(leader, newcomer, `wait=90s&${after}`);
  await patiently(async () => await waiters(leader) === 2);
  await Promise.all([rotate("s3cr3t-two"), admin.create(newcomer)]);
  assert.deepEqual([outcome(await waiting), outcome(await waitingForNewcomer)], [[200], [200]]);
  assert.deepEqual(await admin.data(secret(b, "db")), { password: "s3cr3t-two" });
  assert.deepEqual(await admin.data(secret(b, "late")), newcomer.data);
});

test("a staged rotation that stopped at its canary is a 409, and the correction a 200 in spite of the debounce", async () => {
  await leader.stop();
  await leader.start({ "restart-debounce": "2s" });
  afterThisTest(() => leader.stop());
  const { b, c, db, rotate, password } = await withCopies(cluster, { "rollout-batch": "1", "rollout-soak": "0s" });
  const fleet = await healthyFleet(admin, leader, deployment(b, "canary", password), deployment(c, "rest", password));
  await rotate("wrong-s3cr3t");
  const stopped = [409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped"];
  assert.deepEqual(outcome(await waitFor(leader, db)), stopped);
  const { standby } = await startStandby();
  await call(standby, "GET", `/v1/trace/${pathOf(db)}`);
  await rotate("s3cr3t-two");
  assert.deepEqual(outcome(await waitFor(leader, db)), [200]);
  // Having been asked during the stall must not leave a standby's alert firing.
  assert.equal((await standby.metrics()).sum("oldest_stalled_rotation_seconds"), 0);
  assert.deepEqual(await fleet.order(), ["canary", "canary", "rest"]);
});

test("a workload that came up and crashed during the wait was not unhealthy before", async () => {
  const slow = (values, { metadata }) =>
    metadata.labels.app === "slow" && values[0] === "s3cr3t-two" ? "starting" : crashOnWrongValue(values);
  const { b, c, db, rotate, password, kubelet } = await withCopies(cluster, {}, slow);
  const fleet = await healthyFleet(admin, leader, deployment(b, "quick", password), deployment(c, "slow", password));
  await rotate("s3cr3t-two");
  await fleet.expectRollouts(fleet.each(1));
  await fleet.rolledOut("quick");
  const made = leaderProxy.record();
  const waiting = waitFor(leader, db);
  await patiently(() => made({ verb: "list", resource: "deployments", status: 200 }).length > 0);
  await leader.settled();
  await kubelet.mark(fleet.named("quick"), "crashing");
  assert.deepEqual(outcome(await waiting), [409, "quick Blocked Crashing", "slow Pending RollingOut"]);
});

for (
  const [doing, spec] of [
    ["in the middle of a deploy", { template: { metadata: { labels: { release: "next" } } } }],
    ["waiting for one more replica", { replicas: 2 }],
  ]
) {
  test(`a workload that was ${doing} was not unhealthy before, with or without stages`, async () => {
    for (const [annotations, reason] of [[{}, "Crashing"], [{ "rollout-batch": "1" }, "RolloutStalled"]]) {
      let slow = false;
      const decide = (values) => slow && values[0] === "s3cr3t-one" ? "starting" : crashOnWrongValue(values);
      const { b, db, rotate, password } = await withCopies(cluster, annotations, decide);
      const web = (await healthyFleet(admin, leader, deployment(b, "web", password))).named("web");
      slow = true;
      await admin.patch(web, { spec });
      await patiently(async () => {
        const pods = await admin.list("Pod", { namespace: b });
        assert.equal(pods.filter(({ status }) => status.containerStatuses).length, 2);
        assert.equal((await admin.get(web)).status.replicas, 2);
      });
      await leader.settled();
      await rotate("wrong-s3cr3t");
      assert.deepEqual(outcome(await waitFor(leader, db)), [409, `web Blocked ${reason}`]);
    }
  });
}

test("a watch that lags gives no early 200, on the leader or on a standby", async () => {
  const { proxy, standby } = await startStandby();
  for (const [operator, itsProxy] of [[standby, proxy], [leader, leaderProxy]]) {
    const { b, c, prefix, db, rotate, password } = await withCopies(cluster);
    await admin.annotate(db, native({ "mirror-to-selector": `target=${prefix}` }));
    const fleet = await healthyFleet(admin, leader, deployment(c, "web", password));
    assert.deepEqual(outcome(await waitFor(operator, db)), [200]);

    // A target that the cache has not heard of.
    await lag(itsProxy, "namespaces", "secrets");
    const clash = await admin.create(secret(await admin.namespace(`late-${prefix}`), "db"));
    await admin.label(ref("Namespace", `late-${prefix}`), { target: prefix });
    assert.deepEqual(outcome(await waitFor(operator, db)), [409, "db Blocked NameClash"]);
    await admin.delete(clash);

    // A workload that it has not heard of.
    await lag(itsProxy, "deployments");
    await admin.create(deployment(b, "new", password, native({ "restart": "perhaps" })));
    assert.deepEqual(outcome(await waitFor(operator, db)), [409, "new Blocked InvalidAnnotation"]);
    await admin.delete(ref("Deployment", b, "new"));

    // A value that it has not heard of.
    await lag(itsProxy, "secrets", "deployments");
    await rotate("s3cr3t-two");
    assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
    assert.deepEqual(await fleet.order(), ["web"]);
    assert.deepEqual(await admin.data(secret(b, "db")), { password: "s3cr3t-two" });
  }
});

/** Enough unrelated objects that a wait lists its chain's namespaces one by one. They stay for the later tests. */
async function crowd() {
  const names = Array.from({ length: 180 }, (_, index) => `crowd-${index}`);
  await admin.createAll(names.map((name) => ref("Namespace", name)), { keep: true });
  const others = names.flatMap((name) => [secret(name, "db"), deployment(name, "idle", [], {}, { replicas: 0 })]);
  await admin.createAll(others, { keep: true });
}

test("beside many unrelated objects a wait lists only its chain's namespaces, and still gives no early 200", async () => {
  await crowd();
  const { proxy, standby } = await startStandby();
  const { a, b, c, prefix, db, rotate, password } = await withCopies(cluster);
  const [late, puller] = [`late-${prefix}`, await admin.namespace(`puller-${prefix}`)];
  await admin.annotate(db, native({ "mirror-to": `${b}, ${c}, ${late}`, "allow-pull": puller }));
  const fleet = await healthyFleet(admin, leader, deployment(c, "web", password));
  const since = proxy.record();
  assert.deepEqual(outcome(await waitFor(standby, db)), [200]);
  const listed = since({ verb: "list", resource: /^(secrets|deployments|namespaces)$/ })
    .map(({ namespace, query }) => namespace ?? query.fieldSelector?.replace("metadata.name=", ""));
  assert.deepEqual([a, b, c, late, puller].filter((name) => !listed.includes(name)), []);
  assert.deepEqual(listed.filter((name) => name === undefined || name.startsWith("crowd-")), []);

  // No watch delivers from here on, and none can be opened again.
  const held = proxy.hold({ verb: "watch", resource: /^(secrets|deployments|namespaces)$/ });
  await lag(proxy, "namespaces", "secrets", "deployments");
  const blockedBy = async (object, item) => {
    await admin.create(object);
    assert.deepEqual(outcome(await waitFor(standby, db)), [409, item]);
    await admin.delete(object);
  };
  // The leader must not take the name first.
  const copying = leaderProxy.hold({ verb: "create", resource: "secrets", namespace: late });
  await blockedBy(secret(await admin.namespace(late), "db"), "db Blocked NameClash");
  copying.release();
  const pull = native({ "mirror-from": `${a}/db`, "mirror-keys": "!" });
  await blockedBy(secret(puller, "own", {}, { annotations: pull }), "own Blocked InvalidAnnotation");
  await blockedBy(deployment(b, "new", password, native({ "restart": "perhaps" })), "new Blocked InvalidAnnotation");

  const optional = reads.key(secret(b, "extra"), "password", { optional: true });
  const reader = (await healthyFleet(admin, leader, deployment(b, "reader", optional))).named("reader");
  leaderProxy.hold({ verb: "create", resource: "secrets", namespace: b });
  await admin.create(secret("crowd-0", "extra", { password: "s3cr3t" }, { annotations: native({ "mirror-to": b }) }));
  await withoutLanding(standby, reader, [504, "extra Pending Changing"]);
  held.release();

  await rotate("s3cr3t-two");
  assert.deepEqual(outcome(await waitFor(standby, db)), [200]);
  assert.deepEqual(await fleet.order(), ["web"]);
  assert.deepEqual(await admin.data(secret(late, "db")), { password: "s3cr3t-two" });
});

test("a leader whose watch lags vouches for no pod that started on a value that was taken back", async () => {
  const { standby } = await startStandby();
  const { a, db, rotate, password } = await withCopies(cluster);
  const fleet = await healthyFleet(admin, leader, deployment(a, "web", password));
  const { password: first } = await admin.data(db);
  await admin.annotate(db, native({ hold: "true" }));
  await rotate("s3cr3t-two");
  await traced(db, "web Blocked Held");

  leaderProxy.hold({ verb: "watch", resource: "pods" });
  await lag(leaderProxy, "pods");
  const [old] = await admin.list("Pod", { namespace: a });
  await admin.delete(old);
  await patiently(async () => {
    const pods = await admin.list("Pod", { namespace: a });
    return pods.length === 1 && pods[0].metadata.uid !== old.metadata.uid && pods[0].status.phase === "Running";
  });
  const baseline = async () => (await admin.get(fleet.named("web"))).metadata.annotations[BASELINE];
  const before = await baseline();
  // Timestamps count whole seconds, and a write within the baseline's own second does not move it.
  const { since, checked = since } = JSON.parse(before).objects["Secret/db"];
  await patiently(() => Date.now() / 1000 > checked + 1);
  await rotate(first);
  await patiently(async () => await baseline() !== before);
  assert.match(await baseline(), /"strays"/);
  assert.deepEqual(outcome(await waitFor(standby, db)), [409, "web Blocked Held"]);
});

test("a replica that cannot list or discover a kind gives no 200, and one that may not read it says so", async () => {
  const { db } = await withCopies(cluster);
  let undiscovered;
  const { proxy, standby } = await startStandby((proxy) => {
    undiscovered = proxy.fail({ path: "/apis/argoproj.io" }, 503);
    proxy.fail({ resource: "daemonsets" }, 403);
  });
  const timesOut = async (reason) => {
    const replies = [];
    await patiently(async () => {
      replies.push(await waitFor(standby, db, "wait=1s"));
      assert.deepEqual(outcome(replies.at(-1)), [504, `db Pending ${reason}`]);
    });
    assert.deepEqual(replies.filter(({ status }) => status !== 504), []);
  };
  await timesOut("Error");
  undiscovered.remove();
  for (const filter of [{ verb: "list", resource: "statefulsets" }, { verb: "get", name: "db" }]) {
    const held = proxy.hold(filter);
    await timesOut("Syncing");
    held.release();
  }
  const { status, body } = await waitFor(standby, db);
  assert.deepEqual([status, brief(body.advisories)], [200, ["* Blocked Forbidden"]]);
  assert.deepEqual(outcome(await waitFor(standby, db, "wait=90s&strict=true")), [409, "* Blocked Forbidden"]);
});

test("waiters are capped, one that hangs up is dropped, and a replica that stops answers the rest", async () => {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db"));
  const forever = (options?) => waitFor(leader, db, `wait=1h&after=${db.metadata.resourceVersion}`, options);
  const impatient = new AbortController();
  const hungUp = assert.rejects(forever({ signal: impatient.signal }), { name: "AbortError" });
  const others = Array.from({ length: MOST_WAITERS - 1 }, () => forever());
  await patiently(async () => await waiters(leader) === MOST_WAITERS);
  const refused = await forever();
  assert.deepEqual([refused.status, refused.body.reason], [429, "TooManyWaiters"]);
  await leader.trigger(db);

  impatient.abort();
  await hungUp;
  await patiently(async () => await waiters(leader) === MOST_WAITERS - 1);
  assert.deepEqual(outcome(await waitFor(leader, db)), [200]);
  assert.equal(await leader.stop(), 0);
  assert.deepEqual(new Set((await Promise.all(others)).map(({ body }) => body.reason)), new Set(["Stopping"]));
  assert.deepEqual(leader.logs.filter(({ level }) => level === undefined || level === "error"), []);
});
