import assert from "node:assert/strict";
import { eventually, native, reflector, replicator, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { brief, call, pathOf, waitFor } from "../support/rotation.ts";
import { cronJob, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const ONE = { password: "s3cr3t-one" };
const TWO = { password: "s3cr3t-two" };
const create = (namespace, name, annotations, data = {}, metadata = {}) =>
  admin.create(secret(namespace, name, data, { annotations, metadata }));
const trace = async (object) => (await call(operator, "GET", `/v1/trace/${pathOf(object)}`)).body;
const outcome = async (object, query = "") => {
  const { status, body } = await waitFor(operator, object, `wait=15s${query}`);
  return [status, ...brief(body.outstanding)];
};
const record = (fields) =>
  native({ mirrored: JSON.stringify({ v: 1, dialect: "keywake", onDelete: "keep", ...fields }) });

/** A source in `a` that is itself a copy of one in `top`, and a namespace `x` that it does not share with. */
async function chain(annotations = {}) {
  const namespaces = await admin.namespaces("top", "a", "b", "x");
  const top = await create(namespaces.top, "db", native({ "mirror-to": namespaces.a }), ONE);
  const db = await expect.data(secret(namespaces.a, "db"), ONE);
  await admin.annotate(db, native({ "allow-pull": namespaces.b, ...annotations }));
  return { ...namespaces, origin: top, db, from: `${namespaces.a}/db` };
}

test("a trace and a wait that start at an object give its state and cause as the status does", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  await admin.annotate({ kind: "Namespace", metadata: { name: c } }, native({ "accept-from": b }));
  const clash = await create(b, "taken", {}, ONE);
  await create(a, "taken", native({ "mirror-to": `${b}, ${c}` }), TWO);
  const refused = await create(b, "refused", native({ "mirror-from": `${a}/taken` }));
  const source = await create(a, "frozen", native({ "mirror-to": b }), ONE);
  const frozen = await expect.data(secret(b, "frozen"), ONE);
  await admin.annotate(source, native({ "mirror-key": "password" }));
  await operator.settled();

  const { items } = (await call(operator, "GET", "/v1/status")).body;
  await Promise.all([
    [clash, "NameClash", /is not a copy/],
    [refused, "PullNotAllowed", /allow-pull/],
    [frozen, "InvalidAnnotation", /did you mean keywake.dev\/mirror-keys/],
    [secret(c, "taken"), "NotAccepted", /accept-from/],
  ].map(async ([object, reason, cause]) => {
    const { namespace, name } = object.metadata;
    const listed = items.find((item) => item.namespace === namespace && item.name === name);
    const { state, object: root } = await trace(object);
    assert.deepEqual([state, root.reason, root.message], ["Blocked", reason, listed.message]);
    assert.match(root.message, cause);
    if (object.metadata.uid) assert.deepEqual(await outcome(object), [409, `${name} Blocked ${reason}`]);
  }));
});

test("what a namespace asks of a source that does not share with it is Blocked for that namespace alone", async () => {
  const { top, a, x, origin, db, from } = await chain();
  const pull = native({ "mirror-from": from });
  const strangers = await Promise.all([
    create(x, "native", pull),
    create(x, "reflector", reflector({ reflects: from })),
    create(x, "replicator", replicator({ "replicate-from": from })),
    create(x, "misspelt", { ...pull, ...native({ hodl: "true" }) }),
    create(x, "record", { ...pull, ...record({ role: "pull", source: from, at: `${x}/record`, pulledUid: "guess" }) }),
    create(x, "copy", record({ role: "copy", source: from, at: `${x}/copy`, dialect: "other" })),
  ]);
  await admin.create(cronJob(x, "reader", reads.all(strangers[0]), {}));
  const leaving = await create(x, "leaving", pull, {}, { finalizers: ["example.com/stay"] });
  await admin.delete(leaving);
  await create(x, "db", native({ "mirror-to": `${top}, ${a}` }), TWO);
  await admin.patch(origin, { data: TWO });

  for (const owner of [origin, db]) {
    assert.deepEqual(await outcome(owner, "&strict=true"), [200]);
    const found = await trace(owner);
    assert.equal(found.state, "Current");
    assert.ok(!JSON.stringify(found).includes(x));
  }
  for (const stranger of strangers) {
    const found = await trace(stranger);
    assert.equal(found.state, "Blocked");
    assert.ok(!JSON.stringify(found).includes(top), `${stranger.metadata.name} learns what the source comes from`);
  }
  await admin.patch(leaving, { metadata: { finalizers: null } });
});

test("a stranger is told neither a cycle's members nor the source's mistake", async () => {
  const { a, b, x } = await admin.namespaces("a", "b", "x");
  await create(b, "middle", native({ "mirror-from": `${x}/end` }));
  const source = await create(a, "db", native({ "mirror-from": `${b}/middle` }));
  const end = await create(x, "end", native({ "mirror-from": `${a}/db` }));
  await expect.warning(end, "PullNotAllowed");
  assert.ok(!JSON.stringify(await trace(end)).includes(b));
  await admin.annotate(source, native({ "mirror-to": "private/name" }));
  await expect.warning(end, "InvalidAnnotation", "ask its owner");
  assert.doesNotMatch(JSON.stringify(await trace(end)), /private/);
});

test("a pull that is no longer allowed gives no silent 200 while it holds the old value", async () => {
  const { b, x, origin, db, from } = await chain();
  const pulled = await create(b, "pulled", native({ "mirror-from": from }));
  await expect.data(pulled, ONE);
  await admin.annotate(db, native({ "allow-pull": x }));
  await operator.settled();
  await admin.patch(origin, { data: TWO });
  const advisories = async () => {
    const { status, body } = await waitFor(operator, origin, "wait=15s");
    return [status, ...brief(body.advisories).sort()];
  };
  assert.deepEqual(await advisories(), [200, "pulled Pending PullNotAllowed"]);

  await admin.create(cronJob(b, "reader", reads.all(pulled), {}));
  const both = ["reader Blocked WaitingUpstream", "pulled Blocked PullNotAllowed"];
  assert.deepEqual(await outcome(origin), [409, ...both]);

  // The record of an earlier release, which a forger could have written too.
  await admin.annotate(pulled, record({ role: "pull", source: from, at: `${b}/pulled` }));
  assert.deepEqual(await advisories(), [200, "pulled Pending PullNotAllowed", "reader Pending WaitingUpstream"]);
  assert.deepEqual(await outcome(origin, "&strict=true"), [409, ...both]);
});

test("a selector of commas alone shares with nobody, in any dialect", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const auto = { "reflection-allowed": "true", "reflection-auto-enabled": "true" };
  const sources = await Promise.all([
    reflector({ ...auto, "reflection-allowed-namespaces-selector": "," }),
    reflector({ ...auto, "reflection-auto-namespaces-selector": " , " }),
    reflector({ ...auto, "reflection-allowed-namespaces": "," }),
    replicator({ "replicate-to-matching": ",\n" }),
    native({ "mirror-to-selector": "," }),
  ].map((annotations, at) => create(a, `db-${at}`, annotations, ONE)));
  const puller = await create(b, "puller", reflector({ reflects: `${a}/db-0` }));
  for (const source of sources) await expect.warning(source, /comma|empty/);
  await operator.settled();
  await expect.absent(...sources.map(({ metadata }) => secret(b, metadata.name)));
  await expect.untouched(puller);
});

test("a source that is replaced without its annotations keeps its copies for the grace, across a restart", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const annotations = native({ "mirror-to": b });
  const [same, changed] = await Promise.all(["same", "changed"].map((name) => create(a, name, annotations, ONE)));
  const copies = await Promise.all(["same", "changed"].map((name) => expect.data(secret(b, name), ONE)));
  const replace = async (source, { password }) => {
    const body = { ...secret(a, source.metadata.name), apiVersion: "v1", stringData: { password } };
    await admin.request("PUT", `${await admin.path(source)}?fieldManager=kubectl-replace`, body);
  };
  await replace(same, ONE);
  await expect.warning(same, "SourceStripped", "within 1m");
  // So nothing in the cluster tells this from the removal of `mirror-to`.
  assert.doesNotMatch(JSON.stringify(await admin.get(same)), /kubectl-replace/);

  await operator.kill();
  await replace(changed, TWO);
  await operator.start();
  await expect.warning(changed, "SourceStripped");
  await operator.settled();
  await expect.untouched(...copies);
  assert.equal((await trace(changed)).state, "Pending");

  await admin.annotate(changed, annotations);
  assert.equal((await expect.data(copies[1], TWO)).metadata.uid, copies[1].metadata.uid);
  await admin.annotate(changed, native({ "mirror-to": "" }));
  await expect.gone(copies[1]);
  await eventually(async () => assert.equal((await trace(changed)).state, "Current"));
});

// Last, since its namespaces would slow down the other tests.
test("a copy follows while others add slow patterns and pass their memory limit, and lose nothing", async () => {
  const { a, b, patterns, lists } = await admin.namespaces("a", "b", "patterns", "lists");
  await admin.namespaces(...Array(500).keys());
  const source = await create(a, "db", native({ "mirror-to": b }), ONE);
  const own = await create(lists, "own", native({ "mirror-to": b }), ONE);
  await create(a, "given", native({ "mirror-to": lists }), ONE);
  const theirs = [await expect.data(secret(b, "own"), ONE), await expect.data(secret(lists, "given"), ONE)];
  const slow = reflector({
    "reflection-allowed": "true",
    "reflection-auto-enabled": "true",
    "reflection-auto-namespaces": "(?!.{63})(.?|.?){10}X0",
  });
  const long = native({ "allow-pull": Array.from({ length: 10_000 }, (_, at) => `n${at}`).join() });

  async function assertFollows() {
    const { data } = await admin.patch(source, { data: { password: crypto.randomUUID() } });
    await expect.data(secret(b, "db"), data);
  }
  const add = (namespace, count, annotations) =>
    admin.createAll(Array.from({ length: count }, (_, at) => secret(namespace, `s-${at}`, ONE, { annotations })));

  await add(patterns, 36, slow);
  await assertFollows();
  await add(lists, 100, long);
  await expect.warning(own, "NamespaceOverLimit");
  await assertFollows();
  await operator.settled();
  await expect.untouched(...theirs);
});
