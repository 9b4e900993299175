import type { Job } from "../../api/kinds/jobs.ts";
import { type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { LOCATION_LABEL, MODE_LABEL } from "../../model/backup/names.ts";
import { isAlive, isLive, runIn } from "../../model/backup/run.ts";
import type { Condition } from "../../runtime/result.ts";
import type { Observed } from "./observed.ts";
import { waitingFor } from "./result_builder.ts";

interface LockHolder {
  namespace: string;
  name: string;
  location: string;
  mode: string;
  /** The PVCs that no other Job may mount meanwhile. */
  claims: readonly string[];
}

/** The Jobs that run in one location group, and those that this decision lets start. */
export class JobLocks {
  readonly #holders: LockHolder[];
  readonly #orphans: Pod[];

  constructor({ jobs, pods }: Observed) {
    const runOf = ({ metadata }: Job | Pod) =>
      runIn({ jobs, pods }, metadata.labels[RESTIC_JOB_LABEL] ?? "", metadata.namespace);
    const liveJobs = jobs.filter((job) => isLive(runOf(job)));
    this.#orphans = pods.filter((pod) => isAlive(pod) && runOf(pod).job === undefined);
    this.#holders = [...pods.filter(isAlive), ...liveJobs.map((job) => ({ ...job, claims: job.template.claims }))]
      .map(({ metadata: { namespace, labels }, claims }) => ({
        namespace,
        name: labels[RESTIC_JOB_LABEL] ?? "",
        location: labels[LOCATION_LABEL] ?? "",
        mode: labels[MODE_LABEL] ?? "",
        claims,
      }));
  }

  /** Whether a pod has outlived its Job. Such a pod has no deadline, and on a lost node it may never be seen to end. */
  hasOrphanAt(location: string): boolean {
    return this.#orphans.some(({ metadata }) => metadata.labels[LOCATION_LABEL] === location);
  }

  /** Takes the lock for a Job, or says which Job it has to wait for. */
  acquire(holder: LockHolder): Condition | undefined {
    const other = this.#holders.find((each) => conflict(holder, each));
    if (other === undefined) return void this.#holders.push(holder);
    const elsewhere = other.namespace !== holder.namespace;
    return waitingFor(elsewhere ? "a Job of another namespace at this location" : `Job ${other.name}`);
  }
}

function conflict(a: LockHolder, b: LockHolder): boolean {
  if (a.namespace === b.namespace && (a.name === b.name || a.claims.some((claim) => b.claims.includes(claim)))) {
    return true;
  }
  if (a.mode === "creating" && b.mode === "creating") return true;
  return a.location === b.location && (a.mode === "exclusive" || b.mode === "exclusive");
}
