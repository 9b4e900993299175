import type {
  CoreV1Event,
  V1ConfigMap,
  V1Namespace,
  V1PersistentVolumeClaim,
  V1Secret,
  V1Service,
  V1ServiceAccount,
} from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn, type Kind } from "../kind.ts";
import { countOwnedKeys, dataWrites, ManagedFieldsSchema } from "../managed_fields.ts";
import { type KubeObject, MetadataSchema, ObjectSchema, secondOf, StringMapSchema } from "../object.ts";
import { list, struct, text } from "./fields.ts";

const metadataOnly = true;

const DataSchema = v.pipe(
  v.object({ metadata: v.object({ ...MetadataSchema.entries, managedFields: ManagedFieldsSchema }) }),
  v.transform(({ metadata: { managedFields, ...metadata } }): KubeObject => {
    const writes = dataWrites(managedFields);
    const times = [metadata.creationTimestamp, ...writes.map(({ time }) => time)];
    const writtenAt = managedFields.length > 0 ? secondOf(times.sort().at(-1)) : undefined;
    return { metadata, writtenAt, dataKeys: countOwnedKeys(writes) };
  }),
);

export const SECRET = builtIn<V1Secret>("Secret", { metadataOnly })(DataSchema);
export const CONFIG_MAP = builtIn<V1ConfigMap>("ConfigMap", { metadataOnly, shortNames: ["cm"] })(DataSchema);
export const EVENT = builtIn<CoreV1Event>("Event", { metadataOnly })(ObjectSchema);

const CLUSTER_WIDE = { metadataOnly, namespaced: false };

export const NAMESPACE = builtIn<V1Namespace>("Namespace", { ...CLUSTER_WIDE, shortNames: ["ns"] })(ObjectSchema);
export const CUSTOM_RESOURCE_DEFINITION = builtIn("CustomResourceDefinition", {
  ...CLUSTER_WIDE,
  group: "apiextensions.k8s.io",
})(ObjectSchema);

export type DataKind = Kind<KubeObject, V1Secret & V1ConfigMap>;

/** The kinds that hold keys and values. */
export const DATA_KINDS: readonly DataKind[] = [SECRET, CONFIG_MAP];

export function dataKindNamed(kind: string): DataKind {
  return kind === SECRET.kind ? SECRET : CONFIG_MAP;
}

const ClaimSchema = v.object({
  metadata: MetadataSchema,
  spec: struct({ accessModes: list(v.string()), volumeMode: text }),
  status: struct({ phase: text }),
});

export type Claim = v.InferOutput<typeof ClaimSchema>;

export const CLAIM = builtIn<V1PersistentVolumeClaim>("PersistentVolumeClaim", { shortNames: ["pvc"] })(ClaimSchema);

const ServiceSchema = v.object({
  metadata: MetadataSchema,
  spec: struct({ selector: StringMapSchema }),
});

export type Service = v.InferOutput<typeof ServiceSchema>;

export const SERVICE = builtIn<V1Service>("Service", { shortNames: ["svc"] })(ServiceSchema);

const AccountSchema = v.object({
  metadata: MetadataSchema,
  imagePullSecrets: list(v.object({ name: v.optional(v.string()) })),
});

export type ServiceAccount = v.InferOutput<typeof AccountSchema>;

export const SERVICE_ACCOUNT = builtIn<V1ServiceAccount>("ServiceAccount", { shortNames: ["sa"] })(AccountSchema);
