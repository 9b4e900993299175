import assert from "node:assert/strict";
import { keyOf } from "../../../../src/api/ref.ts";
import { History } from "../../../../src/controllers/workload/history.ts";
import { passagesOf, withSealedSlots } from "../../../../src/controllers/workload/passages.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, followedIn, KEY } from "./fixtures.ts";

const SOURCE = { kind: "Secret", namespace: "platform", name: "db" };
const GATE = { ref: SOURCE, key: keyOf(SOURCE), batch: 1, problems: [] };
const WEB = consumerOf(deployment("a", "web", reads.all(DB)));

/** The passages of a consumer whose Secret is a copy of a staged source. */
function passages({ lag, edited = false, copyGone = false, restart, history = new History() } = {}) {
  const sources = {
    gates: ({ namespace }) => copyGone && namespace === "a" ? [] : [GATE],
    content: () => contentOf({ password: "one" }),
    lag: () => lag,
    isEdited: () => edited,
  };
  return passagesOf({ consumer: WEB, followed: followedIn(WEB, {}), history, restart }, sources, KEY);
}

Deno.test("a copy that stays behind holds its consumer, or leaves the stages if someone else wrote it", async () => {
  const result = async (copy) => (await passages(copy)).map(({ copyLag, staleCopy }) => staleCopy ? "held" : copyLag);
  assert.deepEqual(await result({ edited: true }), [0]);
  assert.deepEqual(await result({ lag: 500, edited: true }), [500]);
  assert.deepEqual(await result({ lag: 0 }), ["held"]);
  assert.deepEqual(await result({ lag: 0, edited: true }), []);
});

Deno.test("a holder without its copy keeps its slot for 30 seconds, and no longer", async () => {
  const holder = { copyGone: true, restart: { holding: true, sources: { [GATE.key]: "" } } };
  assert.equal((await passages(holder))[0].copyLag, 30_000);
  const history = new History();
  history.cutOffFor(true, performance.now() - 30_001);
  assert.deepEqual(await passages({ ...holder, history }), []);
});

Deno.test("a slot's seal is good for one workload and one source", async () => {
  const [{ rotation }] = await passages();
  const holds = (ref, source) =>
    withSealedSlots({ restart: { at: "now", holding: true, sources: { [source]: rotation } } }, ref, KEY).restart
      .holding;
  assert.equal(holds(WEB.ref, GATE.key), true);
  assert.equal(holds({ ...WEB.ref, namespace: "b" }, GATE.key), undefined);
  assert.equal(holds(WEB.ref, "Secret/platform/other"), undefined);
});
