import type { Claim, ServiceAccount } from "../../api/kinds/core.ts";
import type { Job } from "../../api/kinds/jobs.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf } from "../../api/ref.ts";
import type { BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import type { BackupSession, VolumeResult } from "../../api/resources/backup_session.ts";
import type { Repository } from "../../api/resources/repository.ts";
import type { RestoreSession } from "../../api/resources/restore_session.ts";
import { named } from "../../model/backup/names.ts";
import type { RunContext } from "../../model/backup/run.ts";
import type { Passwords } from "./passwords.ts";

/** The objects of one namespace that backups depend on. */
export interface NamespaceObjects {
  configurations: BackupConfiguration[];
  sessions: BackupSession[];
  restores: RestoreSession[];
  pvcs: Claim[];
  /** The pods that use a PVC or run restic. */
  pods: Pod[];
  /** The Jobs that run restic. */
  jobs: Job[];
  /** The configurations' targets, by `kind/name`. */
  workloads: ReadonlyMap<string, Workload | undefined>;
  /** The Secrets that the configurations' commands read, as far as they exist. */
  secrets: ReadonlyMap<string, KubeObject>;
  accounts: readonly ServiceAccount[] | "syncing" | "forbidden";
}

/** One Repository, which may not exist, and the objects of its namespace. */
export interface ObservedRepository extends NamespaceObjects, Pick<RunContext, "errors" | "refusals"> {
  namespace: string;
  /** Empty for the sessions whose BackupConfiguration is missing, so that they have no Repository. */
  name: string;
  repository?: Repository;
  /** Absent unless the Repository is valid. */
  passwords?: Passwords;
  /** A task that failed before this time is tried again at once. */
  triggeredAt: number;
  /** Why the last reconcile could not write to objects, by `keyOf`. */
  failedWrites?: ReadonlyMap<string, string>;
}

/** The Repositories that may share a location, and all that runs there. */
export interface Observed {
  synced: boolean;
  /** A kind that keywake may not read in some Repository's namespace. */
  unreadable?: string;
  repositories: ObservedRepository[];
  /** The Jobs and pods at this location, from every namespace, including those of deleted Repositories. */
  jobs: Job[];
  pods: Pod[];
  image: string;
}

/** Why keywake's last write to this object in the Repository's namespace failed, if it did. */
export function failedWrite(context: ObservedRepository, { kind }: { kind: string }, name: string): string | undefined {
  return context.failedWrites?.get(keyOf({ kind, namespace: context.namespace, name }));
}

export type Session = BackupSession | RestoreSession;

export const isOver = ({ phase }: { phase?: string }) => phase === "Succeeded" || phase === "Failed";
export const isFinished = ({ status }: Session) => isOver(status);

export function savedBy({ status: { volumes = [] } }: BackupSession): VolumeResult[] {
  return volumes.filter(({ phase }) => phase === "Succeeded");
}

export function configurationOf({ spec }: BackupSession, { configurations }: Pick<NamespaceObjects, "configurations">) {
  return named(configurations, spec?.configuration);
}

/** A session stays with the Repository that it started on. */
export function repositoryOf(session: BackupSession, configurations: BackupConfiguration[]): string {
  return session.status.repository ?? configurationOf(session, { configurations })?.spec?.repository ?? "";
}

/** Sorts sessions in the order in which they run: those that have started, then the others by age. */
export function inTurn<T extends Session>(sessions: T[]): T[] {
  const rank = ({ status, metadata }: T) => `${status.startTime ?? "9"} ${metadata.creationTimestamp} ${metadata.name}`;
  return sessions.toSorted((a, b) => rank(a) < rank(b) ? -1 : 1);
}

export function sessionsOf({ sessions }: NamespaceObjects, configuration?: string): BackupSession[] {
  return inTurn(sessions.filter(({ spec }) => spec?.configuration === configuration));
}

/** The objects of the namespace that use this Repository. */
export function usersOfRepository({ name, configurations, sessions, restores }: ObservedRepository) {
  return {
    configurations: configurations.filter(({ spec }) => (spec?.repository ?? "") === name),
    sessions: inTurn(sessions.filter((session) => repositoryOf(session, configurations) === name)),
    restores: inTurn(restores.filter(({ spec }) => (spec?.repository ?? "") === name)),
  };
}
