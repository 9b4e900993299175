import { CLAIM, type Claim } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { refTo } from "../../api/ref.ts";
import { RESTORE_SESSION, type RestoreSession, type RestoreSpec } from "../../api/resources/restore_session.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Change, type Condition, noted, pending } from "../../runtime/result.ts";
import { ACCEPT_ANNOTATION, CREATED_BY_ANNOTATION, hostOf, restoreJobName } from "./names.ts";
import { failedWrite, inTurn, isFinished, named, type ObservedRepository } from "./observed.ts";
import { placementFor, usersOf } from "./placement.ts";
import { type Report, resultOf } from "./report.ts";
import { accessFor, type SessionContext } from "./repository_state.ts";
import { type ResultBuilder, waitingFor } from "./result_builder.ts";
import { isAlive, jobDeleted, progressOf, runIn } from "./run.ts";
import { acceptCommand, launch, notCreated, recordedEnd, recorder, removeJob, startInTime } from "./sessions.ts";

/** Separate from the session's timeout, which may have run out while keywake was down and the Job succeeded. */
const MARKING_DEADLINE = 10 * 60_000;

export function decideRestore(restore: RestoreSession, context: SessionContext): void {
  const { result } = context;
  const { spec, status } = restore;
  const name = restoreJobName(restore);
  const record = recorder(RESTORE_SESSION, restore, result);
  if (isFinished(restore)) {
    removeJob(context, name);
    return record(recordedEnd(restore), status);
  }
  const fields = { ...status, startTime: status.startTime ?? result.time };
  if (spec === undefined) return record(invalidSpec(restore), fields);

  const pvc = named(context.pvcs, spec.target.name);
  const progress = progressOf(runIn(context, name), context);
  switch (progress.state) {
    case "active":
      return record(progress.condition, fields, { running: true });
    case "failed":
      return record(progress.condition, { ...fields, incomplete: (progress.report?.wrote ?? true) || undefined });
    case "succeeded": {
      const { report } = progress;
      const accepting = pvc && pvc.metadata.uid === status.claimUid ? acceptance(pvc, report) : undefined;
      const restored = { ...fields, ...resultOf(report), snapshotTime: report.time };
      if (accepting === undefined) return record(success(spec, report), restored);
      const { restoredTime = result.time } = status;
      const late = result.reached(Date.parse(restoredTime) + MARKING_DEADLINE);
      if (late) return record(notMarked(context, spec.target.name), restored);
      result.changes.push({ ...accepting, warn: refTo(RESTORE_SESSION.kind, restore) });
      const marking = pending("Recording", `Claim ${spec.target.name} is yet to be marked as restored`);
      return record(marking, { ...fields, restoredTime }, { running: true });
    }
    case "absent": {
      if (status.phase === "Running") return record(jobDeleted(name), { ...fields, incomplete: true });
      const attempt = (left: number) => start(restore, spec, context, left);
      const condition = startInTime(fields.startTime, spec.timeout, result, attempt);
      return record(condition, { ...fields, claimUid: pvc?.metadata.uid });
    }
  }
}

function success({ target }: RestoreSpec, { snapshot, reason }: Report): Condition {
  if (snapshot) return noted("Succeeded", `Restored snapshot ${snapshot.slice(0, 8)} into ${target.name}`);
  return reason
    ? noted("NothingToRestore", "There is no snapshot, and allowNoSnapshot is set")
    : noted("Succeeded", "Its Job completed, but the pod that held the details is gone");
}

function notMarked(context: ObservedRepository, claim: string): Condition {
  const cause = failedWrite(context, CLAIM, claim) ?? "it needs the right to patch persistentvolumeclaims";
  const message = `The files are restored, but keywake could not annotate claim ${claim} (${cause}); ` +
    `so that its backups go on, run: ${acceptCommand(context, claim)}`;
  return blocked("NotMarked", message);
}

/** A PVC that has got its own volume's data back may carry on that volume's backups. */
function acceptance(pvc: Claim, { host }: Report): Change | undefined {
  const { metadata, metadata: { namespace, name, uid } } = pvc;
  if (host !== hostOf(namespace, name) || metadata.annotations[ACCEPT_ANNOTATION] === uid) return undefined;
  const patch = { metadata: { annotations: { [ACCEPT_ANNOTATION]: uid } } };
  const writes = [patchWrite(CLAIM, metadata, patch)];
  return { action: "record", object: refTo(CLAIM.kind, pvc), detail: "it is restored", desiredHash: uid, writes };
}

function start(restore: RestoreSession, spec: RestoreSpec, context: SessionContext, deadline: number): Condition {
  const { repo, result } = context;
  const { name: claim, create } = spec.target;
  const obstacle = obstacleTo(restore, spec, context);
  if (obstacle) return obstacle;
  const password = accessFor(context);
  if (typeof password !== "string") return password;
  const refusal = notCreated(context, CLAIM, claim) ?? notCreated(context, JOB, restoreJobName(restore));
  if (deadline === 0 || repo === undefined) return refusal ?? waitingFor("its turn");
  const pvc = named(context.pvcs, claim);
  if (pvc === undefined) {
    if (!create) {
      return blocked("ClaimNotFound", `Claim ${claim} does not exist; create it, or give spec.target.create`);
    }
    createPvc(restore, claim, create, result);
    return refusal ?? pending("Starting", `Claim ${claim} is yet to be created`);
  }
  const placement = placementFor(context, [claim, repo.spec.pvc?.name]);
  if ("state" in placement) return placement;

  const { source, snapshot, before, deleteExtraFiles, allowNoSnapshot } = spec;
  const [name, owner] = [restoreJobName(restore), { kind: RESTORE_SESSION, object: restore }];
  const host = hostOf(source?.namespace ?? context.namespace, source?.name ?? claim);
  const work = { task: "restore", host, snapshot, before, deleteExtraFiles, allowNoSnapshot } as const;
  // The session must first record which PVC it writes to.
  const held = restore.status.claimUid !== pvc.metadata.uid;
  return launch(repo, { name, owner, work, password, deadline, placement, claim, settings: spec }, held);
}

/** Why the restore may not write to the PVC now, if it may not. */
function obstacleTo(restore: RestoreSession, spec: RestoreSpec, context: SessionContext): Condition | undefined {
  const { name, create } = spec.target;
  if (name === context.repo?.spec.pvc?.name) {
    return blocked("TargetIsRepository", `Claim ${name} holds the repository itself; restore into another`);
  }
  const pvc = named(context.pvcs, name);
  if (pvc && create && pvc.metadata.annotations[CREATED_BY_ANNOTATION] !== restore.metadata.uid) {
    return blocked("ClaimExists", `Claim ${name} exists; to restore over its files, leave out spec.target.create`);
  }
  const users = spec.allowInUse ? [] : usersOf(context, name);
  const staying = users.find(({ use }) => !use?.deleting);
  // A restore that waited would overwrite the volume on the day that the pod happens to stop.
  if (staying) {
    const message = `Pod ${staying.metadata.name} uses claim ${name}; scale its workload to 0 and create the session ` +
      "again, or set allowInUse";
    return blocked("VolumeInUse", message);
  }
  const first = inTurn(context.restores).find((each) => !isFinished(each) && each.spec?.target.name === name);
  if (first !== restore) return waitingFor(`RestoreSession ${first?.metadata.name}`);
  const leaving = users[0] ??
    context.pods.find((pod) => RESTIC_JOB_LABEL in pod.metadata.labels && pod.claims.includes(name) && isAlive(pod));
  return leaving && waitingFor(`pod ${leaving.metadata.name} to end`);
}

/** The PVC has no owner, so that deleting the session never deletes the data. */
function createPvc(
  restore: RestoreSession,
  name: string,
  { size, accessModes = ["ReadWriteOnce"], ...rest }: NonNullable<RestoreSpec["target"]["create"]>,
  result: ResultBuilder,
): void {
  const { namespace, uid } = restore.metadata;
  const body = {
    metadata: { annotations: { [CREATED_BY_ANNOTATION]: uid } },
    spec: { ...rest, accessModes, resources: { requests: { storage: size } } },
  };
  const session = refTo(RESTORE_SESSION.kind, restore);
  result.create(createWrite(CLAIM, { namespace, name }, body), "to restore into", session, uid);
}
