import { formatDuration } from "../../api/duration.ts";
import type { Claim } from "../../api/kinds/core.ts";
import type { Job } from "../../api/kinds/jobs.ts";
import { type Pod, RESTIC_JOB_LABEL, type VolumeUse } from "../../api/kinds/pods.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { explain, howItEnded, seeLog } from "./explain.ts";
import { named, PVC_LABEL } from "./names.ts";
import { parseReport, type Report } from "./report.ts";

export const START_DEADLINE = 10 * 60_000;
const JOB_UID_LABEL = "batch.kubernetes.io/controller-uid";

/** How long a Job may be without a pod before keywake asks why, and how often it asks. */
const POD_PATIENCE = 5000;

/** How long restic gets to notice that a dump's command has failed. */
const DUMP_PATIENCE = 60_000;

/** Kubernetes leaves the reason for a refused pod out of the Job's status. */
const NO_POD = "it has no pod; if that lasts, check that the namespace has the ServiceAccount default, and that its " +
  "Pod Security level and quotas admit the podSecurityContext and resources";

/** A Job and its pods, either of which may be gone. */
export interface Run {
  name: string;
  job?: Job;
  pods: Pod[];
}

export interface RunContext {
  pvcs: Claim[];
  /** restic's errors by pod name, with the Secrets' values removed. Absent if those values were not read. */
  errors?: ReadonlyMap<string, string> | undefined;
  /** Why the Job controller could not create a Job's pod, by the Job's UID. */
  refusals?: ReadonlyMap<string, string>;
  /** `reached` tells whether a time has passed. If it has not, the call also asks for a requeue at that time. */
  result: { now: number; reached(time: number): boolean };
}

type Progress =
  | { state: "absent" }
  | { state: "active"; condition: Condition }
  | { state: "succeeded"; report: Report }
  /** There is no report if the Job was killed. */
  | { state: "failed"; condition: Condition; report?: Report };

export function runIn({ jobs, pods }: { jobs: Job[]; pods: Pod[] }, name: string, namespace?: string): Run {
  const isIts = ({ metadata }: Job | Pod) =>
    metadata.labels[RESTIC_JOB_LABEL] === name && (namespace ?? metadata.namespace) === metadata.namespace;
  return { name, job: jobs.find(isIts), pods: pods.filter(isIts) };
}

/** Whether a Job's pod may still do something. Once restic has failed, a command beside it never runs. */
export function isAlive({ use }: Pod): boolean {
  const { phase, ending, command } = use ?? {};
  if (phase === "Succeeded" || phase === "Failed") return false;
  return ending === undefined || (ending.exitCode === 0 && command !== undefined && !command.ending?.exitCode);
}

export function lacksPod(job: Job, pods: Pod[], now: number): boolean {
  const isOld = now >= Date.parse(job.metadata.creationTimestamp) + POD_PATIENCE;
  return isOld && !job.complete && job.failure === undefined && !podOf({ name: job.metadata.name, job, pods });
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

export function progressOf(run: Run, context: RunContext): Progress {
  const { name, job } = run;
  if (job === undefined) return { state: "absent" };
  const { errors, pvcs, result } = context;
  const pod = podOf(run);
  const { ending, command } = pod?.use ?? {};
  const report = parseReport(ending?.message ?? "");
  report.seconds ??= secondsOf(ending);
  const replaced = report.reason === "Done" && replacementReadBy(job, ending?.startedAt, pvcs);
  if (replaced) return { state: "failed", condition: claimDeleted(replaced), report: { ...report, wrote: true } };
  const isDone = ending?.exitCode === 0 && report.reason === "Done";
  // A command may exit with 0 when it is told to stop, as it is in an eviction.
  const passed = !command || (pod?.use?.phase === "Succeeded" && !pod.use.deleting);
  if (isDone ? passed : !ending && job.complete) {
    return { state: "succeeded", report };
  }
  if (report.reason !== undefined && report.reason !== "Done") {
    const redacted = pod && errors?.get(pod.metadata.name);
    return { state: "failed", condition: explain(report, { redacted, now: result.now, job: forKubectl(job) }), report };
  }

  const waiting = pod?.use?.phase === "Pending" ? (!ending && !pod.use.running) || isStuck(pod) : !pod;
  const cause = waiting ? whyNotStarted(job, pod, context) : undefined;
  const failure = unreportedFailure(job, pod, cause, result);
  if (failure) return { state: "failed", condition: failure, report: isDone ? report : undefined };
  const condition = cause ? pending("Starting", `Job ${name} waits: ${cause}`) : pending("Running", `Job ${name} runs`);
  return { state: "active", condition };
}

const forKubectl = ({ metadata }: Job) => `-n ${metadata.namespace} job/${metadata.name}`;
const isStuck = ({ trouble }: Pod) => trouble?.reason === "CannotPull" || trouble?.reason === "CannotStart";

function secondsOf(ending: VolumeUse["ending"]): number | undefined {
  const { startedAt, finishedAt } = ending ?? {};
  return startedAt && finishedAt ? (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000 : undefined;
}

/** Why a Job has failed though restic has named no cause. `notStarted` says why a container is still waiting. */
function unreportedFailure(
  job: Job,
  pod: Pod | undefined,
  notStarted: string | undefined,
  result: RunContext["result"],
): Condition | undefined {
  const failed = (reason: string, what: string) => blocked(reason, `Job ${job.metadata.name} ${what}`);
  const { ending, command: { ending: exit } = {} } = pod?.use ?? {};
  const created = Date.parse(job.metadata.creationTimestamp);
  const after = (time: string | null | undefined, wait: number) =>
    result.reached((Date.parse(time ?? "") || created) + wait);
  const deadline = (job.deadlineSeconds ?? Infinity) * 1000;
  const late = job.failure === "DeadlineExceeded" || result.reached(created + deadline);
  // A drill's command can start only once restic has ended.
  if (notStarted && job.failure === undefined && (late || after(ending?.finishedAt, START_DEADLINE))) {
    return failed("CannotStart", `could not start in time: ${notStarted}`);
  }
  if (late) return failed("TimedOut", `did not end within ${formatDuration(deadline)}; raise the timeout`);
  if (ending?.reason === "OOMKilled" || (ending && exit?.reason === "OOMKilled")) {
    return failed("OutOfMemory", "ran out of memory; raise resources.limits.memory");
  }
  if (ending?.reason === "StartError") {
    return failed("CannotStart", "could not start its shell; --restic-image needs restic and busybox");
  }
  if (exit?.reason === "StartError") {
    return failed("CannotStart", `could not start its command; check that the image has ${ending ? "it" : "sh"}`);
  }
  // An eviction also ends the command, but says nothing about the data.
  if (
    exit?.exitCode && !pod?.use?.deleting && (ending ? ending.exitCode === 0 : after(exit.finishedAt, DUMP_PATIENCE))
  ) {
    const what = `has a command that ${howItEnded(exit.exitCode)}; ${seeLog(forKubectl(job))}`;
    return failed(ending ? "CommandFailed" : "DumpFailed", what);
  }
  if (job.failure === undefined && (!pod || isAlive(pod))) return undefined;
  const how = ending?.exitCode ? `, with exit code ${ending.exitCode}` : "";
  return failed("JobKilled", `was killed before it ended${how}; its pod may have been deleted or evicted`);
}

function whyNotStarted(job: Job, pod: Pod | undefined, { pvcs, refusals, result }: RunContext): string {
  if (pod === undefined) {
    const refusal = refusals?.get(job.metadata.uid);
    // Requeue, since the cause is in an Event and keywake does not watch Events.
    if (refusal === undefined) result.reached(result.now + POD_PATIENCE);
    return refusal ? `its pod is refused: ${refusal.replace(/^Error creating: /, "")}` : NO_POD;
  }
  const { claims, use, trouble } = pod;
  if (trouble) return trouble.detail;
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
  // The PVC to back up is the last one mounted; a Repository's own PVC comes first.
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
