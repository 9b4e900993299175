import assert from "node:assert/strict";
import * as fc from "fast-check";
import { MIRROR_FIELDS } from "../../../../src/api/annotations/mirror.ts";
import { REFLECTOR, REPLICATOR } from "../../../../src/api/dialects/keys.ts";
import { hasIssue, parsePolicy } from "../../../../src/model/mirror/policy.ts";
import { holds } from "../../../support/property.ts";

const ALL = new Set(["reflector", "replicator"]);
const NAMESPACES = [{ name: "dev", labels: {} }, { name: "team-a", labels: { env: "prod" } }, {
  name: "team-b",
  labels: {},
}];

const policyOf = (annotations, compat = ALL) =>
  parsePolicy({ namespace: "here", name: "db", labels: {}, annotations }, compat);
const targets = ({ pushes }) =>
  NAMESPACES.filter((each) => pushes.some(({ reaches }) => reaches(each))).map(({ name }) => name);
const auto = { [`${REFLECTOR}reflection-allowed`]: " True ", [`${REFLECTOR}reflection-auto-enabled`]: "true" };

for (
  const [what, annotations, expected] of [
    ["a list or a selector", { "keywake.dev/mirror-to": "dev", "keywake.dev/mirror-to-selector": "env=prod" }, [
      "dev",
      "team-a",
    ]],
    ["an exclusion from a selector", { "keywake.dev/mirror-to": "!dev", "keywake.dev/mirror-to-selector": "!env" }, [
      "team-b",
    ]],
    ["an empty list", { "keywake.dev/mirror-to": "" }, []],
    ["a key in other letter case", { "Keywake.dev/Mirror-To": "dev" }, ["dev"]],
    ["Reflector with no list", auto, ["dev", "team-a", "team-b"]],
    ["Reflector's two lists", {
      ...auto,
      [`${REFLECTOR}reflection-allowed-namespaces`]: "team-.*",
      [`${REFLECTOR}reflection-auto-namespaces`]: "dev,team-b",
    }, ["team-b"]],
    ["an exclusion from Reflector's targets", { ...auto, "keywake.dev/mirror-to": "!team-*" }, ["dev"]],
    ["a Reflector mirror", { ...auto, [`${REFLECTOR}reflects`]: "a/b" }, []],
    ["replicator's empty selector", { [`${REPLICATOR}replicate-to-matching`]: "" }, ["dev", "team-a", "team-b"]],
  ]
) {
  Deno.test(`the targets of ${what}`, () => {
    const policy = policyOf(annotations);
    assert.deepEqual(targets(policy), expected);
    assert.deepEqual(policy.issues(), []);
  });
}

for (
  const [annotations, message] of [
    [{ "keywake.dev/mirror-too": "dev" }, /did you mean keywake.dev\/mirror-to\?/],
    [{ "keywake.dev/accept-from": "dev" }, /belongs on a Namespace/],
    [{ "keywake.dev/mirror-to": "!dev" }, /put "\*" in front/],
    [{ "keywake.dev/mirror-to-selector": " " }, /it is empty/],
    [{ "keywake.dev/mirror-keys": "" }, /names no key/],
    [{ "keywake.dev/on-delete": "retain" }, /not one of keep, delete/],
    [{ "keywake.dev/mirrored": '{"v":2}' }, /newer keywake/],
    [{ "keywake.dev/mirror-from": "a/b", [`${REFLECTOR}reflects`]: "a/c" }, /pulls from both a\/b and a\/c/],
  ]
) {
  Deno.test(`${JSON.stringify(annotations)} is invalid, with its fix`, () => {
    const policy = policyOf(annotations);
    assert.ok(hasIssue(policy, "invalid"));
    assert.match(policy.issues()[0].message, message);
  });
}

const KEYS = [
  ...Object.keys(MIRROR_FIELDS).map((key) => `keywake.dev/${key}`),
  ...[
    "reflects",
    "auto-reflects",
    "reflection-allowed",
    "reflection-auto-enabled",
    "reflection-auto-namespaces",
    "reflection-allowed-namespaces-selector",
  ].map((key) => REFLECTOR + key),
  ...[
    "replicate-to",
    "replicate-to-matching",
    "replicate-from",
    "replication-allowed",
    "replication-allowed-namespaces",
  ].map((key) => REPLICATOR + key),
];
const text = fc.oneof(
  fc.constantFrom("true", "*", "dev", "a/db"),
  fc.string({ unit: fc.constantFrom(...'ad-*?!,.=/()[]{}|\\^$ \n"é') }),
);
const anyAnnotations = fc.dictionary(fc.constantFrom(...KEYS), text);

Deno.test("no annotation text makes the parsers throw, or an issue span lines", async () => {
  await holds(anyAnnotations, (annotations) => {
    const policy = policyOf(annotations);
    targets(policy);
    for (const { message } of policy.issues()) assert.doesNotMatch(message, /[\r\n]/);
  });
});

Deno.test("an object that the user pulls into is never taken for a copy", async () => {
  await holds(anyAnnotations, (annotations) => {
    assert.equal(policyOf({ ...annotations, "keywake.dev/mirror-from": "a/db" }).origin, undefined);
  });
});

Deno.test("a dialect that is switched off says nothing", async () => {
  await holds(anyAnnotations, (annotations) => {
    const native = Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith("keywake.dev/")));
    const [off, without] = [policyOf(annotations, new Set()), policyOf(native)];
    assert.deepEqual([targets(off), off.pull, off.origin, off.issues()], [
      targets(without),
      without.pull,
      without.origin,
      without.issues(),
    ]);
  });
});
