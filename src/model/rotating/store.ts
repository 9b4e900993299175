// The store: the Secret that holds a RotatingSecret's values and its rotation's progress, so one write updates both.
import { PREFIX } from "../../api/annotations/field.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import {
  type LastRotation,
  REQUEST_FIELDS,
  ROTATED,
  ROTATING_FIELDS,
  STORE,
  type StoreRecord,
} from "../../api/annotations/rotating.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { NamespacedName, Ref } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret } from "../../api/resources/rotating_secret.ts";
import { patchWrite, type Write } from "../../kube/api.ts";
import { perObject } from "../../per_object.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { reservedName } from "../reserved.ts";
import { recordReader } from "../target.ts";

export const storeRecordOf = recordReader(STORE, ROTATING_FIELDS.store);
export const rotatedOf = recordReader(ROTATED, ROTATING_FIELDS.rotated);

export function storeRef({ namespace, name }: NamespacedName): Ref {
  return { kind: SECRET.kind, namespace, name: reservedName("store", name) };
}

export const requestsOn = perObject(({ metadata }: RotatingSecret) =>
  readAnnotations("RotatingSecret", REQUEST_FIELDS, metadata.annotations)
);

/** Reads the store from the API server, since a request must follow from the rotation that is really under way. */
export async function readStore({ informers }: Caches, { metadata }: RotatingSecret): Promise<StoreRecord | undefined> {
  const [secrets, { namespace, name }] = [informers.of(SECRET), storeRef(metadata)];
  await secrets.refresh(namespace, name);
  const store = secrets.get(namespace, name);
  return store && storeRecordOf(store);
}

export function highestRequest(resource: RotatingSecret, record?: Pick<StoreRecord, "requested">): number {
  return Math.max(requestsOn(resource).values.rotate ?? 0, record?.requested ?? 0);
}

/**
 * The rotation number for a request made now. A value that is already published may have leaked, so it needs a new one.
 */
export function rotationFor(resource: RotatingSecret, record: StoreRecord | undefined): number {
  const begun = record?.number ?? resource.status.rotation ?? 0;
  return Math.max(record?.run?.step === "create" ? begun : begun + 1, highestRequest(resource, record));
}

/** The write that asks for a rotation, or for its abort, unless that is asked for already. */
export function requestWrite(
  resource: RotatingSecret,
  what: keyof typeof REQUEST_FIELDS,
  number: number,
): Write | undefined {
  if (requestsOn(resource).values[what] === number) return undefined;
  const patch = { metadata: { annotations: { [PREFIX + what]: String(number) } } };
  return { ...patchWrite(ROTATING_SECRET, resource.metadata, patch), anyVersion: true };
}

/** Why a rotation can no longer go back to the old value, if so. */
export function abortRefusal({ run, number }: StoreRecord, hasOldValue: boolean): string | undefined {
  if (run === undefined) return "No rotation is under way";
  if (run.rolledBack) return `Rotation ${number} is being rolled back already`;
  if (run.step === "revoke" || run.step === "retire") return "The old value may have been revoked by now";
  return run.lost || !hasOldValue ? "There is no old value to go back to" : undefined;
}

/** Says whether the replaced value was revoked. This comes from the record, since the spec's hooks may have changed. */
export function revocationOf({ number, outcome, revoked }: LastRotation): string | undefined {
  if (outcome === "Created") return undefined;
  const value = `the value that rotation ${number} ${outcome === "RolledBack" ? "gave up" : "replaced"}`;
  if (revoked) return `Its hook has revoked ${value}`;
  const doubt = revoked === false ? "No hook has" : "It is not recorded whether a hook has";
  return `${doubt} revoked ${value}; withdraw that wherever it is still valid`;
}

export function rotateCommand({ metadata }: RotatingSecret): string {
  return `keywake rotate ${metadata.name} -n ${metadata.namespace}`;
}
