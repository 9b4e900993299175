import assert from "node:assert/strict";
import * as fc from "fast-check";
import {
  matchesGlob,
  MOST_GLOBS,
  MOST_LIST_ENTRIES,
  parseKeyFilter,
  parseNameFilter,
  parseNamespacedName,
} from "../../../src/api/names.ts";
import { holds } from "../../support/property.ts";

const word = (letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 8 });

Deno.test("a glob matches what the same regular expression does", async () => {
  await holds(word("ab*?"), word("ab"), (glob, name) => {
    assert.equal(
      matchesGlob(glob, name),
      new RegExp(`^${glob.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(name),
    );
  });
});

Deno.test("separators, letter case and order do not change a list, and an exclusion always wins", async () => {
  const separator = fc.constantFrom(",", ", ", " ", "\n", "\r\n", ";", ",\n", "\t");
  await holds(
    fc.array(word("ab*"), { minLength: 1 }),
    fc.array(word("ab*")),
    separator,
    word("ab"),
    (wanted, unwanted, between, name) => {
      const entries = [...unwanted.map((glob) => `!${glob}`), ...wanted];
      const expected = wanted.some((glob) => matchesGlob(glob, name)) &&
        !unwanted.some((glob) => matchesGlob(glob, name));
      assert.equal(parseNameFilter(entries.join(",")).matches(name), expected);
      assert.equal(
        parseNameFilter(`\uFEFF${entries.reverse().join(between).toUpperCase()}${between}`).matches(name),
        expected,
      );
    },
  );
});

for (
  const text of [
    '["dev", "team-*"]',
    "[dev, team-*]",
    "- dev\n- team-*\n",
    "'dev' 'team-*'",
    '"dev, team-*"',
    "“dev”; “team-*”",
  ]
) {
  Deno.test(`the list ${JSON.stringify(text)} reads like a plain one`, () => {
    assert.deepEqual(parseNameFilter(text).entries, ["dev", "team-*"]);
  });
}

for (
  const [text, message] of [
    ["team-.*", /not regular expressions/],
    ["a|b", /not regular expressions/],
    ["team_a", /use letters, digits/],
    ["!kube-*", /put "\*" in front/],
    ["a".repeat(64), /neither a namespace name/],
    ["dev\u200b", /"dev\\u200b" is neither/],
  ]
) {
  Deno.test(`the list ${text.slice(0, 20)} is refused with its fix`, () =>
    assert.throws(() => parseNameFilter(text), message));
}

Deno.test("only a spelled-out name counts as named", () => {
  const filter = parseNameFilter("platform, team-*");
  assert.deepEqual(["platform", "team-a"].map((name) => filter.names(name)), [true, false]);
});

Deno.test("keys keep their letter case", () => {
  assert.deepEqual(["PASSWORD", "password"].map(parseKeyFilter("PASSWORD, ca.crt").matches), [true, false]);
});

Deno.test("a namespaced name needs both parts, and may have spaces around them", () => {
  assert.deepEqual(parseNamespacedName(" Platform / db.v2 "), { namespace: "platform", name: "db.v2" });
  for (const text of ["db", "/db", "a/", "a/b/c", "a/..", "a/b?x=1"]) {
    assert.throws(() => parseNamespacedName(text), /write namespace\/name/);
  }
});

Deno.test("a list at each limit works, and one past it is refused", () => {
  const listOf = (end) => (length) => Array.from({ length }, (_, at) => `t${at}${end}`).join();
  for (
    const [limit, listAt, refusal] of [
      [MOST_LIST_ENTRIES, listOf(""), /10000 entries/],
      [MOST_GLOBS, listOf("*"), /200 globs/],
      [317, (length) => "t7".padEnd(length, "*"), /longer than any name/],
    ]
  ) {
    assert.ok(parseNameFilter(listAt(limit)).matches("t7"));
    for (const size of [limit + 1, limit * 10]) assert.throws(() => parseNameFilter(listAt(size)), refusal);
  }
});
