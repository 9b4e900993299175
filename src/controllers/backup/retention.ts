import type { BackupSession, RetentionResult } from "../../api/resources/backup_session.ts";
import { blocked, type Condition, noted } from "../../runtime/result.ts";
import type { ForgetOptions } from "./command.ts";
import { configurationTag, hostOf } from "./names.ts";
import { configurationOf, inTurn, type ObservedRepository, sessionsOf } from "./observed.ts";
import type { RepositoryState, SessionContext } from "./repository_state.ts";

/** The retention that is due after a session, or why it must not run. It covers only volumes that have succeeded. */
export function retentionFor({ context, status }: RepositoryState, session: BackupSession): ForgetOptions | Condition {
  const configuration = configurationOf(session, context);
  const policy = configuration?.spec?.retention;
  if (configuration === undefined || policy === undefined) {
    return blocked("NoRetention", "Its BackupConfiguration no longer asks for retention");
  }
  if (status.intact === false) {
    return blocked("Damaged", `Repository ${context.name} has failed its check; repair it, and trigger it`);
  }
  const claims = savedBy(session);
  // One Job covers all the postponed retentions, or backups would wait for one Job after another.
  const sessions = sessionsOf(context, configuration.metadata.name);
  const later = sessions.slice(sessions.indexOf(session) + 1).findLast((each) =>
    isAwaiting(context, each) && claims.every((claim) => savedBy(each).includes(claim))
  );
  if (later) return noted("Superseded", `The retention after BackupSession ${later.metadata.name} covers it`);
  const hosts = claims.map((claim) => hostOf(context.namespace, claim));
  return { policy, hosts, tag: configurationTag(configuration) };
}

function savedBy({ status: { volumes = [] } }: BackupSession): string[] {
  return volumes.filter(({ phase }) => phase === "Succeeded").map(({ claim }) => claim);
}

function isAwaiting(context: ObservedRepository, { status }: BackupSession): boolean {
  return status.repository === context.name && status.retention?.phase === "Pending";
}

/** The session whose retention is next. */
export function awaitingRetention(repo: RepositoryState): BackupSession | undefined {
  const { context } = repo;
  return inTurn(context.sessions).find((each) => isAwaiting(context, each) && !("state" in retentionFor(repo, each)));
}

/** What a finished session should record of its retention. */
export function retentionOf(session: BackupSession, { repo }: SessionContext): RetentionResult | undefined {
  const { metadata: { name }, status: { retention } } = session;
  if (retention?.phase !== "Pending") return retention;
  if (repo?.retentions.has(name)) return repo.retentions.get(name);
  if (repo?.status.task?.session === name) return { phase: "Pending" };
  const due = repo ? retentionFor(repo, session) : blocked("RepositoryNotFound", "Its Repository is gone");
  if ("state" in due) {
    return { phase: due.state === "Current" ? "Skipped" : "Failed", reason: due.reason, message: due.message };
  }
  const cause = repo?.failureOf("tidy") ?? repo?.taskCondition;
  return { phase: "Pending", reason: "Waiting", message: cause?.message };
}
