import type { Certificate } from "../../api/kinds/certificate.ts";
import type { Metadata } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { Condition } from "../../runtime/result.ts";
import type { Push } from "./dialect.ts";
import type { MirrorObject } from "./policy.ts";

export const LONGEST_CHAIN = 16;

/** A kind, namespace and name that holds or could hold a copy, with all the metadata that decides about it. */
export interface Target {
  ref: Ref;
  settings: Settings;
  namespace: Metadata | undefined;
  existing: MirrorObject | undefined;
  pushers: Pusher[];
  /** The source that `existing` pulls from, or is a copy of. */
  named: NamedSource | undefined;
}

export interface Source extends MirrorObject {
  /** The source itself, its own source and so on, up to one more than `LONGEST_CHAIN`. */
  ancestry: Ref[];
  /** The Secret's Certificates, if cert-manager issued it and the certificate controller can annotate it. */
  certificates: Certificate[] | undefined;
}

/** A source that asks for a copy at the target. `pushes` has one entry for each dialect in which it does. */
export interface Pusher {
  source: Source;
  pushes: [Push, ...Push[]];
}

export interface NamedSource {
  ref: Ref;
  /** Whether keywake watches the source. If not, its absence proves nothing. */
  inScope: boolean;
  /** Set if it is out of scope because its namespace is over the memory limit. */
  overLimit?: Condition;
  source: Source | undefined;
  /** Set for the source of a copy, if it is gone or pushes nowhere; and for a deleted one that rights were pulled from. */
  absence: Absence | undefined;
}

export interface Absence {
  /** The Certificates that could issue the source again. */
  certificates: Certificate[];
  /** Certificates are served but cannot be listed, so there may be more. */
  certificatesUnknown: boolean;
  /** The source's UID, if this process saw it deleted with `on-delete: keep`. */
  keptUid: string | undefined;
  /** The timer of the delete grace, and for how long it has run. */
  timer: string;
  elapsed: number;
}
