// What a wait on a RotatingSecret checks and reports, beyond what a wait on any object does.
import { PREFIX } from "../api/annotations/field.ts";
import type { LastRotation, StoreRecord } from "../api/annotations/rotating.ts";
import type { Ref } from "../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret } from "../api/resources/rotating_secret.ts";
import { highestRequest, storeRecordOf, storeRef } from "../model/rotating/store.ts";
import type { Manager } from "../runtime/manager.ts";
import { blocked } from "../runtime/result.ts";
import { itemOf } from "./items.ts";
import type { Item } from "./schema.ts";

/**
 * Notes the rotation that is requested now, and returns a check that reports if that request is withdrawn. A GitOps
 * tool can revert the request before the leader sees it, and an admission policy can drop it before it is stored.
 */
export function watchRequest(manager: Manager, ref: Ref, requested = 0): () => Item[] {
  const asked = Math.max(highestRotation(manager, ref), requested);
  const message = `The request for rotation ${asked} was taken off it; ask again, and keep ${PREFIX}rotate out of Git`;
  return () => highestRotation(manager, ref) < asked ? [itemOf(ref, blocked("RequestWithdrawn", message))] : [];
}

/** How the last rotation ended. This comes from the store, as a wait's answer does; the resource's status may lag. */
export function lastRotationOf(manager: Manager, ref: Ref): LastRotation | undefined {
  return recordOf(manager, ref)?.last;
}

/** The highest rotation number that is requested or has begun. It is 0 for any other kind. */
function highestRotation(manager: Manager, ref: Ref): number {
  const resource = ref.kind === ROTATING_SECRET.kind && manager.informers.find(ref) as RotatingSecret | undefined;
  const record = recordOf(manager, ref);
  return resource ? Math.max(highestRequest(resource, record), record?.number ?? 0) : 0;
}

function recordOf({ informers }: Manager, ref: Ref): StoreRecord | undefined {
  const store = ref.kind === ROTATING_SECRET.kind ? informers.find(storeRef(ref)) : undefined;
  return store && storeRecordOf(store);
}
