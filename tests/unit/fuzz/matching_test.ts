// Lists, selectors and patterns, which decide who gets a Secret.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseObjectList } from "../../../src/api/annotations/restart.ts";
import { parseDotNetPatterns } from "../../../src/api/dialects/dotnet_patterns.ts";
import { parseGoPatterns } from "../../../src/api/dialects/go_patterns.ts";
import { parseGoSelector, parseReflectorSelector } from "../../../src/api/dialects/selectors.ts";
import { MOST_STEPS } from "../../../src/api/match_steps.ts";
import { LONGEST_NAME, MOST_GLOBS, parseKeyFilter, parseNameFilter } from "../../../src/api/names.ts";
import { LONGEST_SELECTOR, parseSelector } from "../../../src/api/selector.ts";
import { assertReadable, attempted, fuzz, mutated } from "../../support/fuzz.ts";
import { LABEL_SETS, NAMES, reflectorListMatches, reflectorSelectorMatches } from "../../support/old_tools.ts";

for (
  const [what, parse, valid] of [
    ["namespaces", parseNameFilter, ["dev, team-*; !team-x", '["dev", "d?v-*"]', "- dev\n- '*'\n- ! prod"]],
    ["keys", parseKeyFilter, ["ca.crt, App_*, !a.test/b", "'a' \"b\""]],
    ["objects", parseObjectList, ["secret/db, cm / app-*, !configmaps/app-x"]],
  ]
) {
  Deno.test(`a list of ${what} is within its limits, and its entries read as themselves`, async () => {
    await fuzz(400, mutated(valid, ["a*,", "a".repeat(150)]), (text) => {
      const { entries } = attempted(() => parse(text)) ?? {};
      if (entries === undefined) return false;
      assert.deepEqual(parse(entries.join()).entries, entries);
      assert.ok(entries.filter((entry) => /[*?]/.test(entry)).length <= MOST_GLOBS);
      assert.ok(entries.every((entry) => entry.replace(/^!/, "").length <= LONGEST_NAME));
      return true;
    });
  });
}

const SELECTORS = ["env=dev,n", "env in (dev, prod), !n", "env notin (dev),env!=", "n>8,n<11", "env==prod\nn"];

Deno.test("a selector that a dialect takes is within the limit, and Reflector's selects no more than it did", async () => {
  await fuzz(800, mutated(SELECTORS, [" in ", " notin ", "env", "()", ",n,n"]), (text) => {
    const [own, go, reflector] = [parseSelector, parseGoSelector, parseReflectorSelector]
      .map((parse) => attempted(() => parse(text)));
    if (own ?? go ?? reflector) assert.ok(text.length <= LONGEST_SELECTOR);
    for (const labels of LABEL_SETS) {
      if (own && go && !text.includes("\n")) assert.equal(go(labels), own(labels));
      // The model knows no key with a prefix.
      if (reflector?.(labels) && !text.includes("/")) {
        assert.ok(reflectorSelectorMatches(text, labels), JSON.stringify(labels));
      }
    }
    return own;
  });
});

Deno.test("a selector compares numbers as Kubernetes does, as 64-bit integers", async () => {
  const bound = fc.bigInt(2n, 10n ** 18n - 1n);
  const distance = fc.oneof(fc.bigInt(-2n, 2n), fc.bigInt(0n, 2n ** 64n));
  await fuzz(200, bound, distance, (bound, distance) => {
    const labels = { n: String(bound + distance) };
    assert.equal(parseSelector(`n>${bound}`)(labels), distance > 0n && bound + distance < 2n ** 63n);
    assert.equal(parseSelector(`n<${bound}`)(labels), distance < 0n);
    return true;
  });
});

const PATTERNS = [
  "team-.*, dev",
  "^(?!prod)[a-z]+(-\\d)?$",
  "(?i)DEV|^q\\z",
  "(?<n>\\w{3})-[^a-c]",
  "(a|.*-)(?<=-)dev",
];
const SYNTAX = ["(?:", "(?=", "(?<!", "(?i)", "(?s:", "(?<n>", "{2}", "{0}", "{999}", "*?", "[^", "[:alpha:]", "\\]"]
  .concat([..."bBdkpQE1cxu"].map((letter) => `\\${letter}`));

function assertCounted({ steps, mistakes }) {
  assert.ok(steps >= 0 && steps <= MOST_STEPS, `It counts as ${steps} steps`);
  mistakes.forEach(assertReadable);
}

Deno.test("Reflector's patterns are counted, and match what RegExp matches", async () => {
  await fuzz(500, mutated(PATTERNS, SYNTAX), (text) => {
    const list = attempted(() => parseDotNetPatterns(text));
    if (list === undefined) return false;
    assertCounted(list);
    if (list.problem !== undefined) return assertReadable(list.problem);
    // RegExp can take exponential time on a long pattern. The model lacks these escapes, and takes a blank list for none.
    if (text.length > 60 || /\\[AZxunf]|^\s*$/.test(text)) return false;
    for (const name of NAMES) {
      // A list whose mistake is reported may match less.
      if (list.mistakes.length > 0 && !list.matches(name)) continue;
      assert.equal(list.matches(name), reflectorListMatches(text, name, { firstOnly: false }), name);
    }
    return true;
  });
});

Deno.test("Go's patterns are counted, and a damaged one leaves the others in force", async () => {
  await fuzz(300, mutated(PATTERNS, SYNTAX), (text) => {
    const list = attempted(() => parseGoPatterns(`${text},oth.r`));
    if (list === undefined) return false;
    assertCounted(list);
    assert.ok(list.matches("other"));
    return true;
  });
});
