import { Buffer } from "node:buffer";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { blocked, type Change, type Condition, type PlannedWrite } from "../../runtime/result.ts";
import { decodeValue } from "../../model/secret_text.ts";
import { hashOf, PASSWORDS_LABEL } from "./names.ts";

/**
 * keywake keeps each password that may open a repository in a Secret of its own, under a key (a slot) whose value
 * never changes, so a Job reads the password that was meant or none. `RESTIC_PASSWORD` there repeats the working one.
 */

const PASSWORD_KEY = "RESTIC_PASSWORD";
const SLOT_PREFIX = "password-";

export interface Passwords {
  /** The user's Secret, and keywake's. */
  secret?: KubeObject | undefined;
  kept?: KubeObject | undefined;
  keptName: string;
  /** Why the user's Secret gives no password. */
  problem?: Condition | undefined;
  /** The digest of each slot's password. They are not keyed, so they must never leave the process. */
  slots: ReadonlyMap<string, string>;
  /** The slot that holds the user's present password. */
  wanted?: string | undefined;
  /** The slot whose password last opened the repository. */
  working?: string | undefined;
}

export type PasswordEdit = { add: string } | { use: string } | { drop: string[] };

/** Base64 of the password as restic reads it from a file, so a stray line break is no rotation. */
function normalPassword(base64 = ""): string | undefined {
  // Without the lookbehind, a value that is full of spaces takes quadratic time.
  const text = decodeValue(base64)?.replace(/^[\s\u0085]+|(?<![\s\u0085])[\s\u0085]+$/g, "");
  return !text || text.includes("\0") ? undefined : Buffer.from(text).toString("base64");
}

/** Digests by key, of the passwords among a Secret's values. */
export function digestsOf(data: StringMap): Map<string, string> {
  const digests = new Map<string, string>();
  for (const [key, value] of Object.entries(data)) {
    const password = key === PASSWORD_KEY || key.startsWith(SLOT_PREFIX) ? normalPassword(value) : undefined;
    if (password !== undefined) digests.set(key, [0, 1, 2, 3].map((part) => hashOf(part, password)).join(""));
  }
  return digests;
}

export interface Digested {
  name: string;
  object?: KubeObject | undefined;
  digests?: ReadonlyMap<string, string> | undefined;
}

export function passwordsOf(secret: Digested, kept: Digested): Passwords {
  const base = { secret: secret.object, kept: kept.object, keptName: kept.name };
  if (kept.object && !(PASSWORDS_LABEL in kept.object.metadata.labels)) {
    const message = `keywake did not make Secret ${kept.name}, and needs that name for the last working password; ` +
      "rename that Secret or this Repository";
    return { ...base, slots: new Map(), problem: blocked("NameTaken", message) };
  }
  const slots = new Map([...kept.digests ?? []].filter(([key]) => key !== PASSWORD_KEY));
  const slotOf = ({ digests }: Digested) => [...slots].find(([, digest]) => digest === digests?.get(PASSWORD_KEY))?.[0];
  const problem = secret.object === undefined
    ? blocked("SecretMissing", `Secret ${secret.name} does not exist; create it, with the key ${PASSWORD_KEY}`)
    : secret.digests?.has(PASSWORD_KEY)
    ? undefined
    : blocked("NoPassword", `Secret ${secret.name} has no text under the key ${PASSWORD_KEY}; put the password there`);
  return { ...base, problem, slots, wanted: slotOf(secret), working: slotOf(kept) };
}

/** Named after the Secret's version, so that no name comes back with another value. */
export function newSlot({ secret, slots }: Passwords): string {
  let slot = SLOT_PREFIX + secret?.metadata.resourceVersion;
  while (slots.has(slot)) slot += "b";
  return slot;
}

/** The Secret has no owner: were it to go with its Repository in mid-rotation, the only working password would too. */
export function passwordChange(
  namespace: string,
  { kept, keptName: name }: Passwords,
  edit: PasswordEdit,
  values: { secret: StringMap; kept: StringMap },
): Change {
  const [data, detail] = "add" in edit
    ? [{ [edit.add]: normalPassword(values.secret[PASSWORD_KEY]) }, `keeps a new password as ${edit.add}`]
    : "use" in edit
    ? [{ [PASSWORD_KEY]: values.kept[edit.use] }, `switches to ${edit.use}`]
    : [Object.fromEntries(edit.drop.map((slot) => [slot, null])), `forgets ${edit.drop.join(", ")}`];
  const body = { metadata: { labels: { [PASSWORDS_LABEL]: "v1" } }, data };
  const write: PlannedWrite = kept
    ? { verb: "patch", kind: SECRET, preconditions: kept.metadata, patch: { data } }
    : { verb: "create", kind: SECRET, namespace, name, body };
  const object = { kind: SECRET.kind, namespace, name };
  return { action: kept ? "update" : "create", object, detail, desiredHash: detail, writes: [write] };
}
