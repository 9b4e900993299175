import { PREFIX } from "../../api/annotations/field.ts";
import { ATTACH_TO, REGISTRY_ANNOTATION, REGISTRY_FIELDS } from "../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, namespacedName, type Ref, refTo } from "../../api/ref.ts";
import { REGISTRY, type Registry, type RegistrySpec, selectorText } from "../../api/resources/registry.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import { type Fingerprint, parseContent, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Change, PlannedWrite } from "../../runtime/result.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { sourcesOf } from "./inputs.ts";

const TYPE = "kubernetes.io/dockerconfigjson";
const KEY = ".dockerconfigjson";

/** A Secret that exists, with the fingerprint of its content. */
export interface Present {
  object: KubeObject;
  content: Fingerprint;
}

export function pullSecretOf({ metadata, spec }: Registry): Ref {
  return { kind: SECRET.kind, namespace: metadata.namespace, name: spec?.secretName ?? metadata.name };
}

/** The name of the Registry that keywake made this Secret for. The mark outlasts a restore, which changes UIDs. */
export function markedFor({ metadata }: KubeObject): string | undefined {
  if (!(REGISTRY_ANNOTATION in metadata.annotations)) return undefined;
  const { registry } = readAnnotations("Secret or ConfigMap", REGISTRY_FIELDS, metadata.annotations).values;
  return registry?.at === namespacedName(metadata) ? registry.name : undefined;
}

/** Never a Secret that the Registry reads, which a user may have given to it as an owner so that both go together. */
export function isPullSecretOf(secret: KubeObject, registry: Registry): boolean {
  if (sourcesOf(registry).some(({ name }) => name === secret.metadata.name)) return false;
  return isOwnedBy(secret, registry) || markedFor(secret) === registry.metadata.name;
}

export function contentOf(config: string): Fingerprint {
  return parseContent({ metadata: {}, type: TYPE, data: { [KEY]: config } }).fingerprint;
}

export function holds({ type, entries }: Fingerprint, wanted: Fingerprint): boolean {
  return type === TYPE && entries.size === 1 && sameEntry(entries.get(KEY), wanted.entries.get(KEY));
}

/** The annotations that hand the Secret to the mirror and pull Secret controllers; `null` for one that must go. */
function wantedAnnotations(registry: Registry, spec: RegistrySpec): Record<string, string | null> {
  const selector = spec.namespaceSelector && selectorText(spec.namespaceSelector);
  const namespaces = [...selector === "" ? ["*"] : [], ...spec.namespaces ?? []];
  return {
    [`${PREFIX}mirror-to`]: namespaces.join(", ") || null,
    [`${PREFIX}mirror-to-selector`]: selector || null,
    [ATTACH_TO]: spec.serviceAccounts?.join(", ") || null,
    [REGISTRY_ANNOTATION]: JSON.stringify({
      v: 1,
      name: registry.metadata.name,
      at: namespacedName(pullSecretOf(registry)),
    }),
  };
}

/** Brings the pull Secret in line with the spec. Without a `config` to publish, the data that it has stays. */
export function publication(
  registry: Registry,
  spec: RegistrySpec,
  present: Present | undefined,
  config: string | undefined,
): Change | undefined {
  const [object, source] = [pullSecretOf(registry), refTo(REGISTRY.kind, registry)];
  const { uid, generation } = registry.metadata;
  const ownerReferences = ownedBy(REGISTRY, registry);
  const annotations = wantedAnnotations(registry, spec);
  const data = config === undefined ? undefined : { [KEY]: config };
  const content = config === undefined ? undefined : contentOf(config);
  const change = (action: Change["action"], detail: string, ...writes: PlannedWrite[]): Change => ({
    action,
    object,
    source,
    detail: `from ${describe(source)}; ${detail}`,
    writes,
    desiredHash: `${uid} ${generation} ${content?.entries.get(KEY)?.digest}`,
    conflictingManager: present?.content.editor,
    warn: source,
  });
  const create = () => {
    const kept = Object.entries({ ...present?.object.metadata.annotations, ...annotations })
      .filter(([, value]) => value !== null);
    const metadata = {
      labels: present?.object.metadata.labels,
      annotations: Object.fromEntries(kept),
      ownerReferences,
    };
    return createWrite(SECRET, object, { metadata, type: TYPE, data });
  };
  if (present === undefined) return content && change("create", `sets ${KEY}`, { ...create(), content });

  const { metadata: preconditions } = present.object;
  const { entries, type, immutable } = present.content;
  const outdated = content !== undefined && !holds(present.content, content);
  if (outdated && (type !== TYPE || immutable)) {
    const removal = { verb: "delete", kind: SECRET, preconditions } as const;
    return change("replace", `sets ${KEY}`, { ...create(), dryRun: true }, removal, { ...create(), content });
  }
  const owned = isOwnedBy(present.object, registry);
  const marked = Object.entries(annotations).every(([key, value]) =>
    value === (preconditions.annotations[key] ?? null)
  );
  if (owned && marked && !outdated) return undefined;
  const patch = {
    metadata: { annotations, ownerReferences: owned ? undefined : ownerReferences },
    data: outdated ? { ...Object.fromEntries([...entries.keys()].map((key) => [key, null])), ...data } : undefined,
  };
  const write = { ...patchWrite(SECRET, preconditions, patch), content: outdated ? content : present.content };
  return change("update", outdated ? `sets ${KEY}` : "metadata only", write);
}

export function removal(secret: KubeObject, source: Ref, why: string): Change {
  const writes = [{ verb: "delete", kind: SECRET, preconditions: secret.metadata } as const];
  return { action: "delete", object: refTo(SECRET.kind, secret), source, detail: why, desiredHash: "remove", writes };
}
