// The two kinds of the Secrets Store CSI driver. Neither holds a secret value.
import * as v from "valibot";
import type { Kind } from "../kind.ts";
import { ManagedFieldsSchema } from "../managed_fields.ts";
import { type KubeObject, MetadataSchema, NO_STRINGS, secondOf, type StringMap } from "../object.ts";
import type { Ref } from "../ref.ts";
import { flag, list, struct, text } from "./fields.ts";

export interface ProviderClass extends KubeObject {
  /** The names of the Secrets that the driver fills from the mounted files. */
  syncs: string[];
}

/** What the driver has mounted of one class in one pod. Times are epoch seconds by the API server's clock. */
export interface MountStatus extends KubeObject {
  /** Empty unless the volume is mounted. */
  className: string;
  podName: string;
  podUid?: string;
  /** The provider's version of each object, by the object's id. */
  versions: StringMap;
  createdAt: number;
  writtenAt: number;
  /** The field manager that wrote it then. */
  writer?: string;
  /** It was changed after its creation. The kind has no status subresource, so its generation counts those writes. */
  isRewritten: boolean;
}

const ClassSchema = v.pipe(
  v.object({ metadata: MetadataSchema, spec: struct({ secretObjects: list(struct({ secretName: text })) }) }),
  v.transform(({ metadata, spec }): ProviderClass => ({
    metadata,
    syncs: spec.secretObjects.map(({ secretName }) => secretName.trim()),
  })),
);

const StatusSchema = v.pipe(
  v.object({
    metadata: v.object({ ...MetadataSchema.entries, managedFields: ManagedFieldsSchema }),
    status: struct({
      secretProviderClassName: text,
      podName: text,
      mounted: flag,
      objects: list(v.object({ id: text, version: text })),
    }),
  }),
  v.transform(({ metadata, status }): MountStatus => {
    const { name, namespace, uid, resourceVersion, creationTimestamp, generation = 1 } = metadata;
    const write = metadata.managedFields.filter(({ fieldsV1 }) => "f:status" in Object(fieldsV1))
      .sort((a, b) => a.time.localeCompare(b.time)).at(-1);
    const createdAt = secondOf(creationTimestamp) ?? 0;
    const noMaps = { labels: NO_STRINGS, annotations: NO_STRINGS };
    return {
      metadata: { name, namespace, uid, resourceVersion, creationTimestamp, ...noMaps },
      className: status.mounted ? status.secretProviderClassName : "",
      podName: status.podName,
      podUid: metadata.ownerReferences?.find(({ kind }) => kind === "Pod")?.uid,
      versions: Object.fromEntries(status.objects.map(({ id, version }) => [id, version])),
      createdAt,
      writtenAt: secondOf(write?.time) ?? createdAt,
      writer: write?.manager,
      isRewritten: generation > 1,
    };
  }),
);

const DRIVER = { group: "secrets-store.csi.x-k8s.io", namespaced: true };

export const PROVIDER_CLASS: Kind<ProviderClass> = {
  ...DRIVER,
  kind: "SecretProviderClass",
  plural: "secretproviderclasses",
  shortNames: ["spc"],
  schema: ClassSchema,
};

export const MOUNT_STATUS: Kind<MountStatus> = {
  ...DRIVER,
  kind: "SecretProviderClassPodStatus",
  plural: "secretproviderclasspodstatuses",
  schema: StatusSchema,
};

export function isClass({ kind }: Pick<Ref, "kind">): boolean {
  return kind === PROVIDER_CLASS.kind;
}

/** The same for an entry of a list or a baseline, such as `SecretProviderClass/vault`. */
export function isClassId(id: string): boolean {
  return id.startsWith(`${PROVIDER_CLASS.kind}/`);
}

export function isClassObject(object: KubeObject): object is ProviderClass {
  return "syncs" in object;
}
