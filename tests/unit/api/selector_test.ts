import assert from "node:assert/strict";
import * as fc from "fast-check";
import { LONGEST_SELECTOR, parseSelector } from "../../../src/api/selector.ts";
import { holds } from "../../support/property.ts";

const key = fc.constantFrom("env", "example.com/tier", "constructor");
const value = fc.constantFrom("a", "B", "c-1");
const gap = fc.constantFrom("", " ", "  ");
const own = (labels, name) => Object.hasOwn(labels, name) ? labels[name] : undefined;

const term = fc.tuple(key, value, value, gap).chain(([k, x, y, _]) =>
  fc.constantFrom(
    [k, (labels) => own(labels, k) !== undefined],
    [`!${_}${k}`, (labels) => own(labels, k) === undefined],
    [`${k}${_}=${_}${x}`, (labels) => own(labels, k) === x],
    [`${k}${_}==${_}${x}`, (labels) => own(labels, k) === x],
    [`${k}${_}!=${_}${x}`, (labels) => own(labels, k) !== x],
    [`${k} in${_}(${x},${_}${y})`, (labels) => [x, y].includes(own(labels, k))],
    [`${k} notin${_}(${x},${_}${y})`, (labels) => ![x, y].includes(own(labels, k))],
  )
);

Deno.test("a selector holds when each of its terms does, however they are separated", async () => {
  await holds(
    fc.array(term, { minLength: 1 }),
    fc.constantFrom(",", ", ", "\n", ",\r\n"),
    fc.dictionary(key, value),
    (terms, between, labels) => {
      const selector = parseSelector(terms.map(([text]) => text).join(between) + between);
      assert.equal(selector(labels), terms.every(([, test]) => test(labels)));
    },
  );
});

Deno.test("blank text matches all, and separators alone are refused", () => {
  for (const text of ["", " ", "\n"]) assert.ok(parseSelector(text)({}));
  for (const text of [",", " , ", ",,", "\n,\r\n"]) assert.throws(() => parseSelector(text), /commas but no term/);
});

Deno.test("numbers can be compared", () => {
  assert.deepEqual([{ n: "10" }, { n: "9" }, { n: "x" }, {}].map(parseSelector("n > 9")), [true, false, false, false]);
  const large = ["9007199254740992", "9007199254740993", "9223372036854775807", "9223372036854775808"];
  assert.deepEqual(large.map((n) => parseSelector("n>9007199254740992")({ n })), [false, true, true, false]);
});

for (const text of ["env: prod", "env=prod tier=web", "env in prod", "env in (a", "=a", "env=a*", "n>x"]) {
  Deno.test(`the selector ${text} is refused with an example`, () =>
    assert.throws(() => parseSelector(text), /env=prod, tier in/));
}

Deno.test("keys and values obey the API server's rules for labels", () => {
  const [name, prefix] = ["a".repeat(63), "b".repeat(253)];
  assert.ok(parseSelector(`${prefix}/${name}=${name}`)({ [`${prefix}/${name}`]: name }));
  for (const text of [`${name}a`, `a=${name}a`, `${prefix}b/a`, "a..b/c", "a-/c", "A.b/c", "a/b/c", "/a", "a/"]) {
    assert.throws(() => parseSelector(text), /not a label selector/, text);
  }
});

Deno.test("a selector at the limit works, and a longer one is refused", () => {
  assert.ok(parseSelector("a=b".padEnd(LONGEST_SELECTOR, ","))({ a: "b" }));
  for (const length of [LONGEST_SELECTOR + 1, 250_000]) {
    assert.throws(() => parseSelector("a=b".padEnd(length, ",")), /4096 characters/);
  }
});
