import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { listSome } from "../../api/text.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { backupJobName } from "./names.ts";
import { isFinished, sessionsOf } from "./observed.ts";
import { type SessionContext, withGrace } from "./repository_state.ts";
import { waitingFor } from "./result_builder.ts";
import { retentionOf } from "./retention.ts";
import { isLive, runIn } from "./run.ts";
import { recordedEnd, recordSession, removeJob } from "./sessions.ts";
import { claimsOf } from "./target.ts";
import { advanceVolume, configurationOf, specOf } from "./volume.ts";

/** A StatefulSet's volumes share one storage backend and one network, so they go a few at a time. */
const VOLUMES_AT_ONCE = 4;

const isOver = ({ phase }: VolumeResult) => phase === "Succeeded" || phase === "Failed";

export function decideBackup(session: BackupSession, context: SessionContext): void {
  const { result } = context;
  const { status } = session;
  for (const { claim } of status.volumes?.filter(isOver) ?? []) removeJob(context, backupJobName(session, claim));
  if (isFinished(session)) {
    const fields = { ...status, retention: retentionOf(session, context) };
    return recordSession(BACKUP_SESSION, session, { ...recordedEnd(session), fields }, result);
  }
  if (status.volumes === undefined) return begin(session, context);

  const live = status.volumes.filter(({ claim }) => isLive(runIn(context, backupJobName(session, claim))));
  let room = VOLUMES_AT_ONCE - live.length;
  const volumes = status.volumes.map((volume) =>
    isOver(volume) ? volume : advanceVolume(session, volume, context, () => room-- > 0)
  );
  const fields = { ...status, volumes };
  if (!volumes.every(isOver)) {
    const { reason = "", message = "" } = volumes.find(({ phase }) => phase === "Running") ??
      volumes.find((volume) => !isOver(volume)) ?? {};
    const phase = volumes.some(({ phase }) => phase !== "Pending") ? "Running" : "Pending";
    return recordSession(BACKUP_SESSION, session, { phase, condition: pending(reason, message), fields }, result);
  }

  const failed = volumes.filter(({ phase }) => phase === "Failed");
  const retains = failed.length < volumes.length && configurationOf(session, context)?.spec?.retention;
  if (retains) fields.retention = { phase: "Pending" };
  const claims = (among: VolumeResult[]) => listSome(among.map(({ claim }) => claim));
  const condition = failed[0]
    ? blocked(failed[0].reason ?? "", `${claims(failed)}: ${failed[0].message}`)
    : noted("Succeeded", `Backed up ${claims(volumes)}`);
  recordSession(BACKUP_SESSION, session, { phase: failed[0] ? "Failed" : "Succeeded", condition, fields }, result);
}

/** When its turn comes, a session records its Repository and its volumes. */
function begin(session: BackupSession, context: SessionContext): void {
  const { repo, result } = context;
  const stop = (cause: Condition) => {
    const condition = withGrace(cause, session.metadata.creationTimestamp, result);
    const phase = condition.state === "Pending" ? "Pending" : "Failed";
    const fields = phase === "Failed" ? { startTime: result.time } : {};
    recordSession(BACKUP_SESSION, session, { phase, condition, fields }, result);
  };
  const spec = specOf(session, context);
  if ("state" in spec) return stop(spec);
  const first = sessionsOf(context, session.spec?.configuration).find((each) => !isFinished(each));
  if (first !== session) return stop(waitingFor(`BackupSession ${first?.metadata.name}`));
  // Checked before the start, so that the wait uses up none of the session's timeout.
  if (repo?.needsGap()) return stop(waitingFor("the repository's upkeep, which overlapping runs have kept out"));
  const claims = claimsOf(context, spec.target);
  if (!Array.isArray(claims)) return stop(claims);
  const volumes = claims.map((claim): VolumeResult => ({ claim, phase: "Pending" }));
  const fields = { repository: spec.repository, startTime: result.time, volumes };
  recordSession(BACKUP_SESSION, session, { phase: "Pending", condition: pending("Starting", ""), fields }, result);
}
