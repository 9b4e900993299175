import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { SECRET } from "../../../../src/api/kinds/core.ts";
import { History } from "../../../../src/controllers/workload/history.ts";
import { Observer } from "../../../../src/controllers/workload/observer.ts";
import { Sources } from "../../../../src/controllers/workload/sources.ts";
import { Store } from "../../../../src/runtime/cache/store.ts";
import { native, secret } from "../../../support/objects.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, driftOf, KEY, stored } from "./fixtures.ts";

const RECORD = { v: 1, role: "copy", source: "platform/db", at: "a/db", dialect: "keywake", onDelete: "delete" };
const cached = (namespace, annotations, password) => ({
  ...transform(SECRET, stored(secret(namespace, "db", {}, { annotations: native(annotations) }), password)),
  content: contentOf({ password }),
});
const copyWith = (password) => cached("a", { mirrored: JSON.stringify(RECORD) }, password);

Deno.test("whenever its copy arrives, a consumer is seen to owe a restart or to await the copy", async () => {
  const web = deployment("a", "web", reads.all(DB));
  const consumer = consumerOf(web, { baseline: driftOf(consumerOf(web), { "Secret/db": { password: "1" } }).kept });
  const seen = new Set();
  for (let turns = 0; turns < 60; turns++) {
    const store = new Store();
    for (const object of [cached("platform", { "rollout-batch": "1" }, "2"), copyWith("1")]) store.put(object);
    const informer = { store, inScope: () => true, get: (namespace, name) => store.get(namespace, name) };
    const context = {
      settings: { compat: new Set(), restartDebounce: 0 },
      informers: { of: () => informer },
      contents: { fingerprint: (_kind, { content }) => Promise.resolve(content) },
    };
    const pods = { podsOf: () => [], pods: informer, hasSynced: true, around: () => ({ pods: () => [] }) };
    const observer = new Observer(context.settings, { history: () => new History() }, new Sources(context), pods);

    const observing = observer.observe(consumer, KEY);
    for (let turn = 0; turn < turns; turn++) await null;
    store.put(copyWith("2"));
    const { drift, gates } = await observing;
    seen.add(drift.changed.length > 0 ? "owes" : gates[0].copyLag > 0 ? "awaits" : "would lose its turn");
  }
  assert.deepEqual([...seen], ["owes", "awaits"]);
});
