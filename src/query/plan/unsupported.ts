import { REPLICATOR } from "../../api/dialects/keys.ts";
import { type Kind, transform } from "../../api/kind.ts";
import { ObjectSchema } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import type { Api } from "../../kube/api.ts";
import { ignoring } from "../../kube/errors.ts";
import { type Condition, noted } from "../../runtime/result.ts";
import type { PlanNote } from "./notes.ts";

const METADATA = { version: "v1", namespaced: true, metadataOnly: true, schema: ObjectSchema };

/** replicator copies these too. */
const KINDS: Kind[] = [
  { ...METADATA, kind: "Role", group: "rbac.authorization.k8s.io", plural: "roles" },
  { ...METADATA, kind: "RoleBinding", group: "rbac.authorization.k8s.io", plural: "rolebindings" },
  { ...METADATA, kind: "ServiceAccount", group: "", plural: "serviceaccounts" },
];
const REQUESTS = ["replicate-to", "replicate-to-matching", "replicate-from"].map((key) => REPLICATOR + key);

/** Notes for the objects that ask replicator for something that no controller will ever look at. */
export async function unsupportedKinds(api: Api, settings: Settings): Promise<PlanNote[]> {
  const notes: PlanNote[] = [];
  for (const kind of settings.compat.has("replicator") ? KINDS : []) {
    const note = (namespace: string, name: string, condition: Condition) =>
      notes.push({ controller: "mirror", kind: kind.kind, namespace, name, ...condition });
    const check = (raw: unknown) => {
      const { annotations, namespace, name } = transform(kind, raw).metadata;
      if (!REQUESTS.some((key) => key in annotations) || settings.excludeNamespaces?.matches(namespace)) return;
      const message = `${kind.kind}s are not mirrored; copies stay as they are, so deploy them with your manifests`;
      note(namespace, name, noted("Unsupported", message));
    };
    for (const namespace of settings.namespaces ?? [undefined]) {
      if (await api.list(kind, { namespace }, check).catch(ignoring(403)) !== undefined) continue;
      const message =
        `You may not list ${kind.plural}, so any that replicator copies are not shown; keywake does not mirror them`;
      note(namespace ?? "", "*", noted("NotChecked", message));
    }
  }
  return notes;
}
