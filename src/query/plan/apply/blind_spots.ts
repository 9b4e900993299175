// Effects of an apply that a plan cannot predict. They are reported, so that "nothing would restart" can be trusted.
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

/** The resources that are known to write a Secret, and the field that names it. The default is the resource's name. */
const FILLERS = new Map([
  ["SealedSecret", "spec.template.metadata.name"],
  ["ExternalSecret", "spec.target.name"],
  ["Certificate", "spec.secretName"],
]);

/** For a custom resource that changes, and that another controller acts on. */
export async function foreignControllerNote(
  manager: Manager,
  { ref, after }: { ref: Ref; after: Json },
): Promise<string> {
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
    managedFields: list(
      v.object({ manager: text, operation: text, subresource: text, fieldsV1: v.optional(v.unknown()) }),
    ),
  }),
});

/** Maps that the API server never defaults, so every entry in them came from a manifest. */
const USERS_MAP = /(^|\.)(data|binaryData|encryptedData|labels|annotations)\./;
/** The fields that the API server adds to a pod template. */
const POD_DEFAULT = new RegExp(
  "\\.(imagePullPolicy|terminationMessage(Path|Policy)|resources|dnsPolicy|restartPolicy|schedulerName|securityContext|" +
    "terminationGracePeriodSeconds|serviceAccount|protocol|defaultMode|scheme|(success|failure)Threshold|" +
    "(period|timeout)Seconds|httpGet\\.path|hostPath\\.type|grpc\\.service|hostPort)$",
);

/** Warns of fields that the plan keeps, as `kubectl apply` would, but that Helm or server-side apply would remove. */
export function keptByKubectl(live: Json, manifest: Json): string | undefined {
  const { annotations, managedFields } = v.parse(OwnersSchema, live).metadata;
  const appliers = managedFields.filter(({ manager, operation, subresource }) =>
    subresource === "" && (operation === "Apply" || manager === "helm")
  );
  const data = { ...Object(manifest.data), ...Object(manifest.stringData) };
  const wanted = { ...manifest, data, stringData: data };
  for (const { manager, operation, fieldsV1 } of LAST_APPLIED in annotations ? [] : appliers) {
    const lacking = lackingIn(wanted, fieldsV1).filter((path) => {
      if (path.startsWith("metadata.")) {
        return /^metadata\.annotations\..*(keywake|reflector|replicator|reloader|kubed)/.test(path);
      }
      // Helm 3 writes by update, so managedFields also lists the API server's defaults as Helm's.
      return operation === "Apply" ||
        (path.startsWith("spec.template.spec.") ? !POD_DEFAULT.test(path) : USERS_MAP.test(path));
    });
    if (lacking.length === 0) continue;
    return `It lacks ${listSome(lacking, 3)}, which ${manager} has applied. The plan leaves that in place, as ` +
      `kubectl apply would, and ${manager} would remove it`;
  }
}

/** The paths in a fieldsV1 set that the manifest lacks. In such a set, `f:` names a field and `k:` a list item. */
function lackingIn(part: unknown, owned: unknown): string[] {
  return Object.entries(Object(owned)).flatMap(([step, below]) => {
    if (!/^[fk]:/.test(step)) return [];
    const keys = step.startsWith("k:") ? Object.entries(JSON.parse(step.slice(2))) : undefined;
    // A port's protocol is a part of its key, though a manifest may leave it out.
    const found = keys
      ? [part].flat().find((item) => item && keys.every(([key, value]) => (Object(item)[key] ?? value) === value))
      : Object(part)[step.slice(2)];
    const name = keys ? String(keys[0]?.[1]) : step.slice(2);
    if (Object.keys(Object(below)).length === 0) return found === undefined ? [name] : [];
    return lackingIn(found, below).map((path) => `${name}.${path}`);
  });
}
