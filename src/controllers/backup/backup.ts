import { JOB } from "../../api/kinds/jobs.ts";
import { namespacedName } from "../../api/ref.ts";
import type { BackupConfiguration, ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { listSome } from "../../api/text.ts";
import type { Work } from "../../model/backup/command.ts";
import { joinWithin, REPAIR_STEPS } from "../../model/backup/explain.ts";
import {
  backupJobName,
  dumpIn,
  hostOf,
  isDumpHost,
  named,
  PVC_LABEL,
  RETRY_OF_ANNOTATION,
} from "../../model/backup/names.ts";
import { type Report, resultOf } from "../../model/backup/report.ts";
import { claimDeleted, isLive, jobDeleted, progressOf, runIn } from "../../model/backup/run.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { isRegistered } from "./active_jobs.ts";
import { sourceOf } from "./choose.ts";
import { configurationOf, inTurn, isFinished, isOver, type ObservedRepository, sessionsOf } from "./observed.ts";
import { type SessionContext, withGrace, writeAccessFor } from "./repository_state.ts";
import { waitingFor } from "./result_builder.ts";
import { retentionOf } from "./retention.ts";
import { foreignSnapshots, isAccepted, judgeSeries, originOf, shrinkAcceptedOn } from "./series.ts";
import { launch, notCreated, phaseOf, recordedEnd, recorder, removeJob, startInTime } from "./sessions.ts";
import { claimsOf } from "./target.ts";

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
  if (failed[0] === undefined) return record(noted("Succeeded", `Backed up ${namesOf(volumes)}`), fields);
  const causes = [...Map.groupBy(failed, ({ message }) => message)].map(([message, all]) =>
    `${namesOf(all)}: ${message}`
  );
  record(blocked(failed[0].reason ?? "", joinWithin(causes, "status.volumes has the rest")), fields);
}

const namesOf = (volumes: VolumeResult[]) => listSome(volumes.map(({ claim }) => claim));

/** The Repository and the volumes that a session records when its turn comes, or why it cannot begin. */
function begin(session: BackupSession, context: SessionContext): BackupSession["status"] | Condition {
  const configuration = validConfigurationOf(session, context);
  if ("state" in configuration) return configuration;
  const first = sessionsOf(context, session.spec?.configuration).find((each) => !isFinished(each));
  if (first !== session) return waitingFor(`BackupSession ${first?.metadata.name}`);
  // Wait before the session starts, so that the wait does not count against its timeout.
  if (context.repo?.needsGap()) return waitingFor("the repository's upkeep, which overlapping runs have kept out");
  const claims = claimsOf(context, configuration);
  if (!Array.isArray(claims)) return claims;
  // A retry leaves out what has succeeded, or it would push those volumes' older snapshots past keepLast.
  const earlier = named(context.sessions, session.metadata.annotations[RETRY_OF_ANNOTATION])?.status.volumes ?? [];
  const failed = claims.filter((name) => earlier.some(({ claim, phase }) => claim === name && phase === "Failed"));
  const volumes = (failed.length > 0 ? failed : claims).map((claim): VolumeResult => ({ claim, phase: "Pending" }));
  return { repository: configuration.spec.repository, startTime: context.result.time, volumes };
}

/** The next state of one volume of a BackupSession. `takeRoom` says whether another Job may start. */
function advanceVolume(
  session: BackupSession,
  volume: VolumeResult,
  context: SessionContext,
  takeRoom: () => boolean,
): VolumeResult {
  const { claim } = volume;
  const name = backupJobName(session, claim);
  const run = runIn(context, name);
  const progress = progressOf(run, context);
  const as = (condition: Condition, running = false) => (
    { claim, phase: phaseOf(condition, running), reason: condition.reason, message: condition.message }
  );
  switch (progress.state) {
    case "active": {
      // If the PVC was replaced, the Job's pod would mount the new one and save it as the old one.
      const replaced = run.job?.metadata.labels[PVC_LABEL] !== named(context.pvcs, claim)?.metadata.uid;
      return replaced ? as(claimDeleted(claim)) : as(progress.condition, true);
    }
    case "succeeded":
      // Success is reported only once a restore would trust the snapshot.
      return isRegistered(context, name) ? volume : saved(claim, progress.report, context);
    case "failed": {
      const { condition, report } = progress;
      return as(report?.reason === "ForeignSnapshots" ? foreignSnapshots(context, claim, report) : condition);
    }
    case "absent":
      return as(volume.phase === "Running" ? jobDeleted(name) : startVolume(session, claim, context, takeRoom));
  }
}

function saved(claim: string, report: Report, context: SessionContext): VolumeResult {
  const [origin, status] = [originOf(context, claim), context.repo?.status ?? context.repository?.status];
  if (status?.intact === false) {
    // restic reuses any data that its index lists, even damaged data, so the new snapshot may be damaged too.
    const message = `Its snapshot is saved, but may share the damage in Repository ${context.name}. ${REPAIR_STEPS}`;
    return { claim, phase: "Failed", reason: "Damaged", message, ...resultOf(report) };
  }
  const series = origin && context.repository && judgeSeries(report, origin, context.repository.metadata.uid);
  return { claim, phase: "Succeeded", ...resultOf(report), ...series };
}

function startVolume(
  session: BackupSession,
  claim: string,
  context: SessionContext,
  takeRoom: () => boolean,
): Condition {
  const { result } = context;
  const configuration = validConfigurationOf(session, context);
  if ("state" in configuration) return configuration;
  const { spec } = configuration;
  const [dump, mounted] = dumpIn(claim) === undefined ? [undefined, claim] : [spec.dump, undefined];
  if (!dump && !mounted) return blocked("InvalidConfiguration", "Its BackupConfiguration no longer has a dump");
  return startInTime(session.status.startTime ?? result.time, spec.timeout, result, (deadline) => {
    const access = writeAccessFor(context);
    if ("state" in access) return access;
    const { repo, password } = access;
    const pod = repo.podFor(spec, mounted);
    if ("state" in pod) return pod;
    const origin = originOf(context, claim);
    if (!origin || (mounted && named(context.pvcs, claim)?.status.phase !== "Bound")) {
      return blocked("VolumeNotFound", `Claim ${claim} is bound to no volume, so it holds no data yet`);
    }
    const { uid, creationTimestamp } = origin.metadata;
    const restoring = restoreInTheWay(context, claim, uid);
    if (restoring) return restoring;
    const name = backupJobName(session, claim);
    if (deadline === 0 || !takeRoom()) return notCreated(context, JOB, name) ?? waitingFor("its turn");

    const work: Work = {
      task: "backup",
      host: hostOf(context.namespace, claim),
      configuration: namespacedName(configuration.metadata),
      repositoryUid: repo.repository.metadata.uid,
      claimUid: uid,
      claimCreated: creationTimestamp,
      accepted: isAccepted(origin),
      sizesSince: shrinkAcceptedOn(origin),
      run: name,
      exclude: spec.exclude ?? [],
      dump,
    };
    const owner = { kind: BACKUP_SESSION, object: session };
    return launch(repo, owner, { name, work, password, deadline, claim: mounted, ...pod });
  });
}

/**
 * Why a restore blocks this backup. A backup must not save a half-restored volume, or add to the snapshots that a
 * restore is choosing from.
 */
function restoreInTheWay({ restores }: ObservedRepository, claim: string, uid: string): Condition | undefined {
  const active = restores.find(({ spec, status }) =>
    !isOver(status) && spec?.target && [spec.target.name, sourceOf(spec)].includes(claim)
  );
  if (active) return waitingFor(`RestoreSession ${active.metadata.name}`);
  const last = inTurn(restores).findLast(({ spec, status }) =>
    status.claimUid === uid &&
    (status.incomplete || (status.snapshot && !spec?.include && !isDumpHost(status.found?.host ?? "")))
  );
  if (!last?.status.incomplete) return undefined;
  const message = `RestoreSession ${last.metadata.name} failed and may have left it half restored; restore it again, ` +
    "or delete that session to back it up as it is";
  return blocked("IncompleteRestore", message);
}

function validConfigurationOf(
  session: BackupSession,
  context: ObservedRepository,
): BackupConfiguration & { spec: ConfigurationSpec } | Condition {
  if (session.spec === undefined) return invalidSpec(session);
  const configuration = configurationOf(session, context);
  const subject = `BackupConfiguration ${session.spec.configuration}`;
  if (!configuration) return blocked("ConfigurationNotFound", `${subject} does not exist; create it in this namespace`);
  const { spec, problem } = configuration;
  return spec ? { ...configuration, spec } : blocked("InvalidConfiguration", `${subject} is not valid: ${problem}`);
}
