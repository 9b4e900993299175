import assert from "node:assert/strict";
import { LAST_GOOD } from "../../../src/api/annotations/staging.ts";
import { isObjectName } from "../../../src/api/names.ts";
import { DigestKey } from "../../../src/model/keyring.ts";
import { keeping, lastGoodRef, openLastGood, sourceKeptBy } from "../../../src/model/staging/last_good.ts";
import { parseContent } from "../../../src/runtime/cache/fingerprint.ts";

const KEY = new DigestKey("the key of this installation");
const SOURCE = { kind: "Secret", namespace: "platform", name: "db" };
const contentOf = (data) => parseContent({ metadata: {}, type: "kubernetes.io/basic-auth", data }).fingerprint;
const GOOD = contentOf({ password: "b25l" });

function keeperOf(source, edit = (text) => text) {
  const { annotations } = keeping(source, GOOD, undefined, { since: "noon", rotation: 3 }, KEY).metadata;
  return {
    ref: lastGoodRef(source),
    object: { metadata: { annotations: { [LAST_GOOD]: edit(annotations[LAST_GOOD]) } } },
  };
}

Deno.test("a last good value opens with its source's type, and not once anything about it has changed", () => {
  const keeper = keeperOf(SOURCE);
  assert.equal(openLastGood(keeper, { ...GOOD, type: "Opaque" }, KEY).content.type, "kubernetes.io/basic-auth");
  const changed = {
    "a value": [keeper, contentOf({ password: "dHdv" }), KEY],
    "a key more": [keeper, contentOf({ password: "b25l", more: "" }), KEY],
    "the digest key": [keeper, GOOD, new DigestKey("the key of another one")],
    "its namespace": [{ ...keeper, ref: { ...keeper.ref, namespace: "shop" } }, GOOD, KEY],
    "its name": [{ ...keeper, ref: lastGoodRef({ ...SOURCE, name: "other" }) }, GOOD, KEY],
    "its rotation": [keeperOf(SOURCE, (text) => text.replace('"rotation":3', '"rotation":4')), GOOD, KEY],
    "its type": [keeperOf(SOURCE, (text) => text.replace("basic-auth", "tls")), GOOD, KEY],
    "its record": [keeperOf(SOURCE, (text) => text.slice(1)), GOOD, KEY],
  };
  for (const [what, args] of Object.entries(changed)) assert.equal(openLastGood(...args), undefined, what);
});

Deno.test("every source has a valid name of its own for its last good value, which leads back to it", () => {
  const names = ["db", "a".repeat(200), "a".repeat(252) + "b", "a".repeat(253), `${"a".repeat(199)}.${"b".repeat(53)}`];
  const keepers = names.map((name) => keeperOf({ ...SOURCE, name }));
  assert.equal(new Set(keepers.map(({ ref }) => ref.name)).size, names.length);
  assert.ok(keepers.every(({ ref }) => isObjectName(ref.name)));
  assert.deepEqual(keepers.map((keeper) => sourceKeptBy(keeper).name), names);
});
