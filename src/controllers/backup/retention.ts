import { namespacedName } from "../../api/ref.ts";
import { type BackupSession, type RetentionResult, type VolumeResult } from "../../api/resources/backup_session.ts";
import type { ForgetOptions } from "../../model/backup/command.ts";
import { joinWithin } from "../../model/backup/explain.ts";
import { ACCEPT_ANNOTATION, KEEP_EARLIER_ANNOTATION } from "../../model/backup/names.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { configurationOf, inTurn, isOver, type ObservedRepository, savedBy, sessionsOf } from "./observed.ts";
import type { RepositoryState, SessionContext } from "./repository_state.ts";
import { adoptsEarlier, annotateCommand, holdOn, originOf, WRITER_MEMORY } from "./series.ts";

/** The retention that is due after a session, or why it must not run. It covers only volumes that have succeeded. */
export function retentionFor(
  { context, status, spec }: RepositoryState,
  session: BackupSession,
): ForgetOptions | Condition {
  const configuration = configurationOf(session, context);
  const policy = configuration?.spec?.retention;
  if (configuration === undefined || policy === undefined) {
    return blocked("NoRetention", "Its BackupConfiguration no longer asks for retention");
  }
  if (spec.readOnly) return noted("ReadOnly", `Repository ${context.name} is read-only`);
  if (status.intact === false) {
    return blocked("Damaged", `Repository ${context.name} has failed its check; repair it, and trigger it`);
  }
  const saved = savedBy(session);
  // One Job covers all the postponed retentions, or backups would wait for one Job after another.
  const sessions = sessionsOf(context, configuration.metadata.name);
  const later = sessions.slice(sessions.indexOf(session) + 1).findLast((each) =>
    isAwaiting(context, each) && saved.every(({ claim }) => savedBy(each).some((volume) => volume.claim === claim))
  );
  if (later) return noted("Superseded", `The retention after BackupSession ${later.metadata.name} covers it`);
  const newest = saved.flatMap((volume) => holdOn(context, volume) ? [] : volume.retains ?? []);
  if (newest.length > 0) return { policy, newest, configuration: namespacedName(configuration.metadata) };
  const [hold] = saved.flatMap((volume) => holdOn(context, volume) ?? []);
  return hold
    ? pending("Shrunk", hold)
    : noted("NotCompared", "Its Jobs left no sizes; the next run's retention covers it");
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
    const phase = ({ Current: "Skipped", Pending: "Pending", Blocked: "Failed" } as const)[due.state];
    return { phase, reason: due.reason, message: due.message };
  }
  const cause = repo?.failureOf("tidy") ?? repo?.taskCondition;
  return { phase: "Pending", reason: "Waiting", message: cause?.message };
}

/** The last successful backup of each of these claims. */
function latestOf(finished: BackupSession[], claims: string[] = []): VolumeResult[] {
  const latest = new Map(finished.flatMap(savedBy).map((volume) => [volume.claim, volume]));
  return claims.flatMap((claim) => latest.get(claim) ?? []);
}

/** A configuration's RetentionApplied condition, after these sessions. */
export function retentionCondition(
  finished: BackupSession[],
  claims: string[] | undefined,
  context: ObservedRepository,
): Condition | undefined {
  const holds = latestOf(finished, claims).flatMap((volume) => holdOn(context, volume) ?? []);
  if (holds.length > 0) return blocked("Shrunk", joinWithin(holds, "more follow once these are accepted"));
  const last = finished.flatMap(({ status }) => status.retention ?? []).findLast(isOver);
  if (last === undefined) return undefined;
  const { phase, reason = phase, removed = 0, message = `It removed ${removed} snapshot(s)` } = last;
  return (phase === "Succeeded" ? noted : blocked)(reason, message);
}

/** Reports snapshots under a configuration's name that other PVCs wrote, and that its retention leaves alone. */
export function otherSnapshots(
  finished: BackupSession[],
  claims: string[] | undefined,
  hasRetention: boolean,
  context: SessionContext,
): Condition | undefined {
  const latest = latestOf(finished, claims);
  const shared = latest.find(({ otherWriterTime: time }) =>
    time && !context.result.reached(Date.parse(time) + WRITER_MEMORY)
  );
  if (shared) {
    const message =
      `Another cluster backs up a ${shared.claim} to this repository too, last at ${shared.otherWriterTime}. ` +
      "Neither's retention touches the other's snapshots. If it only restores, give its Repository readOnly: true";
    return noted("AnotherWriter", message);
  }
  const commands = latest.filter(({ earlierKept }) => earlierKept && hasRetention).flatMap(({ claim }) => {
    const origin = originOf(context, claim);
    if (!origin || adoptsEarlier(origin)) return [];
    return annotateCommand(
      context,
      claim,
      `${ACCEPT_ANNOTATION}=${origin.metadata.uid}`,
      `${KEEP_EARLIER_ANNOTATION}-`,
    );
  });
  if (commands.length === 0) return undefined;
  const message =
    "Earlier snapshots are kept outside retention, since the cluster that wrote them may still need them. " +
    `If it is gone for good, run: ${joinWithin(commands, "more follow once these are run")}`;
  return noted("EarlierSnapshotsKept", message);
}
