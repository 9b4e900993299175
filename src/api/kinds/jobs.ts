import type { V1CronJob, V1Job } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { flag, list, struct, text } from "./fields.ts";
import { PodTemplateSchema } from "./pod_template.ts";

/** Kubernetes gives the pods of a Job this label. */
export const JOB_NAME = "job-name";

const template = v.optional(PodTemplateSchema, {});
const Conditions = list(v.object({ type: v.string(), status: v.string(), reason: text }));

const JobSchema = v.pipe(
  v.object({
    metadata: MetadataSchema,
    spec: struct({ template, activeDeadlineSeconds: v.nullish(v.number()) }),
    status: struct({ conditions: Conditions }),
  }),
  v.transform(({ metadata, spec, status }) => {
    const holding = status.conditions.filter((condition) => condition.status === "True");
    return {
      metadata,
      template: spec.template,
      deadlineSeconds: spec.activeDeadlineSeconds ?? undefined,
      complete: holding.some(({ type }) => type === "Complete"),
      /** The reason that the Job failed. `FailureTarget` is set first, while its pods are still terminating. */
      failure: holding.find(({ type }) => type === "Failed" || type === "FailureTarget")?.reason,
    };
  }),
);

const CronJobSchema = v.pipe(
  v.object({
    metadata: MetadataSchema,
    spec: struct({ suspend: flag, jobTemplate: struct({ spec: struct({ template }) }) }),
  }),
  v.transform(({ metadata, spec }) => ({
    metadata,
    suspended: spec.suspend,
    template: spec.jobTemplate.spec.template,
  })),
);

export type Job = v.InferOutput<typeof JobSchema>;
export type CronJob = v.InferOutput<typeof CronJobSchema>;

export const JOB = builtIn<V1Job>("Job", { group: "batch" })(JobSchema);
export const CRON_JOB = builtIn<V1CronJob>("CronJob", { group: "batch", shortNames: ["cj"] })(CronJobSchema);
