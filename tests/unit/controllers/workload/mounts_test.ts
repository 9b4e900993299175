import assert from "node:assert/strict";
import * as v from "valibot";
import { transform } from "../../../../src/api/kind.ts";
import { PodTemplateSchema } from "../../../../src/api/kinds/pod_template.ts";
import { DEPLOYMENT } from "../../../../src/api/kinds/workloads.ts";
import { mountState } from "../../../../src/controllers/workload/mounts.ts";
import { decideClass, SYNC_PATIENCE, syncPatience } from "../../../../src/controllers/workload/synced.ts";
import { reportOf } from "../../../../src/model/workload/mounts.ts";
import { readRules } from "../../../../src/model/workload/rules.ts";
import { native } from "../../../support/objects.ts";
import { deployment, FOLLOW_ALL, reads } from "../../../support/workloads.ts";

const ID = "SecretProviderClass/vault";

Deno.test("a status vouches for a pod only if it was not written after that pod's start", () => {
  const started = { createdAt: 100, startedFrom: 100, startedBy: 103, mounted: [ID] };
  const created = { createdAt: 101, writtenAt: 101, isRewritten: false };
  const rewritten = (writtenAt, createdAt = 101) => ({ createdAt, writtenAt, isRewritten: true });
  for (
    const [what, pod, status, agrees, wanted] of [
      ["as mounted", {}, created, true, "fresh"],
      ["not yet polled", {}, created, false, "behind"],
      ["no status", {}, undefined, true, "silent"],
      ["polled", {}, rewritten(200), true, "moved"],
      ["polled in the second of its start", {}, rewritten(101), true, "moved"],
      ["containers restarted since", { startedFrom: 201, startedBy: 202 }, rewritten(200), true, "fresh"],
      ["status created anew", {}, { ...created, createdAt: 200, writtenAt: 200 }, true, "late"],
      ["its predecessor's status", {}, rewritten(102, 5), true, "fresh"],
      ["its predecessor's, then polled", {}, rewritten(110, 5), true, "moved"],
      ["the same, while it crashes", { startedBy: undefined }, rewritten(200, 5), true, "moved"],
      ["two volumes", { mounted: [ID, ID] }, rewritten(200), true, "ambiguous"],
    ]
  ) assert.equal(mountState(ID, { ...started, ...pod }, status, agrees), wanted, what);
});

Deno.test("a class has the versions that were written last, since their last arrival", () => {
  for (
    const [writes, wanted] of [
      ["a@1 a@5", ["a", 1, 5]],
      ["b@7 a@1 b@5", ["b", 5, 7]],
      ["a@1 b@5 a@9", ["a", 9, 9]],
      ["a@5 b@5", ["b", 5, 5]],
    ]
  ) {
    const { content, firstAt, lastAt } = reportOf(
      writes.split(" ").map((each, at) => (
        { metadata: { resourceVersion: `${at}` }, versions: { db: each[0] }, writtenAt: Number(each.slice(2)) }
      )),
    );
    assert.deepEqual([content.entries.get("db").digest, firstAt, lastAt], wanted, writes);
  }
});

Deno.test("one half of a change waits a while for the other", () => {
  const { agreed, disagreed } = SYNC_PATIENCE;
  for (
    const [changed, secret, differing, wanted] of [
      [[ID], {}, [], agreed],
      [[ID, "Secret/db"], {}, [{}], 0],
      [[ID], { rotation: { writtenAt: 101 } }, [], 0],
      [[ID], { existing: { writtenAt: 101 } }, [], agreed],
      [[ID], { muted: true }, [], 0],
      [[ID], { id: "Secret/other" }, [], 0],
      [["Secret/db"], {}, [], agreed],
      [["Secret/db"], {}, [{}], disagreed],
      [["ConfigMap/settings"], {}, [{}], 0],
    ]
  ) {
    const inputs = [
      { id: ID, mounts: { syncs: ["Secret/db"], report: { firstAt: 100, differing } } },
      { id: "Secret/db", existing: { writtenAt: 50 }, ...secret },
    ];
    const present = { "Secret/db": { digest: "x" }, "Secret/other": { digest: "x" } };
    assert.equal(syncPatience(inputs, changed, present), wanted, JSON.stringify([changed, secret, differing]));
  }
});

Deno.test("without --csi no class is followed, and what asks for one says so", () => {
  const typed = { "secretproviderclass.reloader.stakater.com/auto": "true" };
  for (
    const [annotations, settings, wanted] of [
      [{}, { csi: true, restartAll: true }, [true, "keywake"]],
      [typed, { csi: true }, [true, "reloader"]],
      [typed, {}, [false, undefined, "needsFlag"]],
      [{ "secretproviderclass.reloader.stakater.com/reload": "(" }, {}, [false, undefined, "needsFlag"]],
      [native({ "restart-on": " SPC / Vault " }), {}, [true, undefined, "needsFlag"]],
      [FOLLOW_ALL, {}, [true, undefined, "mayNeedFlag"]],
      [native({ "restart": "true", "restart-except": "secretproviderclass/*" }), {}, [true, undefined]],
      [{}, {}, [false, undefined]],
    ]
  ) {
    const raw = deployment("a", "web", reads.csi("vault"), annotations);
    const object = transform(DEPLOYMENT, { ...raw, metadata: { ...raw.metadata, uid: "u", resourceVersion: "1" } });
    const { optedIn, auto, issues } = readRules("Deployment", object, { compat: new Set(["reloader"]), ...settings });
    const found = [optedIn, auto.SecretProviderClass, ...issues.map(({ level }) => level)];
    assert.deepEqual(found, wanted, JSON.stringify([annotations, settings]));
  }
});

Deno.test("a volume of another CSI driver, with other attributes or none, mounts no class", () => {
  const volumes = [{ name: "a", csi: { driver: "x" } }, {
    name: "b",
    csi: { driver: "x", volumeAttributes: { size: "1" } },
  }];
  assert.equal(v.parse(PodTemplateSchema, { spec: { containers: [], volumes } }).classes, undefined);
});

Deno.test("a synced Secret that the driver has not written for a change is awaited, and then not proven", () => {
  const source = { kind: "SecretProviderClass", namespace: "a", name: "vault" };
  const changedAt = 1000;
  for (
    const [writtenAt, age, wanted, wasPolled = true] of [
      [500, 31, "Pending AwaitingDriver", false],
      [500, 10, "Pending AwaitingDriver"],
      [500, 31, "Pending Unproven unproven"],
      [990, 31, "Current"],
      [1005, 10, "Current"],
    ]
  ) {
    const secrets = [{ ref: { ...source, kind: "Secret" }, changedAt: writtenAt }];
    const [{ state, reason, advisory }] =
      decideClass(source, { secrets, changedAt, wasPolled }, (changedAt + age) * 1000).conditions;
    assert.equal([state, reason, advisory].filter(Boolean).join(" "), wanted);
  }
});
