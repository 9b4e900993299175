import { JOB } from "../../api/kinds/jobs.ts";
import type { ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { listSome } from "../../api/text.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { isRegistered } from "./active_jobs.ts";
import type { Work } from "./command.ts";
import { ACCEPT_ANNOTATION, backupJobName, configurationTag, hostOf, PVC_LABEL } from "./names.ts";
import { configurationOf, inTurn, isFinished, isOver, named, type ObservedRepository, sessionsOf } from "./observed.ts";
import { placementFor } from "./placement.ts";
import { resultOf } from "./report.ts";
import { accessFor, type SessionContext, withGrace } from "./repository_state.ts";
import { waitingFor } from "./result_builder.ts";
import { retentionOf } from "./retention.ts";
import { claimDeleted, isLive, jobDeleted, progressOf, runIn } from "./run.ts";
import {
  acceptCommand,
  launch,
  notCreated,
  phaseOf,
  recordedEnd,
  recorder,
  removeJob,
  startInTime,
} from "./sessions.ts";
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
      // The Job's pod would mount the new PVC, and pass that off as the old one.
      const replaced = run.job?.metadata.labels[PVC_LABEL] !== named(context.pvcs, claim)?.metadata.uid;
      return replaced ? as(claimDeleted(claim)) : as(progress.condition, true);
    }
    case "succeeded":
      // Success is reported only once a restore would trust the snapshot.
      return isRegistered(context, name) ? volume : { claim, phase: "Succeeded", ...resultOf(progress.report) };
    case "failed": {
      const { condition, report } = progress;
      return as(report?.reason === "ForeignSnapshots" ? foreignSnapshots(context, claim, report.snapshot) : condition);
    }
    case "absent":
      return as(volume.phase === "Running" ? jobDeleted(name) : startVolume(session, claim, context, takeRoom));
  }
}

function startVolume(
  session: BackupSession,
  claim: string,
  context: SessionContext,
  takeRoom: () => boolean,
): Condition {
  const { repo, result } = context;
  const [configuration, spec] = [configurationOf(session, context), specOf(session, context)];
  if ("state" in spec) return spec;
  return startInTime(session.status.startTime ?? result.time, spec.timeout, result, (deadline) => {
    const password = accessFor(context);
    if (typeof password !== "string") return password;
    const placement = placementFor(context, [claim, repo?.spec.pvc?.name]);
    if ("state" in placement) return placement;
    const pvc = named(context.pvcs, claim);
    if (!repo || !configuration || pvc?.status.phase !== "Bound") {
      return blocked("VolumeNotFound", `Claim ${claim} is bound to no volume, so it holds no data yet`);
    }
    const { uid, annotations } = pvc.metadata;
    const restoring = restoreInTheWay(context, claim, uid);
    if (restoring) return restoring;
    const [name, owner] = [backupJobName(session, claim), { kind: BACKUP_SESSION, object: session }];
    if (deadline === 0 || !takeRoom()) return notCreated(context, JOB, name) ?? waitingFor("its turn");

    const [host, tag] = [hostOf(context.namespace, claim), configurationTag(configuration)];
    const accepted = annotations[ACCEPT_ANNOTATION]?.trim().toLowerCase() === uid;
    const work: Work = { task: "backup", host, tag, claimUid: uid, accepted, run: name, exclude: spec.exclude ?? [] };
    return launch(repo, { name, owner, work, password, deadline, placement, claim, settings: spec });
  });
}

/** No backup may save a half-restored volume, or add to the snapshots that a restore is choosing from. */
function restoreInTheWay({ restores }: ObservedRepository, claim: string, uid: string): Condition | undefined {
  const active = restores.find((restore) =>
    !isFinished(restore) && [restore.spec?.target.name, restore.spec?.source?.name].includes(claim)
  );
  if (active) return waitingFor(`RestoreSession ${active.metadata.name}`);
  const last = inTurn(restores).findLast(({ status }) =>
    status.claimUid === uid && (status.incomplete || status.snapshot)
  );
  if (!last?.status.incomplete) return undefined;
  const message = `RestoreSession ${last.metadata.name} failed and may have left it half restored; restore it again, ` +
    "or delete that session to back it up as it is";
  return blocked("IncompleteRestore", message);
}

function foreignSnapshots(context: ObservedRepository, claim: string, snapshot = ""): Condition {
  return blocked(
    "ForeignSnapshots",
    `Its latest snapshot, ${snapshot.slice(0, 8)}, came from an earlier claim of this name, and a backup of this one ` +
      `could push it out; restore it with a RestoreSession, or accept the new contents with: ` +
      acceptCommand(context, claim),
  );
}

function specOf(session: BackupSession, context: ObservedRepository): ConfigurationSpec | Condition {
  if (session.spec === undefined) return invalidSpec(session);
  const configuration = configurationOf(session, context);
  const subject = `BackupConfiguration ${session.spec.configuration}`;
  return configuration?.spec ??
    (configuration
      ? blocked("InvalidConfiguration", `${subject} is not valid: ${configuration.problem}`)
      : blocked("ConfigurationNotFound", `${subject} does not exist; create it in this namespace`));
}
