import { PREFIX } from "../../api/annotations/field.ts";
import { ATTACH_TO, REGISTRY_ANNOTATION, REGISTRY_FIELDS } from "../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, namespacedName, type Ref, refTo } from "../../api/ref.ts";
import { REGISTRY, type Registry, type RegistrySpec, selectorText } from "../../api/resources/registry.ts";
import { type Existing, type MapPatch, planEdit, writesFor } from "../../model/owned_data.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { type Fingerprint, parseContent, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Change } from "../../runtime/result.ts";
import { readInputs, type Source, sourcesOf } from "./inputs.ts";

const TYPE = "kubernetes.io/dockerconfigjson";
const KEY = ".dockerconfigjson";

export function pullSecretOf({ metadata, spec }: Registry): Ref {
  return { kind: SECRET.kind, namespace: metadata.namespace, name: spec?.secretName ?? metadata.name };
}

/** The name of the Registry that keywake made this Secret for. The annotation outlasts a restore, which changes UIDs. */
export function registryNameOn({ metadata }: KubeObject): string | undefined {
  if (!(REGISTRY_ANNOTATION in metadata.annotations)) return undefined;
  const { registry } = readAnnotations("Secret or ConfigMap", REGISTRY_FIELDS, metadata.annotations).values;
  return registry?.at === namespacedName(metadata) ? registry.name : undefined;
}

/** Whether keywake made this Secret for the Registry. An input Secret never counts, even if the Registry owns it. */
export function isPullSecretOf(secret: KubeObject, registry: Registry): boolean {
  if (sourcesOf(registry).some(({ name }) => name === secret.metadata.name)) return false;
  return isOwnedBy(secret, registry) || registryNameOn(secret) === registry.metadata.name;
}

export function contentOf(config: string): Fingerprint {
  return parseContent({ metadata: {}, type: TYPE, data: { [KEY]: config } }).fingerprint;
}

function holds({ type, entries }: Fingerprint, wanted: Fingerprint): boolean {
  return type === TYPE && entries.size === 1 && sameEntry(entries.get(KEY), wanted.entries.get(KEY));
}

/** The annotations that hand the Secret to the mirror and pull Secret controllers; `null` for one that must go. */
function wantedAnnotations(registry: Registry, spec: RegistrySpec): MapPatch {
  const selector = spec.namespaceSelector && selectorText(spec.namespaceSelector);
  const namespaces = [...selector === "" ? ["*"] : [], ...spec.namespaces ?? []];
  const at = namespacedName(pullSecretOf(registry));
  return {
    [`${PREFIX}mirror-to`]: namespaces.join(", ") || null,
    [`${PREFIX}mirror-to-selector`]: selector || null,
    [ATTACH_TO]: spec.serviceAccounts?.join(", ") || null,
    [REGISTRY_ANNOTATION]: JSON.stringify({ v: 1, name: registry.metadata.name, at }),
  };
}

/** Brings the pull Secret in line with the spec. Without `published` content, the data that it has stays. */
export function publication(
  registry: Registry,
  spec: RegistrySpec,
  existing: Existing | undefined,
  published: Fingerprint | undefined,
  sources: Source[],
): Change | undefined {
  const content = existing && (!published || holds(existing.content, published)) ? existing.content : published;
  const annotations = wantedAnnotations(registry, spec);
  const edit = content &&
    planEdit(existing, content, { labels: {}, annotations, ownerReferences: ownedBy(REGISTRY, registry) });
  if (edit === undefined) return undefined;
  const [object, source] = [pullSecretOf(registry), refTo(REGISTRY.kind, registry)];
  return {
    action: edit.action,
    object,
    source,
    detail: `from ${describe(source)}; ${edit.set.length + edit.unset.length > 0 ? `sets ${KEY}` : "metadata only"}`,
    writes: async (applier) => {
      const config = edit.set.length > 0 && (await readInputs(spec, sources, applier)).config;
      return writesFor(object, edit, config ? { data: { [KEY]: config } } : undefined);
    },
    desiredHash: `${registry.metadata.uid} ${registry.metadata.generation} ${published?.entries.get(KEY)?.digest}`,
    conflictingManager: existing?.content.editor,
    warn: source,
  };
}

export function removal(secret: KubeObject, source: Ref, why: string): Change {
  const writes = [{ verb: "delete", kind: SECRET, preconditions: secret.metadata } as const];
  return { action: "delete", object: refTo(SECRET.kind, secret), source, detail: why, desiredHash: "remove", writes };
}
