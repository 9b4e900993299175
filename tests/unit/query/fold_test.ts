import assert from "node:assert/strict";
import * as fc from "fast-check";
import { painter } from "../../../src/cli/render/paint.ts";
import { renderBar, renderItems, renderStatus, renderTrace } from "../../../src/cli/render/trace.ts";
import { fold, foldItems } from "../../../src/query/fold.ts";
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

for (
  const [name, messageOf, wanted] of [
    ["pod names", (at) => `Pod web-${at}x, web-b and ${at} more: app exited with 1; see its logs`, [8]],
    ["their own copies", (at) => `It waits for Secret n${at}/db`, [8]],
    ["exit codes", (at) => `Pod web-${at}x: app exited with ${at < 4 ? 1 : 137}`, [4, 4]],
    ["the Secret that they miss", (at) => `Secret db${at % 2} does not exist`, [4, 4]],
  ]
) {
  Deno.test(`workloads whose messages differ in ${name} fold into ${wanted.join(" and ")}`, () => {
    const items = times(8, (at) => ({ ...node(`n${at}`, "web", "Blocked"), message: messageOf(at) }));
    assert.deepEqual(foldItems(items).map(({ count }) => count), wanted);
  });
}

Deno.test("a fold gives no member's cause or source for all, and names as many members as asked for", () => {
  const items = times(
    40,
    (at) => ({ ...node("a", `web${at}`), message: `Lacks db${at}`, source: node("a", `db${at}`) }),
  );
  const { count, message, source, members } = foldItems(items, Infinity).find(({ count }) => count);
  assert.deepEqual([count, members.length, source], [29, 29, undefined]);
  assert.match(message, /causes differ/);
  assert.deepEqual(members.at(-1), { namespace: "a", name: "web39", message: "Lacks db39" });
});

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
  assert.deepEqual(renderItems([item], { paint: painter() }), ["Secret a/db  Blocked  Odd: one [2J two"]);
});

Deno.test("the bar is full only when nothing is outstanding, and names what is", () => {
  const outstanding = [{ ...node("a", "db", "Pending"), reason: "Changing" }];
  const bar = renderBar({ counts: { Current: 4999, Pending: 1, Blocked: 0 }, outstanding });
  assert.match(bar, /^█+░ 4999\/5000 {2}Secret a\/db: Changing$/);
});

Deno.test("the terminal shows every pod under its workload, even among workloads that would fold", () => {
  const since = "2026-01-02T03:04:05Z";
  const pods = [
    { name: "web-1", reason: "OtherValue", terminating: true, since },
    { name: "web-2", reason: "Unproven", terminating: false, since },
  ];
  const unproven = { kind: "Deployment", reason: "Unproven", message: "Too old", advisory: "unproven" };
  const workloads = times(
    6,
    (at) => ({ ...node(`n${at}`, "web", "Pending"), ...unproven, pods: at < 2 ? pods : undefined }),
  );
  const trace = { sources: [], counts: { Current: 1 }, object: node("a", "db", "Current", workloads) };
  assert.deepEqual(renderTrace(trace, { paint: painter() }).split("\n"), [
    "Secret a/db  Current",
    ...["n0", "n1"].flatMap((namespace) => [
      `├─ Deployment ${namespace}/web  Unproven  Too old`,
      `│  ├─ Pod web-1  On another value since ${since} (terminating)`,
      `│  └─ Pod web-2  Unproven since ${since}`,
    ]),
    "└─ 4 × Deployment web in n2, n3, n4, …  Unproven  Too old",
    "",
    "1 Current",
  ]);
});

Deno.test("a trace and the status end with their age if they are out of date", () => {
  const stale = { since: "2026-01-02T03:04:05Z", seconds: 100, message: "It was 1m40s ago" };
  const answer = { sources: [], object: node("a", "db"), items: [], counts: { Current: 1 }, stale };
  for (const render of [renderTrace, renderStatus]) {
    assert.deepEqual(render(answer, { paint: painter() }).split("\n").slice(-2), [
      "1 Current, as of 2026-01-02T03:04:05Z",
      "Out of date: It was 1m40s ago",
    ]);
  }
});
