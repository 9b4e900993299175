// What the controller observes of one RotatingSecret, and the `Move` that a step returns.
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
  consumed: string[];
}

export interface Target extends Link, Existing {
  /** keywake's record on the Secret, if that names this resource. */
  rotated?: Rotated;
  /** Who else writes the Secret, so that it cannot be adopted. */
  takenBy?: string;
}

export interface Hooks {
  /** Why keywake cannot run any hook. */
  refusal?: Condition;
  cronJobs: Map<string, CronJob>;
  /** The resource's hook Jobs, the Secrets made for them, and the Jobs that have a pod which has not ended. */
  jobs: Job[];
  secrets: KubeObject[];
  running: string[];
}

/** Whether the present value has landed, and if not, what is in the way. */
export type LandingCheck =
  & { /** How long it took to find out, in milliseconds. */ took: number }
  & (
    /** `isProven`: the answer rests on fresh lists from the API server, not only on the caches. */
    | { hasLanded: true; isProven: boolean }
    | { hasLanded: false; obstacle: Obstacle }
  );

/** `isUnlisted`: the obstacle appears in no trace. */
export type Obstacle = NonNullable<Landing["obstacle"]> & { isUnlisted?: boolean };

export interface Valid {
  resource: RotatingSecret;
  spec: RotatingSpec;
  /** The Secret that has the store's name, even if it is no valid store. */
  occupant?: KubeObject;
  store?: Store;
  target?: Target;
  hooks: Hooks;
  triggeredAt: number;
  /** The objects below the target that pods read now. Absent while the Pod cache fills, and between rotations. */
  consumed?: string[];
  /** Why the value was rolled back, once its consumers have recovered. */
  rejection?: string;
  /** The target stages its copies, and has yet to keep a last good value. */
  lacksLastGood: boolean;
  proof: ProbeState<LandingCheck> & { inputVersion: string };
  /** Why the last reconcile could not write to objects, by `keyOf`. */
  failedWrites: ReadonlyMap<string, string>;
  /** For each current obstacle, by `keyOf`: the timer that runs while it lasts, and the milliseconds so far. */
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
