import { PREFIX } from "../../api/annotations/field.ts";
import type { Job } from "../../api/kinds/jobs.ts";
import { type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { StringMap } from "../../api/object.ts";
import type { Condition } from "../../runtime/result.ts";
import type { Location } from "./location.ts";
import { waitingFor } from "./plan.ts";
import { isAlive, isLive, runIn } from "./run.ts";
import type { World } from "./world.ts";

export const GROUP_LABEL = `${PREFIX}restic-group`;
const LOCATION_LABEL = `${PREFIX}restic-location`;
const MODE_LABEL = `${PREFIX}restic-mode`;

/** `creating` may run `restic init`, which takes no lock and corrupts the repository if two do it at once. */
export type Mode = "shared" | "exclusive" | "creating";

export function labelsFor({ id, group }: Location, mode: Mode): StringMap {
  return { [GROUP_LABEL]: group, [LOCATION_LABEL]: id, [MODE_LABEL]: mode };
}

interface Entrant {
  namespace: string;
  name: string;
  location: string;
  mode: string;
  /** The claims that no other Job may mount meanwhile. */
  claims: readonly string[];
}

/** The Jobs at work in one group of locations, and those that this decision lets in. */
export class Traffic {
  readonly #inside: Entrant[];
  readonly #strays: Pod[];

  constructor({ jobs, pods }: Pick<World, "jobs" | "pods">) {
    const runOf = ({ metadata }: Job | Pod) =>
      runIn({ jobs, pods }, metadata.labels[RESTIC_JOB_LABEL] ?? "", metadata.namespace);
    const liveJobs = jobs.filter((job) => isLive(runOf(job)));
    this.#strays = pods.filter((pod) => isAlive(pod) && runOf(pod).job === undefined);
    this.#inside = [...pods.filter(isAlive), ...liveJobs.map((job) => ({ ...job, claims: job.template.claims }))]
      .map(({ metadata: { namespace, labels }, claims }) => ({
        namespace,
        name: labels[RESTIC_JOB_LABEL] ?? "",
        location: labels[LOCATION_LABEL] ?? "",
        mode: labels[MODE_LABEL] ?? "",
        claims,
      }));
  }

  /** A pod that outlives its Job has no deadline. On a node that is lost, it may never be seen to end. */
  hasStrayAt(location: string): boolean {
    return this.#strays.some(({ metadata }) => metadata.labels[LOCATION_LABEL] === location);
  }

  /** Lets a Job in, or says which it has to wait for. */
  enter(entrant: Entrant): Condition | undefined {
    const other = this.#inside.find((each) => clash(entrant, each));
    if (other === undefined) return void this.#inside.push(entrant);
    const elsewhere = other.namespace !== entrant.namespace;
    return waitingFor(elsewhere ? "a Job of another namespace at this location" : `Job ${other.name}`);
  }
}

function clash(a: Entrant, b: Entrant): boolean {
  if (a.namespace === b.namespace && (a.name === b.name || a.claims.some((claim) => b.claims.includes(claim)))) {
    return true;
  }
  if (a.mode === "creating" && b.mode === "creating") return true;
  return a.location === b.location && (a.mode === "exclusive" || b.mode === "exclusive");
}
