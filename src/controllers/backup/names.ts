import { createHash } from "node:crypto";
import { PREFIX } from "../../api/annotations/field.ts";
import type { KubeObject } from "../../api/object.ts";

/** On a PVC, holding its own UID: its backups may follow those of an earlier PVC of that name. */
export const ACCEPT_ANNOTATION = `${PREFIX}accept-backups`;
/** On a PVC that a RestoreSession created, holding that session's UID. */
export const CREATED_BY_ANNOTATION = `${PREFIX}created-by-restore`;
/** On a backup Job, holding the UID of the PVC that it was made for. */
export const PVC_LABEL = `${PREFIX}claim-uid`;
/** On every restic Job and its pod: the `Location` and the `LockMode`. */
export const GROUP_LABEL = `${PREFIX}restic-group`;
export const LOCATION_LABEL = `${PREFIX}restic-location`;
export const MODE_LABEL = `${PREFIX}restic-mode`;
/** On the Secret in which keywake keeps a Repository's passwords. */
export const PASSWORDS_LABEL = `${PREFIX}restic-passwords`;

export function hashOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 10);
}

/** A name that also serves as a host name and a label's value. */
export function nameFor(stem: string, purpose: string, ...identity: unknown[]): string {
  const tail = `-${purpose}-${hashOf(...identity)}`;
  return stem.replaceAll(".", "-").slice(0, 63 - tail.length).replace(/-+$/, "") + tail;
}

export function backupJobName({ metadata }: KubeObject, claim: string): string {
  return nameFor(claim, "backup", metadata.uid, claim);
}

export function isBackupJob(name: string): boolean {
  return /-backup-[0-9a-f]{10}$/.test(name);
}

export function restoreJobName({ metadata }: KubeObject): string {
  return nameFor(metadata.name, "restore", metadata.uid);
}

/** restic's host for a volume. It holds no UID, so that it is the same in a new cluster. */
export function hostOf(namespace: string, claim: string): string {
  return `${namespace}/${claim}`;
}

export function configurationTag({ metadata }: KubeObject): string {
  return `keywake-configuration=${metadata.namespace}/${metadata.name}`;
}
