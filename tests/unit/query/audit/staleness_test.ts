import assert from "node:assert/strict";
import * as v from "valibot";
import { missingKeys, missingObject, stalePods } from "../../../../src/query/audit/reader_findings.ts";
import { stalenessOf } from "../../../../src/query/audit/staleness.ts";
import { PodSpecSchema, usesOf } from "../../../../src/query/audit/uses.ts";
import { secret } from "../../../support/objects.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { content } from "./objects.ts";

const DB = secret("a", "db");
const [ENV, OPTIONAL, VOLUME] = [reads.key(DB, "p"), reads.key(DB, "p", { optional: true }), reads.volume(DB)];
const [ABSENT, UNDATED] = [reads.key(DB, "z", { optional: true }), { resourceVersion: "9" }];
const subPath = (key) => (pod, container) => {
  VOLUME(pod, container);
  container.volumeMounts[0].subPath = key;
};

const volume = (fields, mount = {}) => (pod, container) => {
  pod.volumes = [{ name: "v", ...fields }];
  container.volumeMounts = [{ name: "v", ...mount }];
};
const projected = (subPath) => {
  const sources = ["db", "other"].map((name) => ({ secret: { name, items: [{ key: "p", path: `${name}/p` }] } }));
  return volume({ projected: { sources } }, { subPath });
};
const usesFor = (use) => usesOf(v.parse(PodSpecSchema, deployment("a", "web", [use]).spec.template.spec));

/** By default the pod is created at the second 1000, and runs from 1005. */
function evidence(use, object, times = {}, proof?) {
  const uses = usesFor(use);
  const pod = { uid: "u", version: 5, uses, createdAt: 1000, startedFrom: 1000, firstStart: 1005, startedBy: 1005 };
  return stalenessOf({ ...pod, ...times }, content("a/db", { p: "1", q: "2" }, object), proof)?.evidence;
}

const written = (second, key = "p") => ({
  writes: [["creator", 100, key === "p" ? "q" : "p"], ["editor", second, key]],
});
const restartedAt = (second) => ({ startedFrom: second, firstStart: second, startedBy: second + 1 });

for (
  const [name, wanted, ...given] of [
    ["an older object", undefined, ENV, {}],
    ["a younger object", "created", ENV, { at: 2000 }],
    ["one of the next second", "created", ENV, { at: 1006 }],
    ["through subPath", "created", subPath("p"), { at: 2000 }],
    ["through subPathExpr", "created", volume({ secret: { secretName: "db" } }, { subPathExpr: "$(F)" }), { at: 2000 }],
    ["a subPath that is the whole volume", "refreshed", subPath("./"), { at: 2000 }],
    ["its folder of a projection", "created", projected("db/"), { at: 2000 }],
    ["another source's file of a projection", undefined, projected("other/p"), { at: 2000 }],
    ["a storage driver's login", undefined, volume({ rbd: { secretRef: { name: "db" } } }), { at: 2000 }],
    ["through a volume", "refreshed", VOLUME, { at: 2000 }],
    ["a volume that nothing mounts", undefined, reads.volume(DB, { mounted: false }), { at: 2000 }],
    ["an optional object that came later", "created", OPTIONAL, { at: 2000 }],
    ["an optional key that was always absent", undefined, ABSENT, {}],
    ["one of an object that came with the pod", undefined, ABSENT, { at: 1000 }],
    ["one that the earlier object may have had", "removed", ABSENT, { at: 2000 }],
    ["one that a later write may have removed", "removed", ABSENT, written(2000)],
    ["or a write that left no time", "removed", ABSENT, UNDATED],
    ["such a write under envFrom", "removed", reads.all(DB), UNDATED],
    ["such a write that left the pod's key", undefined, ENV, UNDATED],
    ["such a write before the pod's last", undefined, reads.all(DB), UNDATED, { version: 10 }],
    ["such a write that keywake follows", undefined, reads.all(DB), UNDATED, {}, { since: 900 }],
    ["an object that the pod waited for", undefined, ENV, { at: 1005 }],
    ["an optional one is not waited for", "written", OPTIONAL, { at: 1005 }],
    ["a late report of its status proves nothing", "written", ENV, { at: 2000 }, { startedBy: 3000 }],
    ["nor does a container that has yet to start", "written", ENV, { at: 2000 }, { startedBy: undefined }],
    ["a later write", "written", ENV, written(2000)],
    ["a write in the pod's second", "written", ENV, written(1000)],
    ["a write in the second before", undefined, ENV, written(999)],
    ["a write to another key", undefined, ENV, written(2000, "q")],
    ["another file than the subPath", undefined, subPath("p"), written(2000, "q")],
    ["a container that restarted since", undefined, ENV, written(2000), restartedAt(2001)],
    ["one that may have found the old file", "written", subPath("p"), written(2000), restartedAt(2001)],
    ["one that restarted long after", undefined, VOLUME, written(2000), restartedAt(2200)],
    ["a write that keywake saw change nothing", undefined, ENV, written(2000), {}, { since: 900, checked: 2000 }],
    ["one that it has yet to see", "written", ENV, written(2000), {}, { since: 900, checked: 1999 }],
    ["one to a key that it does not follow", "written", ENV, written(2000), {}, {
      since: 900,
      checked: 2000,
      keys: [],
    }],
    ["one that it saw change the value", "written", ENV, written(2000), {}, { since: 2000, changed: true }],
  ]
) {
  Deno.test(`a pod and its value: ${name}`, () => assert.equal(evidence(...given), wanted));
}

Deno.test("a storage driver's Secret and the key of a subPath can be missing", () => {
  const reader = (use) => ({ uses: [usesFor(use)] });
  const [db, login] = [content("a/db", { p: "1" }), { name: "db" }];
  for (
    const fields of [{ csi: { nodePublishSecretRef: login } }, { cephfs: { secretRef: login } }, {
      azureFile: { secretName: "db" },
    }]
  ) {
    assert.equal(missingObject(reader(volume(fields)), db.ref).length, 1);
  }
  const shared = volume({ projected: { sources: [{ secret: login }] } }, { subPath: "z" });
  const lacking = [subPath("p"), subPath(".env"), shared].map((use) => missingKeys(reader(use), db)[0]?.keys);
  assert.deepEqual(lacking, [undefined, [".env"], undefined]);
});

Deno.test("no restart is advised for an owner whose name is no object's, or where it would replace no pod", () => {
  const pods = [{ name: "p", uses: [{ id: "Secret/db", via: "env" }], startedBy: 50 }];
  const fixFor = (name, following?) =>
    stalePods({ ref: { kind: "StatefulSet", namespace: "a", name }, pods, following }, content("a/db", { p: "1" }))[0]
      .fix;
  assert.deepEqual(fixFor("web"), ["kubectl -n a rollout restart statefulset/web"]);
  assert.deepEqual([fixFor("web; ls"), fixFor("web", { obstacle: "it is paused" })], [undefined, undefined]);
});
