import type { Kind } from "../api/kind.ts";
import type { Ref } from "../api/ref.ts";
import type { ServerApi } from "../kube/server_api.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Requested } from "../runtime/reconciler.ts";

/** The running replica's caches, and its client of the API server. */
export interface Cluster {
  manager: Manager;
  api: ServerApi;
}

/** What the routes need of the running replica, whether it leads or not. */
export interface Backend {
  readiness(): { ready: boolean; waitingFor: string[] };
  kinds(): Kind[];
  triggerAll(): Promise<unknown>;
  /** False if there is no such object, or it is out of scope. `wait` is given if the caller will wait. */
  trigger(ref: Ref, wait?: AbortSignal): Promise<boolean>;
  /** If triggering the object starts a run, returns that run: a BackupSession, for a BackupConfiguration. */
  requestRun(ref: Ref): Promise<Requested | undefined>;
}
