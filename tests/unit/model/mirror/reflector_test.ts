// The selectors and exclusions that Reflector tests its own parsers with, and what each reaches here.
import assert from "node:assert/strict";
import { readSettings } from "../../../../src/cli/settings.ts";
import { hasIssue, parsePolicy } from "../../../../src/model/mirror/policy.ts";
import { differs } from "../../../support/differences.ts";
import { reflector } from "../../../support/objects.ts";

const NAMESPACES = Object.entries({
  bare: {},
  shop: { stage: "live", zone: "east" },
  blog: { stage: "live", zone: "west" },
  wiki: { "stage": "trial", "example.com/owner": "docs" },
}).map(([name, labels]) => ({ name, labels }));
const ALL = NAMESPACES.map(({ name }) => name);

function read(given) {
  const annotations = reflector({ "reflection-allowed": "true", "reflection-auto-enabled": "true", ...given });
  const policy = parsePolicy({ namespace: "here", name: "db", annotations }, new Set(["reflector"]));
  const reached = NAMESPACES.filter((each) => policy.pushes.some(({ reaches }) => reaches(each)));
  return { policy, reached: reached.map(({ name }) => name) };
}

const SELECTORS = {
  "": ALL,
  "   ": ALL,
  "stage=live": ["shop", "blog"],
  "stage==live": ["shop", "blog"],
  "stage!=live": ["bare", "wiki"],
  "zone": ["shop", "blog"],
  "!zone": ["bare", "wiki"],
  "stage=live,zone=west": ["blog"],
  "zone in (north,east)": ["shop"],
  "zone notin (north,east)": ["bare", "blog", "wiki"],
  "example.com/owner=docs": ["wiki"],
};

const MALFORMED = [
  ...[",", ",,,", " , , ", "!", "=", "()", "=live", "!=live"],
  ...["zone in (east", "zone in east)"],
  ...["-stage=live", "stage-=live", ".stage=live", "the stage=live", `${"k".repeat(64)}!=live`],
];

for (const list of ["reflection-allowed-namespaces", "reflection-auto-namespaces"]) {
  const key = `${list}-selector`;

  Deno.test(`${key} takes every form of term, and adds to its list`, () => {
    for (const [selector, wanted] of Object.entries(SELECTORS)) {
      const { policy, reached } = read({ [key]: selector });
      assert.deepEqual([reached, policy.issues()], [wanted, []], selector);
    }
    assert.deepEqual(read({ [key]: "zone=east", [list]: "wiki" }).reached, ["shop", "wiki"]);
  });

  Deno.test(`a malformed ${key} selects nothing, and is named`, () => {
    differs("Reflector", "A selector is malformed");
    for (const selector of MALFORMED) {
      const { policy, reached } = read({ [key]: selector });
      assert.deepEqual(reached, [], selector);
      assert.ok(hasIssue(policy, "invalid"), selector);
      assert.ok(policy.issues()[0].message.includes(key), selector);
    }
    assert.deepEqual(read({ [key]: "zone in ()" }).reached, []);
  });
}

const NAMES = ["ci", "ci-7", "ci-42", "shop-tmp", "shop"];
const excludedBy = (text) => {
  const { excludeNamespaces } = readSettings({}, { ES_Reflector__Watcher__ExcludedNamespaces: text })();
  return NAMES.filter((name) => excludeNamespaces?.matches(name));
};

Deno.test("Reflector's excluded namespaces are names and globs", () => {
  for (
    const [text, wanted] of [
      [undefined, []],
      ["", []],
      ["  ", []],
      ["ci", ["ci"]],
      ["ci,shop", ["ci", "shop"]],
      [" ci , shop ", ["ci", "shop"]],
      ["ci,,shop", ["ci", "shop"]],
      ["*", NAMES],
      ["ci-*", ["ci-7", "ci-42"]],
      ["*-tmp", ["shop-tmp"]],
      ["ci-?", ["ci-7"]],
    ]
  ) assert.deepEqual(excludedBy(text), wanted, text);
});

Deno.test("an exclusion that no namespace could match is refused, and never read as a regular expression", () => {
  differs("Reflector", "An excluded namespace is written as a regular expression");
  for (const text of ["ci.7", "ci-[7]"]) {
    assert.throws(() => excludedBy(text), /ExcludedNamespaces.*not regular expressions/);
  }
});

Deno.test("an exception among Reflector's excluded namespaces is made, though Reflector made none", () => {
  differs("Reflector", "An excluded namespace begins with `!`");
  const { excludeNamespaces } = readSettings({}, { ES_Reflector__Watcher__ExcludedNamespaces: "team-*, !team-a" })();
  assert.deepEqual(["team-a", "team-b"].map((name) => excludeNamespaces.matches(name)), [false, true]);
});
