import type { CoreV1Event, V1ConfigMap, V1Namespace, V1Secret } from "@kubernetes/client-node";
import { builtIn, type Kind } from "../kind.ts";
import { type KubeObject, ObjectSchema } from "../object.ts";

const metadataOnly = true;

export const SECRET = builtIn<V1Secret>("Secret", { metadataOnly })(ObjectSchema);
export const CONFIG_MAP = builtIn<V1ConfigMap>("ConfigMap", { metadataOnly, shortNames: ["cm"] })(ObjectSchema);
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
