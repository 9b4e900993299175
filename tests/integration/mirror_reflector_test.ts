import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import {
  configMap,
  eventually,
  native,
  ref,
  reflector,
  secret,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "delete-grace": "0s" }, {
  env: { ES_Reflector__Watcher__ExcludedNamespaces: "*-HIDDEN, t*-ignored?", ES_Reflector__Watcher__Timeout: "2" },
});

const ONE = { password: "one" };
const TWO = { password: "two" };

const create = (namespace, name, data, annotations) =>
  admin.create(secret(namespace, name, data, { annotations: reflector(annotations) }));

const auto = (namespaces, more = {}) => ({
  "reflection-allowed": "true",
  "reflection-auto-enabled": "true",
  "reflection-auto-namespaces": namespaces,
  ...more,
});

/** The annotations of a mirror as Reflector leaves it. */
const leftByReflector = (source, autoReflects) => ({
  "reflects": source,
  "auto-reflects": autoReflects,
  "reflected-version": "1",
  "reflected-at": '"2021-03-04T05:06:07.1234567+00:00"',
});

for (const make of [secret, configMap]) {
  test(`an auto mirror of a ${make().kind} has Reflector's marks, no source labels, and follows it`, async () => {
    const { a, b } = await admin.namespaces("a", "b");
    const annotations = reflector(auto(b, { "reflection-allowed": " True " }));
    const source = await admin.create(make(a, "db", ONE, { annotations, labels: { team: "x" } }));
    const copy = await expect.data(make(b, "db"), ONE);
    assert.deepEqual(copy.metadata.labels, native({ mirror: "copy" }));
    assert.partialDeepStrictEqual(
      copy.metadata.annotations,
      reflector({ "reflects": `${a}/db`, "auto-reflects": "True" }),
    );

    await admin.patch(source, { data: TWO });
    await expect.data(copy, TWO);
    await admin.patch(copy, { data: { extra: "key" } });
    await expect.data(copy, TWO);
    await admin.delete(source);
    await expect.gone(copy);
  });
}

test("patterns are regular expressions over the whole name, with lookahead", async () => {
  const { prefix, a, ...names } = await admin.namespaces("a", "dev", "dev-2", "team-a", "team-old");
  const reached = async (name, patterns) => {
    await create(a, name, ONE, auto(patterns));
    await operator.settled();
    const copies = await admin.list("Secret", { fieldSelector: `metadata.name=${name},metadata.namespace!=${a}` });
    return copies.map(({ metadata }) => metadata.namespace).sort();
  };

  assert.deepEqual(await reached("whole", `${prefix}-dev`), [names.dev]);
  assert.deepEqual(await reached("glob", `${prefix}-team-*`), []);
  assert.deepEqual(await reached("list", ` ${prefix}-dev , ${prefix}-team-.`), [names.dev, names["team-a"]]);
  assert.deepEqual(await reached("branches", `${prefix}-dev|${prefix}-dev-2`), [names.dev, names["dev-2"]]);
  assert.deepEqual(await reached("lookahead", `^${prefix}-team-(?!old).*`), [names["team-a"]]);
});

test("auto targets must be allowed too, and a list and its selector add up", async () => {
  const { prefix, a, listed, labelled, neither } = await admin.namespaces("a", "listed", "labelled", "neither");
  await admin.label(ref("Namespace", labelled), { team: prefix });
  await create(
    a,
    "db",
    ONE,
    auto("", {
      "reflection-allowed-namespaces": listed,
      "reflection-allowed-namespaces-selector": `team=${prefix}`,
    }),
  );

  await expect.data(secret(listed, "db"), ONE);
  await expect.data(secret(labelled, "db"), ONE);
  await operator.settled();
  await expect.absent(secret(neither, "db"));
});

test("without lists every namespace gets a mirror, except the protected and the excluded", async () => {
  differs("Reflector", "An excluded namespace");
  differs("Reflector", "`kube-*` and keywake's own namespace");
  const { a, b, hidden, ignored1 } = await admin.namespaces("a", "b", "hidden", "ignored1");
  const source = await create(a, "everywhere", ONE, auto(undefined));
  await create(hidden, "unseen", ONE, auto(b));

  await expect.data(secret(b, "everywhere"), ONE);
  await expect.data(secret("default", "everywhere"), ONE);
  await operator.settled();
  await expect.absent(...[hidden, ignored1, "kube-system", "keywake-system"].map((name) => secret(name, "everywhere")));
  await expect.absent(secret(b, "unseen"));
  assert.deepEqual(await admin.warnings(source), []);
});

for (const [key, value] of [["reflection-allowed", "false"], ["reflection-auto-enabled", "false"]]) {
  test(`auto mirrors go at once when ${key} is switched off`, async () => {
    const { a, b } = await admin.namespaces("a", "b");
    const source = await create(a, "db", ONE, auto(b));
    const copy = await expect.data(secret(b, "db"), ONE);

    await admin.annotate(source, reflector({ [key]: value }));
    await expect.gone(copy);
  });
}

test("reflects replaces the data whole as soon as the source allows it, and the mirror outlives the source", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const mirror = await create(b, "mine", { own: "key" }, { reflects: ` ${a} / db ` });
  const source = await create(a, "db", ONE, { "reflection-allowed": "true", "reflection-allowed-namespaces": "other" });
  await expect.warning(mirror, "reflection-allowed");
  await expect.untouched(mirror);

  await admin.annotate(source, reflector({ "reflection-allowed-namespaces": b }));
  await expect.data(mirror, ONE);

  await admin.delete(source);
  await operator.settled();
  assert.equal((await expect.data(mirror, ONE)).metadata.uid, mirror.metadata.uid);
});

test("a mirror never pushes, but its changes reach those that pull from it", async () => {
  const { a, b, c, d } = await admin.namespaces("a", "b", "c", "d");
  const source = await create(a, "db", ONE, { "reflection-allowed": "true" });
  await create(b, "db", {}, { reflects: `${a}/db`, ...auto(d) });
  const last = await create(c, "db", {}, { reflects: `${b}/db` });
  await expect.data(last, ONE);

  await admin.patch(source, { data: TWO });
  await expect.data(last, TWO);
  await expect.absent(secret(d, "db"));
});

test("Reflector's own mirrors are adopted in place, and its orphans removed", async () => {
  const { prefix, a, ...names } = await admin.namespaces("a", "to-right", "to-stale", "to-old", "pulls", "unwanted");
  await operator.kill();
  const source = await create(a, "db", ONE, auto(`${prefix}-to-.*`));
  const mirrors = [
    await create(names["to-right"], "db", ONE, leftByReflector(`${a}/db`, "True")),
    await create(names["to-stale"], "db", { stale: "key" }, leftByReflector(`${a}/db`, "True")),
    await create(names["to-old"], "db", ONE, leftByReflector(`${a}/db`, `${a}/db`)),
    await create(names.pulls, "db", ONE, leftByReflector(`${a}/db`, "False")),
  ];
  const unwanted = await create(names.unwanted, "db", ONE, leftByReflector(`${a}/db`, "True"));
  const orphan = await create(names.unwanted, "orphan", ONE, leftByReflector(`${a}/orphan`, "True"));
  await operator.start();

  await expect.gone(unwanted);
  await expect.gone(orphan);
  for (const mirror of mirrors) await expect.data(mirror, ONE);
  await admin.patch(source, { data: TWO });
  for (const mirror of mirrors) assert.equal((await expect.data(mirror, TWO)).metadata.uid, mirror.metadata.uid);
});

test("namespace events never make an unrelated object, a hand-made mirror or the source an auto mirror", async () => {
  const { prefix, a, taken, inside, outside } = await admin.namespaces("a", "taken", "inside", "outside");
  const stranger = await admin.create(secret(taken, "db", TWO, { annotations: { note: "mine" } }));
  const byHand = await Promise.all([inside, outside].map((name) => create(name, "db", {}, { reflects: `${a}/db` })));
  const source = await create(a, "db", ONE, auto([a, taken, inside].join()));
  for (const mirror of byHand) await expect.data(mirror, ONE);

  for (const name of [a, taken, inside, outside]) await admin.label(ref("Namespace", name), { touched: prefix });
  await operator.settled();
  const narrowed = await admin.annotate(source, reflector({ "reflection-allowed-namespaces": "nowhere" }));
  await operator.settled();

  await expect.untouched(stranger, narrowed);
  for (const mirror of byHand) await expect.data(mirror, ONE);
});

for (const [fault, pattern] of [["is invalid", "*-db"], ["backtracks", "(.*.*)*(.*.*)*(?=!)"]]) {
  test(`a pattern that ${fault} gets a Warning, keeps its copies and stalls no other source`, async () => {
    const long = "with-a-name-that-is-long-enough-to-backtrack-on";
    const { a, [long]: b } = await admin.namespaces("a", long);
    const broken = await create(a, "broken", ONE, auto(b));
    const valid = await create(a, "valid", ONE, auto(b));
    const copy = await expect.data(secret(b, "broken"), ONE);

    await admin.annotate(broken, reflector({ "reflection-auto-namespaces": pattern }));
    await admin.patch(valid, { data: TWO });
    await expect.data(secret(b, "valid"), TWO);
    await expect.warning(broken, "reflection-auto-namespaces", pattern);
    await operator.settled();
    await expect.untouched(copy);
  });
}

test("sources past their namespace's limit on patterns are Blocked, keep their copies, and follow again once they fit", async () => {
  const { a, b, other } = await admin.namespaces("a", "b", "other");
  // Each counts as 44% of the limit, and the one that is to be refused as a little more.
  const heavy = (more = "") => auto(`${b}, (?!.{63})(.?|.?){980}X0${more}`);
  const wait = (namespace, name) => operator.request("GET", `/v1/wait/secret/${namespace}/${name}?timeout=20s`);
  const source = await create(a, "db", ONE, heavy("1"));
  const neighbour = await create(other, "plain", ONE, heavy());
  // A costly source has a key in every namespace, whatever else has its name there.
  await create(other, "db", ONE, { reflects: "not valid" });
  const copy = await expect.data(secret(b, "db"), ONE);
  assert.equal((await wait(a, "db")).status, 200);

  const first = await create(a, "first", ONE, heavy());
  await create(a, "second", ONE, heavy());
  await expect.warning(source, "InvalidAnnotation", /passes the limit of 1000000; list namespaces by name/);
  await admin.patch(source, { data: TWO });
  await admin.patch(neighbour, { data: TWO });
  await expect.data(secret(b, "plain"), TWO);
  await expect.data(secret(b, "second"), ONE);
  const refused = await wait(a, "db");
  assert.equal(JSON.parse(refused.text).status, "blocked", refused.text);
  await operator.settled();
  await expect.untouched(copy);

  await admin.delete(first);
  await expect.data(copy, TWO);
  assert.equal((await wait(a, "db")).status, 200);
  for (const each of [source, neighbour, secret(a, "second")]) await admin.delete(each);
});

test("the old secret-reflection keys on a Secret make no copies, and a Warning names the right ones", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await create(a, "db", ONE, {
    "secret-reflection-allowed": "true",
    "secret-reflection-auto-enabled": "true",
    "secret-reflection-auto-namespaces": b,
  });

  await expect.warning(source, /(?<!secret-)reflection-allowed/);
  await operator.settled();
  await expect.absent(secret(b, "db"));
});

test("a source that moves from Reflector's annotations to keywake's keeps its copies in place", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await create(a, "db", ONE, auto(b));
  const copy = await expect.data(secret(b, "db"), ONE);

  const off = reflector({ "reflection-allowed": null, "reflection-auto-enabled": null });
  await admin.patch(source, { data: TWO, metadata: { annotations: { ...off, ...native({ "mirror-to": b }) } } });
  assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
});

test("Reflector's watcher timeout sets how long a watch lasts", async () => {
  const watches = async () =>
    (await operator.metrics()).sum("api_requests_total", { verb: "watch", resource: "secrets" });
  const before = await watches();

  // By default, two more would take longer than this waits.
  await eventually(async () => await watches() >= before + 2, { timeout: 15_000 });
});

test("with the dialect switched off, its annotations do nothing and its copies are not deleted", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const [edited, deleted] = [await create(a, "edited", ONE, auto(b)), await create(a, "deleted", ONE, auto(b))];
  const copies = [await expect.data(secret(b, "edited"), ONE), await expect.data(secret(b, "deleted"), ONE)];
  await operator.kill();
  await operator.start({ compat: "none" });

  await admin.patch(edited, { data: TWO });
  await admin.delete(deleted);
  await create(a, "new", ONE, auto(b));
  await operator.settled();
  await expect.untouched(...copies);
  await expect.absent(secret(b, "new"));
  await operator.kill();
});
