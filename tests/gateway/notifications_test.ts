import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { useBroker } from "../support/broker.ts";
import { run } from "../support/command.ts";
import { tokensOf } from "../support/markdown.ts";
import { eventually, inRepository, KEYWAKE, ref, secret, test } from "../support/mod.ts";
import { conditionOf, listenForEvents, loginFrom, nameOf, useTopics } from "../support/topics.ts";

const broker = useBroker();
const { cluster, admin, expect, gateway, operator, reaches, scene, confirm, waitFor } = useTopics("BucketNotification");
const keywake = (...args) => run(KEYWAKE, [...args, "--kubeconfig", cluster.kubeconfig]);
const idOf = ({ metadata }) => `keywake.${metadata.namespace}.${metadata.name}`;
const basic = (password) => `Basic ${btoa(`hook:${password}`)}`;

async function answers(object, expected, pattern = /^/) {
  const { status, text } = await waitFor(object);
  assert.equal(status, expected, text);
  assert.match(text, pattern);
}

/** A bucket, its owner's keys in the Secret `owner`, and a topic that posts to a listener with the Secret `login`. */
async function bucketScene({ store, topic: fields, endpoint } = {}) {
  const built = await scene(store);
  const { a, prefix, addTopic, addLogin } = built;
  const { received, host } = listenForEvents();
  const bucket = `${prefix}-photos`;
  await gateway.s3("PUT", `/${bucket}`);
  const owner = await admin.create(secret(a, "owner", gateway.keys));
  const login = await addLogin({ user: "hook", password: "first" });
  const topic = await addTopic(
    "events",
    endpoint ?? { http: { uri: `http://${host}`, ...loginFrom("login") } },
    fields,
  );
  const addNotification = (name, spec = {}, namespace = a) =>
    admin.create({
      kind: "BucketNotification",
      metadata: { namespace, name },
      spec: { bucket, topic: nameOf(topic), credentialsSecretRef: { name: "owner" }, ...spec },
    });
  /** A topic that is not persistent delivers before the upload returns. */
  const eventsOf = async (key, headers?) => {
    await gateway.s3("PUT", `/${bucket}/${key}`, { body: "content", headers });
    return received.splice(0);
  };
  return { ...built, host, bucket, owner, login, topic, addNotification, eventsOf };
}

test("an HTTP login from a Secret reaches the bucket with no hand, and a kill on the way loses nothing", async () => {
  const proxy = gateway.proxy();
  const { a, owner, login, topic, addNotification, eventsOf } = await bucketScene({ store: { endpoint: proxy.url } });
  const notification = await reaches(await addNotification("all"), "Ready");
  assert.partialDeepStrictEqual(await eventsOf("1"), [{
    authorization: basic("first"),
    s3: { configurationId: idOf(notification) },
  }]);

  proxy.intercept = ({ Action }) => Action === "PUT" ? new Promise(() => {}) : undefined;
  proxy.requests.length = 0;
  await admin.patch(login, { data: { password: "p@ss: 100%\r\n" } });
  await eventually(() => proxy.sent("PUT").length > 0);
  assert.equal((await waitFor(login, "1s")).status, 504);
  await operator.kill();
  const traceOf = async (name) => JSON.parse(await keywake("trace", `secret/${name}`, "-n", a, "-o", "json"));
  assert.equal((await traceOf("login")).state, "Pending");
  proxy.intercept = undefined;
  await operator.start();
  await answers(login, 200);
  assert.partialDeepStrictEqual(await eventsOf("2"), [{ authorization: basic("p@ss: 100%") }]);

  const attached = { kind: "BucketNotification", name: "all", state: "Current" };
  assert.partialDeepStrictEqual((await traceOf("login")).object.dependents, [{
    name: nameOf(topic),
    dependents: [attached],
  }]);
  assert.partialDeepStrictEqual((await traceOf("owner")).object.dependents, [attached]);
  const settled = await admin.get(notification);
  proxy.requests.length = 0;
  await answers(owner, 200);
  await expect.untouched(settled);
  assert.deepEqual([proxy.sent("GET").length > 0, proxy.sent("PUT")], [true, []]);

  // With keys that no longer work the bucket keeps the old login, and both waits say why.
  await admin.patch(owner, { data: { secretKey: "hunter2" } });
  await admin.patch(login, { data: { password: "third" } });
  await answers(login, 409, /BucketNotification .*all still uses the topic's old values.*the secret key is wrong/);
  await answers(owner, 409, /CredentialsRefused/);
  await admin.patch(owner, { data: gateway.keys });
  await answers(login, 200);
  assert.partialDeepStrictEqual(await eventsOf("3"), [{ authorization: basic("third") }]);
  const said = [
    await admin.list("Event", { namespace: a }),
    await admin.get(topic),
    await admin.get(notification),
    operator.logs,
  ];
  assert.doesNotMatch(JSON.stringify(said), new RegExp(`hunter2|p@ss|p%40ss|${gateway.keys.secretKey}`));
});

test("each filter and event selects what it says, and one that is taken out selects no more", async () => {
  const { bucket, addNotification, eventsOf } = await bucketScene();
  const filter = {
    keyFilters: [
      { name: "Suffix ", value: ".jpg\n" },
      { name: "prefix", value: "é&<" },
      { name: "regex", value: ".*[0-9]{2}\\-.*" },
    ],
    metadataFilters: [{ name: "Color", value: "red" }],
    tagFilters: [{ name: "Team", value: "007" }],
  };
  const spec = { bucket: ` ${bucket.toUpperCase()}\r\n`, events: [" objectcreated:put"], filter };
  const notification = await reaches(await addNotification("some", spec), "Ready");
  const headers = { "x-amz-meta-color": "red", "x-amz-tagging": "Team=007" };
  for (
    const [key, other, count] of [
      ["é&<12-.jpg", {}, 1],
      ["é&<12-.png", {}, 0],
      ["12-.jpg", {}, 0],
      ["é&<1-.jpg", {}, 0],
      ["é&<12-.jpg", { "x-amz-meta-color": "blue" }, 0],
      ["é&<12-.jpg", { "x-amz-tagging": "Team=7" }, 0],
    ]
  ) {
    const events = await eventsOf(encodeURIComponent(key), { ...headers, ...other });
    assert.equal(events.length, count, JSON.stringify([key, other]));
  }
  await answers(await admin.patch(notification, { spec: { filter: null } }), 200);
  await gateway.s3("DELETE", `/${bucket}/12-.jpg`);
  assert.deepEqual((await eventsOf("any")).map(({ eventName }) => eventName), ["ObjectCreated:Put"]);
});

test("it is put back, moves and goes, and leaves a stranger's notification and another namespace's alone", async () => {
  const { b, host, prefix, bucket, topic, addTopic, addNotification } = await bucketScene();
  const http = { http: { uri: `http://${host}` } };
  await admin.create(secret(b, "owner", gateway.keys));
  const [theirTopic, second] = [await addTopic("theirs", http, { namespace: b }), await addTopic("second", http)];
  const theirs = await reaches(await addNotification("same", { topic: nameOf(theirTopic) }, b), "Ready");
  const own = await reaches(await addNotification("same"), "Ready");
  const { arn } = (await reaches(topic, "Ready")).status;
  await gateway.attach(bucket, "same", arn);
  const others = [idOf(theirs), "same"];
  const configuration = () => gateway.s3("GET", `/${bucket}?notification`);
  const wanted = await configuration();

  await gateway.s3("DELETE", `/${bucket}?notification=${idOf(own)}`);
  await answers(own, 200);
  assert.equal(await configuration(), wanted);
  await expect.warning(own, "NotificationDrifted", "removed");
  await gateway.attach(bucket, idOf(own), (await reaches(second, "Ready")).status.arn);
  await answers(own, 200);
  assert.equal(await configuration(), wanted);

  await reaches(await admin.patch(own, { spec: { topic: nameOf(theirTopic) } }), "Pending", /^TopicMissing/);
  await reaches(
    await admin.patch(own, { spec: { topic: nameOf(second), bucket: `${prefix}-videos` } }),
    "Failed",
    /^BucketMissing/,
  );
  assert.equal(await configuration(), wanted);
  await gateway.s3("PUT", `/${prefix}-videos`);
  await answers(own, 200);
  assert.deepEqual(await gateway.notifications(bucket), others);
  assert.deepEqual(await gateway.notifications(`${prefix}-videos`), [idOf(own)]);

  await gateway.s3("DELETE", `/${prefix}-videos`);
  for (const each of [own, theirs]) {
    await admin.delete(each);
    await expect.gone(each);
  }
  assert.deepEqual(await gateway.notifications(bucket), ["same"]);
});

test("what cannot be attached is refused with its cause, and the store's keys open no bucket for a tenant", async () => {
  const { a, bucket, addNotification } = await bucketScene();
  const [stranger, outsider] = await Promise.all([gateway.addUser("stranger"), gateway.addUser("other$outsider")]);
  await admin.createAll([secret(a, "stranger", stranger), secret(a, "outsider", outsider)]);
  await gateway.s3("PUT", "/outside", { keys: outsider });
  const keysOf = (name) => ({ credentialsSecretRef: { name } });
  const cases = [
    [keysOf("stranger"), /^AccessDenied.*keys of the bucket's owner/],
    [{ ...keysOf("outsider"), bucket: "outside" }, /^GatewayRefused.*owner's tenant/],
    [keysOf("none"), /^SecretMissing/],
    [keysOf("login"), /has no key "accessKey"/],
    [{ events: ["s3:ObjectSynced:*"] }, /^GatewayRefused.*spec.events/],
    [{ filter: { keyFilters: [{ name: "regex", value: "*.jpg" }] } }, /^InvalidSpec.*not a regular expression/],
  ];
  const refused = await Promise.all(cases.map(([spec], at) => addNotification(`bad-${at}`, spec)));
  for (const [at, each] of refused.entries()) await reaches(each, "Failed", cases[at][1]);
  await expect.warning(refused[0], "AccessDenied");
  assert.deepEqual(await gateway.notifications(bucket), []);
  for (const each of refused) await admin.delete(each);
  for (const each of refused) await expect.gone(each);
});

test("it detaches before its topic is renamed or deleted, and even after its Secret is gone", async () => {
  const proxy = gateway.proxy();
  const { prefix, owner, login, topic, addNotification } = await bucketScene({
    store: { endpoint: proxy.url },
    topic: { persistent: true },
  });
  const [bucket, keys] = [`${prefix}-owned`, await gateway.addUser(prefix)];
  await gateway.s3("PUT", `/${bucket}`, { keys });
  await admin.patch(owner, { data: keys });
  const notification = await reaches(await addNotification("queued", { bucket }), "Ready");

  await admin.patch(login, { data: { password: "second" } });
  await answers(login, 409, /DrainRequired/);
  await confirm(topic, "DrainRequired");
  await answers(login, 200);

  const writes = () => proxy.requests.splice(0).map(({ Action }) => Action).filter((each) => !/^(GET|List)/.test(each));
  writes();
  await answers(await admin.patch(topic, { spec: { topicName: `${prefix}-renamed` } }), 200);
  assert.deepEqual(writes(), ["DELETE", "DeleteTopic", "CreateTopic", "PUT"]);

  await admin.delete(owner);
  await reaches(notification, "Failed", /^SecretMissing/);
  await admin.delete(topic);
  await expect.gone(topic);
  assert.deepEqual(writes(), ["DELETE", "DeleteTopic"]);
  assert.deepEqual(await gateway.notifications(bucket, keys), []);
  await reaches(notification, "Pending", /^TopicMissing/);
  await gateway.s3("PUT", `/${bucket}/still-works`, { body: "content", keys });
});

test("a new topic has not landed while the gateway may send its events with another topic's login", async () => {
  const amqp = (login) => ({ amqp: { uri: "amqp://rabbit.invalid/shared", exchange: "e", ...loginFrom(login) } });
  const { login, topic, addLogin, addTopic, addNotification } = await bucketScene({ endpoint: amqp("login") });
  await answers(await reaches(await addNotification("first"), "Ready"), 200);

  const other = await addLogin({ user: "other", password: "second" }, "other");
  const second = await addTopic("second", amqp("other"));
  const notification = await reaches(await addNotification("second", { topic: nameOf(second) }), "Ready");
  await Promise.all([
    answers(other, 409, new RegExp(`ConnectionShared.*${nameOf(topic)}`)),
    answers(notification, 409, /one connection to this broker/),
    answers(login, 409, new RegExp(`ConnectionShared.*${nameOf(second)}`)),
  ]);

  // With both gone, nothing on the gateway or in the cluster shows the first login any more.
  for (const each of [topic, second]) await admin.delete(each);
  for (const each of [topic, second]) await expect.gone(each);
  await confirm(await addTopic("second", amqp("other")));
  await answers(other, 200);
});

test("by the guides, uploads go on across a rotation, and no event is lost after the old login is revoked", async () => {
  const vhost = await broker.vhost("media", "bucket-events");
  await vhost.addUser("media", "example-password");
  const owner = await gateway.addUser("photographer");
  await gateway.s3("PUT", "/photos", { keys: owner });
  const cwd = `${cluster.dir}/guide`;
  cpSync(inRepository("examples/topics"), `${cwd}/examples/topics`, { recursive: true });
  writeFileSync(`${cwd}/ca.crt`, gateway.ca);
  for (
    const [file, example, address] of [
      ["01-store", "https://127.0.0.1:8443", gateway.https],
      ["04-amqp", "amqps://127.0.0.1:5671", `amqp://${broker.address}`],
    ]
  ) {
    const path = `${cwd}/examples/topics/${file}.yaml`;
    writeFileSync(path, readFileSync(path, "utf8").replace(example, address));
  }
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    RGW_ACCESS_KEY: gateway.keys.accessKey,
    RGW_SECRET_KEY: gateway.keys.secretKey,
    OWNER_ACCESS_KEY: owner.accessKey,
    OWNER_SECRET_KEY: owner.secretKey,
    NEW_PASSWORD: "n3w/p@ss:word",
  };
  const commands = `
    keywake() { "${KEYWAKE}" "$@"; }
    kubectl() { "${inRepository(".tools/bin/kubectl")}" --kubeconfig "$KUBECONFIG" --cache-dir cache "$@"; }
    rabbitmqctl() { "${inRepository("scripts/broker")}" ctl "${broker.dir}" "$@"; }
    ceph() { [[ $* == "orch restart rgw."* ]] && "${inRepository("scripts/gateway")}" restart "${gateway.dir}"; }`;
  const follow = (...steps) => run("bash", ["-euo", "pipefail", "-c", [commands, ...steps].join("\n")], { cwd, env });
  const [first, change, restart, revoke] = tokensOf("docs/topics.md", "code").map(({ text }) => text);
  await follow(first);

  const uploaded = [];
  let uploading = true;
  const uploads = (async () => {
    while (uploading) {
      const key = `${uploaded.length}.jpg`;
      // Like any S3 client, it tries again while radosgw restarts.
      await eventually(() => gateway.s3("PUT", `/photos/${key}`, { body: "content", keys: owner }));
      uploaded.push(key);
    }
  })();
  const moreUploads = (since = uploaded.length) => eventually(() => uploaded.length >= since + 3);
  try {
    await moreUploads();
    await assert.rejects(follow("exec >&2", change), /RestartRequired[^]*ceph orch restart[^]*annotate --overwrite/);
    await answers(ref("BucketNotification", "media", "new-photos"), 409, /WaitingUpstream/);
    await moreUploads();
    assert.deepEqual(vhost.logins(), ["media"]);

    await follow(restart, revoke);
    assert.deepEqual((await broker.api("GET", "users")).map(({ name }) => name).sort(), ["admin", "media-2"]);
    await moreUploads();
  } finally {
    uploading = false;
    await uploads;
  }
  assert.deepEqual(vhost.logins(), ["media", "media-2"]);
  await eventually(async () => assert.deepEqual(await vhost.keys(), new Set(uploaded)));

  // The confirmation that is there does not answer the next rotation, here of the password alone.
  const login = await admin.patch(secret("media", "rabbit-login"), { data: { password: "third" } });
  await answers(login, 409, /RestartRequired/);
  await gateway.s3("PUT", "/photos/last.jpg", { body: "content", keys: owner });
  assert.deepEqual(vhost.logins(), ["media", "media-2"]);
  assert.equal(conditionOf(await admin.get(ref("BucketTopic", "media", "audit")), "LoginCurrent").status, "False");
});
