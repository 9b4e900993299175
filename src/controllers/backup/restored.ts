// Whether a restore whose Job has ended may be called a success.
import { CLAIM, type Claim } from "../../api/kinds/core.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { secondOf } from "../../api/object.ts";
import { refTo } from "../../api/ref.ts";
import {
  type Found,
  RESTORE_SESSION,
  type RestoreSession,
  type RestoreSpec,
} from "../../api/resources/restore_session.ts";
import { quote } from "../../api/text.ts";
import { patchWrite } from "../../kube/api.ts";
import { SCRATCH_FOLDER } from "../../model/backup/command.ts";
import { PATHS } from "../../model/backup/job.ts";
import { hostOf, isDumpHost, named } from "../../model/backup/names.ts";
import { type Report, resultOf } from "../../model/backup/report.ts";
import { isAlive, podOf, type Run } from "../../model/backup/run.ts";
import { blocked, type Change, type Condition, noted, pending } from "../../runtime/result.ts";
import { failedWrite, type ObservedRepository } from "./observed.ts";
import type { RepositoryContext } from "./result_builder.ts";
import { acceptanceOf, acceptCommand, isAccepted } from "./series.ts";

/** Separate from the session's timeout, which may have run out while keywake was down and the Job succeeded. */
const MARKING_DEADLINE = 10 * 60_000;

export const NOTHING_TO_RESTORE = noted("NothingToRestore", "There is no snapshot, and allowNoSnapshot is set");

/**
 * Fails the restore if another pod used the PVC while the Job ran. That pod may have read or overwritten half the
 * files.
 */
export function intrusionOn(
  { spec, status }: RestoreSession,
  run: Run,
  { pods }: ObservedRepository,
): Condition | undefined {
  const claim = spec?.target?.name;
  if (!run.job || !claim || spec.allowInUse || status.restoredTime) return undefined;
  const [since, until] = [secondOf(run.job.metadata.creationTimestamp) ?? 0, podOf(run)?.use?.endedBy ?? Infinity];
  const pod = pods.find((pod) =>
    pod.claims.includes(claim) && pod.node && !(RESTIC_JOB_LABEL in pod.metadata.labels) &&
    (isAlive(pod) || pod.createdAt >= since) && pod.createdAt <= until
  );
  return pod && blocked(
    "VolumeInUse",
    `Pod ${pod.metadata.name} came to claim ${claim} during the restore, so its files may be of both; scale its ` +
      "workload to 0, and restore again with deleteExtraFiles",
  );
}

/** The session's condition, and the fields of its status. */
export function concludeRestore(
  restore: RestoreSession,
  spec: RestoreSpec,
  report: Report,
  context: RepositoryContext,
): [Condition, RestoreSession["status"]] {
  const { result } = context;
  // A Job that an earlier release started chose the snapshot itself, so its report stands in for `found`.
  const { found = report, claimUid, restoredTime = result.time } = restore.status;
  const differing = isDumpHost(found.host ?? "") ? undefined : differencesIn(report, spec);
  const fault = faultIn(report, found) ?? (differing && !spec.allowOtherOwners && otherOwners(differing, report));
  if (fault) return [fault, { incomplete: !spec.scratch || undefined }];

  const restored = { ...resultOf(report), snapshot: found.snapshot, snapshotTime: found.time };
  const pvc = named(context.pvcs, spec.target?.name);
  if (spec.target && pvc?.metadata.uid !== claimUid) {
    return [blocked("ClaimDeleted", `Claim ${spec.target.name} was deleted during the restore`), {}];
  }
  const accepting = pvc && !spec.include ? acceptance(pvc, found) : undefined;
  if (!pvc || !accepting) return [success(spec, found, differing), restored];
  const { name } = pvc.metadata;
  if (result.reached(Date.parse(restoredTime) + MARKING_DEADLINE)) return [notMarked(context, name), restored];
  result.changes.push({ ...accepting, warn: refTo(RESTORE_SESSION.kind, restore) });
  return [pending("Recording", `Claim ${name} is yet to be marked as restored`), { restoredTime }];
}

function faultIn({ reason, total = Infinity }: Report, found: Found): Condition | undefined {
  if (reason === undefined) {
    return blocked("Unverified", "Its Job completed, but the pod that had compared the files is gone; restore again");
  }
  if (total >= (found.bytes ?? 0)) return undefined;
  const message =
    `The snapshot is restored, but holds only ${total} of the ${found.bytes} bytes that were backed up, ` +
    'as after "restic repair snapshots"; choose another if you need them';
  return blocked("PartialSnapshot", message);
}

/** The entries that have another owner or mode than in the snapshot, as text. */
function differencesIn({ different, differences = 0 }: Report, { scratch }: RestoreSpec): string | undefined {
  const root = scratch ? `${PATHS.scratch}/${SCRATCH_FOLDER}` : PATHS.data;
  // In a drill, ignore the volume's root: its owner is set by the provisioner and says nothing about the backup.
  const listed = different.filter(({ path, found }) => !(scratch && path === root && found));
  const more = differences - different.length;
  const described = listed.map(({ path, found, wanted }) => {
    const name = path === root ? "the volume's root" : quote(path.slice(root.length));
    return found ? `${name} has ${found}, not ${wanted}` : `${name} cannot be looked at`;
  });
  return [...described, ...more > 0 ? [`${more} more differ`] : []].join("; ") || undefined;
}

function otherOwners(differing: string, { user }: Report): Condition {
  const fix = user === "0"
    ? "The volume does not keep owners and modes, as some shares do not: use another"
    : `User ${user} cannot set these. Restore as root or as their owner, or give the volume's root to that user first`;
  return blocked("OtherOwners", `The files are restored, but ${differing}. ${fix}; or set allowOtherOwners`);
}

function success({ target, scratch, include }: RestoreSpec, { snapshot }: Found, differing?: string): Condition {
  if (snapshot === undefined) return NOTHING_TO_RESTORE;
  const what = `${include ? `${include.length} path(s) of ` : ""}snapshot ${snapshot.slice(0, 8)}`;
  const where = target?.name ?? `scratch space${scratch?.command ? ", and the command has passed" : ""}`;
  return noted("Succeeded", `Restored ${what} into ${where}${differing ? `, but ${differing}` : ""}`);
}

function notMarked(context: ObservedRepository, claim: string): Condition {
  const cause = failedWrite(context, CLAIM, claim) ?? "it needs the right to patch persistentvolumeclaims";
  const message = `The files are restored, but keywake could not annotate claim ${claim} (${cause}); ` +
    `so that its backups go on, run: ${acceptCommand(context, claim)}`;
  return blocked("NotMarked", message);
}

/** Annotates a PVC that was restored from its own snapshots, so that its backups may continue that series. */
function acceptance(pvc: Claim, { host }: Found): Change | undefined {
  const { metadata, metadata: { namespace, name, uid } } = pvc;
  if (host !== hostOf(namespace, name) || isAccepted(pvc)) return undefined;
  const writes = [patchWrite(CLAIM, metadata, { metadata: { annotations: acceptanceOf(pvc) } })];
  return { action: "record", object: refTo(CLAIM.kind, pvc), detail: "it is restored", desiredHash: uid, writes };
}
