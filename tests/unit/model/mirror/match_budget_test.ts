import assert from "node:assert/strict";
import * as fc from "fast-check";
import { MOST_STEPS } from "../../../../src/api/match_steps.ts";
import { MatchBudget } from "../../../../src/model/mirror/match_budget.ts";
import { parsePolicy } from "../../../../src/model/mirror/policy.ts";
import { contentRefusal } from "../../../../src/model/mirror/sync.ts";
import { Store } from "../../../../src/runtime/cache/store.ts";
import { native, reflector, replicator } from "../../../support/mod.ts";
import { holds } from "../../../support/property.ts";

const stepsOf = ({ steps }) => steps;
const policyOf = (annotations, labels = {}) =>
  parsePolicy({ namespace: "a", name: "db", labels, annotations }, new Set(["reflector", "replicator", "kubed"]));

Deno.test("the cheapest sources are admitted, whatever their history, and each change names those that it displaces", () => {
  const edits = fc.array(
    fc.record({
      metadata: fc.record({ namespace: fc.constantFrom("a", "b"), name: fc.constantFrom(..."abcdefgh") }),
      steps: fc.option(fc.integer({ min: 0, max: 11 }).map((tenths) => tenths * MOST_STEPS / 10)),
    }),
    { minLength: 20, maxLength: 60 },
  );
  return holds(edits, (edits) => {
    const store = new Store();
    const budget = new MatchBudget(store, stepsOf);
    const admitted = (by) => new Set([...store.all()].filter((each) => by.admits(each, each.steps)));
    for (const edit of edits) {
      const { namespace, name } = edit.metadata;
      const [old, before] = [store.get(namespace, name), admitted(budget)];
      store[edit.steps === null ? "remove" : "put"](edit);
      const after = admitted(budget);

      let sum = 0;
      const cheapestFirst = store.within(namespace)
        .sort((a, b) => a.steps - b.steps || a.metadata.name.localeCompare(b.metadata.name));
      for (const each of cheapestFirst) assert.equal(after.has(each), (sum += each.steps) <= MOST_STEPS);
      assert.deepEqual(admitted(new MatchBudget(store, stepsOf)), after);

      const named = [old, store.get(namespace, name)].flatMap((each) => each ? budget.displacedBy(each) : []);
      for (const each of before.symmetricDifference(after)) assert.ok([old, edit, ...named].includes(each));
    }
  });
});

Deno.test("every way to choose namespaces counts, and names are free", () => {
  const allowed = { "reflection-allowed": "true", "reflection-auto-enabled": "true" };
  const lists = (text) => [
    native({ "mirror-to": text.replace(".", "") }),
    native({ "allow-pull": text.replace(".", "") }),
    reflector({ ...allowed, "reflection-allowed-namespaces": text }),
    reflector({ ...allowed, "reflection-auto-namespaces": text }),
    replicator({ "replicate-to": text }),
    replicator({ "replication-allowed": "true", "replication-allowed-namespaces": text }),
  ];
  for (const each of lists("a, b")) assert.equal(policyOf(each).steps, 0);
  for (const each of lists("a, b-.*")) assert.ok(policyOf(each).steps > 100, JSON.stringify(each));
  const selectors = [
    native({ "mirror-to-selector": "env=prod" }),
    reflector({ ...allowed, "reflection-auto-namespaces-selector": "env=prod" }),
    replicator({ "replicate-to-matching": "env=prod" }),
    { "kubed.appscode.com/sync": "env=prod" },
  ];
  for (const each of selectors) assert.equal(policyOf(each).steps, 82, JSON.stringify(each));
});

Deno.test("globs that would take too long for a source's keys or labels are refused, and usual ones are not", () => {
  const keys = Array.from({ length: 1000 }, (_, at) => [`${at}.crt`.padStart(60, "a"), ""]);
  const slow = Array.from({ length: 200 }, (_, at) => `*${"a".repeat(30)}b${at}`).join();
  const refusal = (globs) => {
    const policy = policyOf(native({ "mirror-to": "b", "mirror-keys": globs }));
    const object = { metadata: { name: "db", labels: {}, annotations: {} } };
    const source = { ref: { kind: "Secret", namespace: "a", name: "db" }, object, policy };
    return contentRefusal(source, { type: "Opaque", entries: new Map(keys) })?.message;
  };
  const issues = (globs) =>
    policyOf(native({ "mirror-to": "b", "mirror-labels": globs }), Object.fromEntries(keys)).issues();
  assert.match(refusal(slow), /mirror-keys of Secret a\/db: .* use fewer or shorter globs/);
  assert.match(issues(slow)[0].message, /mirror-labels: .* use fewer or shorter globs/);
  assert.deepEqual([refusal("*.crt, *.pem, app-*"), issues("*.crt, *.pem, app-*")], [undefined, []]);
});
