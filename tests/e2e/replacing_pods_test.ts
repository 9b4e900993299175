import assert from "node:assert/strict";
import { PATIENCE } from "../support/installed.ts";
import { outcome, withoutLanding } from "../support/answers.ts";
import { eventually, native, secret, test, useNode, useOperator } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { BASELINE, rolloutsOf } from "../support/workloads.ts";

const node = useNode();
const { admin, expect } = node;
const operator = useOperator(node, { "restart-debounce": "0s", "evict-pods": true });

const EVICT = { "restart-strategy": "evict" };
/** Prints the password, listens unless that is "bad", and ends on SIGTERM. */
const SCRIPT = 'echo "$PASSWORD"; trap exit TERM; [ "$PASSWORD" = bad ] || httpd -p 8080; sleep 3600 & wait';

const podSpec = () => ({
  terminationGracePeriodSeconds: 5,
  containers: [{
    name: "main",
    image: node.busybox,
    command: ["sh", "-c", SCRIPT],
    envFrom: [{ secretRef: { name: "db" } }],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
  }],
});

const podsOf = ({ metadata: { namespace, name } }) => admin.list("Pod", { namespace, labelSelector: `app=${name}` });
const hasStarted = ({ status }) => status.containerStatuses?.[0].state.running;

/** What the workload's pods have printed, terminating ones too. */
async function printedBy(workload) {
  const logs = (await podsOf(workload)).map(({ metadata }) =>
    node.kubectl("-n", metadata.namespace, "logs", metadata.name)
  );
  return (await Promise.all(logs)).map((log) => log.trim()).sort();
}

const prints = (workload, ...passwords) =>
  eventually(async () => {
    const pods = await podsOf(workload);
    assert.ok(pods.length === passwords.length && pods.every(hasStarted), "Its pods are still changing");
    assert.deepEqual(await printedBy(workload), passwords.sort());
  }, PATIENCE);

async function deploy(kind, namespace, name, annotations = {}, spec = {}) {
  const labels = { app: name };
  const workload = await admin.create({
    kind,
    metadata: { namespace, name, annotations: native({ restart: "true", ...annotations }) },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec() }, ...spec },
  });
  await eventually(async () => {
    const { metadata, status } = await admin.get(workload);
    assert.equal(status.availableReplicas, workload.spec.replicas);
    assert.ok(metadata.annotations[BASELINE]);
  }, PATIENCE);
  return workload;
}

async function withSecret(fields = {}) {
  const { a } = await admin.namespaces("a");
  const create = (PASSWORD) => admin.create(secret(a, "db", { PASSWORD }, fields));
  const db = await create("one");
  const rotate = (PASSWORD) => admin.patch(db, { data: { PASSWORD } });
  return { a, db, rotate, recreate: (PASSWORD) => admin.delete(db).then(() => create(PASSWORD)) };
}

const staysAt = async (db, ...wanted) => (await withoutLanding(operator, db, wanted, PATIENCE)).body.outstanding;

async function lands(db, workload, ...passwords) {
  const reply = await waitFor(operator, db, "wait=110s");
  assert.deepEqual(outcome(reply), [200], reply.text);
  assert.deepEqual(await printedBy(workload), passwords);
}

async function scale(workload, replicas) {
  await admin.patch(workload, { spec: { replicas } });
  await eventually(async () => assert.equal((await podsOf(workload)).length, replicas), PATIENCE);
}

/** The fewest replicas that were available at any time since all first were. */
async function fewestAvailable(workload) {
  const counts = (await admin.history(workload)).map(({ status }) => status.availableReplicas ?? 0);
  return Math.min(...counts.slice(counts.indexOf(workload.spec.replicas)));
}

sideBySide("evictions, and immutable Secrets that are created again", {
  async "evictions keep to a PodDisruptionBudget, and go one at a time without one"() {
    const { a, db, rotate } = await withSecret();
    const web = await deploy("Deployment", a, "web", EVICT, { replicas: 2 });
    const budget = await admin.create({
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { namespace: a, name: "web" },
      spec: { minAvailable: 2, selector: web.spec.selector },
    });
    await rotate("two");
    await staysAt(db, 504, "web Pending DisruptionBudget");
    assert.deepEqual(await printedBy(web), ["one", "one"]);
    await admin.delete(budget);
    await lands(db, web, "two", "two");
    assert.equal(await fewestAvailable(web), 1);
    assert.deepEqual(await rolloutsOf(admin, web), []);
  },

  async "an OnDelete StatefulSet stops at a pod that is stuck, and evicts it for the right value"() {
    const { a, db, rotate } = await withSecret();
    const store = await deploy("StatefulSet", a, "store", EVICT, { replicas: 2, updateStrategy: { type: "OnDelete" } });
    await rotate("bad");
    await prints(store, "one", "bad");
    await staysAt(db, 504, "store Pending RollingOut");
    assert.deepEqual(await printedBy(store), ["bad", "one"]);
    await rotate("two");
    await lands(db, store, "two", "two");
    assert.equal(await fewestAvailable(store), 1);
    assert.deepEqual(await rolloutsOf(admin, store), []);
  },

  async "pods that overlap keep an immutable Secret's old value, until the node has been without them"() {
    const { a, db, recreate } = await withSecret({ immutable: true });
    const web = await deploy("Deployment", a, "web");
    await recreate("two");
    const [{ message }] = await staysAt(db, 409, "web Blocked StaleNodeCache");
    await prints(web, "one");
    assert.ok(message.includes(`node ${(await podsOf(web))[0].spec.nodeName}`), message);
    await expect.warning(web, "StaleNodeCache");

    const later = await deploy("Deployment", a, "later");
    await staysAt(db, 409, "later Blocked StaleNodeCache", "web Blocked StaleNodeCache");
    assert.deepEqual(await printedBy(later), ["one"]);
    const events = (await admin.list("Event", { namespace: a })).filter(({ reason }) => reason === "Restarted");
    assert.equal((await rolloutsOf(admin, web)).length, 1, events.map(({ message }) => message).join("\n"));

    for (const replicas of [0, 1]) await Promise.all([web, later].map((each) => scale(each, replicas)));
    await lands(db, web, "two");
    // keywake never restarted "later", so only a strict wait is for its health too.
    const strict = await waitFor(operator, db, "wait=110s&strict=true");
    assert.deepEqual(outcome(strict), [200], strict.text);
    assert.deepEqual(await printedBy(later), ["two"]);
  },

  async "a pod of no workload keeps that value on its node too"() {
    const { a, db, recreate } = await withSecret({ immutable: true });
    const bystander = await admin.create({
      kind: "Pod",
      metadata: { namespace: a, name: "bystander" },
      spec: podSpec(),
    });
    const store = await deploy("StatefulSet", a, "store");
    await eventually(async () => assert.ok(hasStarted(await admin.get(bystander))), PATIENCE);
    await recreate("two");
    const [{ message }] = await staysAt(db, 409, "store Blocked StaleNodeCache");
    assert.match(message, /bystander/);
    await prints(store, "one");
  },

  async "a StatefulSet's only pod is gone before the next comes, and so that gets the new value"() {
    const { a, db, recreate } = await withSecret({ immutable: true });
    const store = await deploy("StatefulSet", a, "store");
    await recreate("two");
    await lands(db, store, "two");
  },
});

test("without the right to evict, the command in the message replaces the pod", async () => {
  await operator.kill();
  await operator.start({ "evict-pods": false });
  const { a, db, rotate } = await withSecret();
  const store = await deploy("StatefulSet", a, "store", EVICT);
  await rotate("two");
  const [{ message }] = await staysAt(db, 409, "store Blocked EvictionNotAllowed");
  assert.deepEqual(await printedBy(store), ["one"]);
  await node.kubectl(...message.match(/run: kubectl (.+)$/)[1].split(" "));
  await lands(db, store, "two");
});
