import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { keyOf, refOf } from "../../../src/api/ref.ts";
import { workload } from "../../../src/controllers/workload/controller.ts";
import { isLost, lineageOf } from "../../../src/model/lineage.ts";
import { asWorker } from "../../../src/runtime/cache/shared_read.ts";
import { loadReconciler } from "../../support/caches.ts";
import { copy, source } from "../../support/mirrors.ts";
import { native, secret } from "../../support/objects.ts";

const copyIn = (namespace, from) =>
  copy({ record: { at: `${namespace}/db`, source: `${from}/db` }, metadata: { namespace } });
const load = (objects) => loadReconciler(workload, { objects });

Deno.test("a chain leads up to a missing source or round a cycle once, and copies are found at any depth", async () => {
  const caches = await load([
    source(),
    copyIn("b", "a"),
    copyIn("c", "b"),
    copyIn("d", "gone"),
    copyIn("x", "y"),
    copyIn("y", "x"),
  ]);
  const chainOf = (namespace) =>
    lineageOf(caches).chain(refOf(`Secret/${namespace}/db`)).map(({ ref }) => ref.namespace).join();
  assert.deepEqual(["c", "d", "gone", "x"].map(chainOf), ["c,b,a", "d", "", "x,y"]);
  assert.deepEqual(lineageOf(caches).withCopies(refOf("Secret/a/db")).map(({ namespace }) => namespace), [
    "a",
    "b",
    "c",
  ]);
  assert.equal(lineageOf({ ...caches }), lineageOf(caches));
});

Deno.test("a target's keys lead to the keys of its inputs, through copies and round a cycle once", async () => {
  const target = (name, inputs) => {
    const mark = {
      v: 1,
      name,
      at: `b/${name}`,
      inputs: inputs.map((each) => ({ kind: "Secret", reads: [], ...each })),
    };
    return secret("b", name, {}, { annotations: native({ templated: JSON.stringify(mark) }) });
  };
  const lineage = lineageOf(
    await load([
      source(),
      copyIn("b", "a"),
      target("url", [{ name: "db", reads: [["URL", "password"], ["USER", "username"], ["ALL", "*"]] }]),
      target("env", [{ name: "url", copied: true }]),
      target("x", [{ name: "y", copied: true }]),
      target("y", [{ name: "x", copied: true }]),
    ]),
  );
  const tops = (name, keys) =>
    lineage.branches(refOf(`Secret/b/${name}`), keys).map(({ chain, keys }) => `${keyOf(chain.at(-1).ref)}:${keys}`);
  assert.deepEqual(tops("env", ["URL"]), ["Secret/b/env:URL", "Secret/b/url:URL", "Secret/a/db:password"]);
  assert.equal(tops("url", ["USER", "URL"]).at(-1), "Secret/a/db:password,username");
  assert.equal(tops("url", ["ALL"]).at(-1), "Secret/a/db:undefined");
  assert.deepEqual(tops("x"), ["Secret/b/x:undefined", "Secret/b/y:undefined"]);

  const between = (from, to) => lineage.between(refOf(from), refOf(to)).map(({ ref }) => keyOf(ref));
  assert.deepEqual(between("Secret/b/env", "Secret/a/db"), ["Secret/b/env", "Secret/b/url", "Secret/b/db"]);
  assert.deepEqual(between("Secret/b/x", "Secret/a/db"), []);
  assert.deepEqual(lineage.withDerived(refOf("Secret/a/db")).map(({ name }) => name), ["db", "db", "url", "env"]);
  assert.equal(lineage.withCopies(refOf("Secret/a/db")).length, 2);
});

Deno.test("with only the workload controller enabled, copies are listed and not read one by one", async () => {
  const { informers, contents, reads } = await load([copyIn("b", "a"), copyIn("c", "a")]);
  for (const each of informers.of(SECRET).store.all()) {
    assert.deepEqual([...(await asWorker(() => contents.fingerprint(SECRET, each))).entries.keys()], ["password"]);
  }
  assert.deepEqual(reads, []);
});

Deno.test("a query about one copy reads that alone, and lists none", async () => {
  const { informers, contents, reads } = await load([copyIn("b", "a"), copyIn("c", "a")]);
  await contents.fingerprint(SECRET, informers.of(SECRET).get("b", "db"));
  assert.deepEqual(reads, ["Secret/b/db"]);
});

Deno.test("a copy's source is lost if it is gone, replaced or stripped", () => {
  const having = (key, uid = "first") => ({ metadata: { uid, annotations: { [key]: "x" } } });
  for (
    const [found, lost] of [
      [undefined, true],
      [having("keywake.dev/mirror-to", "second"), true],
      [having("example.com/team"), true],
      [having("keywake.dev/hold"), false],
      [having("replicator.v1.mittwald.de/replicate-to"), false],
      [having("cert-manager.io/certificate-name"), false],
    ]
  ) assert.equal(isLost({ uid: "first" }, found), lost, JSON.stringify(found));
});
