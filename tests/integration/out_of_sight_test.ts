// What a query says when keywake loses sight of a workload, of a kind, or of the API server.
import assert from "node:assert/strict";
import { outcome, waitByCommand, withoutLanding } from "../support/answers.ts";
import {
  configMap,
  eventually,
  native,
  ref,
  rule,
  secret,
  serviceAccount,
  startOperator,
  startProxy,
  test,
  useCluster,
  writeKubeconfig,
} from "../support/mod.ts";
import { brief, call, healthyFleet, keywake, pathOf, waitFor, withCopies } from "../support/rotation.ts";
import { ONE, withStagedSource } from "../support/staging.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const FLAGS = { "restart-debounce": "0s", "delete-grace": "0s" };
const ROLLBACK = { "on-failure": "rollback" };

const patiently = (check) => eventually(check, { timeout: 90_000 });
const neverReadyOnTwo = ([value]) => value === "s3cr3t-two" ? "starting" : "ready";

/** A rotation that cannot end by itself: the new pod of `web` never gets ready, so its old pod stays. */
async function stuckRotation(operator) {
  const chain = await withCopies(cluster, {}, neverReadyOnTwo);
  const fleet = await healthyFleet(admin, operator, deployment(chain.b, "web", chain.password));
  const [oldPod] = await admin.list("Pod", { namespace: chain.b });
  await chain.rotate("s3cr3t-two");
  await patiently(async () => (await admin.list("Pod", { namespace: chain.b })).length === 2);
  return { ...chain, web: fleet.named("web"), oldPod };
}

/** Resolves once that many open waits have had a look at the cluster, since a later one has come and gone. */
async function haveLooked(operator, count) {
  await patiently(async () => (await operator.metrics()).sum("waiting_triggers") === count);
  const { a } = await admin.namespaces("a");
  assert.equal((await waitFor(operator, await admin.create(secret(a, "unused")))).status, 200);
}

test("a workload that opts out, is deleted or loses its copy during a wait stays outstanding with its old pod", async () => {
  const operator = await startOperator(cluster, FLAGS);
  const [optedOut, deleted, narrowed] = await Promise.all([1, 2, 3].map(() => stuckRotation(operator)));
  const waits = [optedOut, deleted, narrowed].map(({ db }) => waitFor(operator, db));
  const impatient = [deleted, narrowed].map(({ db }) => waitFor(operator, db, "wait=10s"));
  await haveLooked(operator, 5);

  await admin.patch(deleted.oldPod, { metadata: { finalizers: ["example.com/slow-to-stop"] } });
  await Promise.all([
    admin.annotate(optedOut.web, native({ restart: "false" })),
    admin.delete(deleted.web),
    admin.annotate(narrowed.db, native({ "mirror-to": narrowed.c })),
  ]);
  assert.deepEqual(outcome(await waits[0]), [409, "web Blocked NotOptedIn"]);
  for (const [at, { oldPod }] of [deleted, narrowed].entries()) {
    const reply = await impatient[at];
    assert.deepEqual(outcome(reply), [504, "web Pending PodsRemain"]);
    assert.ok(reply.body.outstanding[0].message.includes(oldPod.metadata.name), reply.text);
  }
  assert.equal((await operator.metrics()).sum("waiting_triggers"), 2);

  // With that, no workload is left that has opted in, and only the waits keep the Pod cache running.
  await admin.delete(narrowed.web);
  await admin.patch(deleted.oldPod, { metadata: { finalizers: null } });
  assert.deepEqual([outcome(await waits[1]), outcome(await waits[2])], [[200], [200]]);
  await patiently(async () =>
    !(await operator.request("GET", "/metrics")).text.includes('watch_age_seconds{resource="pods"')
  );

  // A pod that is still on its way out keeps the next value from landing too.
  const metadata = { namespace: deleted.b, name: "slow", finalizers: ["example.com/slow-to-stop"] };
  const { spec } = deployment(deleted.b, "slow", [reads.all(deleted.db)]).spec.template;
  const slow = await admin.create({ kind: "Pod", metadata, spec });
  await patiently(async () => (await admin.get(slow)).status.phase === "Running");
  await admin.delete(slow);
  await deleted.rotate("s3cr3t-three");
  const outcomes = async () =>
    (await call(operator, "GET", `/v1/history/${pathOf(deleted.db)}`)).body.rotations.map(({ outcome }) => outcome);
  await patiently(async () => (await outcomes()).length === 2);
  await patiently(async () => (await operator.metrics()).select("watch_version", { resource: "pods" }).length > 0);
  await operator.settled();
  assert.equal((await outcomes())[0], "InProgress");
  await admin.patch(slow, { metadata: { finalizers: null } });
  await patiently(async () => (await outcomes())[0] === "Landed");
});

test("the deletion of keywake's own namespace during a wait gives no 200", async () => {
  const { own } = await admin.namespaces("own");
  const operator = await startOperator(cluster, { ...FLAGS, "system-namespace": own });
  const { db, web } = await stuckRotation(operator);
  const waiting = waitFor(operator, db, "wait=2m");
  await haveLooked(operator, 1);
  await admin.delete(ref("Namespace", own));
  // keywake creates the namespace again, with a new key and no records.
  await patiently(() => cluster.expect.warning(web, "DigestKeyLost"));
  await withoutLanding(operator, db, [504, "web Pending RollingOut"]);
  assert.equal((await operator.metrics()).sum("waiting_triggers"), 1);
  await admin.delete(web);
  assert.deepEqual(outcome(await waiting), [200]);
});

test("a watch that begins to lag during a wait gives no 200", async () => {
  await using proxy = await startProxy(cluster);
  const operator = await startOperator(cluster, { ...FLAGS, kubeconfig: proxy.kubeconfig, "watch-timeout": "10m" });
  const { b, db, rotate, password } = await withCopies(cluster);
  const copying = proxy.hold({ verb: "patch", resource: "secrets", namespace: b });
  await rotate("s3cr3t-two");
  const waiting = waitFor(operator, db);
  await haveLooked(operator, 1);
  await patiently(() => proxy.watches({ resource: "deployments" }).length > 0);
  // A relist may have left a new watch on its way.
  proxy.intercept({ verb: "watch", resource: "deployments" }, () => new Response(new ReadableStream()));
  for (const watch of proxy.watches({ resource: "deployments" })) watch.mute();
  await admin.create(deployment(b, "new", password, native({ restart: "perhaps" })));
  copying.release();
  assert.deepEqual(outcome(await waiting), [409, "new Blocked InvalidAnnotation"]);
});

test("a reader that appears while a wait is listing, just before its copy gets the value, gives no 200", async () => {
  await using proxy = await startProxy(cluster);
  const operator = await startOperator(cluster, { ...FLAGS, kubeconfig: proxy.kubeconfig, "watch-timeout": "10m" });
  const { b, db, rotate, password } = await withCopies(cluster);
  assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
  const copying = proxy.hold({ verb: "patch", resource: "secrets", namespace: b });
  await rotate("s3cr3t-two");
  proxy.intercept({ verb: "watch", resource: "deployments" }, () => new Response(new ReadableStream()));
  for (const watch of proxy.watches({ resource: "deployments" })) watch.mute();

  const lists = () =>
    proxy.requests.filter(({ verb, resource, status }) => verb === "list" && resource === "deployments" && status);
  const earlier = lists().length;
  const listing = proxy.hold({ verb: "list", resource: "secrets" });
  const waiting = waitFor(operator, db);
  await patiently(() => lists().length > earlier);
  await admin.create(deployment(b, "new", password, native({ restart: "perhaps" })));
  copying.release();
  await cluster.expect.data(secret(b, "db"), { password: "s3cr3t-two" });
  listing.release();
  assert.deepEqual(outcome(await waiting), [409, "new Blocked InvalidAnnotation"]);
});

test("a right that is lost in one namespace holds up only the chains that reach into it", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const [shared, apart] = await admin.createAll(
    [b, c].map((to) => secret(a, `to-${to}`, { key: "value" }, { annotations: native({ "mirror-to": to }) })),
  );
  await using proxy = await startProxy(cluster);
  const operator = await startOperator(cluster, {
    ...FLAGS,
    kubeconfig: proxy.kubeconfig,
    namespaces: [a, b, c].join(),
  });
  assert.deepEqual(outcome(await waitFor(operator, shared)), [200]);
  const lost = { resource: "secrets", namespace: b };
  proxy.fail((request) => request.namespace === b && request.resource === "secrets" && !request.name, 403);
  for (const watches of [[], proxy.watches(lost)]) {
    for (const watch of watches) watch.end();
    if (watches.length > 0) await operator.logged(/Forbidden to read secrets/);
    const replies = await Promise.all([shared, apart].map((source) => waitFor(operator, source)));
    assert.deepEqual(replies.map(outcome), [[409, "* Blocked Forbidden"], [200]]);
  }
});

/** Takes a namespace over a memory limit of 1 MiB, until the object that is returned is deleted. */
async function overfill(namespace) {
  const keys = Object.fromEntries(Array.from({ length: 4000 }, (_, at) => [`key-${at}`, ""]));
  const large = await admin.create(configMap(namespace, "large", keys));
  await expect.warning(large, "NamespaceOverLimit", /more than 1 MiB .* this one \d+ KiB.*delete or shrink/);
  return large;
}

test("a namespace over its memory limit is left as it is, holds up only the chains that reach into it, and recovers", async () => {
  const flags = { ...FLAGS, "leader-elect": true, "namespace-memory-limit": 1, "reload-on-delete": true };
  await using leader = await startOperator(cluster, flags);
  await patiently(async () => (await leader.metrics()).sum("leader") === 1);
  const [shared, apart] = [await withCopies(cluster), await withCopies(cluster)];
  const { b: tenant, c: other } = shared;
  const names = Array.from({ length: 5000 }, (_, at) => `team-${at}`).join();
  const sharing = (name, annotations) => secret(tenant, name, { key: "one" }, { annotations: native(annotations) });
  const own = await admin.create(sharing("own", { "mirror-to": other }));
  await expect.data(secret(other, "own"), own.data);
  await admin.create(secret(tenant, "stranger", {}, { annotations: native({ "mirror-from": `${apart.a}/db` }) }));
  const fleet = await healthyFleet(
    admin,
    leader,
    deployment(tenant, "web", [shared.password, reads.all(own)]),
    deployment(apart.b, "api", apart.password),
  );

  // What nothing reads does not count.
  const unread = { annotations: { "example.com/notes": "x".repeat(250_000) } };
  await admin.createAll([1, 2, 3, 4].map((at) => secret(tenant, `noted-${at}`, {}, unread)));
  assert.deepEqual(outcome(await waitFor(leader, shared.db)), [200]);

  const large = await overfill(tenant);
  // These two now arrive as stubs, with no policy and no template.
  await admin.annotate(own, native({ "allow-pull": names }));
  await admin.annotate(fleet.named("web"), native({ "restart-except": names.replaceAll("team", "secret/t") }));
  await expect.warning(fleet.named("web"), "NamespaceOverLimit", "this one");
  const metadata = { name: tenant, annotations: native({ "ca-from": `${tenant}/own` }) };
  const webhooks = await admin.create({ kind: "ValidatingWebhookConfiguration", metadata });
  await expect.warning(webhooks, "NamespaceOverLimit");
  await admin.delete(webhooks);
  const before = await Promise.all([secret(tenant, "db"), secret(other, "own")].map((each) => admin.get(each)));

  await Promise.all([shared.rotate("s3cr3t-two"), apart.rotate("s3cr3t-two")]);
  assert.deepEqual(outcome(await waitFor(leader, apart.db)), [200]);
  await expect.data(secret(other, "db"), { password: "s3cr3t-two" });
  await using standby = await startOperator(cluster, flags);
  const BLOCKED = "Blocked NamespaceOverLimit";
  await Promise.all([leader, standby].map(async (replica) => {
    assert.deepEqual(outcome(await waitFor(replica, shared.db)), [409, `db ${BLOCKED}`]);
    assert.deepEqual(outcome(await waitFor(replica, own)), [409, `own ${BLOCKED}`, `own ${BLOCKED}`]);
    assert.ok(brief((await call(replica, "GET", "/v1/status")).body.items).includes(`${tenant} ${BLOCKED}`));
  }));
  assert.deepEqual(brief((await waitByCommand(cluster, shared.db)).body.outstanding), [`db ${BLOCKED}`]);
  await expect.untouched(...before);
  assert.ok(!(await admin.warnings(shared.db)).some(({ reason }) => reason === "TargetOutOfScope"));
  await fleet.expectRollouts({ api: 1 });

  await admin.delete(large);
  await admin.annotate(own, native({ "allow-pull": null }));
  await expect.data(secret(tenant, "db"), { password: "s3cr3t-two" });
  for (const replica of [leader, standby]) assert.deepEqual(outcome(await waitFor(replica, shared.db)), [200]);
  await fleet.expectRollouts({ api: 1, web: 1 });
  await expect.untouched(before[1]);
  await standby.stop();
  await leader.stop();
});

test("a workload keeps its slot while its namespace is over the memory limit, even as a stub", async () => {
  await using operator = await startOperator(cluster, { ...FLAGS, "namespace-memory-limit": 1 });
  const oneByOne = { "rollout-batch": "1", "rollout-soak": "0s" };
  const { b, c, db, rotate, password, kubelet } = await withCopies(cluster, oneByOne, neverReadyOnTwo);
  const fleet = await healthyFleet(admin, operator, deployment(b, "canary", password), deployment(c, "last", password));
  const canary = fleet.named("canary");
  await rotate("s3cr3t-two");
  await fleet.expectRollouts({ canary: 1 });
  const large = await overfill(b);
  await fleet.expectRollouts({ canary: 1 });
  await expect.warning(db, "RolloutStalled", "canary", "memory limit");

  await admin.annotate(
    canary,
    native({ "restart-except": Array.from({ length: 500 }, (_, at) => `secret/t${at}`).join() }),
  );
  await expect.warning(canary, "NamespaceOverLimit", "this one");
  await fleet.expectRollouts({ canary: 1 });
  await admin.delete(large);
  await kubelet.mark(canary, "ready");
  await fleet.expectRollouts({ canary: 1, last: 1 });
});

test("a value is not approved while all its consumers are in a namespace over the memory limit", async () => {
  await using operator = await startOperator(cluster, { ...FLAGS, "namespace-memory-limit": 1 });
  const { a, fleet, rotate, expectCopies, expectHistory } = await withStagedSource(cluster, operator, ROLLBACK);
  await admin.delete(fleet.named("last"));
  const large = await overfill(a);
  await rotate("wrong");
  await expectHistory("InProgress");
  await expectCopies(ONE, ONE, ONE);
  await admin.delete(large);
  await expectHistory("RolledBack");
});

test("a rollback is not over while a copy in a namespace over the memory limit has the rejected value", async () => {
  await using operator = await startOperator(cluster, { ...FLAGS, "namespace-memory-limit": 1 });
  const decide = ([value], pod) => value !== ONE && pod.metadata.labels.app === "last" ? "starting" : "ready";
  const staged = await withStagedSource(cluster, operator, ROLLBACK, decide);
  const { a, fleet, kubelet, rotate, expectCopies, expectHistory } = staged;
  await rotate("s3cr3t-two");
  await fleet.expectRollouts({ canary: 1, last: 1 });
  const large = await overfill(a);
  await kubelet.mark(fleet.named("last"), "crashing");
  await fleet.expectRollouts({ canary: 1, last: 2 });
  await fleet.rolledOut();
  await expectCopies("s3cr3t-two", ONE, ONE);
  await expectHistory("InProgress");
  await admin.delete(large);
  await expectHistory("RolledBack");
  await fleet.expectRollouts({ canary: 2, last: 2 });
});

test("large copies cannot take another namespace over its memory limit, even if they are all due at once", async () => {
  await using operator = await startOperator(cluster, { ...FLAGS, "namespace-memory-limit": 1 });
  const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
  const to = `${prefix}-later`;
  const keys = Object.fromEntries(Array.from({ length: 700 }, (_, at) => [`key-${at}`, ""]));
  const sources = await admin.createAll(
    [a, b, c].flatMap((from) =>
      [1, 2].map((at) => configMap(from, `${from}-${at}`, keys, { annotations: native({ "mirror-to": to }) }))
    ),
  );
  await operator.settled();
  await admin.namespace(to);
  const refused = await eventually(async () => {
    const { items } = (await call(operator, "GET", `/v1/status?namespace=${to}`)).body;
    assert.deepEqual(items.map(({ reason }) => reason), Array(4).fill("CopyTooLarge"));
    return items;
  });
  assert.equal((await admin.list("ConfigMap", { namespace: to, labelSelector: "keywake.dev/mirror" })).length, 2);
  const source = sources.find(({ metadata }) => metadata.name === refused[0].name);
  await expect.warning(source, "CopyTooLarge", "mirror fewer keys");
  assert.deepEqual(outcome(await waitFor(operator, source)), [409, `${refused[0].name} Blocked CopyTooLarge`]);
});

test("rights on apps that are revoked give no 200 from any replica or the command line, before or after a watch ends", async () => {
  const others = {
    verbs: ["*"],
    resources: ["*"],
    apiGroups: ["", "batch", "coordination.k8s.io", "apiextensions.k8s.io", "admissionregistration.k8s.io"],
  };
  const { token, roles: [role] } = await serviceAccount(cluster, { clusterRules: [rule("*", "*", "apps"), others] });
  await using proxy = await startProxy(cluster);
  await using commandProxy = await startProxy(cluster);
  const [kubeconfig, commandConfig] = await Promise.all(
    [proxy, commandProxy].map(({ server }) => writeKubeconfig(cluster, { server, token })),
  );
  const flags = { ...FLAGS, kubeconfig, "leader-elect": true, "watch-timeout": "10m" };
  await using leader = await startOperator(cluster, flags);
  await patiently(async () => (await leader.metrics()).sum("leader") === 1);
  await using standby = await startOperator(cluster, flags);
  const replicas = [leader, standby];
  const { a, db } = await stuckRotation(leader);
  const open = replicas.map((replica) => waitFor(replica, db));
  const command = keywake(commandConfig, "wait", "secret/db", "-n", a, "-o", "json");
  await Promise.all(replicas.map((replica) => haveLooked(replica, 1)));
  // The command lists once to start, and once for its wait.
  await patiently(() =>
    commandProxy.requests.filter(({ verb, resource, status }) =>
      verb === "list" && resource === "deployments" && status
    ).length >= 2
  );
  await leader.settled();

  await admin.patch(role, { rules: [others] });
  const FORBIDDEN = Array(3).fill("* Blocked Forbidden");
  const askAll = (asked) => Promise.all(asked.map(async (replica) => outcome(await waitFor(replica, db))));
  // The open watches go on delivering, and only a list shows the loss.
  assert.deepEqual(await askAll(replicas), Array(2).fill([409, ...FORBIDDEN, "web Pending RollingOut"]));

  for (const each of [proxy, commandProxy]) for (const watch of each.watches({ path: /^\/apis\/apps\// })) watch.end();
  const { code, out } = await command;
  for (const { status, body } of [...await Promise.all(open), { status: code && 409, body: JSON.parse(out) }]) {
    assert.deepEqual([status, ...brief(body.outstanding).sort()], [409, ...FORBIDDEN, "web Blocked OutOfSight"]);
  }
  await using newcomer = await startOperator(cluster, flags);
  assert.deepEqual(await askAll(replicas), Array(2).fill([409, ...FORBIDDEN]));
  assert.deepEqual(await askAll([newcomer]), [[409, "* Blocked Forbidden"]]);
  assert.deepEqual(brief((await call(leader, "GET", "/v1/status")).body.items), FORBIDDEN);
  await Promise.all([standby.stop(), newcomer.stop()]);
  await leader.stop();
});

test("while the API server is out of reach, traces and the status answer promptly and say how old they are", async () => {
  await using proxy = await startProxy(cluster);
  const flags = { ...FLAGS, kubeconfig: proxy.kubeconfig, "leader-elect": true, "watch-timeout": "4s" };
  const leader = await startOperator(cluster, flags);
  await patiently(async () => (await leader.metrics()).sum("leader") === 1);
  const { a, b, db, password } = await withCopies(cluster);
  await healthyFleet(admin, leader, deployment(b, "web", password));
  const paths = [`/v1/trace/${pathOf(db)}`, "/v1/status"];
  const get = (replica, path) => call(replica, "GET", path, { signal: AbortSignal.timeout(8000) });

  for (const cutOff of [() => proxy.refuse(), () => proxy.freeze({ all: true })]) {
    // A standby that nobody has asked yet has read no content, and cannot decide without the server.
    await using standby = await startOperator(cluster, flags);
    await patiently(async () => {
      for (const path of paths) assert.equal((await get(leader, path)).body.stale, undefined);
    });
    const from = Date.now();
    cutOff();
    for (const replica of [leader, standby]) {
      await patiently(async () => assert.ok((await get(replica, paths[0])).body.stale));
      for (const path of paths) {
        const { since, seconds, message } = (await get(replica, path)).body.stale;
        assert.ok(Date.parse(since) > from - 8000 && Date.parse(since) < from + 1000, since);
        assert.ok(Math.abs(seconds - (Date.now() - Date.parse(since)) / 1000) < 3, `${seconds}`);
        assert.match(message, /^keywake last heard from the API server \w+ ago \(.+\)$/);
      }
      const unknown = await get(replica, `/v1/trace/secret/${a}/other`);
      assert.equal(unknown.status, 503);
      assert.match(unknown.body.error, /last heard from the API server/);
    }
    assert.equal((await get(leader, paths[0])).body.object.dependents.length, 2);
    assert.deepEqual(brief([(await get(standby, paths[0])).body.object]), ["db Pending Unreachable"]);
    assert.ok(brief((await get(standby, paths[1])).body.items).includes("* Pending Unreachable"));
    proxy.thaw();
    await patiently(async () => {
      const { state, stale } = (await get(standby, paths[0])).body;
      assert.deepEqual([state, stale], ["Current", undefined]);
    });
  }
});
