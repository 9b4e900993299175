import assert from "node:assert/strict";
import { decideTopic } from "../../../../src/controllers/topic/decide.ts";
import { Probes } from "../../../../src/runtime/controller/probes.ts";
import { FakeClock } from "../../../support/clock.ts";

const ENDPOINT = "https://gateway";
const OUTAGE = { state: "Pending", reason: "GatewayError", message: "busy" };
const REFUSAL = { state: "Blocked", reason: "GatewayRefused", message: "no" };

/** A topic that is claimed and yet to be written, and a listing that began at 5 and does not have it. */
function observed({ listed = {}, failed = undefined, triggered = false, storePhase = "Ready", version = "1" }) {
  const topic = {
    metadata: { uid: "me", namespace: "a", name: "t", generation: 1, finalizers: ["keywake.dev/topic"] },
    spec: { objectStoreName: "ceph", endpoint: {} },
    status: {
      phase: "Reconciling",
      observedGeneration: 1,
      conditions: [{ type: "Ready", reason: "Reconciling", message: "" }],
      claim: { topicName: "t", objectStoreName: "ceph", endpoint: ENDPOINT },
    },
  };
  const spec = { endpoint: ENDPOINT, region: "a", allowedNamespaces: ["a"] };
  const store = { metadata: { name: "ceph" }, spec, status: { phase: storePhase } };
  const output = { listing: { topics: new Map() }, topicVersions: new Set(["1"]) };
  const snapshot = { last: { output, age: 0, began: 5, ...listed }, triggered };
  return {
    topic,
    secrets: [],
    version,
    desired: { digest: "wanted", holdsLogin: false },
    gateway: { store, interval: 60_000, probe: { input: {} }, snapshot },
    contenders: [topic],
    owners: new Map(),
    write: failed ? { failedAt: 4, ...failed, last: { age: 400, retryAfter: 1000, ...failed.last } } : { failedAt: 0 },
  };
}

Deno.test("a write rests only on a recent listing that began after the topic's last change, trigger or failed write", () => {
  for (
    const [situation, expected] of [
      [{}, "write"],
      [{ listed: { age: 9999 } }, "write"],
      [{ listed: { age: 10_000 } }, "list"],
      [{ version: "2" }, "list"],
      [{ triggered: true }, "list"],
      [{ failed: { last: { output: OUTAGE }, failedAt: 6 } }, "list"],
      [{ failed: { last: { output: OUTAGE } } }, 600],
      [{ failed: { last: { output: OUTAGE, age: 1000 } } }, "write"],
      [{ failed: { last: { output: REFUSAL } } }, 59_600],
      [{ failed: { last: { output: REFUSAL }, triggered: true } }, "write"],
      // Only the store probes a gateway that is down, unless a trigger asks.
      [{ storePhase: "Failed", version: "2" }, undefined],
      [{ storePhase: "Failed", triggered: true }, "list"],
    ]
  ) {
    const { changes, probe, requeueAfter } = decideTopic(observed(situation), 0);
    const next = changes.some(({ effect }) => effect) ? "write" : probe ? "list" : requeueAfter;
    assert.equal(next, expected, JSON.stringify(situation));
  }
});

Deno.test("the finalizer of a topic whose store is gone is released only after a live read of the store", () => {
  const { topic, ...rest } = observed({});
  const deleted = { ...topic, metadata: { ...topic.metadata, deletionTimestamp: "now" } };
  const { changes, confirm } = decideTopic({ ...rest, topic: deleted, desired: undefined, gateway: undefined }, 0);
  assert.match(changes[0].detail, /^removes the finalizer/);
  assert.deepEqual(confirm.map(({ kind, object }) => [kind.kind, object.name]), [["ObjectStore", "ceph"]]);
});

Deno.test("a topic that is deleted during an unanswered write keeps its finalizer until the next listing", async () => {
  const { topic, gateway, ...rest } = observed({});
  const prober = { call: (answer) => answer, longestRetry: 1000 };
  const [probes, { signal }] = [new Probes(prober, new FakeClock(), () => {}), new AbortController()];
  const listing = { name: "list", inputVersion: "1", input: { output: gateway.snapshot.last.output } };
  const decided = () =>
    decideTopic({
      ...rest,
      topic: { ...topic, metadata: { ...topic.metadata, deletionTimestamp: "now" } },
      desired: undefined,
      gateway: { ...gateway, snapshot: probes.get("list", "1") },
      write: probes.get("write", "deleted"),
    }, 0);

  const { promise: input, resolve: giveUp } = Promise.withResolvers();
  const writing = probes.call("t", { name: "write", inputVersion: "created", input }, signal);
  await probes.probe("ceph", listing, signal);
  giveUp({ output: OUTAGE, failed: true });
  await writing;
  assert.deepEqual([decided().changes, decided().probe], [[], gateway.probe]);
  await probes.probe("t", listing, signal);
  assert.match(decided().changes[0].detail, /^removes the finalizer/);
});
