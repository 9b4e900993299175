import assert from "node:assert/strict";
import * as fc from "fast-check";
import { painter } from "../../../src/cli/render/paint.ts";
import { renderBar, renderItems } from "../../../src/cli/render/trace.ts";
import { fold } from "../../../src/query/fold.ts";
import { holdsFor } from "../../support/property.ts";

const node = (namespace, name, state = "Current", dependents = []) => ({
  kind: "Secret",
  namespace,
  name,
  state,
  dependents,
});
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const lines = (dependents) =>
  fold(node("a", "db", "Current", dependents)).dependents.map(({ count = 1, name, state }) =>
    `${count} ${name} ${state}`
  );

for (
  const [name, dependents, wanted] of [
    ["three copies stay apart", times(3, (at) => node(`n${at}`, "db")), times(3, () => "1 db Current")],
    ["four become one line", times(4, (at) => node(`n${at}`, "db")), ["4 db Current"]],
    [
      "the one that is blocked stands out, first",
      times(5000, (at) => node(`n${at}`, "db", at === 77 ? "Blocked" : "Current")),
      ["1 db Blocked", "4999 db Current"],
    ],
  ]
) Deno.test(`in a fold, ${name}`, () => assert.deepEqual(lines(dependents), wanted));

Deno.test("a fold is short however the names are spread", () => {
  for (const names of [13, 1000, 5000]) {
    assert.equal(lines(times(5000, (at) => node(`n${at}`, `db${at % names}`))).length, 12);
  }
});

Deno.test("a fold loses no object, and changes no object's state or depth", async () => {
  const states = fc.constantFrom("Current", "Pending", "Blocked");
  const level = (below) =>
    fc.array(fc.tuple(fc.nat(15), states, below), { maxLength: 60, size: "max" })
      .map((all) => all.map(([name, state, dependents], at) => node(`n${at}`, `db${name}`, state, dependents)));
  const census = ({ count = 1, state, dependents }, depth = 0): string[] => [
    ...Array(count).fill(`${depth} ${state}`),
    ...dependents.flatMap((each) => census(each, depth + 1)),
  ];
  await holdsFor(30, level(level(fc.constant([]))), (dependents) => {
    const root = node("a", "db", "Current", dependents);
    assert.deepEqual(census(fold(root)).sort(), census(root).sort());
  });
});

Deno.test("a message from the cluster cannot steer the terminal", () => {
  const item = { ...node("a", "db", "Blocked"), reason: "Odd", message: "one\x1b[2J\ntwo" };
  assert.deepEqual(renderItems([item], painter()), ["Secret a/db  Blocked  Odd: one [2J two"]);
});

Deno.test("the bar is full only when nothing is outstanding, and names what is", () => {
  const outstanding = [{ ...node("a", "db", "Pending"), reason: "Changing" }];
  const bar = renderBar({ counts: { Current: 4999, Pending: 1, Blocked: 0 }, outstanding });
  assert.match(bar, /^█+░ 4999\/5000 {2}Secret a\/db: Changing$/);
});
