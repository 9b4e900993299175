// What the key of a RotatingSecret sees, and what one step makes of it.
import type { Rotated, StoreRecord } from "../../api/annotations/rotating.ts";
import type { CronJob, Job } from "../../api/kinds/jobs.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { RotatingSecret, RotatingSpec } from "../../api/resources/rotating_secret.ts";
import type { Link } from "../../model/lineage.ts";
import type { Existing } from "../../model/owned_data.ts";
import type { Landing, ProbeState } from "../../runtime/reconciler.ts";
import type { Change, Condition, Result } from "../../runtime/result.ts";

export interface Store extends Link, Existing {
  record: StoreRecord;
  /** The objects, as `keyOf` gives them, that pods have read in this rotation. */
  places: string[];
}

export interface Target extends Link, Existing {
  /** Only if it is this resource's. */
  mark?: Rotated;
  /** What else fills it, so that it cannot be adopted. */
  takenBy?: string;
}

export interface Hooks {
  /** Why keywake can run none. */
  refusal?: Condition;
  cronJobs: Map<string, CronJob>;
  /** The resource's hook Jobs, the Secrets made for them, and the Jobs that have a pod which has not ended. */
  jobs: Job[];
  secrets: KubeObject[];
  running: string[];
}

/** Whether the present value has landed. It names what it has yet to reach. */
export type Verdict =
  & { /** How long it took to find out, in milliseconds. */ took: number }
  & (
    /** `isProven`: by lists from the API server, and not by the caches alone. */
    | { hasLanded: true; isProven: boolean }
    | { hasLanded: false; obstacle: Obstacle }
  );

/** `isUnlisted`: no trace shows it. */
export type Obstacle = NonNullable<Landing["obstacle"]> & { isUnlisted?: boolean };

export interface Valid {
  resource: RotatingSecret;
  spec: RotatingSpec;
  /** An object with the store's name, even if it is none. */
  occupant?: KubeObject;
  store?: Store;
  target?: Target;
  hooks: Hooks;
  triggeredAt: number;
  /** The objects below the target that pods read now. Absent while the Pod cache fills, and between rotations. */
  places?: string[];
  /** Why the value was rolled back, once its consumers have recovered. */
  rejection?: string;
  /** The target stages its copies, and has yet to keep a last good value. */
  lacksLastGood: boolean;
  proof: ProbeState<Verdict> & { inputVersion: string };
  /** Why the last reconcile could not write to objects, by `keyOf`. */
  failedWrites: ReadonlyMap<string, string>;
  /** For each thing that has just been in the way, by `keyOf`: the timer that runs meanwhile, and its milliseconds. */
  inTheWay: Map<string, { timer: string; elapsed: number }>;
  /** Caches of different kinds are not in step, so a `Blocked` obstacle counts only after this many milliseconds. */
  patience: number;
}

export type Observed =
  | { is: "gone"; ref: Ref; store?: KubeObject; isSpare: boolean }
  | { is: "deleting"; ref: Ref }
  | { is: "invalid"; resource: RotatingSecret }
  | ({ is: "valid" } & Valid);

export interface Move extends Pick<Result, "probe" | "requeueAfter" | "timers"> {
  change?: Change;
  condition: Condition;
  /** What is at fault if the condition is `Blocked`; by default the resource. */
  fault?: Ref;
}
