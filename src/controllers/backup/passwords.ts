import { Buffer } from "node:buffer";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { refTo } from "../../api/ref.ts";
import { REPOSITORY, type Repository, type RepositorySpec } from "../../api/resources/repository.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import { locationOf } from "../../model/backup/location.ts";
import { hashOf, nameFor, PASSWORD_KEY, PASSWORDS_LABEL } from "../../model/backup/names.ts";
import { decodeValue } from "../../model/secret_text.ts";
import { type Applier, blocked, type Change, type Condition, type PlannedWrite } from "../../runtime/result.ts";

/**
 * keywake keeps each password that may open a repository in a Secret of its own, under a data key (a slot) whose
 * value never changes, so a Job reads the right password or none. `RESTIC_PASSWORD` there repeats the working one.
 */

const SLOT_PREFIX = "password-";

export interface Passwords {
  /** The user's Secret, and keywake's. */
  secret?: KubeObject;
  kept?: KubeObject;
  keptName: string;
  /** Why the user's Secret gives no password. */
  error?: Condition;
  /** The digest of each slot's password. The digests are not keyed, so they must never leave the process. */
  slots: ReadonlyMap<string, string>;
  /** The slot that holds the user's current password. */
  wanted?: string;
  /** The slot whose password last opened the repository. */
  working?: string;
}

export type PasswordEdit = { add: string } | { use: string } | { drop: string[] };

/**
 * The name of keywake's password Secret. It includes the location, so that a Repository which is recreated for another
 * location never tries or removes these passwords.
 */
export function keptNameOf({ metadata: { namespace, name } }: Repository, spec: RepositorySpec): string {
  return nameFor(name, "passwords", name, locationOf(namespace, spec).id);
}

export async function valuesOf({ secret, kept }: Passwords, reader: Pick<Applier, "values">) {
  const dataOf = async (object?: KubeObject) => object ? (await reader.values(SECRET, object)).data : {};
  return { secret: await dataOf(secret), kept: await dataOf(kept) };
}

/** Base64 of the password as restic reads it from a file, so a stray line break is no rotation. */
function normalPassword(base64 = ""): string | undefined {
  // Without the lookbehind, a value that is full of spaces takes quadratic time.
  const text = decodeValue(base64)?.replace(/^[\s\u0085]+|(?<![\s\u0085])[\s\u0085]+$/g, "");
  return !text || text.includes("\0") ? undefined : Buffer.from(text).toString("base64");
}

/** The digests of the passwords in a Secret, by data key. */
export function digestsOf(data: StringMap): Map<string, string> {
  const digests = new Map<string, string>();
  for (const [key, value] of Object.entries(data)) {
    const password = key === PASSWORD_KEY || key.startsWith(SLOT_PREFIX) ? normalPassword(value) : undefined;
    if (password !== undefined) digests.set(key, [0, 1, 2, 3].map((part) => hashOf(part, password)).join(""));
  }
  return digests;
}

interface Digested {
  name: string;
  object?: KubeObject;
  digests?: ReadonlyMap<string, string> | undefined;
}

export function passwordsOf(secret: Digested, kept: Digested): Passwords {
  const base = { secret: secret.object, kept: kept.object, keptName: kept.name };
  if (kept.object && !(PASSWORDS_LABEL in kept.object.metadata.labels)) {
    const message = `keywake did not make Secret ${kept.name}, and needs that name for the last working password; ` +
      "rename that Secret or this Repository";
    return { ...base, slots: new Map(), error: blocked("NameTaken", message) };
  }
  const slots = new Map([...kept.digests ?? []].filter(([key]) => key !== PASSWORD_KEY));
  const slotOf = ({ digests }: Digested) => [...slots].find(([, digest]) => digest === digests?.get(PASSWORD_KEY))?.[0];
  const error = secret.object === undefined
    ? blocked("SecretMissing", `Secret ${secret.name} does not exist; create it, with the key ${PASSWORD_KEY}`)
    : secret.digests?.has(PASSWORD_KEY)
    ? undefined
    : blocked("NoPassword", `Secret ${secret.name} has no text under the key ${PASSWORD_KEY}; put the password there`);
  return { ...base, error, slots, wanted: slotOf(secret), working: slotOf(kept) };
}

/** A new slot's name. It includes the Secret's resourceVersion, so that no name is ever reused for another password. */
export function newSlot({ secret, slots }: Passwords): string {
  let slot = SLOT_PREFIX + secret?.metadata.resourceVersion;
  while (slots.has(slot)) slot += "b";
  return slot;
}

interface PasswordChange extends Change {
  /** The pure part of `writes`. */
  writesFrom(values: { secret: StringMap; kept: StringMap }): PlannedWrite[];
}

/**
 * Edits keywake's password Secret. That has no ownerReference: during a rotation it holds the only working password, so
 * it must outlive its Repository.
 */
export function passwordChange(repository: Repository, passwords: Passwords, edit: PasswordEdit): PasswordChange {
  const { kept, keptName: name } = passwords;
  const object = { kind: SECRET.kind, namespace: repository.metadata.namespace, name };
  const detail = "add" in edit
    ? `keeps a new password as ${edit.add}`
    : "use" in edit
    ? `switches to ${edit.use}`
    : `forgets ${edit.drop.join(", ")}`;
  const writesFrom: PasswordChange["writesFrom"] = (values) => {
    const data = "add" in edit
      ? { [edit.add]: normalPassword(values.secret[PASSWORD_KEY]) }
      : "use" in edit
      ? { [PASSWORD_KEY]: values.kept[edit.use] }
      : Object.fromEntries(edit.drop.map((slot) => [slot, null]));
    if (kept) return [patchWrite(SECRET, kept.metadata, { data })];
    const body = { metadata: { labels: { [PASSWORDS_LABEL]: "v1" } }, data };
    return [createWrite(SECRET, object, body)];
  };
  const writes = async (applier: Applier) => writesFrom(await valuesOf(passwords, applier));
  const warn = refTo(REPOSITORY.kind, repository);
  return { action: kept ? "update" : "create", object, detail, desiredHash: detail, writes, writesFrom, warn };
}
