// The kinds besides Deployment from which an Argo Rollout's `workloadRef` can borrow a pod template.
import type { V1PodTemplate, V1ReplicaSet } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { struct } from "./fields.ts";
import { PodTemplateSchema } from "./pod_template.ts";

const template = v.optional(PodTemplateSchema, {});

export const REPLICA_SET = builtIn<V1ReplicaSet>("ReplicaSet", { group: "apps" })(v.pipe(
  v.object({ metadata: MetadataSchema, spec: struct({ template }) }),
  v.transform(({ metadata, spec }) => ({ metadata, template: spec.template })),
));

export const POD_TEMPLATE = builtIn<V1PodTemplate>("PodTemplate")(v.object({ metadata: MetadataSchema, template }));

export const LENDER_KINDS = [REPLICA_SET, POD_TEMPLATE];
