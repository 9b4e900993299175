import type { ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { isRegistered } from "./active_jobs.ts";
import type { Work } from "./command.ts";
import { ACCEPT_ANNOTATION, backupJobName, configurationTag, hostOf, PVC_LABEL } from "./names.ts";
import { configurationOf, inTurn, isFinished, named, type ObservedRepository } from "./observed.ts";
import { placementFor } from "./placement.ts";
import { resultOf } from "./report.ts";
import { accessFor, type SessionContext } from "./repository_state.ts";
import { waitingFor } from "./result_builder.ts";
import { claimDeleted, jobDeleted, progressOf, runIn } from "./run.ts";
import { acceptCommand, launch, phaseOf, startInTime } from "./sessions.ts";

/** The next state of one volume of a BackupSession. `takeRoom` says whether another Job may start. */
export function advanceVolume(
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
      return as(volume.phase === "Running" ? jobDeleted(name) : start(session, claim, context, takeRoom));
  }
}

function start(session: BackupSession, claim: string, context: SessionContext, takeRoom: () => boolean): Condition {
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
    if (deadline === 0 || !takeRoom()) return waitingFor("its turn");

    const [name, owner] = [backupJobName(session, claim), { kind: BACKUP_SESSION, object: session }];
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

export function specOf(session: BackupSession, context: ObservedRepository): ConfigurationSpec | Condition {
  if (session.spec === undefined) return invalidSpec(session);
  const configuration = configurationOf(session, context);
  const subject = `BackupConfiguration ${session.spec.configuration}`;
  return configuration?.spec ??
    (configuration
      ? blocked("InvalidConfiguration", `${subject} is not valid: ${configuration.problem}`)
      : blocked("ConfigurationNotFound", `${subject} does not exist; create it in this namespace`));
}
