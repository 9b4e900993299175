import { MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { mirroredKindNamed } from "../../api/kinds/access.ts";
import { dataKindNamed } from "../../api/kinds/core.ts";
import { describe, keyOf, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { patchWrite } from "../../kube/api.ts";
import { releasedMetadata } from "../../model/mirror/metadata.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import { ownedKeys } from "../../model/mirror/sync.ts";
import { type ManagedMetadata, writesFor } from "../../model/owned_data.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Change, PlannedWrite } from "../../runtime/result.ts";

/** Deletes a copy, or only keywake's data keys if `content` shows that someone else has some there too. */
export function removalChange(copy: MirrorObject, source: Ref, why: string, content?: Fingerprint): Change {
  const { ref: object, object: { metadata: preconditions } } = copy;
  const change = { object, source, desiredHash: `remove ${keyOf(source)}`, conflictingManager: content?.editor };
  const owned = ownedKeys(copy);
  const entries = new Map([...content?.entries ?? []].filter(([key]) => owned?.has(key) === false));
  if (content === undefined || entries.size === 0) {
    const kind = dataKindNamed(object.kind);
    return { ...change, action: "delete", detail: why, writes: [{ verb: "delete", kind, preconditions }] };
  }
  const writes = writesFor(object, {
    action: "update",
    existing: { ...copy, content },
    set: [],
    unset: [...owned ?? []],
    metadata: releasedMetadata(copy, true),
    content: { type: content.type, immutable: content.immutable, entries },
  });
  const detail = `${why}; keeps ${listSome([...entries.keys()])}, which someone else wrote`;
  return { ...change, action: "release", detail, writes };
}

export function keepChange(copy: MirrorObject, source: Ref): Change {
  const annotations = { [MIRRORED_ANNOTATION]: JSON.stringify({ ...copy.policy.record, onDelete: "keep" }) };
  const writes = patchMetadata(copy, { annotations });
  const detail = `records that it outlives ${describe(source)}`;
  return { action: "update", object: copy.ref, source, detail, desiredHash: "keep", writes };
}

export function releaseChange(target: MirrorObject): Change {
  const writes = patchMetadata(target, releasedMetadata(target, false));
  const detail = "it no longer pulls; its data stays";
  return { action: "release", object: target.ref, detail, desiredHash: "release", writes };
}

function patchMetadata({ ref, object }: MirrorObject, metadata: Partial<ManagedMetadata>): PlannedWrite[] {
  return [patchWrite(mirroredKindNamed(ref.kind), object.metadata, { metadata })];
}
