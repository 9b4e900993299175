import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { refOf } from "../../../src/api/ref.ts";
import { workload } from "../../../src/controllers/workload/controller.ts";
import { isLost, lineageOf } from "../../../src/model/lineage.ts";
import { loadReconciler } from "../../support/caches.ts";
import { copy, source } from "../../support/mirrors.ts";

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

Deno.test("with only the workload controller enabled, copies are listed and not read one by one", async () => {
  const { informers, contents, reads } = await load([copyIn("b", "a"), copyIn("c", "a")]);
  for (const each of informers.of(SECRET).store.all()) {
    assert.deepEqual([...(await contents.fingerprint(SECRET, each)).entries.keys()], ["password"]);
  }
  assert.deepEqual(reads, []);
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
