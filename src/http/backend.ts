import type { Kind } from "../api/kind.ts";
import type { Ref } from "../api/ref.ts";
import type { Requested } from "../runtime/reconciler.ts";

/** What the routes need of the operator. */
export interface Backend {
  readiness(): { ready: boolean; waitingFor: string[] };
  kinds(): Kind[];
  triggerAll(): Promise<unknown>;
  /** False if there is no such object, or it is out of scope. `wait` is given if the caller will wait. */
  trigger(ref: Ref, wait?: AbortSignal): Promise<boolean>;
  /** If triggering the object starts a run, returns that run: a BackupSession, for a BackupConfiguration. */
  requestRun(ref: Ref): Promise<Requested | undefined>;
}
