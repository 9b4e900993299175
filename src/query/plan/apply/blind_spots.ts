// What an apply may set off that no plan can work out. It is said, since "nothing would restart" has to be true.
import * as v from "valibot";
import { SECRET } from "../../../api/kinds/core.ts";
import { list, text } from "../../../api/kinds/fields.ts";
import { LAST_APPLIED, StringMapSchema } from "../../../api/object.ts";
import { describe, type Ref } from "../../../api/ref.ts";
import { listSome } from "../../../api/text.ts";
import type { Json } from "../../../kube/api.ts";
import type { Manager } from "../../../runtime/manager.ts";
import { flatten } from "../../items.ts";
import { trace } from "../../trace.ts";

/** The resources that are known to fill a Secret, and the field that names it. Without that, it has their own name. */
const FILLERS = new Map([
  ["SealedSecret", "spec.template.metadata.name"],
  ["ExternalSecret", "spec.target.name"],
  ["Certificate", "spec.secretName"],
]);

/** For a custom resource that changes, and that another controller acts on. */
export async function othersWork(manager: Manager, { ref, after }: { ref: Ref; after: Json }): Promise<string> {
  const field = FILLERS.get(ref.kind);
  if (field === undefined) return "It changes, and its controller may then write Secrets or replace pods";
  const name = field.split(".").reduce((part: unknown, key) => Object(part)[key], after);
  const secret = { kind: SECRET.kind, namespace: ref.namespace, name: typeof name === "string" && name || ref.name };
  const [, ...below] = flatten((await trace(manager, secret, {})).object);
  const reach = below.length === 0
    ? ""
    : `. A new value would reach ${listSome([...new Set(below.map(describe))], 10)}`;
  return `It changes, and what its controller then puts in ${describe(secret)} is not known${reach}`;
}

const OwnersSchema = v.object({
  metadata: v.object({
    annotations: StringMapSchema,
    managedFields: list(v.object({ manager: text, operation: text, fieldsV1: v.optional(v.unknown()) })),
  }),
});

/** Only a field that can set something off. */
const MAPS: [path: string[], key: RegExp][] = [
  [["data"], /./],
  [["binaryData"], /./],
  [["metadata", "annotations"], /keywake|reflector|replicator|reloader|kubed/],
];

/** Helm and server-side apply keep no last applied configuration, so they remove fields that kubectl would leave. */
export function keptByKubectl(live: Json, manifest: Json): string | undefined {
  const { annotations, managedFields } = v.parse(OwnersSchema, live).metadata;
  const at = (root: unknown, path: string[]) => Object(path.reduce((part, key) => Object(part)[key], root));
  const appliers = managedFields.filter(({ manager, operation }) => operation === "Apply" || manager === "helm");
  for (const { manager, fieldsV1 } of LAST_APPLIED in annotations ? [] : appliers) {
    const lacking = MAPS.flatMap(([path, matters]) =>
      Object.keys(at(fieldsV1, path.map((step) => `f:${step}`))).filter((key) => key.startsWith("f:"))
        .map((key) => key.slice(2))
        .filter((key) => matters.test(key) && !(key in at(manifest, path)) && !(key in at(manifest, ["stringData"])))
    );
    if (lacking.length === 0) continue;
    return `It lacks ${listSome(lacking)}, which ${manager} has applied. The plan leaves that in place, as kubectl ` +
      `apply would, and ${manager} would remove it`;
  }
}
