import { formatDuration } from "../../api/duration.ts";
import type { Claim } from "../../api/kinds/core.ts";
import type { Job } from "../../api/kinds/jobs.ts";
import { type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { PVC_LABEL } from "./names.ts";
import { named, type NamespaceObjects } from "./observed.ts";
import { explain, parseReport, type Report } from "./report.ts";
import type { RepositoryContext } from "./result_builder.ts";

export const START_DEADLINE = 10 * 60_000;
const JOB_UID_LABEL = "batch.kubernetes.io/controller-uid";

/** Kubernetes leaves the reason for a refused pod out of the Job's status. */
const NO_POD = "it has no pod; if that lasts, check that the namespace has the ServiceAccount default, and that its " +
  "Pod Security level and quotas admit the podSecurityContext and resources";

/** A Job and its pods, either of which may be gone. */
interface Run {
  name: string;
  job?: Job;
  pods: Pod[];
}

type Progress =
  | { state: "absent" }
  | { state: "active"; condition: Condition }
  | { state: "succeeded"; report: Report }
  /** There is no report if the Job was killed. */
  | { state: "failed"; condition: Condition; report?: Report };

export function runIn({ jobs, pods }: Pick<NamespaceObjects, "jobs" | "pods">, name: string, namespace?: string): Run {
  const isIts = ({ metadata }: Job | Pod) =>
    metadata.labels[RESTIC_JOB_LABEL] === name && (namespace ?? metadata.namespace) === metadata.namespace;
  return { name, job: jobs.find(isIts), pods: pods.filter(isIts) };
}

export function isAlive({ use }: Pod): boolean {
  return use?.phase !== "Succeeded" && use?.phase !== "Failed" && use?.ending === undefined;
}

/** The pod of this very Job, and not of an earlier one of its name. */
export function podOf({ job, pods }: Run): Pod | undefined {
  return job && pods.find(({ metadata }) => metadata.labels[JOB_UID_LABEL] === job.metadata.uid);
}

/** Whether restic may be running, or may yet start. */
export function isLive(run: Run): boolean {
  const { job, pods } = run;
  return pods.some(isAlive) || (job !== undefined && !job.complete && job.failure === undefined && !podOf(run));
}

export function progressOf(run: Run, { errors, pvcs, result }: RepositoryContext): Progress {
  const { name, job } = run;
  if (job === undefined) return { state: "absent" };
  const pod = podOf(run);
  const ending = pod?.use?.ending;
  const report = parseReport(ending?.message ?? "");
  const replaced = report.reason === "Done" && replacementReadBy(job, ending?.startedAt, pvcs);
  if (replaced) return { state: "failed", condition: claimDeleted(replaced), report: { ...report, wrote: true } };
  if (ending ? ending.exitCode === 0 && report.reason === "Done" : job.complete) return { state: "succeeded", report };
  if (report.reason !== undefined && report.reason !== "Done") {
    return { state: "failed", condition: explain(report, pod && errors?.get(pod.metadata.name), result.now), report };
  }

  const failed = (reason: string, what: string): Progress => (
    { state: "failed", condition: blocked(reason, `Job ${name} ${what}`) }
  );
  const created = Date.parse(job.metadata.creationTimestamp);
  const deadline = (job.deadlineSeconds ?? Infinity) * 1000;
  const waiting = !ending && (pod?.use?.phase ?? "Pending") === "Pending";
  const cause = pod ? pod.trouble?.detail ?? whyNotStarted(pod, pvcs) : NO_POD;
  const late = job.failure === "DeadlineExceeded" || result.reached(created + deadline);
  if (waiting && job.failure === undefined && (late || result.reached(created + START_DEADLINE))) {
    return failed("CannotStart", `could not start in time: ${cause}`);
  }
  if (late) return failed("TimedOut", `did not end within ${formatDuration(deadline)}; raise the timeout`);
  if (ending?.reason === "OOMKilled") return failed("OutOfMemory", "ran out of memory; raise resources.limits.memory");
  if (ending?.reason === "StartError") {
    return failed("CannotStart", "could not start its shell; --restic-image needs restic and busybox");
  }
  if (job.failure !== undefined || (pod && !isAlive(pod))) {
    const how = ending ? `, with exit code ${ending.exitCode}` : "";
    return failed("JobKilled", `was killed before it ended${how}; its pod may have been deleted or evicted`);
  }
  const condition = waiting
    ? pending("Starting", `Job ${name} waits: ${cause}`)
    : pending("Running", `Job ${name} runs`);
  return { state: "active", condition };
}

function whyNotStarted({ claims, use }: Pod, pvcs: Claim[]): string {
  const unbound = claims.find((name) => named(pvcs, name)?.status.phase !== "Bound");
  if (unbound !== undefined) return `claim ${unbound} is not bound; check its storage class`;
  return use?.node
    ? `node ${use.node} has yet to mount its pod's volumes or pull its image`
    : "its pod has yet to be scheduled";
}

/** The PVC that a backup has read, if it replaced the Job's original PVC while the pod waited. */
function replacementReadBy(job: Job, startedAt: string | null | undefined, pvcs: Claim[]): string | undefined {
  const expected = job.metadata.labels[PVC_LABEL];
  const mounted = job.template.claims.map((name) => named(pvcs, name)?.metadata);
  // A Repository's own PVC comes first.
  const pvc = mounted.at(-1);
  if (!pvc || !expected || !startedAt || mounted.some((each) => each?.uid === expected)) return undefined;
  return Date.parse(pvc.creationTimestamp) <= Date.parse(startedAt) ? pvc.name : undefined;
}

export function claimDeleted(name: string): Condition {
  return blocked("ClaimDeleted", `Claim ${name} was deleted before its backup had ended`);
}

export function jobDeleted(name: string): Condition {
  return blocked("JobDeleted", `Job ${name} was deleted before keywake saw it end`);
}
