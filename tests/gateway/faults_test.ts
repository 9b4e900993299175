import assert from "node:assert/strict";
import { topic as topicController } from "../../src/controllers/topic/controller.ts";
import { rbacOf, RUNTIME_RBAC } from "../../src/runtime/rbac.ts";
import { useCrds } from "../support/crds.ts";
import { useGateway } from "../support/gateway.ts";
import {
  eventually,
  KEYWAKE,
  native,
  ref,
  rule,
  secret,
  serviceAccount,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { HTTP, kafka, LOGIN, nameOf, topicFixtures } from "../support/topics.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
useCrds(cluster, "ObjectStore", "BucketTopic");
const gateway = useGateway();
const { reaches, scene } = topicFixtures(cluster, gateway);

const never = () => new Promise(() => {});
const error = (status, code, message = "") =>
  new Response(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`, { status });

/** Flags for an operator that runs this controller alone, with no right but those that it declares. */
async function declaredRightsOnly() {
  const clusterRules = [...RUNTIME_RBAC, ...rbacOf(topicController, {})].map(({ kind, subresource, verbs }) =>
    rule(verbs.join(" "), [kind.plural, subresource ?? []].flat().join("/"), kind.group)
  );
  return { controllers: "topic", kubeconfig: (await serviceAccount(cluster, { clusterRules })).kubeconfig };
}

test("the periodic check puts topics back, notices attachments and probes the store, and otherwise writes nothing", async () => {
  await using operator = await startOperator(cluster, { ...await declaredRightsOnly(), "topic-check-interval": "1s" });
  const proxy = gateway.proxy();
  const { prefix, store, addTopic, addLogin } = await scene({ endpoint: proxy.url });
  await addLogin();
  const removed = await reaches(await addTopic("removed", kafka()), "Ready");
  const changed = await reaches(await addTopic("changed", HTTP, { persistent: true }), "Ready");
  const stored = () => Promise.all([removed, changed].map((topic) => gateway.topic(nameOf(topic))));
  const wanted = await stored();
  await gateway.deleteTopic(nameOf(removed));
  await gateway.putTopic(nameOf(changed), { "push-endpoint": "http://theirs.invalid" });
  await eventually(async () => assert.deepEqual(await stored(), wanted));
  await Promise.all([reaches(removed, "Ready"), reaches(changed, "Ready")]);

  await operator.settled();
  const objectRequests = async () =>
    (await operator.metrics()).sum("api_requests_total", {
      verb: /^(get|create|patch|delete)$/i,
      resource: /^(secrets|bucket|object|events)/,
    });
  const before = await objectRequests();
  proxy.requests.length = 0;
  await eventually(() => proxy.requests.length >= 2);
  assert.deepEqual(new Set(proxy.requests.map(({ Action }) => Action)), new Set(["ListTopics"]));
  assert.ok(before > 0);
  assert.equal(await objectRequests(), before);

  await gateway.attach(`${prefix}-photos`, "on-upload", changed.status.arn);
  await admin.delete(changed);
  await reaches(changed, "Pending", /^TopicInUse/);
  await gateway.detach(`${prefix}-photos`);
  await expect.gone(changed);

  proxy.intercept = () => error(403, "UserSuspended");
  await reaches(store, "Failed", /suspended/);
  assert.equal((await reaches(removed, "Pending", /suspended/)).status.arn, removed.status.arn);
  const chunk = new Uint8Array(1 << 20);
  proxy.intercept = () => new Response(new ReadableStream({ pull: (endless) => endless.enqueue(chunk) }));
  await reaches(store, "Failed", /^ReplyTooLong.*over 16 MiB/);
  proxy.intercept = undefined;
  await reaches(removed, "Ready");
});

test("a kill between the claim and the record of a topic orphans nothing, and takes nobody else's", async () => {
  await using operator = await startOperator(cluster);
  const [answered, lost] = [gateway.proxy(), gateway.proxy()];
  const { addTopic, addStore } = await scene({ endpoint: answered.url });
  const second = await addStore("second", { endpoint: lost.url });
  answered.intercept = ({ Action }, forward) => Action === "CreateTopic" ? forward().then(never) : undefined;
  lost.intercept = ({ Action }) => Action === "CreateTopic" ? never() : undefined;
  const made = await addTopic("made");
  const overtaken = await addTopic("overtaken", HTTP, { objectStoreName: nameOf(second) });
  await eventually(async () => await gateway.topic(nameOf(made)) !== null && lost.sent("CreateTopic").length > 0);
  await operator.kill();

  const { status } = await admin.get(made);
  assert.deepEqual([status.claim.topicName, status.arn], [nameOf(made), undefined]);
  await admin.delete(made);
  await gateway.putTopic(nameOf(overtaken), { "push-endpoint": "http://theirs.invalid" });
  answered.intercept = lost.intercept = undefined;
  await operator.start();

  await expect.gone(made);
  assert.equal(await gateway.topic(nameOf(made)), null);
  assert.equal((await reaches(overtaken, "Failed", /^ForeignTopic/)).status.claim, undefined);
  assert.equal((await gateway.topic(nameOf(overtaken))).address, "http://theirs.invalid");
});

test("a 5xx is retried, a refusal is not, and either shows in the status without the gateway's words", async () => {
  await using operator = await startOperator(cluster);
  const proxy = gateway.proxy();
  const { addTopic, addLogin } = await scene({ endpoint: proxy.url });
  const login = await addLogin();
  const onCreate = (answer) => proxy.intercept = ({ Action }) => Action === "CreateTopic" ? answer() : undefined;
  onCreate(() => proxy.sent("CreateTopic").length <= 2 ? error(500, "UnknownError") : undefined);
  const topic = await reaches(await addTopic("orders", kafka()), "Ready");
  assert.equal(proxy.sent("CreateTopic").length, 3);

  onCreate(() => error(503, "SlowDown", "second-s3cret"));
  await admin.patch(login, { data: { password: "second-s3cret" } });
  const failed = await reaches(topic, "Failed", /^GatewayError.*CreateTopic with 503 SlowDown/);
  assert.equal(failed.status.arn, topic.status.arn);
  onCreate(() => undefined);
  await reaches(topic, "Ready");
  assert.match((await gateway.topic(nameOf(topic))).address, /second-s3cret/);

  onCreate(() => error(400, "InvalidInput", "third-s3cret"));
  proxy.requests.length = 0;
  await admin.patch(login, { data: { password: "third-s3cret" } });
  const refused = await reaches(topic, "Failed", /^GatewayRefused.*400 InvalidInput: it does not accept/);
  await operator.settled();
  assert.equal(proxy.sent("CreateTopic").length, 1);
  assert.doesNotMatch(JSON.stringify([failed, refused, operator.logs, await admin.events(topic)]), /s3cret/);

  await admin.delete(topic);
  await expect.gone(topic);
  assert.equal(await gateway.topic(nameOf(topic)), null);
});

test("a silent gateway holds up no other store or controller, and a deletion waits for it or for the store to go", async () => {
  await using _ = await startOperator(cluster, { concurrency: 1 });
  const proxy = gateway.proxy();
  const { a, b, store, addTopic, addStore } = await scene({ endpoint: proxy.url });
  const doomed = await reaches(await addTopic("doomed"), "Ready");
  const abandoned = await addStore("abandoned", { endpoint: proxy.url });
  const left = await reaches(await addTopic("left", HTTP, { objectStoreName: nameOf(abandoned) }), "Ready");
  const healthy = await addStore("healthy");
  const other = await reaches(await addTopic("other", HTTP, { objectStoreName: nameOf(healthy) }), "Ready");
  const recovery = Promise.withResolvers();
  proxy.requests.length = 0;
  proxy.intercept = () => recovery.promise;
  await Promise.all([admin.delete(doomed), admin.delete(left)]);
  await eventually(() => proxy.requests.length >= 2);

  await admin.patch(other, { spec: { opaqueData: "new" } });
  await admin.create(secret(a, "db", LOGIN, { annotations: native({ "mirror-to": b }) }));
  await Promise.all([reaches(other, "Ready"), expect.data(secret(b, "db"), LOGIN)]);
  // Both happened before the first request was given up, which would have been the only worker's next chance.
  assert.equal((await admin.get(store)).status.phase, "Ready");

  await reaches(store, "Failed", /^GatewayUnreachable.*no answer within 10s/);
  for (const topic of [doomed, left]) await reaches(topic, "Pending", /deletion waits for ObjectStore.*Cannot reach/);
  await admin.delete(abandoned);
  await expect.gone(left);
  assert.ok(await gateway.topic(nameOf(left)));

  recovery.resolve();
  await expect.gone(doomed);
  assert.equal(await gateway.topic(nameOf(doomed)), null);
});

test("a gateway that knows Ceph 19's actions gets a login with a colon beside the URI, and is listed in pages", async () => {
  await using _ = await startOperator(cluster);
  const proxy = gateway.proxy();
  const firstPage = "<ListTopicsResponse><ListTopicsResult><Topics></Topics></ListTopicsResult>" +
    "<NextToken>next</NextToken></ListTopicsResponse>";
  proxy.intercept = ({ Action, NextToken }) => {
    if (Action === "SetTopicAttributes") return error(400, "InvalidParameter");
    if (Action === "ListTopics" && !NextToken) return new Response(firstPage);
  };
  const { prefix, addTopic, addLogin } = await scene({ endpoint: proxy.url });
  await addLogin({ user: "team:alice", password: "p@ss" });
  await gateway.putTopic(`${prefix}-theirs`, { "push-endpoint": "http://theirs.invalid" });

  const topic = await reaches(await addTopic("orders", kafka()), "Ready");
  assert.partialDeepStrictEqual(await gateway.topic(nameOf(topic)), {
    address: "kafka://broker.invalid:9093",
    args: { "user-name": "team:alice", password: "p@ss" },
  });
  await reaches(await addTopic("theirs"), "Failed", /^ForeignTopic/);
});

test("plan lists a rotation or a move that is yet to be sent and asks no gateway, and a restart rewrites nothing", async () => {
  await using operator = await startOperator(cluster);
  const proxy = gateway.proxy();
  const { addTopic, addLogin, addStore } = await scene({ endpoint: proxy.url });
  const login = await addLogin();
  const moving = await addStore("moving", { endpoint: gateway.http });
  const moved = await reaches(await addTopic("moved", HTTP, { objectStoreName: nameOf(moving) }), "Ready");
  const steady = await reaches(await addTopic("steady"), "Ready");
  const topic = await reaches(await addTopic("orders", kafka()), "Ready");
  await operator.kill();
  await admin.patch(login, { data: { password: "second" } });
  await admin.patch(moving, { spec: { endpoint: gateway.https } });

  proxy.requests.length = 0;
  const args = ["plan", "--kubeconfig", cluster.kubeconfig];
  const { code, stdout } = await new Deno.Command(KEYWAKE, { args }).output();
  const plan = new TextDecoder().decode(stdout);
  assert.equal(code, 2);
  for (const each of [topic, moved]) assert.match(plan, new RegExp(`provisions the topic "${nameOf(each)}"`));
  assert.doesNotMatch(plan, new RegExp(nameOf(steady)));
  assert.deepEqual(proxy.requests, []);

  await operator.start();
  await eventually(async () => assert.match((await gateway.topic(nameOf(topic))).address, /:second@/));
  await operator.settled();
  assert.equal(proxy.sent("CreateTopic").length, 1);
  await expect.untouched(steady);
});

test("a waiting trigger on a standby answers only once the leader has put the topic back", async () => {
  const flags = { controllers: "topic", "leader-elect": true };
  await using leader = await startOperator(cluster, flags);
  const proxy = gateway.proxy();
  const { a, addTopic } = await scene({ endpoint: proxy.url });
  const topic = await reaches(await addTopic("kept"), "Ready");
  await using standby = await startOperator(cluster, flags);
  const waitFor = (wait) => standby.request("POST", `/v1/trigger/buckettopic/${a}/${nameOf(topic)}?wait=${wait}`);

  await gateway.deleteTopic(nameOf(topic));
  const listing = Promise.withResolvers();
  proxy.intercept = () => listing.promise;
  assert.equal((await waitFor("1s")).status, 504);
  const reply = waitFor("40s");
  listing.resolve();
  assert.equal((await reply).status, 200);
  assert.ok(await gateway.topic(nameOf(topic)));
  const leases = async () => (await admin.list("Lease", { namespace: "keywake-system" })).map(nameOf);
  await eventually(async () => assert.deepEqual(await leases(), ["keywake"]));
  // A Lease that is still held would keep the next test's operator from starting.
  await Promise.all([leader.kill(), standby.kill()]);
  await admin.delete(ref("Lease", "keywake-system", "keywake"));
});

test("with --namespaces, topics are left alone and the log says why", async () => {
  const { a, addTopic } = await scene();
  const topic = await addTopic("unserved");
  await using operator = await startOperator(cluster, { namespaces: a, controllers: "mirror,topic" });
  await operator.logged(/BucketTopics are left alone.*--namespaces/);
  await operator.settled();
  await expect.untouched(topic);
});

// It comes last, since it takes a CRD away.
test("a finalizer is released when the kind ObjectStore itself is gone", async () => {
  await using operator = await startOperator(cluster, { controllers: "topic" });
  const { addTopic } = await scene();
  const topic = await reaches(await addTopic("left"), "Ready");
  await admin.delete(ref("CustomResourceDefinition", "objectstores.keywake.dev"));
  await operator.logged(/objectstores.keywake.dev is no longer served/);
  await admin.delete(topic);
  await expect.gone(topic);
});
