// A takeover must not start to share a Secret that the old tool, tripped by a slip, kept at home.
import assert from "node:assert/strict";
import { hasIssue, parsePolicy } from "../../../../src/model/mirror/policy.ts";
import { readReloader } from "../../../../src/model/workload/reloader.ts";
import { reflector, replicator } from "../../../support/objects.ts";
import {
  goListMatches,
  LABEL_SETS,
  lists,
  NAMES,
  reflectorListMatches,
  reflectorSelectorMatches,
  selectors,
} from "../../../support/old_tools.ts";
import { holdsFor } from "../../../support/property.ts";

const COMPAT = new Set(["reflector", "replicator"]);
const NAMED = NAMES.map((name) => ({ name, labels: {} }));
const LABELLED = LABEL_SETS.map((labels) => ({ name: "any", labels }));

/** The namespaces that get a copy or may pull. */
function sharedBy(annotations, namespaces) {
  const policy = parsePolicy({ namespace: "home", name: "db", labels: {}, annotations }, COMPAT);
  const tests = [...policy.grants, ...policy.pushes.map(({ reaches }) => reaches)];
  return namespaces.filter((namespace) => tests.some((test) => test(namespace)) && !hasIssue(policy, "invalid"));
}

const ALLOWED = { "reflection-allowed": "true" };
const byGoList = (text, { name }) => goListMatches(text, name);

const DIALECTS = {
  "replicator's replicate-to": [lists, (text) => sharedBy(replicator({ "replicate-to": text }), NAMED), byGoList],
  "replicator's replication-allowed-namespaces": [
    lists,
    (text) => sharedBy(replicator({ "replication-allowed": "true", "replication-allowed-namespaces": text }), NAMED),
    byGoList,
  ],
  "Reloader's reload": [lists, (text) => {
    const { list } = readReloader("Deployment", { "secret.reloader.stakater.com/reload": text }, {}).kinds.Secret;
    return NAMED.filter(({ name }) => list?.matches(name));
  }, byGoList],
  "Reflector's lists": [
    lists,
    (text) => sharedBy(reflector({ ...ALLOWED, "reflection-allowed-namespaces": text }), NAMED),
    (text, { name }) => reflectorListMatches(text, name, { firstOnly: !/\||[*+?}]\?/.test(text) }),
  ],
  "Reflector's selectors": [
    selectors,
    (text) => sharedBy(reflector({ ...ALLOWED, "reflection-allowed-namespaces-selector": text }), LABELLED),
    (text, { labels }) => reflectorSelectorMatches(text, labels),
  ],
};

for (const [title, [texts, shared, oldToolShares]] of Object.entries(DIALECTS)) {
  Deno.test(`${title}, however malformed, reaches no more than in the old tool`, async () => {
    let telling = 0;
    await holdsFor(1000, texts, (text) => {
      const namespaces = shared(text);
      telling += Number(namespaces.length > 0);
      assert.deepEqual(namespaces.filter((namespace) => !oldToolShares(text, namespace)), []);
    });
    assert.ok(telling > 100, `Only ${telling} texts reached any namespace`);
  });
}
