import assert from "node:assert/strict";
import { useCluster } from "./cluster.ts";
import { useCrds } from "./crds.ts";
import { eventually } from "./eventually.ts";
import { useGateway } from "./gateway.ts";
import { secret } from "./objects.ts";
import { useOperator } from "./operator.ts";
import { afterThisTest } from "./test.ts";

export const LOGIN = { user: "alice", password: "first-s3cret" };

export const loginFrom = (name) => ({
  userSecretRef: { name, key: "user" },
  passwordSecretRef: { name, key: "password" },
});

// Nothing connects to these: no test uploads to a bucket whose topic names one.
export const HTTP = { http: { uri: "http://events.invalid/hook" } };
export const kafka = (fields = loginFrom("login")) => ({
  kafka: { uri: "kafka://broker.invalid:9093", useSSL: true, ...fields },
});

export const conditionOf = ({ status }, type = "Ready") => status?.conditions?.find((each) => each.type === type);

export const nameOf = ({ metadata }) => metadata.name;
export const pathOf = ({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.namespace ?? "-"}/${metadata.name}`;
export const versionOf = ({ metadata: { name, namespace, uid, resourceVersion } }) => (
  { name, namespace, uid, resourceVersion }
);

/** A control plane, a gateway and an operator for one test file, with the CRDs of stores, topics and `kinds`. */
export function useTopics(...kinds) {
  const cluster = useCluster();
  useCrds(cluster, "ObjectStore", "BucketTopic", ...kinds);
  const gateway = useGateway();
  const operator = useOperator(cluster);
  const waitFor = (object, wait = "25s") => operator.request("POST", `/v1/trigger/${pathOf(object)}?wait=${wait}`);
  const { admin, expect } = cluster;
  return { cluster, admin, expect, gateway, operator, waitFor, ...topicFixtures(cluster, gateway) };
}

/** Builders and assertions for tests of ObjectStores and BucketTopics. */
export function topicFixtures({ admin, kubectl }, gateway) {
  /** Waits until the status describes the present spec and has this phase, and its "Reason: message" matches. */
  const reaches = (ref, phase, pattern = /^/, options?) =>
    eventually(async () => {
      const object = await admin.get(ref);
      const { reason, message, status } = conditionOf(object) ?? {};
      assert.equal(object.status?.phase, phase, `${ref.metadata.name} is ${object.status?.phase}: ${message}`);
      assert.equal(object.status.observedGeneration, object.metadata.generation);
      assert.equal(status, phase === "Ready" ? "True" : "False");
      assert.match(`${reason}: ${message}`, pattern);
      return object;
    }, { timeout: 40_000, ...options });

  /** A store of the test's own, which allows its namespaces `a` and `b`. Topics get names that no other test has. */
  async function scene(spec = {}, keys = gateway.keys) {
    const { a, b, prefix } = await admin.namespaces("a", "b");
    const keySecret = await admin.create(secret(a, "keys", keys));
    const storeObject = (name, fields) => ({
      kind: "ObjectStore",
      metadata: { name },
      spec: {
        endpoint: gateway.https,
        credentialsSecretRef: { namespace: a, name: "keys" },
        allowedNamespaces: [`${prefix}-*`],
        ...fields,
      },
    });
    const addStore = (suffix, fields = {}) => admin.create(storeObject(`${prefix}-${suffix}`, fields));
    const store = await addStore("store", spec);
    const topicObject = (name, endpoint = HTTP, { namespace = a, ...fields } = {}) => ({
      kind: "BucketTopic",
      metadata: { namespace, name: `${prefix}-${name}` },
      spec: { objectStoreName: store.metadata.name, endpoint, ...fields },
    });
    return {
      a,
      b,
      prefix,
      store,
      keySecret,
      addStore,
      topicObject,
      addTopic: (...given) => admin.create(topicObject(...given)),
      addLogin: (data = LOGIN, name = "login") => admin.create(secret(a, name, data)),
    };
  }

  /** Waits until the topic asks for a confirmation, and runs the command that its message gives. */
  async function confirm(topic, reason = "RestartRequired") {
    const { message } = await eventually(async () => {
      const asked = conditionOf(await admin.get(topic), "LoginCurrent");
      assert.partialDeepStrictEqual(asked, { status: "False", reason });
      return asked;
    });
    await kubectl(...message.match(/run "kubectl (.*)"$/)[1].split(" "));
    return message;
  }

  return { reaches, scene, confirm };
}

/** A loopback listener for one test, which keeps the events that the gateway posts to it. */
export function listenForEvents() {
  const received = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const authorization = request.headers.get("authorization");
    received.push({ path: new URL(request.url).pathname, authorization, ...(await request.json()).Records[0] });
    return new Response("");
  });
  afterThisTest(() => server.shutdown());
  return { received, host: `127.0.0.1:${server.addr.port}` };
}
