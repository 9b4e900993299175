import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { listSome } from "../../api/text.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { backupJobName } from "./names.ts";
import { waitingFor } from "./plan.ts";
import { retentionOf } from "./retention.ts";
import { isLive, runIn } from "./run.ts";
import { recordedEnd, recordSession, removeJob, type Scene } from "./sessions.ts";
import { withGrace } from "./store.ts";
import { claimsOf } from "./target.ts";
import { advanceVolume, configurationOf, specOf } from "./volume.ts";
import { isFinished, sessionsOf } from "./world.ts";

/** A StatefulSet's volumes share one store and one network, so they go a few at a time. */
const VOLUMES_AT_ONCE = 4;

const isOver = ({ phase }: VolumeResult) => phase === "Succeeded" || phase === "Failed";

/** The Jobs that a session is yet to create. */
export function upcomingBackups(session: BackupSession): string[] {
  const volumes = session.status.volumes?.filter(({ phase }) => phase === "Pending") ?? [];
  return volumes.map(({ claim }) => backupJobName(session, claim));
}

export function planBackup(session: BackupSession, scene: Scene): void {
  const { site, plan } = scene;
  const { status } = session;
  for (const { claim } of status.volumes?.filter(isOver) ?? []) removeJob(scene, backupJobName(session, claim));
  if (isFinished(session)) {
    const fields = { ...status, retention: retentionOf(session, scene) };
    return recordSession(BACKUP_SESSION, session, { ...recordedEnd(session), fields }, plan);
  }
  if (status.volumes === undefined) return begin(session, scene);

  let room = VOLUMES_AT_ONCE - status.volumes.filter(({ claim }) => isLive(runIn(site, backupJobName(session, claim))))
    .length;
  const volumes = status.volumes.map((volume) =>
    isOver(volume) ? volume : advanceVolume(session, volume, scene, () => room-- > 0)
  );
  const fields = { ...status, volumes };
  if (!volumes.every(isOver)) {
    const { reason = "", message = "" } = volumes.find(({ phase }) => phase === "Running") ??
      volumes.find((volume) => !isOver(volume)) ?? {};
    const phase = volumes.some(({ phase }) => phase !== "Pending") ? "Running" : "Pending";
    return recordSession(BACKUP_SESSION, session, { phase, condition: pending(reason, message), fields }, plan);
  }

  const failed = volumes.filter(({ phase }) => phase === "Failed");
  const retains = failed.length < volumes.length && configurationOf(session, site)?.spec?.retention;
  if (retains) fields.retention = { phase: "Pending" };
  const claims = (among: VolumeResult[]) => listSome(among.map(({ claim }) => claim));
  const condition = failed[0]
    ? blocked(failed[0].reason ?? "", `${claims(failed)}: ${failed[0].message}`)
    : noted("Succeeded", `Backed up ${claims(volumes)}`);
  recordSession(BACKUP_SESSION, session, { phase: failed[0] ? "Failed" : "Succeeded", condition, fields }, plan);
}

/** When its turn comes, a session fixes its Repository and its volumes. */
function begin(session: BackupSession, { site, store, plan }: Scene): void {
  const stop = (cause: Condition) => {
    const condition = withGrace(cause, session.metadata.creationTimestamp, plan);
    const phase = condition.state === "Pending" ? "Pending" : "Failed";
    const fields = phase === "Failed" ? { startTime: plan.time } : {};
    recordSession(BACKUP_SESSION, session, { phase, condition, fields }, plan);
  };
  const spec = specOf(session, site);
  if ("state" in spec) return stop(spec);
  const first = sessionsOf(site, session.spec?.configuration).find((each) => !isFinished(each));
  if (first !== session) return stop(waitingFor(`BackupSession ${first?.metadata.name}`));
  // Before its start, so that the wait uses up none of its timeout.
  if (store?.needsGap(plan)) return stop(waitingFor("the repository's upkeep, which overlapping runs have kept out"));
  const claims = claimsOf(site, spec.target);
  if (!Array.isArray(claims)) return stop(claims);
  const volumes = claims.map((claim): VolumeResult => ({ claim, phase: "Pending" }));
  const fields = { repository: spec.repository, startTime: plan.time, volumes };
  recordSession(BACKUP_SESSION, session, { phase: "Pending", condition: pending("Starting", ""), fields }, plan);
}
