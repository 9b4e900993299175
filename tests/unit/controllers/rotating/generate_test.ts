import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { ROTATING_SECRET } from "../../../../src/api/resources/rotating_secret.ts";
import { nextValues } from "../../../../src/controllers/rotating/generate.ts";

const metadata = { namespace: "a", name: "db", uid: "1", resourceVersion: "1" };
const resourceOf = (spec) => transform(ROTATING_SECRET, { metadata, spec: { generate: { password: {} }, ...spec } });
const drawn = (password) => atob(nextValues(resourceOf({ generate: { password } }).spec, {}).password);

for (
  const [generator, pattern] of [
    [{}, /^[A-Za-z0-9]{32}$/],
    [{ length: 8, encoding: " HEX\n" }, /^[\da-f]{16}$/],
    [{ encoding: "base64" }, /^[A-Za-z0-9+/]{43}=$/],
    [{ encoding: "base64url" }, /^[-\w]{43}$/],
  ]
) Deno.test(`${JSON.stringify(generator)} gives ${pattern}`, () => assert.match(drawn(generator), pattern));

Deno.test("ranges stand for their characters, and each is drawn", () => {
  const alphabet = (characters) => [...new Set(drawn({ length: 4096, characters }))].sort().join("");
  assert.equal(alphabet("a-dX-Z0-2"), "012XYZabcd");
  assert.equal(alphabet("-_.a-Z\n"), "-.Z_a");
});

Deno.test("a new value always differs from the present one", () => {
  const { spec } = resourceOf({ generate: { pin: { length: 8, characters: "01" } } });
  const present = { pin: btoa("00000000") };
  for (let round = 0; round < 5000; round++) assert.notEqual(nextValues(spec, present).pin, present.pin);
});

Deno.test("values take turns, and after one that is not listed comes the first", () => {
  const { spec } = resourceOf({ alternate: { user: ["a", "b ", "c"] } });
  const after = (user) => atob(nextValues(spec, user ? { user: btoa(user) } : {}).user);
  assert.deepEqual([undefined, "a", "a\r\n", "b", "c", "legacy"].map(after), ["a", "b", "b", "c", "a", "a"]);
});

for (
  const [spec, problem] of [
    [{ generate: {} }, /generate is empty/],
    [{ generate: { a: { characters: "z-a" } } }, /runs backwards/],
    [{ generate: { a: { characters: "aaa" } } }, /at least two/],
    [{ generate: { a: { characters: "ab", encoding: "hex" } } }, /either characters or encoding/],
    [{ generate: { "a.b": {}, "A-b": {} } }, /could not tell "a.b" from "A-b"/],
    [{ generate: { "key.next": {} } }, /announced key/],
    [{ alternate: { password: ["a", "b"] } }, /in both/],
    [{ alternate: { user: ["a", "a "] } }, /twice/],
    [{ schedule: "monthly" }, /is no schedule/],
    [{ schedule: "TZ=UTC 0 4 * * *" }, /give that in timeZone/],
    [{ timeZone: "Berlin" }, /spec.timeZone: "Berlin" is unknown/],
    [{ overlap: "10" }, /spec.overlap: "10" is not a duration/],
  ]
) Deno.test(`a spec is refused with ${problem}`, () => assert.match(resourceOf(spec).problem, problem));
