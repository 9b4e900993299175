import assert from "node:assert/strict";
import { run } from "../support/command.ts";
import { arnOf } from "../support/gateway.ts";
import { eventually, KEYWAKE, native, secret, test } from "../support/mod.ts";
import {
  conditionOf,
  HTTP,
  kafka,
  listenForEvents,
  LOGIN,
  loginFrom,
  nameOf,
  pathOf,
  useTopics,
  versionOf,
} from "../support/topics.ts";

const { cluster, admin, expect, gateway, operator, reaches, scene, confirm, waitFor } = useTopics();
const keywake = (...args) => run(KEYWAKE, [...args, "--kubeconfig", cluster.kubeconfig]);

test("an upload is delivered to an HTTP listener, with the opaque data as it was written", async () => {
  const { addTopic, prefix } = await scene();
  const { received, host } = listenForEvents();
  const opaqueData = ' a+b & "c" <d> 100%\r\né ';
  const topic = await reaches(
    await addTopic("uploads", { http: { uri: ` HTTP://hook:p%40ss@${host}/events\n` } }, { opaqueData }),
    "Ready",
  );
  assert.equal(topic.status.arn, arnOf(nameOf(topic)));
  assert.deepEqual(topic.metadata.finalizers, ["keywake.dev/topic"]);

  await gateway.attach(`${prefix}-photos`, "on-upload", topic.status.arn);
  await gateway.upload(`${prefix}-photos`, "cat.jpg");
  assert.partialDeepStrictEqual(await eventually(() => received[0] ?? null), {
    path: "/events",
    authorization: `Basic ${btoa("hook:p@ss")}`,
    eventName: "ObjectCreated:Put",
    s3: { object: { key: "cat.jpg" } },
    opaqueData,
  });

  // What the gateway gives back compares equal, so a check writes nothing.
  assert.equal((await waitFor(topic)).status, 200);
  await expect.untouched(topic);
});

test("a waiting trigger returns once a mirrored Kafka password is on the gateway, and other topics are left alone", async () => {
  const proxy = gateway.proxy();
  const { a, b, addTopic, addLogin } = await scene({ endpoint: proxy.url });
  const source = await admin.create(secret(b, "login", LOGIN, { annotations: native({ "mirror-to": a }) }));
  const user = await addLogin({ user: "bob\n" }, "a-user");
  await addLogin(LOGIN, "other");
  const endpoint = kafka({ ...loginFrom("login"), userSecretRef: { name: "a-user", key: "user" } });
  const topic = await reaches(await addTopic("orders", endpoint), "Ready");
  const other = await reaches(await addTopic("other", kafka(loginFrom("other"))), "Ready");
  assert.equal((await gateway.topic(nameOf(topic))).address, "kafka://bob:first-s3cret@broker.invalid:9093");

  const write = Promise.withResolvers();
  proxy.requests.length = 0;
  proxy.intercept = ({ Action }) => Action === "CreateTopic" ? write.promise : undefined;
  await admin.patch(source, { data: { password: "se/co:nd%41+&=\r\n" } });
  const early = await waitFor(source, "1s");
  assert.equal(early.status, 504, early.text);
  const waiting = waitFor(source);
  await reaches(topic, "Reconciling");
  write.resolve();
  const { status, text } = await waiting;

  assert.equal(status, 200, text);
  assert.equal((await gateway.topic(nameOf(topic))).address, "kafka://bob:se/co:nd%41+&=@broker.invalid:9093");
  const copy = await admin.get(secret(a, "login"));
  assert.deepEqual((await admin.get(topic)).status.secrets, [user, copy].map(versionOf));
  assert.deepEqual(new Set(proxy.sent("CreateTopic").map(({ Name }) => Name)), new Set([nameOf(topic)]));
  await expect.untouched(other);
});

test("Rook's defaults and each setting reach the gateway", async () => {
  const { addTopic, addLogin } = await scene();
  await addLogin({ user: "a:b", password: "p@ss word" });
  const cases = [
    [HTTP, { "verify-ssl": "true", cloudevents: "false", persistent: "false" }],
    [{ http: { ...HTTP.http, disableVerifySSL: true, sendCloudEvents: true } }, {
      "verify-ssl": "false",
      cloudevents: "true",
    }],
    [{ kafka: { uri: "kafka://broker.invalid" } }, {
      "use-ssl": "false",
      "kafka-ack-level": "broker",
      mechanism: "PLAIN",
    }],
    [kafka({ ackLevel: "none", mechanism: "SCRAM-SHA-512" }), {
      "use-ssl": "true",
      "kafka-ack-level": "none",
      mechanism: "SCRAM-SHA-512",
    }],
    [
      { amqp: { uri: "amqp://old:login@rabbit.invalid/vhost", exchange: "events", ...loginFrom("login") } },
      {
        "push-endpoint": "amqp://a%3Ab:p%40ss%20word@rabbit.invalid/vhost",
        "amqp-exchange": "events",
        "amqp-ack-level": "broker",
      },
    ],
    [{ amqp: { uri: "amqps://rabbit.invalid", exchange: "e", ackLevel: "routable" } }, {
      "amqp-ack-level": "routable",
    }],
    [{ amqp: { uri: "amqps://rabbit.invalid", exchange: "e", ackLevel: "routeable" } }, {
      "amqp-ack-level": "routable",
    }],
  ];
  const topics = await Promise.all(cases.map(([endpoint], at) => addTopic(`t${at}`, endpoint)));
  for (const [at, topic] of topics.entries()) {
    await reaches(topic, "Ready");
    assert.partialDeepStrictEqual((await gateway.topic(nameOf(topic))).args, cases[at][1]);
  }
  await expect.warning(topics.at(-1), /"routeable" is sent as "routable"/);
});

test("50 topics created at once turn Ready, by one write at a time, and go again", async () => {
  const proxy = gateway.proxy();
  const { a, addTopic } = await scene({ endpoint: proxy.url });
  const topics = await Promise.all(Array.from({ length: 50 }, (_, at) => addTopic(`many-${at}`)));
  for (const topic of topics) {
    await reaches(topic, "Ready");
    assert.ok(await gateway.topic(nameOf(topic)));
  }
  assert.equal(proxy.sent("CreateTopic").length, 50);

  await Promise.all(topics.map((topic) => admin.delete(topic)));
  await eventually(async () => assert.equal((await admin.list("BucketTopic", { namespace: a })).length, 0), {
    timeout: 60_000,
  });
  for (const topic of topics) assert.equal(await gateway.topic(nameOf(topic)), null);
  assert.equal(proxy.mostWritesAtOnce, 1);
});

test("a deleted Secret fails the topic and keeps its ARN, and the topic can still be deleted", async () => {
  const { a, addTopic, addLogin } = await scene();
  const login = await addLogin();
  const topic = await reaches(await addTopic("orders", kafka()), "Ready");
  await admin.delete(login);
  const failed = await reaches(topic, "Failed", new RegExp(`^SecretMissing: Secret ${a}/login does not exist`));
  assert.equal(failed.status.arn, topic.status.arn);
  await expect.warning(topic, "SecretMissing");

  await addLogin({ user: "alice", passwd: "x" });
  await reaches(topic, "Failed", /has no key "password"; it has passwd, user/);
  await admin.delete(login);
  await reaches(topic, "Failed", /^SecretMissing/);
  assert.ok(await gateway.topic(nameOf(topic)));

  await admin.delete(topic);
  await expect.gone(topic);
  assert.equal(await gateway.topic(nameOf(topic)), null);
});

test("the API server refuses another store, two endpoints, no endpoint and an unknown ack level", async () => {
  const { addTopic } = await scene();
  const topic = await addTopic("fixed");
  await assert.rejects(admin.patch(topic, { spec: { objectStoreName: "another" } }), /objectStoreName is immutable/);
  await assert.rejects(addTopic("two", { ...HTTP, ...kafka() }), /exactly one of http, amqp and kafka/);
  await assert.rejects(addTopic("none", {}), /exactly one of http, amqp and kafka/);
  await assert.rejects(addTopic("ack", kafka({ ackLevel: "all" })), /Unsupported value/);
});

test("what could never deliver is refused with its cause, and no password gets out", async () => {
  const { a, addTopic, addLogin, addStore } = await scene();
  const plain = await addStore("plain", { endpoint: gateway.http });
  await addLogin({ user: "a:b", password: "hunter2" });
  const amqp = (uri) => ({ amqp: { uri, exchange: "events" } });
  const cases = [
    [amqp("amqp://u:hunter2@rabbit.invalid"), /^HttpsRequired.*keywake's own connection/, {
      objectStoreName: nameOf(plain),
    }],
    [amqp("u:hunter2@rabbit.invalid"), /must begin with amqp:\/\/ or amqps:\/\//],
    [amqp("amqp://u:hunter2/@rabbit.invalid"), /percent-encode/],
    [{ http: { uri: "http://u:hunter2@[::1]/" } }, /IPv6/],
    [{ kafka: { uri: "kafka://u:hunter2@broker.invalid" } }, /set spec.endpoint.kafka.useSSL/],
    [kafka({ passwordSecretRef: { name: "login", key: "password" } }), /set both userSecretRef and passwordSecretRef/],
    [kafka(), /^UnsupportedLogin.*":" in the user name.*upgrade to Ceph 19\.2\.3/],
    [HTTP, /^InvalidTopicName.*set spec.topicName/, { topicName: "a.b" }],
    [HTTP, /^InvalidTopicName.*every persistent topic/, { topicName: "queues_list_object" }],
  ];
  const topics = await Promise.all(cases.map(([endpoint, , fields], at) => addTopic(`bad-${at}`, endpoint, fields)));
  const said = [];
  for (const [at, topic] of topics.entries()) {
    said.push((await reaches(topic, "Failed", cases[at][1])).status);
    await expect.warning(topic, cases[at][1]);
    assert.equal(await gateway.topic(nameOf(topic)), null);
  }

  await admin.patch(plain, { spec: { endpoint: gateway.https } });
  said.push((await reaches(topics[0], "Ready")).status);
  said.push(await admin.list("Event", { namespace: a }), operator.logs);
  for (const path of ["/v1/status", "/metrics", `/v1/trace/${pathOf(topics[0])}`]) {
    said.push(await operator.request("GET", path));
  }
  assert.doesNotMatch(JSON.stringify(said), new RegExp(`hunter2|${LOGIN.password}|${gateway.keys.secretKey}`));
});

test("a trigger on the topic or its store puts back what was removed or changed on the gateway", async () => {
  const { store, addTopic } = await scene();
  const topic = await reaches(await addTopic("kept"), "Ready");
  const wanted = await gateway.topic(nameOf(topic));

  await gateway.deleteTopic(nameOf(topic));
  assert.equal((await waitFor(topic)).status, 200);
  assert.deepEqual(await gateway.topic(nameOf(topic)), wanted);
  await expect.warning(topic, "TopicDrifted", "removed");

  const owner = { "keywake-owner-v1": topic.metadata.uid };
  await gateway.putTopic(nameOf(topic), { "push-endpoint": HTTP.http.uri, "verify-ssl": "false", ...owner });
  assert.equal((await waitFor(store)).status, 200);
  assert.deepEqual(await gateway.topic(nameOf(topic)), wanted);
  await expect.warning(topic, "TopicDrifted", "changed");
});

test("after a rotation, a condition and the trace name the notifications that keep the old password", async () => {
  const { a, prefix, store, addTopic, addLogin } = await scene();
  const login = await addLogin();
  const topic = await reaches(await addTopic("orders", kafka()), "Ready");
  const attach = (id) => gateway.attach(`${prefix}-${id}`, id, topic.status.arn);
  await attach("one");
  await attach("two");
  assert.equal((await waitFor(login)).status, 200);

  await admin.patch(login, { data: { password: "second" } });
  const { status, text } = await waitFor(login);
  assert.equal(status, 409, text);
  const attachments = async () => conditionOf(await reaches(topic, "Ready"), "AttachmentsCurrent");
  assert.equal((await attachments()).status, "False");
  assert.match((await attachments()).message, /old values: "one", "two"; put each bucket's notification .* again/);
  // The command line asks no gateway, and reaches the same answer.
  const trace = JSON.parse(await keywake("trace", "secret/login", "-n", a, "-o", "json"));
  assert.partialDeepStrictEqual(trace.object.dependents, [
    { kind: "BucketTopic", state: "Blocked", message: (await attachments()).message },
  ]);
  assert.match(await keywake("trace", `objectstore/${nameOf(store)}`), new RegExp(nameOf(topic)));

  await attach("one");
  assert.equal((await waitFor(login)).status, 409);
  assert.match((await attachments()).message, /old values: "two";/);
  assert.equal(conditionOf(await admin.get(topic), "LoginCurrent").status, "Unknown");
  await attach("two");
  assert.match((await waitFor(login)).text, /RestartRequired.*From Ceph 19\.2\.3 on, Kafka needs no restart/);
  assert.equal((await attachments()).status, "True");
  await confirm(topic);
  assert.equal((await waitFor(login)).status, 200);
});

test("a topic that was rotated with no bucket asks for the restart once it has one", async () => {
  const { prefix, addTopic, addLogin } = await scene();
  const login = await addLogin();
  const topic = await reaches(await addTopic("idle", kafka()), "Ready");
  assert.equal((await waitFor(await admin.patch(login, { data: { user: "bob" } }))).status, 200);
  await gateway.attach(`${prefix}-photos`, "on-upload", topic.status.arn);
  assert.match((await waitFor(login)).text, /RestartRequired/);
});

test("a Kafka login that only Ceph 19.2.3 reads has not landed until the user confirms the version", async () => {
  const proxy = gateway.proxy();
  // Every release of Ceph 19 knows this action, and finds the request incomplete.
  proxy.intercept = ({ Action }) => Action === "SetTopicAttributes" ? new Response("", { status: 400 }) : undefined;
  const { addTopic, addLogin } = await scene({ endpoint: proxy.url });
  const login = await addLogin({ user: "alice", password: "p@ss" });
  const topic = await reaches(await addTopic("beside", kafka()), "Ready");
  assert.equal((await waitFor(login)).status, 409);
  assert.match(await confirm(topic, "CephVersionUnknown"), /before 19\.2\.3.*"ceph versions"/);
  assert.equal((await waitFor(login)).status, 200);
});

test("deleting a persistent topic waits while a bucket is attached, and uploads go on", async () => {
  const { prefix, addTopic } = await scene();
  const { host } = listenForEvents();
  const endpoint = { http: { uri: `http://${host}` } };
  const topic = await reaches(await addTopic("queued", endpoint, { persistent: true }), "Ready");
  const direct = await reaches(await addTopic("direct", endpoint), "Ready");
  await gateway.attach(`${prefix}-photos`, "on-upload", topic.status.arn);
  await gateway.attach(`${prefix}-videos`, "on-upload", direct.status.arn);
  await Promise.all([admin.delete(topic), admin.delete(direct)]);

  await reaches(topic, "Pending", /^TopicInUse.*remove these notifications from their buckets first: "on-upload"/);
  await expect.gone(direct);
  const trace = await keywake("trace", `buckettopic/${nameOf(topic)}`, "-n", topic.metadata.namespace, "-o", "json");
  assert.partialDeepStrictEqual(JSON.parse(trace).object, { state: "Blocked", reason: "TopicInUse" });
  await gateway.upload(`${prefix}-photos`, "cat.jpg");

  await gateway.detach(`${prefix}-photos`);
  await operator.trigger(topic);
  await expect.gone(topic);
  assert.equal(await gateway.topic(nameOf(topic)), null);
});
