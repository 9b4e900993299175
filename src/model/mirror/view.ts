import type { KubeObject, Metadata } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { Policy } from "./policy.ts";

/** A Secret or ConfigMap with what its annotations say. */
export interface Known {
  ref: Ref;
  object: KubeObject;
  policy: Policy;
}

/** What the pure functions may know of the cluster: metadata only. */
export interface World {
  settings: Pick<Settings, "systemNamespace" | "sourceNamespaces" | "compat" | "deleteGrace">;
  find(ref: Ref): Known | undefined;
  /** Whether keywake watches the place; where it does not, absence proves nothing. */
  inScope(ref: Ref): boolean;
  namespace(name: string): Metadata | undefined;
  /** The sources whose copies have this kind and name. */
  pushersOf(target: Ref): Known[];
  /** The Certificate that will issue this source again; if `annotated`, only one that will annotate it too. */
  certificateFor(source: Ref, annotated: boolean): string | undefined;
  /** Whether `certificateFor` may be wrong to find none. */
  certificatesInDoubt(source: Ref): boolean;
  /** Whether the deleted source with this UID last asked for its copies to be kept. */
  askedToKeep(source: Ref, uid: string | undefined): boolean;
  /** For how many milliseconds keywake has known that this source is gone. */
  goneFor(source: Ref): number;
}
