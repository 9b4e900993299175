import assert from "node:assert/strict";
import { transform } from "../../../src/api/kind.ts";
import { parseTime } from "../../../src/api/resources/backup_fields.ts";
import { BUCKET_TOPIC } from "../../../src/api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../../src/api/resources/object_store.ts";
import { REGISTRY } from "../../../src/api/resources/registry.ts";
import { REPOSITORY } from "../../../src/api/resources/repository.ts";
import { SECRET_TEMPLATE } from "../../../src/api/resources/secret_template.ts";

const read = (kind, spec) => transform(kind, { metadata: { name: "a", uid: "1", resourceVersion: "1" }, spec });
const names = (length) => Array.from({ length }, (_, at) => `n${at}`);
const long = (start, length) => start.padEnd(length, "a");

const STORE = { endpoint: "https://rgw", credentialsSecretRef: { namespace: "a", name: "b" } };
const TOPIC = { objectStoreName: "a", endpoint: { http: { uri: "https://a" } } };
const REPO = { url: "s3:a", secretRef: { name: "a" } };
const selecting = (matchExpressions) => ({ server: "a", namespaceSelector: { matchExpressions } });

Deno.test("a field at its limit is read, and one past it is named with the limit", () => {
  const limits = [
    [REGISTRY, 512, (size) => ({ server: long("a.test/", size) })],
    [REGISTRY, 1000, (size) => ({ server: "a", namespaces: names(size) })],
    [REGISTRY, 1000, (size) => ({ server: "a", serviceAccounts: names(size) })],
    [REGISTRY, 32, (size) => selecting(names(size).map((key) => ({ key, operator: "Exists" })))],
    [REGISTRY, 100, (size) => selecting([{ key: "a", operator: "In", values: names(size) }])],
    [OBJECT_STORE, 200, (size) => ({ ...STORE, allowedNamespaces: names(size) })],
    [OBJECT_STORE, 2048, (size) => ({ ...STORE, endpoint: long("https://", size) })],
    [BUCKET_TOPIC, 256, (size) => ({ ...TOPIC, topicName: long("", size) })],
    [BUCKET_TOPIC, 16_384, (size) => ({ ...TOPIC, opaqueData: long("", size) })],
    [BUCKET_TOPIC, 255, (size) => ({ ...TOPIC, endpoint: { amqp: { uri: "amqp://a", exchange: long("", size) } } })],
    [REPOSITORY, 2048, (size) => ({ ...REPO, url: long("s3:", size) })],
    [REPOSITORY, 200, (size) => ({ ...REPO, options: names(size) })],
    [REPOSITORY, 1024, (size) => ({ ...REPO, options: [long("", size)] })],
  ];
  for (const [kind, limit, specAt] of limits) {
    assert.equal(read(kind, specAt(limit)).problem, undefined);
    for (const size of [limit + 1, limit * 20]) {
      assert.match(read(kind, specAt(size)).problem, new RegExp(`^spec\\..*\\b${limit}\\b`));
    }
  }
});

Deno.test("names and durations are read as people type them", () => {
  const kafka = { uri: "kafka://a", userSecretRef: { name: " Login\r\n", key: "User\n" } };
  assert.partialDeepStrictEqual(read(BUCKET_TOPIC, { objectStoreName: "Ceph\n", endpoint: { kafka } }).spec, {
    objectStoreName: "ceph",
    endpoint: { kafka: { userSecretRef: { name: "login", key: "User" } } },
  });
  const store = read(OBJECT_STORE, { ...STORE, credentialsSecretRef: { namespace: "A ", name: "b\n" } });
  assert.deepEqual(store.spec.credentialsSecretRef, STORE.credentialsSecretRef);
  assert.equal(read(REPOSITORY, { ...REPO, checkInterval: '"720h"\n' }).spec.checkInterval, 720 * 3600e3);
});

Deno.test("a map that is left blank is empty", () => {
  const spec = { inputs: { db: { secret: "db" } }, data: null, target: { labels: null, annotations: null } };
  assert.match(read(SECRET_TEMPLATE, spec).problem, /the target would be empty/);
  const { data, target } = read(SECRET_TEMPLATE, { ...spec, copy: ["db"] }).spec;
  assert.deepEqual([data, target.labels, target.annotations].map(Object.keys), [[], [], []]);
  assert.equal(read(REGISTRY, { server: "a", namespaceSelector: { matchLabels: null } }).problem, undefined);
});

Deno.test("a time that its zone moves out of the years 0 to 9999 is refused", () => {
  for (const text of ["0000-01-01 00:00 +09:00", "9999-12-31T23:59-01:00"]) {
    assert.throws(() => parseTime(text), /not a time with a zone/, text);
  }
});
