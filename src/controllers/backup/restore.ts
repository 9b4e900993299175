import { CLAIM } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { namespacedName, refTo } from "../../api/ref.ts";
import {
  type Found,
  LATEST,
  RESTORE_SESSION,
  type RestoreSession,
  type RestoreSpec,
} from "../../api/resources/restore_session.ts";
import { createWrite } from "../../kube/api.ts";
import type { Work } from "../../model/backup/command.ts";
import { CREATED_BY_ANNOTATION, findJobName, isDumpHost, named, restoreJobName } from "../../model/backup/names.ts";
import { usersOf } from "../../model/backup/placement.ts";
import type { Series } from "../../model/backup/report.ts";
import { isAlive, jobDeleted, progressOf, runIn } from "../../model/backup/run.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { choose, findWork, sourceOf } from "./choose.ts";
import { inTurn, isFinished, savedBy } from "./observed.ts";
import { accessFor, type SessionContext } from "./repository_state.ts";
import { concludeRestore, intrusionOn, NOTHING_TO_RESTORE } from "./restored.ts";
import { type ResultBuilder, waitingFor } from "./result_builder.ts";
import { holdOn, originOf } from "./series.ts";
import { launch, notCreated, recordedEnd, recorder, removeJob, startInTime } from "./sessions.ts";

type Target = NonNullable<RestoreSpec["target"]>;

/** A restore takes two Jobs. The first finds the snapshot. Only then is the PVC created or mounted, for the second. */
export function decideRestore(restore: RestoreSession, context: SessionContext): void {
  const { result } = context;
  const { spec, status } = restore;
  const name = restoreJobName(restore);
  const record = recorder(RESTORE_SESSION, restore, result);
  if (status.found || isFinished(restore)) removeJob(context, findJobName(restore));
  if (isFinished(restore)) {
    removeJob(context, name);
    return record(recordedEnd(restore), status);
  }
  const fields = { ...status, startTime: status.startTime ?? result.time };
  if (spec === undefined) return record(invalidSpec(restore), fields);

  const run = runIn(context, name);
  const progress = progressOf(run, context);
  const incomplete = (wrote = true) => ({ ...fields, incomplete: (wrote && !spec.scratch) || undefined });
  const intrusion = progress.state === "failed" ? undefined : intrusionOn(restore, run, context);
  if (intrusion) return record(intrusion, incomplete());
  switch (progress.state) {
    case "active":
      return record(progress.condition, fields, { running: true });
    case "failed":
      return record(withRetryHint(progress.condition, spec), incomplete(progress.report?.wrote));
    case "succeeded": {
      const [condition, more] = concludeRestore(restore, spec, progress.report, context);
      return record(condition, { ...fields, ...more }, { running: true });
    }
    case "absent": {
      if (status.phase === "Running") return record(jobDeleted(name), incomplete());
      const outcome = status.found ? undefined : outcomeOfFind(restore, spec, context);
      if (outcome && "state" in outcome) return record(outcome, fields);
      if (outcome) return record(pending("Starting", "It has chosen its snapshot"), { ...fields, found: outcome });
      const condition = startInTime(
        fields.startTime,
        spec.timeout,
        result,
        (left) => start(restore, spec, context, left),
      );
      return record(condition, { ...fields, claimUid: named(context.pvcs, spec.target?.name)?.metadata.uid });
    }
  }
}

/** keywake never deletes a PVC, so the hint tells the user that the next session finds it already there. */
function withRetryHint(failure: Condition, { target }: RestoreSpec): Condition {
  if (!target?.create) return failure;
  return {
    ...failure,
    message: `Claim ${target.name} is created, so leave out target.create next time. ${failure.message}`,
  };
}

/**
 * The result of the Job that finds the snapshot. Absent if there is no Job; it only reads, so it can be created again.
 */
function outcomeOfFind(
  restore: RestoreSession,
  spec: RestoreSpec,
  context: SessionContext,
): Found | Condition | undefined {
  const progress = progressOf(runIn(context, findJobName(restore)), context);
  if (progress.state !== "succeeded") return progress.state === "absent" ? undefined : progress.condition;
  if (progress.report.reason === undefined) return blocked("JobKilled", "The pod that listed the snapshots is gone");
  const isOwn = ({ repositoryUid, claimUid }: Series) =>
    (repositoryUid !== undefined && repositoryUid === context.repository?.metadata.uid) ||
    (claimUid !== undefined && claimUid === originOf(context, sourceOf(spec))?.metadata.uid);
  const { host } = findWork(spec, context.namespace);
  const found = choose(spec, host, progress.report, isOwn);
  return (host && !spec.before && "snapshot" in found && emptied(found, context)) || found;
}

/** Refuses "latest" if the volume had just been emptied, since the user most likely wants the snapshot before that. */
function emptied({ snapshot }: Found, context: SessionContext): Condition | undefined {
  const volume = context.sessions.flatMap(savedBy).find((each) => each.snapshot === snapshot && holdOn(context, each));
  return volume && blocked(
    "Shrunk",
    `The latest snapshot, ${
      snapshot?.slice(0, 8)
    }, was taken after ${volume.claim} had lost nearly all its data; for the ` +
      `last one before that, give before: "${volume.shrunk?.time}", or else name this one in spec.snapshot`,
  );
}

/**
 * The configuration whose drill this is. Another one may back up the same claim with other files, and its snapshots
 * prove nothing about this one's. In a read-only repository it has made none, and drills whatever is there.
 */
function provenBy(restore: RestoreSession, { configurations, repo }: SessionContext): string | undefined {
  const owner = repo?.spec.readOnly ? undefined : configurations.find((each) => isOwnedBy(restore, each));
  return owner && namespacedName(owner.metadata);
}

/** Starts the next of the two Jobs. */
function start(restore: RestoreSession, spec: RestoreSpec, context: SessionContext, deadline: number): Condition {
  const { target, scratch, include, deleteExtraFiles } = spec;
  const { found, claimUid } = restore.status;
  const obstacle = target && obstacleTo(restore, target, context);
  if (obstacle) return obstacle;
  const access = accessFor(context);
  if ("state" in access) return access;
  const { repo, password } = access;
  const name = found ? restoreJobName(restore) : findJobName(restore);
  const refusal = (target && notCreated(context, CLAIM, target.name)) ?? notCreated(context, JOB, name);
  if (deadline === 0) return refusal ?? waitingFor("its turn");
  const pvc = named(context.pvcs, target?.name);
  if (target && !pvc && !target.create) {
    return blocked("ClaimNotFound", `Claim ${target.name} does not exist; create it, or give spec.target.create`);
  }
  if (found && target?.create && !pvc) {
    createPvc(restore, target.name, target.create, context.result);
    return refusal ?? pending("Starting", `Claim ${target.name} is yet to be created`);
  }
  const claim = found && target?.name;
  const pod = repo.podFor(spec, claim);
  if ("state" in pod) return pod;

  const [owner, request] = [{ kind: RESTORE_SESSION, object: restore }, { name, password, deadline, ...pod }];
  if (found === undefined) {
    return launch(repo, owner, { ...request, work: findWork(spec, context.namespace, provenBy(restore, context)) });
  }
  const { snapshot, host = "" } = found;
  if (snapshot === undefined) return NOTHING_TO_RESTORE;
  const work: Work = {
    task: "restore",
    snapshot,
    isDump: isDumpHost(host),
    include,
    deleteExtraFiles,
    // Check the size only for "latest". A user who names a repaired snapshot gets what is left of it.
    leastBytes: spec.snapshot === LATEST ? found.bytes : undefined,
    toScratch: !!scratch,
  };
  // The session must first record which PVC it writes to.
  return launch(repo, owner, { ...request, work, claim, scratch }, claimUid !== pvc?.metadata.uid);
}

/** Why the restore may not write to the PVC now, if it may not. */
function obstacleTo(restore: RestoreSession, { name, create }: Target, context: SessionContext): Condition | undefined {
  if (name === context.repo?.spec.pvc?.name) {
    return blocked("TargetIsRepository", `Claim ${name} holds the repository itself; restore into another`);
  }
  const pvc = named(context.pvcs, name);
  if (pvc && create && pvc.metadata.annotations[CREATED_BY_ANNOTATION] !== restore.metadata.uid) {
    return blocked("ClaimExists", `Claim ${name} exists; to restore over its files, leave out spec.target.create`);
  }
  const users = restore.spec?.allowInUse ? [] : usersOf(context, name);
  const staying = users.find(({ use }) => !use?.deleting);
  // Fail rather than wait. A waiting restore would overwrite the volume whenever the pod happens to stop.
  if (staying) {
    const message = `Pod ${staying.metadata.name} uses claim ${name}; scale its workload to 0 and create the session ` +
      "again, or set allowInUse";
    return blocked("VolumeInUse", message);
  }
  const first = inTurn(context.restores).find((each) => !isFinished(each) && each.spec?.target?.name === name);
  if (first !== restore) return waitingFor(`RestoreSession ${first?.metadata.name}`);
  const leaving = users[0] ??
    context.pods.find((pod) => RESTIC_JOB_LABEL in pod.metadata.labels && pod.claims.includes(name) && isAlive(pod));
  return leaving && waitingFor(`pod ${leaving.metadata.name} to end`);
}

/** The PVC has no owner, so that deleting the session never deletes the data. */
function createPvc(
  restore: RestoreSession,
  name: string,
  { size, accessModes = ["ReadWriteOnce"], ...rest }: NonNullable<Target["create"]>,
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
