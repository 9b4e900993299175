import { createHash } from "node:crypto";
import { PREFIX } from "../../api/annotations/field.ts";
import type { KubeObject } from "../../api/object.ts";

/**
 * On a PVC or a dump's configuration, holding its own UID: its backups may continue those of an earlier one of its
 * name.
 */
export const ACCEPT_ANNOTATION = `${PREFIX}accept-backups`;
/**
 * With `accept-backups`: retention keeps the earlier PVC's snapshots, since that PVC may be in use in another cluster.
 */
export const KEEP_EARLIER_ANNOTATION = `${PREFIX}keep-earlier-snapshots`;
/** With `accept-backups`, holding a time: the user accepts any loss of data up to then. */
export const ACCEPT_SHRINK_ANNOTATION = `${PREFIX}accept-shrink`;
/** On a retry session: how many sessions have failed in a row before it, and the last of them. */
export const RETRIES_ANNOTATION = `${PREFIX}retries`;
export const RETRY_OF_ANNOTATION = `${PREFIX}retry-of`;
/** On a drill's RestoreSession: its proof's `inputs`, and the generation of the configuration that it was made from. */
export const INPUTS_ANNOTATION = `${PREFIX}drill-inputs`;
export const GENERATION_ANNOTATION = `${PREFIX}configuration-generation`;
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
/** The password's data key, in keywake's Secret and in the user's. */
export const PASSWORD_KEY = "RESTIC_PASSWORD";

export function hashOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 10);
}

/** A name that also serves as a host name and a label's value. */
export function nameFor(stem: string, purpose: string, ...identity: unknown[]): string {
  const tail = `-${purpose}-${hashOf(...identity)}`;
  return stem.replace(/[./]/g, "-").slice(0, 63 - tail.length).replace(/-+$/, "") + tail;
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

/** The Job that lists what a RestoreSession can choose from. */
export function findJobName({ metadata }: KubeObject): string {
  return nameFor(metadata.name, "find", metadata.uid);
}

/** The name that a configuration's dumps have in place of a PVC's. It is no valid PVC name, so it cannot clash. */
export function dumpName(configuration: string): string {
  return `dump/${configuration}`;
}

/** The configuration that a `dumpName` is of. */
export function dumpIn(name: string): string | undefined {
  return /^dump\/(.+)/.exec(name)?.[1];
}

/** restic's host for a volume. It holds no UID, so that it is the same in a new cluster. */
export function hostOf(namespace: string, claim: string): string {
  return `${namespace}/${claim}`;
}

export function isDumpHost(host: string): boolean {
  return /^[^/]+\/dump\//.test(host);
}

export function named<T extends { metadata: { name: string } }>(objects: T[], name?: string): T | undefined {
  return objects.find(({ metadata }) => metadata.name === name);
}
