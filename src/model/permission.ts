import { PREFIX } from "../api/annotations/field.ts";
import { NAMESPACE_FIELDS } from "../api/annotations/mirror.ts";
import { type Annotated, readAnnotations } from "../api/annotations/read.ts";
import type { Metadata } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import { blocked, type Condition } from "../runtime/result.ts";

/** Who may write where. These rules hold in every dialect. */

interface Configured {
  settings: Pick<Settings, "systemNamespace" | "sourceNamespaces">;
}

export function readNamespace({ annotations }: Metadata): Annotated<typeof NAMESPACE_FIELDS> {
  return readAnnotations("Namespace", NAMESPACE_FIELDS, annotations);
}

export function pushDenial({ settings }: Configured, source: { ref: Ref }): Condition | undefined {
  const { namespace } = source.ref;
  if (settings.sourceNamespaces?.matches(namespace) ?? true) return undefined;
  return blocked(
    "PushNotAllowed",
    `Namespace ${namespace} may not push copies; add it to keywake's --source-namespaces, or let the targets pull`,
  );
}

export function namespaceProblem(namespace: Metadata): Condition | undefined {
  const [problem] = readNamespace(namespace).problems;
  return problem === undefined ? undefined : blocked("InvalidNamespace", `Namespace ${namespace.name}: ${problem}`);
}

/** Why a namespace does not take data from another. `isNew` is for a copy that keywake would have to create. */
export function namespaceRefusal(
  world: Configured,
  namespace: Metadata,
  from: string,
  isNew: boolean,
): Condition | undefined {
  const { name } = namespace;
  if (name === from) return undefined;
  const accepted = readNamespace(namespace).values["accept-from"];
  const fix = `add ${from} to the annotation ${PREFIX}accept-from on that Namespace`;
  if (accepted?.matches(from) === false) {
    return blocked("NotAccepted", `Namespace ${name} takes nothing from ${from}; ${fix}`);
  }
  const { systemNamespace, sourceNamespaces } = world.settings;
  const guarded = isNew && (name.startsWith("kube-") || name === systemNamespace);
  if (!guarded || accepted?.names(from) || sourceNamespaces?.names(from)) return undefined;
  return blocked("ProtectedNamespace", `Namespace ${name} takes no new copy unless it names the source; ${fix}`);
}
