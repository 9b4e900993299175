import assert from "node:assert/strict";
import * as fc from "fast-check";
import { covers, narrowed } from "../../../../src/model/mirror/access/rules.ts";
import { holds } from "../../../support/property.ts";

const some = (words, minLength = 1) => fc.subarray(words, { minLength });
const RULES = fc.array(
  fc.record({
    apiGroups: some(["", "*"]),
    resources: some(["pods", "secrets", "*"]),
    resourceNames: some(["a", "b", "*"], 0),
    verbs: some(["get", "list", "*"]),
  }, { noNullPrototype: true }),
  { maxLength: 3 },
);

/** Each list has a word that no rule spells out. In `resourceNames`, "*" is a name like any other. */
const REQUESTS = ["", "apps"].flatMap((group) =>
  ["pods", "secrets", "jobs"].flatMap((resource) =>
    ["a", "b", "*", "c"].flatMap((name) => ["get", "list", "delete"].map((verb) => ({ group, resource, name, verb })))
  )
);

/** The requests that the API server's authoriser would let through. */
const allowedBy = (rules) =>
  new Set(
    REQUESTS.filter(({ group, resource, name, verb }) =>
      rules.some(({ apiGroups, resources, resourceNames, verbs }) =>
        [[apiGroups, group], [resources, resource], [verbs, verb]].every(([words, word]) =>
          words.some((each) => each === "*" || each === word)
        ) && (resourceNames.length === 0 || resourceNames.includes(name))
      )
    ),
  );

Deno.test("rules cover others exactly if they allow every request that those allow", async () => {
  await holds(RULES, RULES, (held, wanted) => covers(held, wanted) === allowedBy(wanted).isSubsetOf(allowedBy(held)));
});

Deno.test("narrowed rules allow what both sides allow, and a second narrowing changes nothing", async () => {
  await holds(RULES, RULES, (held, allowed) => {
    const left = narrowed(held, allowed);
    assert.deepEqual(allowedBy(left), allowedBy(held).intersection(allowedBy(allowed)));
    assert.deepEqual(narrowed(left, allowed), left);
  });
});
