// Run by scripts/record-release. It writes topics.yaml and gateway.json for upgrade_test.ts.
import { secret, test } from "../support/mod.ts";
import { skipToFirstRevision, writeDump } from "../support/releases/etcd_dump.ts";
import { recording, writeJson } from "../support/releases/fixtures.ts";
import { RECORDED_GATEWAY } from "../support/releases/scenes.ts";
import { HTTP, kafka, LOGIN, useTopics } from "../support/topics.ts";

const { folder } = recording();
const { cluster, admin, gateway, operator, reaches } = useTopics();

/** The attributes among the parameters of a CreateTopic. */
function attributesOf(parameters) {
  const keys = Object.keys(parameters).filter((name) => name.endsWith(".key"));
  return Object.fromEntries(keys.map((name) => [parameters[name], parameters[name.replace(/key$/, "value")]]));
}

test("record two topics", async () => {
  await skipToFirstRevision(cluster);
  const proxy = gateway.proxy();
  const namespace = await admin.namespace("events");
  await admin.createAll([secret(namespace, "keys", gateway.keys), secret(namespace, "login", LOGIN)]);
  await admin.create({
    kind: "ObjectStore",
    metadata: { name: "ceph" },
    spec: { endpoint: proxy.url, credentialsSecretRef: { namespace, name: "keys" }, allowedNamespaces: [namespace] },
  });
  const specs = { plain: { endpoint: HTTP, opaqueData: "from=shop" }, "with-login": { endpoint: kafka() } };
  const topics = [];
  for (const [name, spec] of Object.entries(specs)) {
    const topic = { kind: "BucketTopic", metadata: { namespace, name }, spec: { objectStoreName: "ceph", ...spec } };
    await reaches(await admin.create(topic), "Ready");
    const sent = proxy.sent("CreateTopic").findLast(({ Name }) => Name === name);
    topics.push({ name, sent: attributesOf(sent), stored: await gateway.topic(name) });
  }
  await operator.settled();

  writeJson(`${folder}/gateway.json`, topics);
  await writeDump(admin, `${folder}/topics.yaml`, {
    namespaces: [namespace],
    kinds: ["Secret", "ObjectStore", "BucketTopic"],
    replace: { [proxy.url]: RECORDED_GATEWAY },
  });
});
