// A wait lists only the namespaces that a source names, so `named` must leave out none that the source could reach.
import assert from "node:assert/strict";
import { parsePolicy } from "../../../../src/model/mirror/policy.ts";
import { native, reflector, replicator } from "../../../support/objects.ts";
import { lists, NAMES } from "../../../support/old_tools.ts";
import { holdsFor } from "../../../support/property.ts";

const COMPAT = new Set(["reflector", "replicator", "kubed"]);
const policyOf = (annotations) => parsePolicy({ namespace: "home", name: "db", labels: {}, annotations }, COMPAT);
const AUTO = { "reflection-allowed": "true", "reflection-auto-enabled": "true" };

Deno.test("a source names its namespaces, unless a pattern or a selector leaves them open", () => {
  const cases = [
    [{}, []],
    [native({ "mirror-to": "a, b, !c*", "allow-pull": "d" }), ["a", "b", "d"]],
    [native({ "mirror-to": "a, team-*" }), undefined],
    [native({ "mirror-to": "a", "allow-pull": "*" }), undefined],
    [native({ "mirror-to-selector": "team" }), undefined],
    [reflector({ ...AUTO, "reflection-allowed-namespaces": "a,b", "reflection-auto-namespaces": ".*" }), ["a", "b"]],
    [reflector({ ...AUTO, "reflection-auto-namespaces": "a" }), undefined],
    [reflector({ ...AUTO, "reflection-allowed-namespaces": "a", "reflection-allowed-namespaces-selector": "x" })],
    [replicator({ "replicate-to": "a", "replication-allowed": "true", "replication-allowed-namespaces": "b" }), [
      "a",
      "b",
    ]],
    [replicator({ "replicate-to": "a.b" }), undefined],
    [replicator({ "replicate-to": "a", "replicate-to-matching": "" }), undefined],
    [{ "kubed.appscode.com/sync": "" }, undefined],
    [{ ...native({ "mirror-to": "a" }), ...replicator({ "replicate-to": "b" }) }, ["a", "b"]],
  ];
  for (const [annotations, named] of cases) {
    assert.deepEqual(policyOf(annotations).named()?.toSorted(), named, JSON.stringify(annotations));
  }
});

Deno.test("no list, however malformed, reaches a namespace that it does not name", async () => {
  let telling = 0;
  await holdsFor(500, lists, (text) => {
    const policies = [
      native({ "mirror-to": text }),
      native({ "allow-pull": text }),
      reflector({ ...AUTO, "reflection-allowed-namespaces": text }),
      replicator({ "replicate-to": text }),
      replicator({ "replication-allowed": "true", "replication-allowed-namespaces": text }),
    ].map(policyOf);
    for (const policy of policies) {
      const tests = [...policy.grants, ...policy.pushes.map(({ reaches }) => reaches)];
      const reached = NAMES.filter((name) => tests.some((test) => test({ name, labels: {} })));
      telling += Number(reached.length > 0 && policy.named() !== undefined);
      assert.deepEqual(reached.filter((name) => policy.named()?.includes(name) === false), []);
    }
  });
  assert.ok(telling > 50, `Only ${telling} lists named a namespace that they reach`);
});
