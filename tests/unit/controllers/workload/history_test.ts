import assert from "node:assert/strict";
import { History } from "../../../../src/controllers/workload/history.ts";
import { deployment, reads, rollout } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, driftOf, HEALTHY, STUCK } from "./fixtures.ts";

const WEB = deployment("a", "web");

Deno.test("a Rollout that started on an edited copy owes one restart, also if that leaves its template alone", () => {
  const objects = { "Secret/db": { password: "right" } };
  const transientEdit = { content: contentOf({ password: "placeholder" }), from: "5", until: "10" };
  const argo = rollout("a", "argo", reads.all(DB));
  const baseline = driftOf(consumerOf(argo), objects).kept;
  const at = (resourceVersion, spec) =>
    consumerOf({ ...argo, metadata: { ...argo.metadata, resourceVersion }, spec: { ...argo.spec, ...spec } }, {
      baseline,
    });
  const template = { ...argo.spec.template, metadata: { annotations: { release: "2" } } };
  const history = new History();
  const owedAfter = (before, after) => {
    history.saw(before, after, true, 0);
    return driftOf(after, objects, { transientEdit, rolledAt: history.rolledAt }).changed;
  };

  const released = at("7", { template });
  assert.deepEqual(owedAfter(at("1"), released), ["Secret/db"]);
  assert.deepEqual(owedAfter(released, at("11", { template, restartAt: "2026-01-01T00:00:00Z" })), []);
});

Deno.test("any break in health starts the soak afresh", () => {
  const history = new History();
  const since = [HEALTHY, HEALTHY, STUCK, HEALTHY, { ...HEALTHY, observedGeneration: 0 }].map((status, now) => {
    history.saw(consumerOf(WEB), consumerOf(WEB, { status }), true, now);
    return history.healthySince;
  });
  assert.deepEqual(since, [0, 0, undefined, 3, undefined]);
});

Deno.test("a restart starts the soak afresh, even if a new list shows it only when it is over", () => {
  const history = new History();
  const before = consumerOf(WEB);
  history.saw(undefined, before, false, 0);
  history.saw(before, consumerOf(WEB, { baseline: { ...driftOf(before, {}).kept, restart: { at: "now" } } }), false, 9);
  assert.equal(history.healthySince, 9);
});
