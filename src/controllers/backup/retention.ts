import type { BackupSession, RetentionResult } from "../../api/resources/backup_session.ts";
import { blocked, type Condition, noted } from "../../runtime/result.ts";
import type { Forgetting } from "./command.ts";
import { configurationTag, hostOf } from "./names.ts";
import type { Scene } from "./sessions.ts";
import type { Store } from "./store.ts";
import { inTurn, named, sessionsOf, type Site } from "./world.ts";

/** The retention that is due after a session, or why it must not run. It covers only volumes that have succeeded. */
export function retentionFor({ site, status }: Store, session: BackupSession): Forgetting | Condition {
  const configuration = named(site.configurations, session.spec?.configuration);
  const policy = configuration?.spec?.retention;
  if (configuration === undefined || policy === undefined) {
    return blocked("NoRetention", "Its BackupConfiguration no longer asks for retention");
  }
  if (status.intact === false) {
    return blocked("Damaged", `Repository ${site.name} has failed its check; repair it, and trigger it`);
  }
  const claims = savedBy(session);
  // Otherwise backups would wait for one Job after another when many runs have had to put theirs off.
  const sessions = sessionsOf(site, configuration.metadata.name);
  const later = sessions.slice(sessions.indexOf(session) + 1).findLast((each) =>
    isAwaiting(site, each) && claims.every((claim) => savedBy(each).includes(claim))
  );
  if (later) return noted("Superseded", `The retention after BackupSession ${later.metadata.name} covers it`);
  return { policy, hosts: claims.map((claim) => hostOf(site.namespace, claim)), tag: configurationTag(configuration) };
}

function savedBy({ status: { volumes = [] } }: BackupSession): string[] {
  return volumes.filter(({ phase }) => phase === "Succeeded").map(({ claim }) => claim);
}

function isAwaiting(site: Site, { status }: BackupSession): boolean {
  return status.repository === site.name && status.retention?.phase === "Pending";
}

/** The session whose retention is next. */
export function awaitingRetention(store: Store): BackupSession | undefined {
  const { site } = store;
  return inTurn(site.sessions).find((each) => isAwaiting(site, each) && !("state" in retentionFor(store, each)));
}

/** What a finished session should record of its retention. */
export function retentionOf(session: BackupSession, { store, tasks }: Scene): RetentionResult | undefined {
  const { metadata: { name }, status: { retention } } = session;
  if (retention?.phase !== "Pending") return retention;
  if (tasks?.retention?.session === name) return tasks.retention.result;
  if (store?.status.task?.session === name) return { phase: "Pending" };
  const due = store ? retentionFor(store, session) : blocked("RepositoryNotFound", "Its Repository is gone");
  if ("state" in due) {
    return { phase: due.state === "Current" ? "Skipped" : "Failed", reason: due.reason, message: due.message };
  }
  return {
    phase: "Pending",
    reason: "Waiting",
    message: store?.failureOf("tidy")?.message ?? tasks?.progress?.message,
  };
}
