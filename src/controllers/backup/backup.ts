import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { listSome } from "../../api/text.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { backupJobName } from "./names.ts";
import { configurationOf, isFinished, isOver, sessionsOf } from "./observed.ts";
import { type SessionContext, withGrace } from "./repository_state.ts";
import { waitingFor } from "./result_builder.ts";
import { retentionOf } from "./retention.ts";
import { isLive, runIn } from "./run.ts";
import { recordedEnd, recorder, removeJob } from "./sessions.ts";
import { claimsOf } from "./target.ts";
import { advanceVolume, specOf } from "./volume.ts";

/** A StatefulSet's volumes share one storage backend and one network, so they go a few at a time. */
const VOLUMES_AT_ONCE = 4;

export function decideBackup(session: BackupSession, context: SessionContext): void {
  const { result } = context;
  const { status, metadata } = session;
  const record = recorder(BACKUP_SESSION, session, result);
  for (const { claim } of status.volumes?.filter(isOver) ?? []) removeJob(context, backupJobName(session, claim));
  if (isFinished(session)) return record(recordedEnd(session), { ...status, retention: retentionOf(session, context) });
  if (status.volumes === undefined) {
    const begun = begin(session, context);
    if (!("state" in begun)) return record(pending("Starting", ""), begun);
    const condition = withGrace(begun, metadata.creationTimestamp, result);
    return record(condition, condition.state === "Blocked" ? { startTime: result.time } : {});
  }

  const live = status.volumes.filter(({ claim }) => isLive(runIn(context, backupJobName(session, claim))));
  let room = VOLUMES_AT_ONCE - live.length;
  const volumes = status.volumes.map((volume) =>
    isOver(volume) ? volume : advanceVolume(session, volume, context, () => room-- > 0)
  );
  const fields = { ...status, volumes };
  if (!volumes.every(isOver)) {
    const { reason = "", message = "" } = volumes.find(({ phase }) => phase === "Running") ??
      volumes.find((volume) => !isOver(volume)) ?? {};
    return record(pending(reason, message), fields, { running: volumes.some(({ phase }) => phase !== "Pending") });
  }

  const failed = volumes.filter(({ phase }) => phase === "Failed");
  const retains = failed.length < volumes.length && configurationOf(session, context)?.spec?.retention;
  if (retains) fields.retention = { phase: "Pending" };
  const claims = (among: VolumeResult[]) => listSome(among.map(({ claim }) => claim));
  if (failed[0]) record(blocked(failed[0].reason ?? "", `${claims(failed)}: ${failed[0].message}`), fields);
  else record(noted("Succeeded", `Backed up ${claims(volumes)}`), fields);
}

/** The Repository and the volumes that a session records when its turn comes, or why it cannot begin. */
function begin(session: BackupSession, context: SessionContext): BackupSession["status"] | Condition {
  const spec = specOf(session, context);
  if ("state" in spec) return spec;
  const first = sessionsOf(context, session.spec?.configuration).find((each) => !isFinished(each));
  if (first !== session) return waitingFor(`BackupSession ${first?.metadata.name}`);
  // Checked before the start, so that the wait uses up none of the session's timeout.
  if (context.repo?.needsGap()) return waitingFor("the repository's upkeep, which overlapping runs have kept out");
  const claims = claimsOf(context, spec.target);
  if (!Array.isArray(claims)) return claims;
  const volumes = claims.map((claim): VolumeResult => ({ claim, phase: "Pending" }));
  return { repository: spec.repository, startTime: context.result.time, volumes };
}
