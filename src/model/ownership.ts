import type { V1OwnerReference } from "@kubernetes/client-node";
import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import { refTo } from "../api/ref.ts";
import { GROUP, type ResourceKind, VERSION } from "../api/resources/resource.ts";
import { patchWrite } from "../kube/api.ts";
import type { Change } from "../runtime/result.ts";

/** The `ownerReferences` for an object that is to be garbage-collected with this resource. */
export function ownedBy({ kind }: ResourceKind, { metadata: { name, uid } }: KubeObject): V1OwnerReference[] {
  return [{ apiVersion: `${GROUP}/${VERSION}`, kind, name, uid, controller: true }];
}

export function isOwnedBy({ metadata }: KubeObject, owner: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

/** The change that adds or removes one finalizer, unless that is done already. */
export function finalizerChange(
  kind: Kind,
  object: KubeObject,
  finalizer: string,
  wanted: boolean,
): Change | undefined {
  const { metadata } = object;
  if ((metadata.finalizers?.includes(finalizer) ?? false) === wanted) return undefined;
  const finalizers = [...metadata.finalizers?.filter((each) => each !== finalizer) ?? [], ...wanted ? [finalizer] : []];
  return {
    action: "record",
    object: refTo(kind.kind, object),
    detail: `${wanted ? "adds" : "removes"} the finalizer ${finalizer}`,
    desiredHash: `finalizer ${metadata.uid} ${wanted}`,
    writes: [patchWrite(kind, metadata, { metadata: { finalizers } })],
  };
}
