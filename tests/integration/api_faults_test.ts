import assert from "node:assert/strict";
import { useCrds } from "../support/crds.ts";
import { afterThisTest, eventually, native, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { registry } from "../support/pull_secrets.ts";
import { HTTP } from "../support/topics.ts";
import { deployment, Fleet, reads, statefulSet } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
useCrds(cluster, "Registry", "ObjectStore", "BucketTopic");
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({
  "kubeconfig": proxy.kubeconfig,
  "watch-timeout": "3s",
  "delete-grace": "0s",
  "restart-debounce": "0s",
  "plain-http-registries": "127.0.0.1",
}));

const ONE = { password: "one" };
const TWO = { password: "two" };
const WATCH = { verb: "watch", resource: "secrets" };
const LIST = { verb: "list", resource: "secrets" };

/** A source in `a` with its copy in `b`. */
async function mirrored() {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": b }) }));
  const copy = await expect.data(secret(b, "db"), ONE);
  await operator.settled();
  return { a, b, source, copy };
}

const openWatch = () => eventually(() => proxy.watches(WATCH).at(-1) ?? null);

/**
 * Ends the watch of Secrets, and answers the next with `reply` once `meanwhile` has run. If that takes long, keywake
 * gives up on a request and makes another, so an expiry lasts until there has been a list.
 */
async function interruptWatch(meanwhile, reply) {
  const { promise: done, resolve } = Promise.withResolvers();
  const [open, made] = [await openWatch(), proxy.record()];
  let isOver = false;
  const lasts = () => Object.values(EXPIRIES).includes(reply) ? made(LIST).length === 0 : !isOver;
  const next = proxy.intercept(WATCH, (_request, forward) => lasts() ? done.then(reply) : forward());
  open.end();
  await eventually(() => next.hits > 0);
  await meanwhile().finally(resolve);
  isOver = true;
}

const expired = { kind: "Status", apiVersion: "v1", status: "Failure", reason: "Expired", code: 410 };

const BREAKS = {
  "is closed": () => new Response(""),
  "is cut in the middle of an event": () => new Response('{"type":"MODIFIED","object":{"metadata":{"na'),
  "is garbled": () => new Response('{"type":"MODIFIED",,}\n<html>Bad Gateway</html>\n'),
  "carries an event of an unknown shape": () => new Response('{"type":"MODIFIED","object":7}\n'),
  "is answered with 500": () => new Response("upstream failed", { status: 500 }),
};

for (const [fault, reply] of Object.entries(BREAKS)) {
  test(`a watch that ${fault} resumes where it was, with no new list`, async () => {
    const { source, copy } = await mirrored();
    const made = proxy.record();
    await interruptWatch(() => admin.patch(source, { data: TWO }), reply);

    await expect.data(copy, TWO);
    assert.deepEqual(made(LIST), []);
  });
}

const EXPIRIES = {
  "as its status": () => Response.json(expired, { status: 410 }),
  "inside its stream": () => Response.json({ type: "ERROR", object: expired }),
};

for (const [how, reply] of Object.entries(EXPIRIES)) {
  test(`after a watch answers 410 ${how}, a new list delivers the missed changes and deletions`, async () => {
    const [rotated, orphaned, emptied, intact] = await Promise.all([mirrored(), mirrored(), mirrored(), mirrored()]);
    const made = proxy.record();
    await interruptWatch(async () => {
      await admin.patch(rotated.source, { data: TWO });
      await admin.delete(orphaned.source);
      await admin.delete(emptied.copy);
    }, reply);

    await expect.data(rotated.copy, TWO);
    await expect.gone(orphaned.copy);
    await expect.data(emptied.copy, ONE);
    await operator.settled();
    assert.ok(made(LIST).length > 0);
    await expect.untouched(intact.copy);
  });
}

test("a list whose second page fails is started again, and the half that was read deletes nothing", async () => {
  const { a, source, copy } = await mirrored();
  await admin.createAll(Array.from({ length: 60 }, (_, n) => secret(a, `before-the-source-${n}`, ONE)));
  const made = proxy.record();
  const failure = proxy.fail(({ resource, query }) => resource === "secrets" && query.continue, 410, { times: 1 });
  await interruptWatch(() => admin.patch(source, { data: TWO }), EXPIRIES["as its status"]);

  await expect.data(copy, TWO);
  assert.equal(failure.hits, 1);
  assert.deepEqual(made({ verb: "delete" }), []);
});

test("a watch asks for bookmarks, and resumes from the last one", async () => {
  const { source } = await mirrored();
  const { metadata: { resourceVersion } } = await admin.create({
    kind: "ServiceAccount",
    metadata: {
      namespace: source.metadata.namespace,
      name: "moves-the-version",
    },
  });
  const made = proxy.record();
  const bookmark = { type: "BOOKMARK", object: { metadata: { resourceVersion } } };
  await interruptWatch(async () => {}, () => Response.json(bookmark));

  const { query } = await eventually(() => made(WATCH)[1] ?? null);
  assert.partialDeepStrictEqual(query, { allowWatchBookmarks: "true", resourceVersion });
});

test("connections that go silent are replaced, with no restart", async () => {
  const { source, copy } = await mirrored();
  await openWatch();
  proxy.freeze();
  await admin.patch(source, { data: TWO });

  // Far above --watch-timeout, and far below the deadline of an ordinary request.
  await expect.data(copy, TWO, { timeout: 12_000 });
});

test("a write that is under way on a connection that goes silent is sent again", async () => {
  const { b, source, copy } = await mirrored();
  proxy.intercept({ write: true, namespace: b }, () => {
    proxy.freeze();
    return new Response(null, { status: 504 });
  }, { times: 1 });
  await admin.patch(source, { data: TWO });

  await expect.data(copy, TWO, { timeout: 12_000 });
});

test("a throttled write waits for as long as Retry-After says", async () => {
  const { b, source, copy } = await mirrored();
  const writes = { write: true, resource: "secrets", namespace: b };
  const made = proxy.record();
  proxy.fail(writes, 429, { times: 1, headers: { "retry-after": "2" } });
  await admin.patch(source, { data: TWO });

  await expect.data(copy, TWO);
  const [throttled, repeated] = made(writes);
  assert.ok(repeated.at - throttled.at >= 1990, `It came again after ${repeated.at - throttled.at} ms`);
});

test("reads and writes that fail are retried until they pass", async () => {
  const { a, b, source, copy } = await mirrored();
  const reads = proxy.fail({ verb: "get", namespace: a }, 500, { times: 2 });
  const writes = proxy.fail({ write: true, resource: "secrets", namespace: b }, 503, { times: 2 });
  await admin.patch(source, { data: TWO });

  await expect.data(copy, TWO);
  assert.deepEqual([reads.hits, writes.hits], [2, 2]);
});

test("a copy whose creation succeeded but whose reply was lost is taken for keywake's own", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  proxy.intercept({ verb: "create", resource: "secrets", namespace: b }, async (_request, forward) => {
    await forward();
    return new Response("upstream timed out", { status: 504 });
  }, { times: 1 });
  const source = await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": b }) }));
  const copy = await expect.data(secret(b, "db"), ONE);

  await admin.patch(source, { data: TWO });
  assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
});

test("a restart whose reply was lost holds its slot, though the watch has not shown it", async () => {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", ONE, { annotations: native({ "rollout-batch": "1" }) }));
  const fleet = await Fleet.create(
    admin,
    operator,
    [deployment, statefulSet].map((build, order) =>
      build(a, `app-${order}`, reads.all(db), native({ "restart": "true", "rollout-order": `${order}` }))
    ),
  );
  for (const workload of fleet.workloads) {
    const { metadata: { generation: observedGeneration } } = await admin.get(workload);
    const status = { observedGeneration, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await admin.patch(workload, { status }, { subresource: "status" });
  }
  await operator.settled();
  const late = proxy.hold({ verb: "watch", resource: "deployments" });
  for (const watch of proxy.watches({ resource: "deployments" })) watch.end();
  await eventually(() => late.hits > 0);
  const lost = proxy.intercept({ verb: "patch", resource: "deployments" }, async (_request, forward) => {
    await forward();
    // Now the other is first in turn, so the stages do not simply try the same restart again.
    await admin.annotate(fleet.named("app-1"), native({ "rollout-order": "-1" }));
    const { metadata } = await admin.get(fleet.named("app-1"));
    await eventually(async () =>
      (await operator.metrics()).sum("watch_version", { resource: "statefulsets" }) >= metadata.resourceVersion
    );
    return new Response("upstream timed out", { status: 504 });
  }, { times: 1 });
  const made = proxy.record();
  await admin.patch(db, { data: TWO });

  await eventually(() => lost.hits > 0 && made({ resource: /deployments|statefulsets/, verb: /get|patch/ }).length > 1);
  late.release();
  await fleet.expectRollouts({ "app-0": 1 });
});

test("a trigger reads afresh what the watch has not shown", async () => {
  const { source, copy } = await mirrored();
  const reopening = proxy.hold(WATCH);
  (await openWatch()).end();
  await eventually(() => reopening.hits > 0);
  await admin.patch(source, { data: TWO });

  await operator.trigger(source);
  await expect.data(copy, TWO);
});

test("mirroring goes on after the API server restarts", async () => {
  const { source, copy } = await mirrored();
  await cluster.restartApiServer();
  await eventually(() => admin.patch(source, { data: TWO }));

  await expect.data(copy, TWO);
});

test("SIGTERM lets a write in flight finish, and exits 0", async () => {
  const { b, source, copy } = await mirrored();
  const write = proxy.hold({ write: true, namespace: b });
  await admin.patch(source, { data: TWO });
  await eventually(() => write.hits > 0);

  operator.signal("SIGTERM");
  await operator.logged(/stopping|shutting down/i);
  assert.ok(operator.running);
  write.release();
  assert.equal((await operator.exited).code, 0);
  assert.deepEqual(await admin.data(copy), TWO);
});

const MANY = 100;
const many = (build) =>
  Promise.all(Array.from({ length: MANY }, (_, n) => admin.create(build(`one-of-many-${n}`), { keep: true })));

/** A server on loopback for one test. Returns its host and port. */
function serve(handler, tls = {}) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, ...tls, onListen() {} }, handler);
  afterThisTest(() => server.shutdown());
  return `127.0.0.1:${server.addr.port}`;
}

/** Rotates the source of many pull targets, and calls `fail` once keywake has begun to write them. */
async function failRotation(a, fail) {
  const source = await admin.create(secret(a, "db", ONE, { annotations: native({ "allow-pull": a }) }));
  await many((name) => secret(a, name, {}, { annotations: native({ "mirror-from": `${a}/db` }) }));
  await operator.settled();
  const writes = proxy.hold({ verb: "patch", namespace: a });
  await admin.patch(source, { data: TWO });
  await eventually(() => writes.hits > 0);
  await fail();
  writes.release();
}

function failEverything(code) {
  proxy.fail({}, code, { message: `injected ${code}` });
  for (const watch of proxy.watches()) watch.cut();
}

async function refuseByWebhook(namespace) {
  const [cert, key] = ["crt", "key"].map((suffix) => Deno.readTextFileSync(`${cluster.dir}/server.${suffix}`));
  const host = serve(async (request) => {
    const { apiVersion, kind, request: { uid } } = await request.json();
    return Response.json({ apiVersion, kind, response: { uid, allowed: false } });
  }, { cert, key });
  await admin.create({
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "no" },
    webhooks: [{
      name: "no.example.com",
      clientConfig: { url: `https://${host}/`, caBundle: btoa(cluster.ca) },
      rules: [{ operations: ["CREATE", "UPDATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["*"] }],
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
    }],
  });
  const probe = { metadata: { name: "probe" } };
  await eventually(() =>
    assert.rejects(admin.request("POST", `/api/v1/namespaces/${namespace}/secrets?dryRun=All`, probe))
  );
}

async function failTopics(a, gateway) {
  const host = serve(gateway);
  await admin.create(secret(a, "keys", { accessKey: "access", secretKey: "secret" }));
  const spec = {
    endpoint: `http://${host}`,
    credentialsSecretRef: { namespace: a, name: "keys" },
    allowedNamespaces: [a],
  };
  await admin.create({ kind: "ObjectStore", metadata: { name: a }, spec });
  await many((name) => ({
    kind: "BucketTopic",
    metadata: { namespace: a, name },
    spec: { objectStoreName: a, endpoint: HTTP },
  }));
}

const unavailable = () => new Response("", { status: 503 });
const NO_TOPICS = "<ListTopicsResponse><ListTopicsResult><Topics/></ListTopicsResult></ListTopicsResponse>";

/** How each begins in a namespace, what the log then has to say, and when all have failed if the log does not say it for each. */
const OUTAGES = {
  "an API server that is down": [(a) => failRotation(a, () => failEverything(503)), /(injected|answered) 503/],
  "a webhook that refuses every write": [(a) => failRotation(a, () => refuseByWebhook(a)), /no\.example\.com/],
  "a loss of the right to write": [(a) => failRotation(a, () => proxy.fail({ write: true }, 403)), /answered 403/],
  "a registry that is down": [async (a) => {
    const spec = { server: `http://${serve(unavailable)}`, verify: true, credentialsSecretRef: { name: "login" } };
    await admin.create(secret(a, "login", { username: "robot", password: "one" }));
    await many((name) => registry(a, name, spec));
  }, /HTTP 503/],
  "a gateway that is down": [
    (a) => failTopics(a, unavailable),
    /ListTopics with 503/,
    // A topic is Pending before its store's first probe too, so its phase does not tell.
    async (namespace, cause) =>
      (await admin.list("BucketTopic", { namespace }))
        .every(({ status }) => status?.conditions?.some(({ message }) => cause.test(message))),
  ],
  "a gateway that refuses every topic": [
    (a) =>
      failTopics(
        a,
        async (request) =>
          (await request.text()).includes("ListTopics") ? new Response(NO_TOPICS) : new Response("", { status: 400 }),
      ),
    /Cannot write the topic/,
  ],
};

for (const [outage, [begin, cause, allHaveFailed]] of Object.entries(OUTAGES)) {
  test(`${outage} costs a few log lines, however many objects wait for it`, async () => {
    const { a } = await admin.namespaces("a");
    // A new process has used up no limit of its log, and this one does not see what other tests have left.
    await operator.kill();
    await operator.start({ "exclude-namespaces": `*,!default,!keywake-system,!${a}`, "watch-timeout": undefined });
    const from = operator.logs.length;
    await begin(a);

    // What is held back goes to the debug level.
    const told = () => operator.logs.filter(({ message }) => cause.test(message));
    await eventually(() => allHaveFailed?.(a, cause) ?? told().length >= MANY, { timeout: 60_000 });
    await operator.kill();
    const lines = operator.logs.slice(from).filter(({ level }) => level !== "debug");
    assert.ok(told().some(({ level }) => level === "warn"), "No warning names the cause");
    assert.ok(lines.length <= 30, `It logged ${lines.length} lines`);
  });
}
