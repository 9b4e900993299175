import type { KubeObject } from "../../../api/object.ts";
import type { Ref } from "../../../api/ref.ts";
import type { Json } from "../../../kube/api.ts";
import type { Condition, LiveRead } from "../../../runtime/result.ts";
import type { Sync } from "../assign.ts";
import type { MirrorCache } from "../cache.ts";
import type { MirrorObject } from "../policy.ts";

export type Typed<T extends KubeObject> = MirrorObject & { object: T };

/** One target, with the source that it syncs from. */
export interface Link<T extends KubeObject> {
  ref: Ref;
  sync: Sync;
  source: T;
  existing: Typed<T> | undefined;
}

/** What a target is to hold. */
export interface Desired {
  /** The fields beside `metadata`. Absent if nothing may be written, and `condition` then says why. */
  fields?: Json;
  /** The entries that keywake owns, where it shares a list with others. */
  owned?: string[];
  /** The existing object differs in a field that cannot be patched. */
  replace?: boolean;
  /** Why the target will still not be what its source asks for. */
  condition?: Condition;
  /** What the decision rests on, to be read afresh before a write. */
  confirm?: LiveRead[];
}

/** What the mirror controller has to know of a kind that holds no data keys. */
export interface Adapter<T extends KubeObject = KubeObject> {
  /** The fields that are mirrored. */
  content(object: T): Json;
  desired(link: Link<T>, cache: MirrorCache): Desired;
  /** The fields with nothing left of the source's. `stays` if the object is not keywake's to delete. */
  withdrawn(target: Typed<T>): { fields: Json; stays?: boolean };
}
