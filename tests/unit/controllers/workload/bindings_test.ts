import assert from "node:assert/strict";
import { keyOf } from "../../../../src/api/ref.ts";
import { Waits } from "../../../../src/controllers/workload/waits.ts";
import { bindingsOf, withSealedSlots } from "../../../../src/controllers/workload/bindings.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, followedIn, KEY } from "./fixtures.ts";

const SOURCE = { kind: "Secret", namespace: "platform", name: "db" };
const POLICY = { ref: SOURCE, key: keyOf(SOURCE), batch: 1, problems: [] };
const WEB = consumerOf(deployment("a", "web", reads.all(DB)));

/** The bindings of a consumer whose Secret is a copy of a staged source. */
function bindings({ lag, cutOff, edited = false, copyGone = false, restart, waited = 30_000 - (lag ?? 30_000) } = {}) {
  const sources = {
    policies: ({ namespace }) => copyGone && namespace === "a" ? [] : [POLICY],
    lineage: { find: () => ({ metadata: {} }) },
    content: () => contentOf({ password: "one" }),
    lags: () => lag !== undefined,
    isCutOff: () => cutOff,
    read: () => ({ content: { edited } }),
  };
  const waits = new Waits({ elapsed: () => waited }, WEB);
  const followed = followedIn(WEB, {}).map((each) => ({ ...each, origins: [] }));
  return bindingsOf({ consumer: WEB, followed, waits, restart }, sources, KEY);
}

Deno.test("a copy that stays behind holds its consumer, or leaves the stages if someone else wrote it", async () => {
  const result = async (copy) => (await bindings(copy)).map(({ copyLag, staleCopy }) => staleCopy ? "held" : copyLag);
  assert.deepEqual(await result({ edited: true }), [0]);
  assert.deepEqual(await result({ lag: 500, edited: true }), [500]);
  assert.deepEqual(await result({ lag: 0 }), ["held"]);
  assert.deepEqual(await result({ lag: 0, edited: true }), []);
  assert.deepEqual(await result({ lag: 500, cutOff: true }), ["held"]);
});

Deno.test("a holder without its copy keeps its slot for 30 seconds, and no longer", async () => {
  const holder = { copyGone: true, restart: { holding: true, sources: { [POLICY.key]: "" } } };
  assert.equal((await bindings(holder))[0].copyLag, 30_000);
  assert.deepEqual(await bindings({ ...holder, waited: 30_001 }), []);
});

Deno.test("a slot's seal is good for one workload and one source", async () => {
  const [{ rotation }] = await bindings();
  const holds = (ref, source) =>
    withSealedSlots({ restart: { at: "now", holding: true, sources: { [source]: rotation } } }, ref, KEY).restart
      .holding;
  assert.equal(holds(WEB.ref, POLICY.key), true);
  assert.equal(holds({ ...WEB.ref, namespace: "b" }, POLICY.key), undefined);
  assert.equal(holds(WEB.ref, "Secret/platform/other"), undefined);
});
