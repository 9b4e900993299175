import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseAccountFilter } from "../../../../src/api/annotations/pull_secret.ts";
import { decide } from "../../../../src/controllers/pull_secret/decide.ts";
import { merged } from "../../../../src/kube/merge_patch.ts";
import { holds } from "../../../support/property.ts";

const NAMES = ["a", "b", "c", "d"];
const POLICIES = [
  { do: "attach", accounts: parseAccountFilter("def*") },
  { do: "attach", accounts: parseAccountFilter("other") },
  { do: "freeze" },
  { do: "detach" },
];

function settle(account, policies) {
  const [change] = decide({ account, policies }).changes;
  const after = change ? merged(account, change.writes[0].patch) : account;
  assert.deepEqual(decide({ account: after, policies }).changes, []);
  return after;
}

Deno.test("after any history of policies, the wanted entries are there once and the user's own are all that is left", async () => {
  const policies = fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.constantFrom(...POLICIES))).map((pairs) =>
    new Map(pairs)
  );
  await holds(fc.shuffledSubarray([...NAMES, undefined]), fc.array(policies), (own, history) => {
    const original = {
      metadata: { namespace: "x", name: "default", annotations: {} },
      imagePullSecrets: own.map((name) => ({ name })),
    };
    let account = original;
    for (const each of history) {
      const count = ({ imagePullSecrets }, wanted) => imagePullSecrets.filter(({ name }) => name === wanted).length;
      const before = account;
      account = settle(account, each);
      for (const name of NAMES) {
        const policy = each.get(name);
        const wanted = policy?.do === "freeze"
          ? count(before, name)
          : Number(policy === POLICIES[0] || own.includes(name));
        assert.equal(count(account, name), wanted);
      }
    }
    assert.deepEqual(settle(account, new Map()), original);
  });
});

Deno.test("the Secret's trace gives the mistake in a ServiceAccount's annotations", () => {
  const metadata = { namespace: "x", name: "default", annotations: { "keywake.dev/hold": "true" } };
  const { conditions } = decide({
    account: { metadata, imagePullSecrets: [] },
    policies: new Map([["a", POLICIES[0]]]),
  });
  assert.match(conditions.find(({ source }) => source).message, /hold belongs on a Secret/);
});
