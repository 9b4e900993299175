import assert from "node:assert/strict";
import { History } from "../../../../src/controllers/workload/history.ts";
import { deployment, reads, rollout } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, driftOf, HEALTHY, NOON, podAt, STUCK } from "./fixtures.ts";

Deno.test("a Rollout that started on an edited copy owes one restart, also if that leaves its template alone", () => {
  const objects = { "Secret/db": { password: "right" } };
  const argo = rollout("a", "argo", reads.all(DB));
  const past = [["placeholder", NOON + 10], ["right", NOON]].map(([password, writtenAt]) => (
    { content: contentOf({ password }), writtenAt, seenAt: 0 }
  ));
  const driftWith = (baseline, pod) =>
    driftOf(consumerOf(argo, { baseline }), objects, { past, writtenAt: NOON + 20, pods: [pod] });

  const { kept } = driftOf(consumerOf(argo), objects);
  assert.deepEqual(driftWith(kept, podAt(NOON + 5)).changed, []);
  const { changed, current } = driftWith(kept, podAt(NOON + 15));
  assert.deepEqual(changed, ["Secret/db"]);
  for (const second of [15, 25]) assert.deepEqual(driftWith(current, podAt(NOON + second)).changed, []);
});

Deno.test("a new template is dated as early as it can have come, with whether older pods were still there", () => {
  const release = (release, status) =>
    consumerOf(deployment("a", "web", [], undefined, { onTemplate: { release } }), { status });
  for (
    const [exact, status, seenAt, survivors] of [
      [true, HEALTHY, 9, false],
      [false, HEALTHY, 1, false],
      [true, STUCK, 9, true],
      [true, { ...HEALTHY, observedGeneration: 0 }, 9, true],
    ]
  ) {
    const history = new History();
    history.saw(undefined, release("1", status), false, { monotonic: () => 1 });
    history.saw(release("1", status), release("2", status), exact, { monotonic: () => 9 });
    assert.deepEqual(history.templateChange, { seenAt, survivors, created: false });
  }
});

Deno.test("keywake's own restart is dated by its stamp, whether the reply or the watch shows it first", () => {
  const stamped = (at) =>
    consumerOf(deployment("a", "web", [], undefined, { onTemplate: { "keywake.dev/restarted-at": at } }));
  const clockAt = (time) => ({ now: () => time, monotonic: () => time });
  for (const exact of [true, false]) {
    const history = new History();
    const [before, after] = [0, 5].map((time) => stamped(new Date(time).toISOString()));
    history.saw(undefined, before, false, clockAt(1));
    history.saw(before, after, exact, clockAt(9));
    assert.equal(history.templateChange.seenAt, 5);
  }
});
