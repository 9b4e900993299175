// Requests a RotatingSecret's next rotation, or aborts the present one.
import { describe, type Ref } from "../api/ref.ts";
import type { RotatingSecret } from "../api/resources/rotating_secret.ts";
import type { Write } from "../kube/api.ts";
import { abortRefusal, readStore, requestWrite, rotationFor } from "../model/rotating/store.ts";
import { Refusal } from "../query/history.ts";
import type { Manager } from "../runtime/manager.ts";

export interface Requested {
  rotation: number;
  message: string;
}

/** Resolves to `undefined` if there is no such resource. */
export async function requestRotation(manager: Manager, ref: Ref): Promise<Requested | undefined> {
  const resource = await manager.refresh(ref) as RotatingSecret | undefined;
  if (resource === undefined) return undefined;
  const record = await readStore(manager, resource);
  const rotation = rotationFor(resource, record);
  await send(manager, requestWrite(resource, "rotate", rotation));
  const when = !record?.run
    ? "is requested"
    : record.number === rotation
    ? "is under way, and has published nothing yet"
    : `follows once rotation ${record.number} is over`;
  const follow = `keywake wait rotatingsecret/${ref.name} -n ${ref.namespace}`;
  return { rotation, message: `Rotation ${rotation} of ${describe(ref)} ${when}; follow it with ${follow}` };
}

export async function requestAbort(manager: Manager, ref: Ref): Promise<Requested | undefined> {
  const resource = await manager.refresh(ref) as RotatingSecret | undefined;
  if (resource === undefined) return undefined;
  const record = await readStore(manager, resource);
  const refusal = record ? abortRefusal(record, resource.status.secretName !== undefined) : "No rotation is under way";
  if (!record || refusal) {
    throw new Refusal("NothingToAbort", `${refusal}, so there is nothing to abort for ${describe(ref)}`);
  }
  await send(manager, requestWrite(resource, "abort", record.number));
  const unless = "unless its revocation has begun by now";
  const then = resource.spec?.hooks.revoke ? "the new one is then revoked" : "it has no hook to revoke the new one";
  return { rotation: record.number, message: `${describe(ref)} goes back to the old value ${unless}; ${then}` };
}

async function send(manager: Manager, write: Write | undefined): Promise<void> {
  if (write) await manager.write(write);
}
