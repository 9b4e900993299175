import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { GROUP, type ResourceKind, VERSION } from "./resource.ts";

const ExtensionSchema = v.object({ metadata: v.object({ openApi: v.record(v.string(), v.unknown()) }) });

/** Valibot actions that a CRD cannot express. The API server admits such a spec, and the controller reports it. */
const RUNTIME_ONLY = ["check", "partial_check", "raw_check", "transform", "raw_transform", "trim", "to_lower_case"];

function openApiOf(schema: v.GenericSchema): unknown {
  const { $schema: _, ...converted } = toJsonSchema(schema, {
    target: "openapi-3.0",
    // "input" would stop at the first transformation, and lose a description that follows it.
    typeMode: "ignore",
    ignoreActions: RUNTIME_ONLY,
    overrideAction: ({ valibotAction, jsonSchema }) => {
      if (!v.is(ExtensionSchema, valibotAction)) return undefined;
      const { openApi: _, ...plain } = jsonSchema as Record<string, unknown>;
      return { ...plain, ...valibotAction.metadata.openApi };
    },
  });
  // The API server refuses an empty `required`, and `propertyNames` altogether.
  const unwanted = (key: string, value: unknown) =>
    key === "propertyNames" || (key === "required" && Array.isArray(value) && value.length === 0);
  return JSON.parse(JSON.stringify(converted, (key, value: unknown) => unwanted(key, value) ? undefined : value));
}

export function crdOf(resource: ResourceKind): Record<string, unknown> {
  const { kind, plural, shortNames, namespaced, description, specSchema, statusSchema, columns } = resource;
  const ready = `.status.conditions[?(@.type=="Ready")]`;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${plural}.${GROUP}`,
      // Deleting a CRD deletes every object of its kind.
      annotations: { "helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false" },
    },
    spec: {
      group: GROUP,
      names: { kind, plural, singular: kind.toLowerCase(), ...shortNames && { shortNames }, categories: ["keywake"] },
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [{
        name: VERSION,
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          { name: "Phase", type: "string", jsonPath: ".status.phase" },
          ...columns,
          { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
          { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
        ],
        schema: {
          openAPIV3Schema: {
            type: "object",
            description,
            required: ["spec"],
            properties: { spec: openApiOf(specSchema), status: openApiOf(statusSchema) },
          },
        },
      }],
    },
  };
}
