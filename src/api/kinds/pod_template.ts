import type { V1PodTemplateSpec } from "@kubernetes/client-node";
import * as v from "valibot";
import { shortHash } from "../../short_hash.ts";
import type { Reads } from "../models.ts";
import { StringMapSchema } from "../object.ts";
import { byName, shared } from "../shared.ts";
import { flag as optional, list, struct } from "./fields.ts";

/** One way in which a pod reads a Secret, a ConfigMap or a SecretProviderClass. */
export interface Reference {
  kind: "Secret" | "ConfigMap" | "SecretProviderClass";
  name: string;
  /** Absent if the pod reads every key. */
  keys?: string[];
  optional: boolean;
  /** A volume that no container mounts, though an injected container might. */
  unmounted?: boolean;
}

/** Whether a pod cannot start without the object. The kubelet skips a volume that nothing mounts. */
export function isRequired({ optional, unmounted }: Reference): boolean {
  return !optional && !unmounted;
}

/** All that a pod reads of one object. */
export interface Reading {
  /** It cannot start without the object. */
  required: boolean;
  /** Sorted; absent for every key. */
  keys?: string[];
}

/** By `Secret/db` and the like. */
export function readingsOf(references: Reference[]): Record<string, Reading> {
  const byObject = Map.groupBy(references, ({ kind, name }) => `${kind}/${name}`);
  return byName([...byObject].map(([id, all]) => {
    const keys = all.every(({ keys }) => keys) ? [...new Set(all.flatMap(({ keys = [] }) => keys))].sort() : undefined;
    return [id, { required: all.some(isRequired), keys }];
  }));
}

const name = v.optional(v.string(), "");

const KeyRef = v.nullish(v.object({ name, key: v.string(), optional }));
const WholeRef = v.nullish(v.object({ name, optional }));
const items = list(v.object({ key: v.string(), path: v.string() }));
const Projection = v.nullish(v.object({ name, optional, items }));

const Container = v.object({
  env: list(v.object({ valueFrom: v.nullish(v.object({ secretKeyRef: KeyRef, configMapKeyRef: KeyRef })) })),
  envFrom: list(v.object({ secretRef: WholeRef, configMapRef: WholeRef })),
  volumeMounts: list(v.object({ name, subPath: v.optional(v.string(), "") })),
});

const Volume = v.object({
  name,
  secret: v.nullish(v.object({ secretName: name, optional, items })),
  configMap: Projection,
  csi: v.nullish(v.object({ volumeAttributes: StringMapSchema })),
  persistentVolumeClaim: v.nullish(v.object({ claimName: name })),
  projected: v.nullish(v.object({ sources: list(v.object({ secret: Projection, configMap: Projection })) })),
});

/** The fields by which a pod reads Secrets and ConfigMaps. */
export const READING_FIELDS = { containers: list(Container), initContainers: list(Container), volumes: list(Volume) };

const TemplateSchema = v.object({
  metadata: struct({ labels: StringMapSchema, annotations: StringMapSchema }),
  spec: struct(READING_FIELDS),
});

type Spec = v.InferOutput<typeof TemplateSchema>["spec"];
type Mount = Spec["containers"][number]["volumeMounts"][number];

/** A pod template, reduced to the objects that its pods read. `hash` covers the whole template, so any edit shows. */
export const PodTemplateSchema = v.pipe(
  v.optional(v.unknown()),
  v.transform((raw) => ({ hash: shortHash(raw), template: raw ?? {} })),
  v.object({ hash: v.string(), template: TemplateSchema satisfies Reads<typeof TemplateSchema, V1PodTemplateSpec> }),
  v.transform(({ hash, template: { metadata, spec } }) => ({
    hash,
    labels: shared(metadata.labels),
    annotations: metadata.annotations,
    references: referencesOf(spec).map(shared),
    /** Apart from `references`, since they count only with `--csi`. Absent if there are none. */
    classes: classesOf(spec),
    /** The objects that it reads through volumes, as `Secret/db`. */
    mounted: shared(mountedBy(spec)),
    claims: shared(spec.volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? [])),
  })),
);

export type PodTemplate = v.InferOutput<typeof PodTemplateSchema>;

export function mountedBy({ volumes }: Pick<Spec, "volumes">): string[] {
  const spec = { containers: [], initContainers: [], volumes };
  return [...referencesOf(spec), ...classesOf(spec) ?? []].map(({ kind, name }) => `${kind}/${name}`);
}

/** The volumes of the Secrets Store CSI driver. Its name can be changed, so they are told by their attribute. */
export function classesOf({ containers, initContainers, volumes }: Spec): Reference[] | undefined {
  const classes = volumes.flatMap(({ name: volume, csi }): Reference[] => {
    const name = csi?.volumeAttributes.secretProviderClass;
    if (!name) return [];
    const mounts = [...initContainers, ...containers].flatMap(({ volumeMounts }) => volumeMounts);
    const unmounted = mounts.every((mount) => mount.name !== volume) || undefined;
    return [{ kind: "SecretProviderClass", name, optional: false, unmounted }];
  });
  return classes.length > 0 ? classes : undefined;
}

export function referencesOf({ containers, initContainers, volumes }: Spec): Reference[] {
  const all = [...initContainers, ...containers];
  const references: Reference[] = [];
  const add = (kind: Reference["kind"], ref?: { name: string; optional: boolean; key?: string } | null) => {
    if (ref) references.push({ kind, name: ref.name, keys: ref.key ? [ref.key] : undefined, optional: ref.optional });
  };
  for (const { valueFrom } of all.flatMap(({ env }) => env)) {
    add("Secret", valueFrom?.secretKeyRef);
    add("ConfigMap", valueFrom?.configMapKeyRef);
  }
  for (const { secretRef, configMapRef } of all.flatMap(({ envFrom }) => envFrom)) {
    add("Secret", secretRef);
    add("ConfigMap", configMapRef);
  }
  for (const { name, secret, configMap, projected } of volumes) {
    const mounts = all.flatMap(({ volumeMounts }) => volumeMounts).filter((mount) => mount.name === name);
    const own = { secret: secret && { ...secret, name: secret.secretName }, configMap };
    for (const source of [own, ...projected?.sources ?? []]) {
      if (source.secret) references.push(...projecting("Secret", source.secret, mounts));
      if (source.configMap) references.push(...projecting("ConfigMap", source.configMap, mounts));
    }
  }
  return references.filter(({ name }) => name !== "");
}

function projecting(
  kind: Reference["kind"],
  source: NonNullable<v.InferOutput<typeof Projection>>,
  mounts: Mount[],
): Reference[] {
  const { name, optional, items } = source;
  const base = { kind, name, optional, unmounted: mounts.length === 0 || undefined };
  if (items.length > 0) return [{ ...base, keys: items.map(({ key }) => key) }];
  if (mounts.length === 0 || !mounts.every(({ subPath }) => /^\w[-\w.]*$/.test(subPath))) return [base];
  // Each mount shows one file. A pod starts without that key, though not without the object.
  return [{ ...base, keys: [] }, { ...base, keys: mounts.map(({ subPath }) => subPath), optional: true }];
}
