import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Automaton } from "../../../src/api/dialects/automaton.ts";
import { DotNetPatterns } from "../../../src/api/dialects/dotnet_patterns.ts";
import { parseGoPatterns } from "../../../src/api/dialects/go_patterns.ts";
import { MOST_PATTERN_CHARACTERS, MOST_PATTERNS } from "../../../src/api/dialects/patterns.ts";
import { MOST_LIST_ENTRIES } from "../../../src/api/names.ts";
import { holdsFor } from "../../support/property.ts";

const NAMES = ["a", "ab", "dev", "dev-2", "my-dev", "team-a", "kube-system"];

for (
  const [text, matched] of [
    ["dev", ["dev"]],
    [" dev , team-.* ,", ["dev", "team-a"]],
    ["team-*", []],
    ["a|dev", ["a", "dev"]],
    ["dev|dev-2", ["dev", "dev-2"]],
    ["(?i)DEV", ["dev"]],
    ["^dev$", ["dev"]],
    [",", []],
  ]
) {
  Deno.test(`the patterns "${text}" match whole names in both dialects`, () => {
    for (const list of [new DotNetPatterns(text), parseGoPatterns(text)]) {
      assert.deepEqual(NAMES.filter((name) => list.matches(name)), matched);
    }
  });
}

Deno.test("Reflector's patterns can look ahead, and keep their letter case beside an anchor", () => {
  assert.deepEqual(NAMES.filter((name) => !new DotNetPatterns("^(?!kube-).*").matches(name)), ["kube-system"]);
  assert.deepEqual(NAMES.filter((name) => new DotNetPatterns("\\Adev\\z, \\AAB").matches(name)), ["dev"]);
});

Deno.test("a leading star is a mistake for Reflector, and matches any beginning for the Go tools", () => {
  assert.throws(() => new DotNetPatterns("*-dev"), /write "\.\*-dev"/);
  assert.deepEqual(NAMES.filter(parseGoPatterns("*-dev").matches), ["my-dev"]);
  assert.deepEqual(NAMES.filter(parseGoPatterns("*").matches), NAMES);
});

Deno.test("a pattern that backtracks is found out before any such name exists, and then matches nothing", () => {
  const list = new DotNetPatterns("dev, (a+)+b");
  assert.match(list.problem, /"\(a\+\)\+b" backtracks/);
  assert.equal(list.matches("dev"), false);
});

Deno.test("an invalid RE2 pattern is skipped and named, and the others apply", () => {
  const list = parseGoPatterns("(?!x), dev");
  assert.match(list.mistakes.join(), /"\(\?!x\)" is not a valid RE2 pattern/);
  assert.equal(list.matches("dev"), true);
});

const DIALECTS = [(text) => new DotNetPatterns(text), parseGoPatterns];
const listOf = (length, entry) => Array.from({ length }, (_, at) => entry(at)).join();

Deno.test("a list at each limit works, and one past it is refused", () => {
  const limits = [
    [MOST_LIST_ENTRIES, (size) => listOf(size, (at) => `team-${at}`), "team-7", /10000 entries/],
    [MOST_PATTERNS, (size) => listOf(size, (at) => `(team|app)-${at}-.*`), "app-7-x", /200 patterns/],
    [MOST_PATTERN_CHARACTERS, (size) => "dev|".padEnd(size, "x"), "dev", /10000 characters/],
    [10, (size) => listOf(size, () => "(abababab){100}"), "ab".repeat(400), /written out/],
  ];
  for (const parse of DIALECTS) {
    for (const [limit, listAt, name, refusal] of limits) {
      assert.ok(parse(listAt(limit)).matches(name), name);
      for (const size of [limit + 1, limit * 20]) assert.throws(() => parse(listAt(size)), refusal);
    }
    for (const text of ["(.?){1000}".repeat(99), "(((a{9}){9}b){9}){99}", "[".repeat(250_000)]) {
      assert.throws(() => parse(text), /written out/);
    }
  }
});

Deno.test("entries that are separated by anything but commas are pointed out", () => {
  for (const parse of DIALECTS) {
    for (const text of ["dev prod", "dev\r\nprod", "dev;prod", '"dev,prod"', "- dev\n- prod"]) {
      assert.match(parse(text).mistakes.join(), /commas alone/, text);
    }
    assert.match(parse("team-[0-9]{1,3}").mistakes.join(), /every comma ends an entry/);
    assert.deepEqual(parse("dev,\r\n team-[^ ]+,\n").mistakes, []);
  }
});

Deno.test("patterns of ordinary use are not taken to backtrack, nor is one that is slow only on short names", () => {
  for (const text of ["([a-z0-9]+-?)+", "[a-z]+(-[a-z0-9]+)*", ".*-.*-.*-.*-prod", "(?!.{63})(.?|.?){10}X0"]) {
    assert.equal(new DotNetPatterns(text).problem, undefined, text);
  }
  // RegExp would take 2^40 steps for this name.
  assert.equal(new DotNetPatterns("(?!.{63})(.?|.?){40}X0").matches("a-name-of-some-length"), false);
});

Deno.test("a list's steps count what follows a repetition at every position of a name", () => {
  const cases = [
    ["dev, prod", 0],
    ["team-.*", 50 + 6 * 4 + 64],
    ["(ab|cd)-.*, .*", 50 + 6 * 4 + 4 * 64 + 50 + 4 + 64],
    ["x(ab){3}", 50 + 4 + 12 * 64],
  ];
  for (const parse of DIALECTS) for (const [text, steps] of cases) assert.equal(parse(text).steps, steps, text);
});

Deno.test("a pattern cannot hide its size in brackets or in Unicode", () => {
  const hidden = "(.?){1000}".repeat(20);
  for (const text of [`\\Q[\\E${hidden}]`, `(${".?".repeat(99)}[\\])]){999}`, "(?i)" + "[B-\u{1e942}]".repeat(300)]) {
    for (const parse of DIALECTS) assert.throws(() => parse(text), /1000000 steps/, text);
  }
  assert.throws(() => new DotNetPatterns("(".repeat(4000) + ")".repeat(4000)), /100 deep/);
});

const { pattern } = fc.letrec((tie) => ({
  pattern: fc.array(fc.array(tie("term"), { maxLength: 3 }).map((terms) => terms.join("")), {
    minLength: 1,
    maxLength: 2,
  })
    .map((branches) => branches.join("|")),
  term: fc.oneof(
    { maxDepth: 3 },
    fc.tuple(fc.constantFrom("a", "b", "A", "-", ".", "[ab]", "[^a]", "\\w", "\\x61", "]"), tie("times")),
    fc.tuple(fc.constantFrom("^", "$", "\\b", "\\B")),
    fc.tuple(
      fc.constantFrom("(", "(?:", "(?=", "(?!", "(?i:", "(?-i:"),
      tie("pattern"),
      fc.constant(")"),
      tie("times"),
    ),
    fc.tuple(fc.constantFrom("(?<=", "(?<!"), tie("pattern"), fc.constant(").*")),
  ).map((parts) => parts.join("")),
  times: fc.constantFrom("", "", "*", "+", "?", "*?", "{0}", "{2}", "{1,2}", "{2,}"),
}));

Deno.test("the automaton matches what RegExp matches", async () => {
  const names = fc.array(fc.string({ unit: fc.constantFrom(..."ab-"), maxLength: 4 }), { minLength: 10 });
  let matched = 0;
  await holdsFor(1000, pattern, fc.boolean(), names, (source, ignoreCase, names) => {
    const [automaton, regExp] = [
      new Automaton(source, ignoreCase),
      new RegExp(`^(?:${source})$`, ignoreCase ? "i" : ""),
    ];
    for (const name of names) assert.equal(automaton.matches(name), regExp.test(name), name);
    matched += Number(names.some((name) => name !== "" && regExp.test(name)));
  });
  assert.ok(matched > 200, `Only ${matched} patterns matched a name`);
});
