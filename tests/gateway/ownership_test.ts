import assert from "node:assert/strict";
import { run } from "../support/command.ts";
import { arnOf } from "../support/gateway.ts";
import { inRepository, ref, secret, test } from "../support/mod.ts";
import { conditionOf, HTTP, nameOf, useTopics } from "../support/topics.ts";

const { cluster, admin, expect, gateway, operator, reaches, scene } = useTopics("BucketNotification");

test("of two resources that claim one topic the older wins, and the other gets it once that one is gone", async () => {
  const { a, b, prefix, addTopic } = await scene();
  const older = await addTopic("same", HTTP, { namespace: b, opaqueData: "older" });
  const loser = await addTopic("same", HTTP, { namespace: a, opaqueData: "loser" });
  const heir = await addTopic("heir", HTTP, { topicName: nameOf(older), opaqueData: "heir" });
  await reaches(older, "Ready");
  for (const each of [loser, heir]) {
    const { status } = await reaches(each, "Failed", new RegExp(`^TopicConflict: BucketTopic ${b}/${prefix}-same`));
    assert.equal(status.arn, undefined);
  }

  await admin.delete(loser);
  await expect.gone(loser);
  assert.equal((await gateway.topic(nameOf(older))).opaqueData, "older");

  await admin.delete(older);
  await reaches(heir, "Ready");
  assert.equal((await gateway.topic(nameOf(older))).opaqueData, "heir");
});

test("a second store for the same gateway is no way to another resource's topic", async () => {
  const { b, addTopic, addStore } = await scene();
  const second = await addStore("second", { adoptableTopics: ["*"] });
  const first = await reaches(await addTopic("same", HTTP, { opaqueData: "first" }), "Ready");
  const loser = await addTopic("same", HTTP, { namespace: b, objectStoreName: nameOf(second) });
  await reaches(loser, "Failed", /^TopicConflict/);
  await admin.delete(loser);
  await expect.gone(loser);
  assert.equal((await gateway.topic(nameOf(first))).opaqueData, "first");
});

test("a topic made by someone else is neither overwritten nor deleted, until the store lists it as adoptable", async () => {
  const { prefix, store, addTopic } = await scene();
  const name = `${prefix}-theirs`;
  await gateway.putTopic(name, { "push-endpoint": "http://theirs.invalid" });
  const theirs = await gateway.topic(name);
  const refused = await reaches(await addTopic("theirs"), "Failed", /^ForeignTopic.*adoptableTopics/);
  await admin.delete(refused);
  await expect.gone(refused);
  assert.deepEqual(await gateway.topic(name), theirs);

  const topic = await reaches(await addTopic("theirs"), "Failed", /^ForeignTopic/);
  await admin.patch(store, { spec: { adoptableTopics: [`${prefix}-th*`] } });
  await reaches(topic, "Ready");
  assert.equal((await gateway.topic(name)).address, HTTP.http.uri);
  await admin.delete(topic);
  await expect.gone(topic);
  assert.equal(await gateway.topic(name), null);
});

test("a new topicName moves the topic, unless that name is taken", async () => {
  const { prefix, addTopic } = await scene();
  const topic = await reaches(await addTopic("before"), "Ready");
  const younger = await reaches(await addTopic("taken"), "Ready");
  await admin.patch(topic, { spec: { topicName: nameOf(younger) } });
  assert.equal((await reaches(topic, "Failed", /^TopicConflict/)).status.arn, topic.status.arn);
  assert.ok(await gateway.topic(nameOf(topic)));

  await admin.patch(topic, { spec: { topicName: `${prefix}_After` } });
  assert.equal((await reaches(topic, "Ready")).status.arn, arnOf(`${prefix}_After`));
  assert.ok(await gateway.topic(`${prefix}_After`));
  assert.equal(await gateway.topic(nameOf(topic)), null);
  await expect.untouched(younger);
});

test("the examples turn Ready, one by adopting a topic as Rook leaves it, and finalizers are released as documented", async () => {
  const kubectl = `${
    inRepository(".tools/bin/kubectl")
  } --kubeconfig ${cluster.kubeconfig} --cache-dir ${cluster.dir}/cache`;
  const shell = (line) =>
    run("bash", ["-eo", "pipefail", "-c", line.replaceAll("kubectl ", `${kubectl} `)], { cwd: inRepository(".") });
  const rooks = { "push-endpoint": "http://127.0.0.1:9000/invoices", OpaqueData: "billing", persistent: "false" };
  await gateway.putTopic("invoices", { ...rooks, "verify-ssl": "true", cloudevents: "false" });
  await gateway.attach("invoices", "on-upload", arnOf("invoices"));

  // The store connects nowhere before it has its Secret.
  await shell("kubectl apply -f examples/topics");
  await admin.patch(ref("ObjectStore", "ceph"), { spec: { endpoint: gateway.https, adoptableTopics: ["invoices"] } });
  await reaches(ref("ObjectStore", "ceph"), "Failed", /^SecretMissing/);
  await admin.create(secret("storage", "gateway-keys", gateway.keys));
  const topics = await admin.list("BucketTopic", { namespace: "media" });
  assert.equal(topics.length, 4);
  for (const topic of topics) {
    assert.equal(conditionOf(await reaches(topic, "Ready"), "AttachmentsCurrent").status, "True");
  }

  const notification = await reaches(ref("BucketNotification", "media", "new-photos"), "Failed", /^SecretMissing/);
  assert.deepEqual(notification.metadata.finalizers, ["keywake.dev/bucket-notification"]);

  await operator.kill();
  const manual = await Deno.readTextFile(inRepository("docs/topics.md"));
  await shell(manual.match(/^kubectl .*\n.*"finalizers".*$/m)[0]);
  for (const each of [...topics, notification]) await admin.delete(each);
  await expect.absent(...topics, notification);
  assert.ok(await gateway.topic("media_audit"));
});
