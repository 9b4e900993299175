import { CLAIM, type Claim } from "../../api/kinds/claim.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { refTo } from "../../api/ref.ts";
import type { SessionPhase } from "../../api/resources/backup_fields.ts";
import { RESTORE_SESSION, type RestoreSession, type RestoreSpec } from "../../api/resources/restore_session.ts";
import { blocked, type Change, type Condition, noted, pending } from "../../runtime/result.ts";
import { invalidSpec } from "../../model/status.ts";
import { ACCEPT_ANNOTATION, CREATED_BY_ANNOTATION, hostOf, restoreJobName } from "./names.ts";
import { place, usersOf } from "./placement.ts";
import { waitingFor } from "./plan.ts";
import { type Report, resultOf } from "./report.ts";
import { isAlive, jobDeleted, progressOf, runIn } from "./run.ts";
import { acceptCommand, Countdown, launch, recordedEnd, recordSession, removeJob, type Scene } from "./sessions.ts";
import { accessFor, withGrace } from "./store.ts";
import { inTurn, isFinished, named, type Site } from "./world.ts";

/** Apart from the session's timeout, which may have run out while keywake was down and the Job succeeded. */
const MARKING_DEADLINE = 10 * 60_000;

export function upcomingRestore(restore: RestoreSession): string[] {
  return restore.status.phase === "Pending" ? [restoreJobName(restore)] : [];
}

export function planRestore(restore: RestoreSession, scene: Scene): void {
  const { site, plan } = scene;
  const { spec, status } = restore;
  const name = restoreJobName(restore);
  if (isFinished(restore)) {
    removeJob(scene, name);
    return recordSession(RESTORE_SESSION, restore, { ...recordedEnd(restore), fields: status }, plan);
  }
  const fields = { ...status, startTime: status.startTime ?? plan.time };
  const record = (phase: SessionPhase, condition: Condition, more: RestoreSession["status"] = {}) =>
    recordSession(RESTORE_SESSION, restore, { phase, condition, fields: { ...fields, ...more } }, plan);
  if (spec === undefined) return record("Failed", invalidSpec(restore));

  const claim = named(site.claims, spec.target.name);
  const progress = progressOf(runIn(site, name), site, plan);
  switch (progress.state) {
    case "active":
      return record("Running", progress.condition);
    case "failed":
      return record("Failed", progress.condition, { incomplete: (progress.report?.wrote ?? true) || undefined });
    case "succeeded": {
      const { report } = progress;
      const accepting = claim && claim.metadata.uid === status.claimUid ? acceptance(claim, report) : undefined;
      const result = { ...resultOf(report), snapshotTime: report.time };
      if (accepting === undefined) return record("Succeeded", success(spec, report), result);
      const { restoredTime = plan.time } = status;
      if (plan.reached(Date.parse(restoredTime) + MARKING_DEADLINE)) {
        return record("Failed", notMarked(site, spec.target.name), result);
      }
      plan.changes.push({ ...accepting, warn: refTo(RESTORE_SESSION.kind, restore) });
      const marking = pending("Recording", `Claim ${spec.target.name} is yet to be marked as restored`);
      return record("Running", marking, { restoredTime });
    }
    case "absent": {
      if (status.phase === "Running") return record("Failed", jobDeleted(name), { incomplete: true });
      const condition = start(restore, spec, scene, fields.startTime);
      return record(condition.state === "Blocked" ? "Failed" : "Pending", condition, { claimUid: claim?.metadata.uid });
    }
  }
}

function success({ target }: RestoreSpec, { snapshot, reason }: Report): Condition {
  if (snapshot) return noted("Succeeded", `Restored snapshot ${snapshot.slice(0, 8)} into ${target.name}`);
  return reason
    ? noted("NothingToRestore", "There is no snapshot, and allowNoSnapshot is set")
    : noted("Succeeded", "Its Job completed, but the pod that held the details is gone");
}

function notMarked(site: Site, claim: string): Condition {
  const message = `The files are restored, but keywake could not annotate claim ${claim}, and the Events say why; ` +
    `so that its backups go on, run: ${acceptCommand(site, claim)}`;
  return blocked("NotMarked", message);
}

/** A claim that has got its own volume's data back may carry on that volume's backups. */
function acceptance(claim: Claim, { host }: Report): Change | undefined {
  const { metadata, metadata: { namespace, name, uid } } = claim;
  if (host !== hostOf(namespace, name) || metadata.annotations[ACCEPT_ANNOTATION] === uid) return undefined;
  const patch = { metadata: { annotations: { [ACCEPT_ANNOTATION]: uid } } };
  const writes = [{ verb: "patch", kind: CLAIM, preconditions: metadata, patch } as const];
  return { action: "record", object: refTo(CLAIM.kind, claim), detail: "it is restored", desiredHash: uid, writes };
}

function start(restore: RestoreSession, spec: RestoreSpec, scene: Scene, since: string): Condition {
  const { site, store, plan } = scene;
  const countdown = new Countdown(since, spec.timeout, plan);
  const { name: target, create } = spec.target;

  const obstacle = obstacleTo(restore, spec, scene);
  if (obstacle) return countdown.bound(obstacle);
  const password = accessFor(site, store, since, plan);
  if (typeof password !== "string") return countdown.bound(password);
  if (countdown.left === 0 || store === undefined) return countdown.bound(waitingFor("its turn"));
  const claim = named(site.claims, target);
  if (claim === undefined && create) {
    plan.changes.push(claimCreation(restore, target, create));
    return pending("Starting", `Claim ${target} is yet to be created; if that lasts, the Events say why`);
  }
  if (claim === undefined) {
    const message = `Claim ${target} does not exist; create it, or give spec.target.create`;
    return withGrace(blocked("ClaimNotFound", message), since, plan);
  }
  const placement = place(site, [target, store.spec.pvc?.name]);
  if ("state" in placement) return withGrace(placement, since, plan);

  const { source, snapshot, before, deleteExtraFiles, allowNoSnapshot } = spec;
  const host = hostOf(source?.namespace ?? site.namespace, source?.name ?? target);
  return launch(store, plan, {
    name: restoreJobName(restore),
    owner: { kind: RESTORE_SESSION, object: restore },
    work: { task: "restore", host, snapshot, before, deleteExtraFiles, allowNoSnapshot },
    password,
    deadline: countdown.left,
    placement,
    claim: target,
    settings: spec,
    // The session records which claim it writes to first.
    held: restore.status.claimUid !== claim.metadata.uid,
  });
}

/** What stands against writing to the claim. */
function obstacleTo(restore: RestoreSession, spec: RestoreSpec, { site, store }: Scene): Condition | undefined {
  const { name, create } = spec.target;
  if (name === store?.spec.pvc?.name) {
    return blocked("TargetIsRepository", `Claim ${name} holds the repository itself; restore into another`);
  }
  const claim = named(site.claims, name);
  if (claim && create && claim.metadata.annotations[CREATED_BY_ANNOTATION] !== restore.metadata.uid) {
    return blocked("ClaimExists", `Claim ${name} exists; to restore over its files, leave out spec.target.create`);
  }
  const users = spec.allowInUse ? [] : usersOf(site, name);
  const staying = users.find(({ use }) => !use?.deleting);
  // Were it to wait, it would overwrite the volume on the day that the pod happens to stop.
  if (staying) {
    const message = `Pod ${staying.metadata.name} uses claim ${name}; scale its workload to 0 and create the session ` +
      "again, or set allowInUse";
    return blocked("VolumeInUse", message);
  }
  const first = inTurn(site.restores).find((each) => !isFinished(each) && each.spec?.target.name === name);
  if (first !== restore) return waitingFor(`RestoreSession ${first?.metadata.name}`);
  const leaving = users[0] ??
    site.pods.find((pod) => RESTIC_JOB_LABEL in pod.metadata.labels && pod.claims.includes(name) && isAlive(pod));
  return leaving && waitingFor(`pod ${leaving.metadata.name} to end`);
}

/** It has no owner, so that deleting the session never deletes the data. */
function claimCreation(
  restore: RestoreSession,
  name: string,
  { size, accessModes = ["ReadWriteOnce"], ...rest }: NonNullable<RestoreSpec["target"]["create"]>,
): Change {
  const { namespace, uid } = restore.metadata;
  const body = {
    metadata: { annotations: { [CREATED_BY_ANNOTATION]: uid } },
    spec: { ...rest, accessModes, resources: { requests: { storage: size } } },
  };
  return {
    action: "create",
    object: { kind: CLAIM.kind, namespace, name },
    detail: "to restore into",
    desiredHash: uid,
    warn: refTo(RESTORE_SESSION.kind, restore),
    writes: [{ verb: "create", kind: CLAIM, namespace, name, body }],
  };
}
