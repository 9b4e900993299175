import assert from "node:assert/strict";
import { MIRROR_LABEL } from "../../../src/api/annotations/mirror.ts";
import { search } from "../../../src/query/search.ts";

const object = (namespace, name, labels = {}) => ({ metadata: { namespace, name, labels } });
const copies = Array.from({ length: 100 }, (_, at) => object(`tenant-${at}`, "db", { [MIRROR_LABEL]: "true" }));
const OBJECTS = [["Secret", [...copies, object("shop", "db-admin"), object("shop", "db")]], ["Deployment", [
  object("shop", "web"),
]]];

for (
  const [text, wanted] of [
    ["db", ["shop/db", "shop/db-admin", "tenant-0/db"]],
    ["shop/db", ["shop/db", "shop/db-admin"]],
    ["tenant-99", ["tenant-99/db"]],
    ["we", ["shop/web"]],
    [".*", []],
  ]
) {
  Deno.test(`a search for "${text}" finds ${wanted.join(", ") || "nothing"}`, () => {
    assert.deepEqual(search(OBJECTS, text, 3).map(({ namespace, name }) => `${namespace}/${name}`), wanted);
  });
}
