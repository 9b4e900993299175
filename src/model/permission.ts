import { PREFIX } from "../api/annotations/field.ts";
import { NAMESPACE_FIELDS } from "../api/annotations/mirror.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { isAccessKind } from "../api/kinds/access.ts";
import type { Metadata, StringMap } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import { perObject } from "../per_object.ts";
import { blocked, type Condition } from "../runtime/result.ts";

// Which namespace may write to which. These rules hold in every dialect, and for pull Secrets too.

export const readNamespace = perObject((annotations: StringMap) =>
  readAnnotations("Namespace", NAMESPACE_FIELDS, annotations)
);

export function pushDenial({ sourceNamespaces }: Settings, from: string): Condition | undefined {
  if (sourceNamespaces?.matches(from) ?? true) return undefined;
  const fix = "add it to keywake's --source-namespaces, or let the targets pull";
  return blocked("PushNotAllowed", `Namespace ${from} may not push copies; ${fix}`);
}

/**
 * Whether a namespace's Roles and accounts may be mirrored. A glob does not count, since it matches future namespaces.
 */
export function isTrusted({ sourceNamespaces }: Settings, namespace: string): boolean {
  return sourceNamespaces?.names(namespace) ?? false;
}

/** Why no Role, RoleBinding or ServiceAccount may come through these links, by push or by pull. */
export function distrust(settings: Settings, chain: readonly Ref[]): Condition | undefined {
  const link = chain.find((ref) => isAccessKind(ref) && !isTrusted(settings, ref.namespace));
  return link && blocked(
    "SourceNotTrusted",
    `No ${link.kind} is mirrored from namespace ${link.namespace}; move the source to a namespace that keywake's ` +
      "--source-namespaces names, or name this one there, which trusts it with keywake's own rights",
  );
}

/** Why a source may not push. */
export function sourceDenial(settings: Settings, source: Ref): Condition | undefined {
  return distrust(settings, [source]) ?? pushDenial(settings, source.namespace);
}

export function invalidNamespace({ name, annotations }: Metadata): Condition | undefined {
  const [message] = readNamespace(annotations).problems;
  return message === undefined ? undefined : blocked("InvalidNamespace", `Namespace ${name}: ${message}`);
}

/** Why a namespace does not take data from another. `isNew` is for a copy that keywake would have to create. */
export function namespaceRefusal(
  settings: Settings,
  to: Metadata,
  from: string,
  isNew: boolean,
): Condition | undefined {
  const { name, annotations } = to;
  if (name === from) return undefined;
  const accepted = readNamespace(annotations).values["accept-from"];
  const fix = `add ${from} to the annotation ${PREFIX}accept-from on that Namespace`;
  if (accepted?.matches(from) === false) {
    return blocked("NotAccepted", `Namespace ${name} takes nothing from ${from}; ${fix}`);
  }
  const isProtected = isNew && (name.startsWith("kube-") || name === settings.systemNamespace);
  if (!isProtected || accepted?.names(from) || settings.sourceNamespaces?.names(from)) return undefined;
  return blocked("ProtectedNamespace", `Namespace ${name} takes no new copy unless it names the source; ${fix}`);
}
