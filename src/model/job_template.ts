import * as v from "valibot";
import { CRON_JOB } from "../api/kinds/jobs.ts";
import { StringMapSchema } from "../api/object.ts";
import type { NamespacedName } from "../api/ref.ts";
import type { Applier } from "../runtime/result.ts";

export const TemplateMetadataSchema = v.nullish(
  v.object({ labels: StringMapSchema, annotations: StringMapSchema }),
  {},
);

const WholeCronJobSchema = v.object({
  metadata: v.object({ resourceVersion: v.string() }),
  spec: v.object({ jobTemplate: v.object({ metadata: TemplateMetadataSchema, spec: v.unknown() }) }),
});

/** Reads a CronJob's Job template from the API server, since the cache keeps too little of it to create a Job. */
export async function readJobTemplate(applier: Applier, cronJob: NamespacedName) {
  const { metadata, spec } = v.parse(WholeCronJobSchema, await applier.read(CRON_JOB, cronJob));
  return { ...spec.jobTemplate, cronJobVersion: metadata.resourceVersion };
}
