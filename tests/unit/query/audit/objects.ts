import { CONFIG_MAP, SECRET } from "../../../../src/api/kinds/core.ts";
import { contentOf } from "../../../../src/query/audit/content.ts";
import { timestampAt } from "../../../../src/query/audit/schema.ts";

/**
 * `content("a/db", { key: "text" }, { at, writes, annotations })`. It is created at the second `at`, and each write is
 * `[manager, second, ...keys]`. By default its creator owns every key.
 */
export function content(place, data, { at = 100, writes, isConfigMap, immutable, ...metadata } = {}) {
  const [namespace, name] = place.split("/");
  const managedFields = (writes ?? [["creator", at, ...Object.keys(data)]]).map(([manager, second, ...keys]) => ({
    manager,
    time: timestampAt(second),
    fieldsV1: { "f:data": Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
  }));
  const identity = { namespace, name, uid: place, resourceVersion: "1", creationTimestamp: timestampAt(at) };
  const encoded = Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));
  const raw = { metadata: { ...identity, managedFields, ...metadata }, data: isConfigMap ? data : encoded, immutable };
  return contentOf(isConfigMap ? CONFIG_MAP : SECRET, raw);
}
