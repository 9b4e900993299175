import assert from "node:assert/strict";
import { painter } from "../../../src/cli/render/paint.ts";
import { renderPlan } from "../../../src/cli/render/plan.ts";
import { PlannedChanges } from "../../../src/query/plan/changes.ts";
import { notesOf } from "../../../src/query/plan/notes.ts";

const db = (namespace) => ({ kind: "Secret", namespace, name: "db" });
const note = (state, reason, message, more = {}) => ({ ...db("b"), state, reason, message, ...more });
const creating = (namespace) => ({ ...db(namespace), action: "create", detail: "sets password" });

for (
  const [what, changes, notes, expected] of [
    ["nothing", [], [], ["Nothing to do."]],
    ["changes, by action", [{ ...db("c"), action: "delete", detail: "unwanted" }, creating("b")], [], [
      "Create (1)",
      "  + Secret b/db: sets password",
      "",
      "Delete (1)",
      "  - Secret c/db: unwanted",
      "",
      "Plan: 1 to create, 1 to delete. Nothing was written.",
    ]],
    ["many alike", [..."abcdefg"].map(creating), [], [
      "Create (7)",
      "  + Secret db in a, b, c, d, e and 2 more: sets password",
      "",
      "Plan: 7 to create. Nothing was written.",
    ]],
    ["notes, most urgent first and with no control character", [], [
      note("Current", "BehavesDifferently", "odd\u001b[2J\ntext"),
      note("Blocked", "NameClash", "Secret b/db exists", { source: db("a") }),
    ], [
      "Clashes (1)",
      "  ! Secret b/db exists (source: Secret a/db)",
      "",
      "Behaves differently (1)",
      "  ! Secret b/db: odd [2J text",
      "",
      "Nothing to do.",
    ]],
  ]
) {
  Deno.test(`a plan of ${what}`, () =>
    assert.deepEqual(renderPlan({ changes, notes, flags: [] }, { paint: painter() }).split("\n"), expected));
}

Deno.test("the flags of a plan can be pasted into a shell, whatever the cluster put into them", () => {
  const flags = ["--csi", "--namespace-selector=a in (b)", "--x=it's $(id)\n"];
  assert.deepEqual(renderPlan({ changes: [], notes: [], flags }, { paint: painter() }).split("\n").slice(1, 4), [
    "  --csi",
    "  '--namespace-selector=a in (b)'",
    String.raw`  '--x=it'\''s $(id) '`,
  ]);
});

Deno.test("on a terminal, titles are bold and signs are coloured", () => {
  const text = renderPlan({ changes: [creating("b")], notes: [], flags: [] }, { paint: painter(true) });
  assert.ok(text.startsWith("\x1b[1mCreate (1)\x1b[0m\n  \x1b[32m+\x1b[0m Secret b/db"));
});

Deno.test("a plan has each of an object's changes once, and only what is still postponed at the end", () => {
  const planned = new PlannedChanges();
  const change = (action, detail) => ({ action, object: db("b"), detail });
  planned.postpone("workload", "web", [change("restart", "too soon")]);
  planned.apply("certificate", change("update", "annotates"));
  for (const detail of ["sets password", "sets user", "sets password"]) {
    planned.apply("mirror", change("update", detail));
  }
  planned.postpone("workload", "web", undefined);
  planned.postpone("workload", "stages", [change("restart", "later")]);
  const { changes, conditions } = planned.finish([
    { object: db("b"), reason: "RestartDue", awaitsChange: true },
    { object: db("b"), reason: "BehavesDifferently" },
  ]);
  assert.deepEqual(changes.map(({ detail }) => detail), ["annotates", "sets password", "sets user", "later"]);
  assert.deepEqual(conditions.map(({ reason }) => reason), ["BehavesDifferently"]);
});

Deno.test("a plan restarts a workload once, and names every cause", () => {
  const planned = new PlannedChanges();
  const restart = (name, detail) => ({
    action: "restart",
    object: { kind: "Deployment", namespace: "b", name },
    detail,
  });
  planned.apply("workload", restart("web", "Secret api changed"));
  planned.apply("workload", restart("cron", "Secret api changed"));
  planned.apply("workload", restart("web", "Secret db changed"));
  planned.postpone("workload", "stages", [restart("cron", "Secret db changed; in a later stage")]);
  assert.deepEqual(planned.finish([]).changes.map(({ name, detail }) => [name, detail]), [
    ["web", "Secret api changed; Secret db changed"],
    ["cron", "Secret api changed; Secret db changed; in a later stage"],
  ]);
});

for (
  const [what, conditions, sources] of [
    ["said of an object and against its source is noted once", [{ source: db("a") }, {}], ["itself"]],
    ["that two controllers find is noted once", [{ controller: "mirror" }, { controller: "workload" }], ["itself"]],
    ["with each of two sources is noted for both", ["a", "c", "a"].map((at) => ({ source: db(at) })), ["a", "c"]],
    ["that holds up no rotation is noted all the same", [{ advisory: "unhealthy" }], ["itself"]],
    ["of what keywake does not manage is left out", [{ advisory: "unmanaged" }], []],
  ]
) {
  Deno.test(`a problem ${what}`, () => {
    const notes = notesOf(
      conditions.map((more) => ({ object: db("b"), state: "Blocked", message: "Bad", ...more })),
    );
    assert.deepEqual(notes.map(({ source }) => source?.namespace ?? "itself"), sources);
  });
}

Deno.test("a plan that needs a flag does not end as if all were done", () => {
  const text = renderPlan({ changes: [], notes: [], flags: ["--csi"] }, { paint: painter() });
  assert.match(text, /--csi\n\nNothing to do without those flags\.$/);
});
