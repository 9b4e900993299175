import assert from "node:assert/strict";
import { startCluster } from "../support/cluster.ts";
import { installCrds } from "../support/crds.ts";
import { useGateway } from "../support/gateway.ts";
import { ref, secret, startOperator, startProxy, test } from "../support/mod.ts";
import { readDump, restoreExactly } from "../support/releases/etcd_dump.ts";
import { readJson, releases } from "../support/releases/fixtures.ts";
import { expectNoWrites, RECORDED_GATEWAY } from "../support/releases/scenes.ts";
import { waitFor } from "../support/rotation.ts";

const gateway = useGateway();

for (const { name: release, folder } of releases()) {
  test(`the topics of ${release} are taken over without being sent again`, async () => {
    // The gateway gets the release's own requests, and has to end up as the release left it.
    const topics = readJson(`${folder}/gateway.json`);
    for (const { name, sent } of topics) await gateway.putTopic(name, sent);
    const expectAsRecorded = async () => {
      for (const { name, stored } of topics) assert.deepEqual(await gateway.topic(name), stored);
    };
    await expectAsRecorded();

    // This gateway has another address and other keys than the recorded one.
    const front = gateway.proxy();
    const dumped = readDump(`${folder}/topics.yaml`, { [RECORDED_GATEWAY]: front.url });
    dumped.find(({ metadata }) => metadata.name === "keys").data = Object.fromEntries(
      Object.entries(gateway.keys).map(([key, value]) => [key, btoa(value)]),
    );
    const cluster = await startCluster();
    const { admin, expect } = cluster;
    await installCrds(cluster, "ObjectStore", "BucketTopic");
    const objects = await restoreExactly(cluster, dumped);
    await admin.namespace("keywake-system");

    await using proxy = await startProxy(cluster);
    await using operator = await startOperator(cluster, { kubeconfig: proxy.kubeconfig });
    const topicNamed = (name) => ref("BucketTopic", "events", name);
    const expectLanded = async (object) => {
      const { status, text } = await waitFor(operator, object, "wait=25s");
      assert.equal(status, 200, text);
    };
    const gatewayWrites = () =>
      front.requests.filter(({ Action }) => !/^(List|Get)/.test(Action)).map(({ Action, Name }) => [Action, Name]);
    // A trigger that waits has keywake compare the topic with the gateway's.
    for (const { name } of topics) await expectLanded(topicNamed(name));
    assert.ok(front.sent("ListTopics").length > 0);
    await expectNoWrites(cluster, proxy, operator, objects);
    assert.deepEqual(gatewayWrites(), []);
    await expectAsRecorded();

    // They are keywake's own still: a new password reaches one, and both go with their resources.
    await expectLanded(await admin.patch(secret("events", "login"), { data: { password: "second-password" } }));
    assert.deepEqual(gatewayWrites(), [["CreateTopic", "with-login"]]);
    assert.match((await gateway.topic("with-login")).address, /:second-password@/);
    for (const { name } of topics) {
      await admin.delete(topicNamed(name));
      await expect.gone(topicNamed(name));
      assert.equal(await gateway.topic(name), null);
    }
  });
}
