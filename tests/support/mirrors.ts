// Manifests for the mirror controller's unit tests. The source is Secret a/db, and the target is Secret b/db.
import { parseNameFilter } from "../../src/api/names.ts";
import { mirror } from "../../src/controllers/mirror/controller.ts";
import { merged } from "../../src/kube/merge_patch.ts";
import { loadReconciler } from "./caches.ts";
import { native, secret } from "./objects.ts";

export const TARGET = "Secret/b/db";
export const GRACE = 60_000;
export const ONE = { password: "one" };
export const TO_B = native({ "mirror-to": "b" });

export const namespace = (name, metadata = {}) => ({ kind: "Namespace", metadata: { name, ...metadata } });

export const source = (annotations = TO_B, { data = ONE, namespace = "a", ...more } = {}) =>
  secret(namespace, "db", data, { annotations, ...more });

/** The user's own object at the target. */
export const own = (annotations, data = {}, more = {}) => secret("b", "db", data, { annotations, ...more });

/** The copy that keywake made of the default source. `record` overrides fields of `keywake.dev/mirrored`. */
export function copy({ data = ONE, record = {}, annotations, labels, ...more } = {}) {
  const fields = { source: "a/db", sourceUid: "Secret/a/db", at: "b/db", dialect: "keywake", onDelete: "delete" };
  const mirrored = JSON.stringify({ v: 1, role: "copy", ...fields, ...record });
  return own({ ...native({ mirrored }), ...annotations }, data, {
    labels: { ...native({ mirror: "copy" }), ...labels },
    ...more,
  });
}

export function certificate(annotations) {
  return { kind: "Certificate", metadata: { namespace: "a", name: "web", annotations }, spec: { secretName: "db" } };
}

/** The mirror controller over these objects and the namespaces a, b and c. `apply` makes a change's writes. */
export async function loadMirror(objects, { sourceNamespaces = "*", excludeNamespaces, ...settings } = {}) {
  const loaded = await loadReconciler(mirror, {
    objects: [...["a", "b", "c"].map((name) => namespace(name)), ...objects],
    settings: {
      controllers: ["mirror", "certificate"],
      compat: new Set(["reflector", "replicator"]),
      deleteGrace: GRACE,
      sourceNamespaces: parseNameFilter(sourceNamespaces),
      excludeNamespaces: excludeNamespaces && parseNameFilter(excludeNamespaces),
      ...settings,
    },
  });
  async function apply({ writes }) {
    for (const write of typeof writes === "function" ? await writes(loaded.contents) : writes) {
      const { kind: { kind }, preconditions: { namespace, name } = write } = write;
      const { resourceVersion: _, ...metadata } = loaded.server.get(`${kind}/${namespace}/${name}`)?.metadata ?? {};
      const current = { ...loaded.server.get(`${kind}/${namespace}/${name}`), metadata };
      if (write.verb === "delete") loaded.remove(current);
      else if (write.verb === "patch") loaded.put(merged(current, write.patch));
      else if (!write.dryRun) loaded.put(merged({ kind, metadata: { namespace, name } }, write.body));
    }
  }
  return { ...loaded, apply };
}
