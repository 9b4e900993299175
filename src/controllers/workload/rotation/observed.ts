// What the key of a rotation sees.
import type { Fault, Rotation } from "../../../api/annotations/rotation.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { Ref } from "../../../api/ref.ts";
import type { DigestKey } from "../../../model/keyring.ts";
import type { MissingCopy } from "../../../model/missing.ts";
import type { Stage } from "../../../model/staging/staging.ts";
import type { LiveRead } from "../../../runtime/result.ts";
import type { Existing } from "../entry.ts";
import type { Remains } from "./landing.ts";
import type { ConsumerSummary } from "./summary.ts";

export type Trouble = Omit<Fault, "at">;

/**
 * A workload that keeps a slot and cannot soak: it failed and was deleted or opted out, its annotations are invalid, or
 * its namespace is over the memory limit.
 */
export interface Absentee {
  ref: Ref;
  root: string;
  why: "deleted" | "opted out" | "invalid" | "over limit";
}

/** One first source's records, and how its consumers stand. */
export interface ObservedRecords {
  namespace: string;
  key: DigestKey;
  /** Absent once the source is gone. */
  source?: Existing & { isCopy: boolean };
  /** All that claim to be its records, and the sealed ones, newest first. */
  objects: KubeObject[];
  rotations: Rotation[];
  /** The ConfigMap of this name in keywake's namespace. */
  occupant(name: string): KubeObject | undefined;
  rotation?: Rotation;
  hasConsumers: boolean;
  summaries: ConsumerSummary[];
  /** No consumer is missing from `summaries`. */
  isWhole: boolean;
  /** Listed as failed, but now to be passed over. */
  skipped: string[];
  /** Only for a source whose copies are staged. */
  stage?: Stage;
  /** Only for a template's target that does not stage: the rotations of the sources that it is made from. */
  inputs?: Rotation[];
  /** It was staged, and is within its grace without its annotations. */
  isSuspended?: boolean;
  /**
   * The first copy that lacks what it is to hold now or is missing, for how many milliseconds, and whether any awaits the
   * new value. Copies can be many, so this and `remains` are there only when they can make a difference.
   * `hideConsumers`: one is in a namespace over the memory limit, and so may have consumers that give no summary.
   */
  copies?: { lagging?: Ref; missing?: MissingCopy; lagsFor: number; awaitValue: boolean; hideConsumers: boolean };
  remains?: Remains;
  /** The restarts without a slot that the API server refuses or fails. */
  refusals: Trouble[];
  /** The timer that runs while something is at fault, and for how long it has. */
  troubleTimer: string;
  troubledFor: number;
  /** The reads to make before it is recorded as landed. */
  beforeLanding?: LiveRead[];
  /** For how many milliseconds the source has been gone, or its newest record has been the newest. */
  age: number;
}

/** All consumers of the sources that are decided together, since some consumer needs or holds slots in two of them. */
export interface ObservedStages {
  summaries: ConsumerSummary[];
  absentees: Absentee[];
  /** The consumers, as `keyOf` gives them, whose restarts the API server refused or failed at the last try. */
  unwritable: ReadonlyMap<string, unknown>;
  /** The one key among those sources' that makes the restarts, so that no two can take the same slot. */
  decider: string;
  /** Another of the keys has a restart in flight, from before the sources were joined. */
  mustWait: boolean;
  /** The source's copies are staged, and its value is on trial. */
  holdsCopies?: boolean;
}

export interface ObservedRotation {
  root: string;
  /** Only for the leader, since a record adds nothing to an answer. */
  records?: ObservedRecords;
  /** `later` while too little is known of the consumers. */
  stages?: ObservedStages | "later";
  timers: string[];
  delays: number[];
}
