// The Job for one attempt of a hook, and the Secret from which that Job reads the values.
import { createHash } from "node:crypto";
import * as v from "valibot";
import { HOOK_FOR } from "../../api/annotations/rotating.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { type CronJob, JOB } from "../../api/kinds/jobs.ts";
import { isLabelValue } from "../../api/names.ts";
import { describe, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret, variableFor } from "../../api/resources/rotating_secret.ts";
import { createWrite } from "../../kube/api.ts";
import { readJobTemplate, TemplateMetadataSchema } from "../../model/job_template.ts";
import { ownedBy } from "../../model/ownership.ts";
import { type Change, Stale } from "../../runtime/result.ts";
import type { Store } from "./observed.ts";
import { slotsIn } from "./slots.ts";

/**
 * Job defaults, which a CronJob may override. keywake retries and reports a hook itself, and must notice one that
 * hangs.
 */
const DEFAULTS = { backoffLimit: 0, activeDeadlineSeconds: 600 };

const Containers = v.optional(v.array(v.looseObject({ env: v.optional(v.array(v.unknown()), []) })), []);

const JobSpecSchema = v.looseObject({
  template: v.object({
    metadata: TemplateMetadataSchema,
    spec: v.looseObject({ containers: Containers, initContainers: Containers }),
  }),
});

const hashOf = (text: string) => createHash("sha256").update(text).digest("hex");

/** The value of the label on a resource's hook Jobs, their pods and their Secrets. */
export function hookLabelOf(name: string): string {
  return isLabelValue(name) ? name : hashOf(name).slice(0, 40);
}

/** The name changes only with the step or its failure count, so a keywake restart never starts a second Job. */
export function jobNameOf({ object, record: { name, number, run } }: Store): string {
  const hash = hashOf(JSON.stringify([object.metadata.uid, run?.began, run?.failed?.times])).slice(0, 6);
  return `${name.slice(0, 30).replace(/[.-]+$/, "")}-${run?.step}-${number}-${hash}`;
}

/** Creates the Job and an immutable Secret of its own, so that a late pod cannot act on the next rotation's values. */
export function jobChange(resource: RotatingSecret, store: Store, cronJob: CronJob): Change {
  const source = refTo(ROTATING_SECRET.kind, resource);
  const [name, hook] = [jobNameOf(store), store.record.run?.step];
  const object = { kind: JOB.kind, namespace: source.namespace, name };
  const label = { [HOOK_FOR]: hookLabelOf(source.name) };
  const ownerReferences = ownedBy(ROTATING_SECRET, resource);
  return {
    action: "create",
    object,
    source,
    detail: `the hook ${hook} of ${describe(source)}, from CronJob ${cronJob.metadata.name}`,
    desiredHash: "hook",
    warn: source,
    async writes(applier) {
      const jobTemplate = await readJobTemplate(applier, cronJob.metadata);
      // The CronJob's consent to be a hook was checked on the cached version, so only that version may run.
      if (jobTemplate.cronJobVersion !== cronJob.metadata.resourceVersion) throw new Stale();
      const { other: _, ...slots } = slotsIn((await applier.values(SECRET, store.object)).data);
      const data = Object.fromEntries(
        Object.entries(slots).flatMap(([slot, values]) =>
          Object.entries(values).map(([key, value]) => [variableFor(`${slot}_${key}`), value])
        ),
      );
      const env = [
        { name: "KEYWAKE_HOOK", value: hook },
        ...Object.keys(data).map((key) => ({ name: key, valueFrom: { secretKeyRef: { name, key } } })),
      ];
      const spec = v.parse(JobSpecSchema, jobTemplate.spec);
      const [{ metadata }, { template }] = [jobTemplate, spec];
      const withValues = (containers: typeof template.spec.containers) =>
        containers.map((container) => ({ ...container, env: [...env, ...container.env] }));
      const job: unknown = {
        ...DEFAULTS,
        ...spec,
        // A TTL could delete the Job before keywake has read its result.
        ttlSecondsAfterFinished: undefined,
        suspend: undefined,
        template: {
          metadata: { ...template.metadata, labels: { ...template.metadata.labels, ...label } },
          spec: {
            ...template.spec,
            containers: withValues(template.spec.containers),
            initContainers: withValues(template.spec.initContainers),
          },
        },
      };
      return [
        {
          ...createWrite(SECRET, object, { metadata: { labels: label, ownerReferences }, immutable: true, data }),
          mayExist: true,
        },
        createWrite(JOB, object, {
          metadata: { ...metadata, labels: { ...metadata.labels, ...label }, ownerReferences },
          spec: job,
        }),
      ];
    },
  };
}
