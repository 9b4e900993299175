import assert from "node:assert/strict";
import { compareCopies } from "../../../../src/query/audit/copies.ts";
import { Inventory } from "../../../../src/query/audit/inventory.ts";
import { briefly } from "../../../support/audit.ts";
import { native } from "../../../support/objects.ts";
import { content } from "./objects.ts";

const [X, Y, Z, W] = [..."xyzw"].map((letter) => letter.repeat(12));
const ISSUED = { annotations: { "cert-manager.io/certificate-name": "web" } };
const CLONED = { ...ISSUED, writes: [["kubectl-client-side-apply", 100, "p"]] };
const MAP = { isConfigMap: true };
const marked = (annotations) => ({ annotations: native(annotations) });

function compare(objects, mayPull = () => true) {
  const inventory = new Inventory();
  for (const each of objects.map((args) => content(...args))) {
    inventory.add(each, each.keys.map((key) => inventory.digest(each.valueOf(key))));
  }
  return compareCopies(inventory.held, mayPull);
}

for (
  const [name, objects, wanted] of [
    ["one value under other names and keys", [["a/s", { p: X }], ["b/t", { q: X }]], ["copied a/s b/t [p]"]],
    ["a short value", [["a/s", { p: X.slice(1) }], ["b/s", { p: X.slice(1) }]], []],
    ["a pasted newline", [["a/s", { p: X }], ["b/t", { p: `${X}\n` }]], ["copied a/s b/t [p]"]],
    ["CRLF", [["a/s", { p: `${X}\n${Y}` }], ["b/t", { p: `${X}\r\n${Y}` }]], ["copied a/s b/t [p]"]],
    [
      "a short value that the commands would overwrite",
      [["a/s", { p: X, u: "1" }], ["b/s", { p: X, u: "1" }], ["c/s", { p: Y, u: "2" }]],
      ["copied a/s b/s [p]", "drifted a/s c/s [p,u]"],
    ],
    [
      "a mirror with a short value",
      [["a/s", { p: "1" }, marked({ "allow-pull": "b" })], ["b/s", { p: "2" }, marked({ "mirror-from": "a/s" })]],
      ["drifted a/s b/s [p]"],
    ],
    ["one namespace", [["a/s", { p: X }], ["a/t", { p: X }]], []],
    ["the older is the source", [["a/s", { p: X }, { at: 200 }], ["b/s", { p: X }]], ["copied b/s a/s [p]"]],
    ["a common CA", [["a/s", { "ca.crt": X, "p": Y }], ["b/s", { "ca.crt": X, "p": Z }]], []],
    ["a CA alone", [["a/s", { "ca.crt": X }], ["b/s", { "ca.crt": X }]], ["copied a/s b/s [ca.crt]"]],
    ["two that controllers fill", [["a/s", { p: X }, ISSUED], ["b/s", { p: X }, ISSUED]], []],
    ["a clone of an issued one", [["a/s", { p: X }, CLONED], ["b/s", { p: X }, ISSUED]], ["copied b/s a/s [p]"]],
    ["a clone after a renewal", [["a/s", { p: X }, CLONED], ["b/s", { p: Y }, ISSUED]], ["drifted b/s a/s [p]"]],
    ["a value for each namespace", [["a/s", { p: X }], ["b/s", { p: Y }]], []],
    [
      "and a host that all have",
      [["a/s", { h: W, p: X }], ["b/s", { h: W, p: Y }], ["c/s", { h: W, p: Z }]],
      ["copied a/s b/s c/s [h]"],
    ],
    [
      "two with half in common",
      [["a/s", { h: W, p: X }], ["b/s", { h: W, p: Y }, { at: 200 }]],
      ["drifted b/s a/s [p]"],
    ],
    [
      "a majority, and a stranger of that name",
      [["a/s", { p: X }], ["b/s", { p: X }], ["c/s", { p: Y }], ["d/s", { other: Z }]],
      ["copied a/s b/s [p]", "drifted a/s c/s [p]"],
    ],
    [
      "two equal ones among many",
      [["a/s", { p: X }], ["b/s", { p: X }], ["c/s", { p: Y }], ["d/s", { p: Z }], ["e/s", { p: W }]],
      ["copied a/s b/s [p]"],
    ],
    ["a difference in a short value", [["a/s", { p: X, n: "1" }], ["b/s", { p: X, n: "2" }]], ["copied a/s b/s [p]"]],
    ["equal ConfigMaps", [["a/s", { p: X }, MAP], ["b/s", { p: X }, MAP]], ["copied a/s b/s [p]"]],
    ["ConfigMaps with a setting in common", [["a/s", { h: W, p: X }, MAP], ["b/s", { h: W, p: Y }, MAP]], []],
    [
      "a mirror with a key of its own",
      [["a/s", { p: X, q: Y }, marked({ "mirror-keys": "p" })], [
        "b/s",
        { p: X, q: Z },
        marked({ "mirror-from": "a/s" }),
      ]],
      [],
    ],
  ]
) {
  Deno.test(`copies: ${name}`, () => assert.deepEqual(briefly({ findings: compare(objects) }), wanted));
}

const [ALLOW, PULL] = ["a s allow-pull='b'", "b s mirror-from=a/s"];

for (
  const [name, objects, wanted, mayPull] of [
    ["equal objects", [["a/s", { p: X }], ["b/s", { p: X }]], [ALLOW, PULL]],
    [
      "a key that the copy lacks stays at home, short or not",
      [["a/s", { p: X, pin: "1" }], ["b/s", { p: X }]],
      [`${ALLOW} mirror-keys=p`, PULL],
    ],
    [
      "a list of pullers is added to",
      [["a/s", { p: X }, marked({ "allow-pull": "team-*" })], ["b/s", { p: X }]],
      ["a s --overwrite allow-pull='team-*,b'", PULL],
    ],
    [
      "a drifted copy does not take the others' permission",
      [["a/s", { p: X }], ["b/s", { p: X }], ["c/s", { p: Y }]],
      [ALLOW, PULL, "a s --overwrite allow-pull='b,c'", "c s mirror-from=a/s"],
    ],
    ["an object is in one plan", [["a/s", { p: X, q: Y }], ["b/u", { p: X }], ["c/t", { q: Y }], ["d/t", { q: Y }]], [
      `${ALLOW} mirror-keys=p`,
      "b u mirror-from=a/s",
    ]],
    [
      "a source's other copies lose no key",
      [["a/s", { p: X, q: Y }, marked({ "mirror-to": "z" })], ["b/s", { p: X }]],
      [],
    ],
    [
      "a drifted copy would pass the value on",
      [["a/s", { p: X }], ["b/s", { p: X }], ["c/s", { p: Y }, marked({ "mirror-to": "z" })]],
      [ALLOW, PULL],
    ],
    ["an excluded namespace", [["a/s", { p: X }, marked({ "allow-pull": "*,!b" })], ["b/s", { p: X }]], []],
    ["a pull would change the white space", [["a/s", { p: X }], ["b/s", { p: `${X}\n` }]], []],
    ["another key", [["a/s", { p: X }], ["b/s", { q: X }]], []],
    ["an immutable copy", [["a/s", { p: X }], ["b/s", { p: X }, { immutable: true }]], []],
    ["a namespace that refuses", [["a/s", { p: X }], ["b/s", { p: X }]], [], () => false],
  ]
) {
  Deno.test(`annotations for copies: ${name}`, () => {
    const findings = compare(objects, mayPull);
    assert.ok(findings.length > 0);
    const commands = findings.flatMap(({ fix = [] }) => fix);
    assert.deepEqual(commands.map((each) => each.replace(/kubectl -n |annotate secret |keywake.dev\//g, "")), wanted);
  });
}

Deno.test("digests are keyed, so that two audits have none in common", () => {
  assert.notEqual(new Inventory().digest(X), new Inventory().digest(X));
});
