import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { WORKLOAD_KINDS } from "../../../src/api/kinds/workloads.ts";
import { refOf } from "../../../src/api/ref.ts";
import { searchAmong } from "../../../src/query/search.ts";

const copies = Array.from({ length: 100 }, (_, at) => ({ ...refOf(`Secret/tenant-${at}/db`), isCopy: true }));
const others = [
  "Secret/shop/a-db",
  "Secret/shop/db-admin",
  "Secret/shop/db",
  "Deployment/shop/web",
  "Secret/deploy/web",
];
const search = (query) =>
  searchAmong([...copies, ...others.map(refOf)], [SECRET, ...WORKLOAD_KINDS], {
    text: "",
    offset: 0,
    limit: 4,
    ...query,
  });

for (
  const [query, wanted, more = 0] of [
    [{ text: "db" }, ["shop/db", "shop/db-admin", "shop/a-db", "tenant-0/db"], 99],
    [{ text: "db", offset: 102 }, ["tenant-99/db"]],
    [{ text: "shop/db" }, ["shop/db", "shop/db-admin"]],
    [{ text: "tenant-99" }, ["tenant-99/db"]],
    [{ text: "secrets/web" }, ["deploy/web"]],
    [{ text: "deploy/web" }, ["shop/web", "deploy/web"]],
    [{ text: "secret/shop/db-" }, ["shop/db-admin"]],
    [{ text: "sh", namespace: "shop" }, []],
    [{ kind: SECRET, namespace: "shop" }, ["shop/a-db", "shop/db", "shop/db-admin"]],
    [{ text: ".*" }, []],
  ]
) {
  const asked = JSON.stringify({ ...query, kind: query.kind?.kind });
  Deno.test(`a search for ${asked} finds ${wanted.join(", ") || "nothing"}`, () => {
    const found = search(query);
    assert.deepEqual([found.objects.map(({ namespace, name }) => `${namespace}/${name}`), found.more], [wanted, more]);
  });
}
