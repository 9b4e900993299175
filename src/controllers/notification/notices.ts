// The notices about a rotation or a session. Each event has a fixed id, so it is sent once.
import type { Notice } from "../../api/annotations/notification.ts";
import type { Rotation } from "../../api/annotations/rotation.ts";
import { describe, type Ref, refOf } from "../../api/ref.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import type { RestoreSession } from "../../api/resources/restore_session.ts";
import type { RotatingSecret } from "../../api/resources/rotating_secret.ts";
import { listSome } from "../../api/text.ts";
import { noticeId } from "../../model/notification/outbox.ts";
import { revocationOf } from "../../model/rotating/store.ts";
import { afterRollback, causeOfRollback, commandFor, describeFault } from "../../model/staging/conditions.ts";

const LONGEST_CAUSE = 1500;

/** `uid` is that of the record's ConfigMap. `keeper` is the RotatingSecret that publishes the source, if any. */
export function noticesOfRotation(rotation: Rotation, uid: string, keeper?: string): Notice[] {
  const { number, landed, stall, rollback, cause } = rotation;
  const object = refOf(rotation.source);
  const about = (what: string) => ({ id: noticeId(uid, what), object, rotation: number });
  const notices: Notice[] = [];
  if (stall && cause !== "input") {
    notices.push({
      ...about(rollback ? "rollback stalled" : "stalled"),
      event: "stalled",
      at: stall.at,
      fault: refOf(stall.object),
      title: `The ${rollback ? "rollback" : "rotation"} of ${describe(object)} has stalled`,
      cause: rollback
        ? `${causeOfRollback(rollback)}. ${
          stall.failed ? "The last good value has not helped" : "The rollback waits for"
        } ${describeFault(stall)}.`
        : `It stopped at ${describeFault(stall)}.`,
      next: rollback && !stall.failed
        ? "Keep the old value valid, and mend that object."
        : rollback
        ? "keywake does nothing more. Write a value that works into the source."
        : `Keep the old value valid. Correct the new one, or mend that object; see ${commandFor("trace", object)}`,
    });
  }
  if (rollback?.done) {
    notices.push({
      ...about("rolled back"),
      event: "rolled-back",
      at: rollback.done,
      fault: rollback.fault && refOf(rollback.fault.object),
      title: `The new value of ${describe(object)} was rolled back`,
      cause: `${causeOfRollback(rollback)}. ${afterMath(rollback)}`,
      next: keeper && rotation.manager === "keywake"
        ? `The RotatingSecret ${keeper} now goes back to the old value, and its revoke hook, if it has one, ` +
          "withdraws the new one. Mend the cause."
        : `Keep the old value valid. ${afterRollback(object)}`,
    });
  }
  // No "landed" for a template's target: that alone does not make its input's old value safe to revoke. None for a step
  // of a RotatingSecret either, which sends its own at the end.
  if (landed && cause === undefined && !(keeper && rotation.manager === "keywake")) {
    notices.push({ ...about("landed"), event: "landed", at: landed.at, ...landing(object, rotation, landed) });
  }
  return notices;
}

function afterMath({ exposed = [] }: NonNullable<Rotation["rollback"]>): string {
  const names = listSome(exposed.map(refOf).map(describe));
  return "The copies hold the last good value, and the source still has the rejected one" +
    (exposed.length === 0 ? "." : `, which reaches these readers of the source itself: ${names}.`) +
    " A reader that has not opted in is not restarted, and keeps the rejected value if it started on that.";
}

function landing(object: Ref, { keys, manager, consumers }: Rotation, landed: NonNullable<Rotation["landed"]>) {
  const what = keys?.length ? `The change of ${listSome(keys)}` : "The change";
  const { leftBehind, moreLeftBehind: more } = landed;
  const others = leftBehind.map(refOf).map(describe).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return {
    title: `A change of ${describe(object)} has landed${others ? ", with readers left behind" : ""}`,
    cause: `${what}${manager ? ` by ${manager}` : ""} has reached every copy, and the consumers that opted in: ` +
      `${consumers.total}.`,
    next: others
      ? `Before you withdraw the value that it replaced, restart these, which may still use that: ${others}.`
      : "Keep the value that this change wrote valid. The one that it replaced can be withdrawn.",
  };
}

export function noticesOfRotatingSecret(object: Ref, { metadata: { uid }, status }: RotatingSecret): Notice[] {
  const { stall, rotation, phase, lastRotation: last } = status;
  const notices: Notice[] = [];
  if (last?.outcome === "Rotated") {
    notices.push({
      id: noticeId(uid, `${last.number} landed`),
      event: "landed",
      at: last.ended,
      object,
      rotation: last.number,
      title: `A rotation of ${describe(object)} has landed`,
      cause: "It is proven that no pod holds the value that it replaced.",
      next: `${revocationOf(last)}.`,
    });
  }
  if (stall) {
    notices.push({
      id: noticeId(uid, `${rotation} ${phase} ${stall.reason} ${stall.object}`),
      event: "stalled",
      at: stall.since,
      object,
      rotation,
      fault: refOf(stall.object),
      title: `The rotation of ${describe(object)} is held up`,
      cause: `${stall.reason}: ${stall.message}`.slice(0, LONGEST_CAUSE),
      next: `It goes on by itself once the cause is mended; see ${commandFor("trace", object)}`,
    });
  }
  return notices;
}

export function noticesOfSession(object: Ref, session: BackupSession | RestoreSession): Notice[] {
  const { metadata: { uid, creationTimestamp }, status } = session;
  if (status.phase !== "Failed") return [];
  const isBackup = object.kind === BACKUP_SESSION.kind;
  const { reason = "Failed", message = "" } = status.conditions?.find(({ type }) => type === "Ready") ?? {};
  const details = `kubectl -n ${object.namespace} describe ${object.kind.toLowerCase()} ${object.name}`;
  const risk = isBackup
    ? "Do not count on this backup."
    : "incomplete" in status && status.incomplete
    ? "The claim may hold part of the files, so do not start anything on it."
    : session.spec && "scratch" in session.spec && session.spec.scratch
    ? "This was a drill, so the backup may not restore."
    : "Nothing was restored.";
  return [{
    id: noticeId(uid, "failed"),
    event: isBackup ? "backup-failed" : "restore-failed",
    at: status.completionTime ?? creationTimestamp,
    object,
    title: `${describe(object)} has failed`,
    cause: `${reason}: ${message}`.slice(0, LONGEST_CAUSE),
    next: `${risk} Mend the cause, and create another ${object.kind}; see ${details}`,
  }];
}
