import assert from "node:assert/strict";
import { copy, loadMirror, ONE, own, source, TARGET } from "../../../support/mirrors.ts";
import { native, reflector, replicator } from "../../../support/objects.ts";

const TO_C = source(native({ "mirror-to": "c" }));
const PULLABLE = source(native({ "allow-pull": "b" }));
const FROM_A = native({ "mirror-from": "a/db" });
const UID = "Secret/a/db";
const LATER = { creationTimestamp: "2026-01-01T00:00:00Z" };
const pulled = (record = {}) =>
  copy({
    annotations: FROM_A,
    labels: native({ mirror: "pull" }),
    record: { role: "pull", sourceUid: undefined, onDelete: "keep", keys: ["password"], ...record },
  });
const forged = (record = {}, more = {}) => copy({ record: { sourceUid: "guess", ...record }, ...more });

for (
  const [what, objects, unshared] of [
    ["an allowed pull", [PULLABLE, own(FROM_A)], undefined],
    ["a refused pull where the source pushes", [source(), own(FROM_A)], undefined],
    ["a refused pull", [TO_C, own(FROM_A)], "never"],
    ["a refused pull of Reflector's", [TO_C, own(reflector({ reflects: "a/db" }))], "never"],
    ["a refused pull of replicator's", [TO_C, own(replicator({ "replicate-from": "a/db" }))], "never"],
    ["a refused pull with a misspelt key", [TO_C, own({ ...FROM_A, ...native({ hodl: "true" }) })], "never"],
    ["a refused pull that pushes", [TO_C, own({ ...FROM_A, ...native({ "mirror-to": "nowhere" }) })], "never"],
    ["a refused pull that was filled from elsewhere", [TO_C, pulled({ source: "c/db" })], "never"],
    ["a refused pull with a record", [TO_C, pulled()], "claims"],
    ["a refused pull with a wrong UID", [TO_C, pulled({ pulledUid: "guess" })], "claims"],
    ["a refused pull that Reflector filled", [
      TO_C,
      own(reflector({ "reflects": "a/db", "reflected-version": "1" })),
    ], "claims"],
    ["a refused pull with the source's UID", [TO_C, pulled({ pulledUid: UID })], "before"],
    ["a copy that is no longer wanted", [TO_C, copy()], undefined],
    ["a copy of an earlier source of that name", [source({}), forged()], undefined],
    ["a copy that is younger than the source", [source({}), forged({}, { metadata: LATER })], "claims"],
    ["a forged copy", [TO_C, forged()], "claims"],
    ["a forged copy of an unknown dialect", [TO_C, forged({ dialect: "other" })], "claims"],
    ["a forged copy that asks to be kept", [source({}), forged({ onDelete: "keep" })], "claims"],
    ["a forged copy with a finalizer", [source({}), forged({}, { metadata: { finalizers: ["x/y"] } })], "claims"],
  ]
) {
  Deno.test(`${what} is ${unshared ? `unshared: ${unshared}` : "in its source's chain"}`, async () => {
    const { advance, reads } = await loadMirror(objects);
    const links = (await advance(TARGET)).conditions.filter(({ source }) => source);
    assert.deepEqual(links.map((link) => link.unshared), [unshared]);
    if (unshared === "never") assert.deepEqual(reads, []);
  });
}

Deno.test("an earlier release's pull target gets its proof with the next value, and not before", async () => {
  const { advance, apply, put, server } = await loadMirror([PULLABLE, pulled()]);
  assert.deepEqual((await advance(TARGET)).changes, []);
  put({ ...PULLABLE, data: { password: `not ${ONE.password}` } });
  await apply((await advance(TARGET)).changes[0]);
  assert.equal(JSON.parse(server.get(TARGET).metadata.annotations["keywake.dev/mirrored"]).pulledUid, UID);
  assert.deepEqual((await advance(TARGET)).changes, []);
});
