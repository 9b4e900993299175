import { createHash } from "node:crypto";
import { JOB } from "../../api/kinds/jobs.ts";
import { createWrite } from "../../kube/api.ts";
import { readJobTemplate } from "../../model/job_template.ts";
import type { Applier, Change, PlannedWrite } from "../../runtime/result.ts";
import { digestsOf } from "./baseline.ts";
import type { WorkloadState } from "./state.ts";

/** Makes a CronJob's restart create a Job first. The name is deterministic, so a retry creates no second Job. */
export function startingJob(restart: Change & { writes: PlannedWrite[] }, { consumer, drift }: WorkloadState): Change {
  const { namespace, name: owner, uid } = consumer.object.metadata;
  const identity = JSON.stringify([uid, drift.kept.restart?.at, digestsOf(drift.current)]);
  const suffix = createHash("sha256").update(identity).digest("hex").slice(0, 10);
  const name = `${owner.slice(0, 52).replace(/[.-]+$/, "")}-${suffix}`;
  const writes = async (applier: Applier): Promise<PlannedWrite[]> => {
    const jobTemplate = await readJobTemplate(applier, consumer.ref);
    const metadata = {
      labels: jobTemplate.metadata.labels,
      annotations: { ...jobTemplate.metadata.annotations, "cronjob.kubernetes.io/instantiate": "manual" },
      ownerReferences: [{ apiVersion: "batch/v1", kind: "CronJob", name: owner, uid, controller: true }],
    };
    const body = { metadata, spec: jobTemplate.spec };
    return [{ ...createWrite(JOB, { namespace, name }, body), mayExist: true }, ...restart.writes];
  };
  const message = `Started Job ${name} because ${restart.detail}`;
  return { ...restart, writes, event: { type: "Normal", reason: "JobStarted", message } };
}
