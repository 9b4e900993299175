import assert from "node:assert/strict";
import * as fc from "fast-check";
import { transform } from "../../../../src/api/kind.ts";
import { POD } from "../../../../src/api/kinds/pods.ts";
import { PodModel } from "../../../support/pod_model.ts";
import { holdsFor } from "../../../support/property.ts";

const NOON = Date.parse("2026-01-01T12:00:00Z");
const DAY = 86_400_000;

Deno.test("for any skew of the node's clock, every running container started between startedFrom and startedBy", async () => {
  const pause = fc.oneof(fc.nat(1200), fc.nat(60_000));
  const step = fc.tuple(pause, fc.constantFrom("start", "start", "crash"), fc.nat(1), pause);
  const skew = fc.oneof(fc.integer({ min: -3000, max: 3000 }), fc.integer({ min: -DAY, max: DAY }));
  await holdsFor(1000, fc.nat(999), skew, fc.nat(1), fc.array(step), (offset, skew, more, steps) => {
    let now = NOON + offset;
    const pod = new PodModel("web", now, skew, 1 + more);
    for (const [pause, what, index, lag] of steps) {
      now += pause;
      if (what === "start") pod.start(now, "", index);
      else pod.crash(now, index);
      const { startedFrom, startedBy, holdsValues } = transform(POD, pod.report(now + lag));
      assert.deepEqual([holdsValues, startedBy !== undefined], [pod.running.length > 0, pod.running.length > more]);
      for (const second of pod.running.map(({ from }) => Math.floor(from / 1000))) {
        assert.ok(startedFrom <= second && second <= (startedBy ?? Infinity), `${startedFrom} ${second} ${startedBy}`);
      }
    }
  });
});

Deno.test("a pod's times follow its containers, and are the same on a node whose clock is a day off", () => {
  // A step is a method, seconds since noon and a container. The report is made at the last step.
  const started = [["start", 2]];
  for (
    const [name, steps, wanted] of [
      ["it is not on a node yet", [], [0, undefined, 0, false]],
      ["it has started", started, [0, 2, undefined, true]],
      ["one container has yet to start", [["start", 2, 0]], [0, undefined, 0, true]],
      ["both have crashed", [...started, ["crash", 50, 0], ["crash", 50, 1]], [0, undefined, 0, false]],
      ["one has restarted", [...started, ["crash", 50, 0], ["start", 60]], [0, 60, undefined, true]],
      ["both have", [...started, ["crash", 50, 0], ["crash", 55, 1], ["start", 60]], [47, 60, undefined, true]],
    ]
  ) {
    for (const skew of [0, DAY, -DAY]) {
      const pod = new PodModel("web", NOON, skew, 2);
      for (const [what, second, index] of steps) {
        pod[what](NOON + second * 1000, ...what === "start" ? ["", index] : [index]);
      }
      const { startedFrom, startedBy, unreadySince, holdsValues } = transform(
        POD,
        pod.report(NOON + (steps.at(-1)?.[1] ?? 0) * 1000),
      );
      const times = [startedFrom, startedBy, unreadySince].map((second) => second && second - NOON / 1000);
      assert.deepEqual([...times, holdsValues], wanted, name);
    }
  }
});

Deno.test("an init container that has succeeded holds its values, however often the others restart", () => {
  const pod = new PodModel("web", NOON, 0);
  pod.start(NOON, "");
  pod.crash(NOON + 50_000);
  pod.start(NOON + 60_000, "");
  const raw = pod.report(NOON + 60_000);
  const startedFrom = (initContainerStatuses) =>
    transform(POD, { ...raw, status: { ...raw.status, initContainerStatuses } }).startedFrom - NOON / 1000;
  assert.deepEqual([startedFrom([]), startedFrom([{ state: { terminated: { exitCode: 0 } } }])], [49, 0]);
});
