import * as v from "valibot";
import { finite } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** Labels the ConfigMaps that hold the records of rotations, and names the annotation that has the record. */
export const ROTATION = `${PREFIX}rotation`;

/** A record names at most this many data keys in each of its lists, and this many failed consumers. */
export const MOST_LISTED = 32;

/** What went wrong in a rotation. */
const FaultSchema = v.object({
  at: v.string(),
  /** The workload or copy at fault, as `Deployment/namespace/name`, and its condition. */
  object: v.string(),
  reason: v.string(),
  message: v.string(),
  /** The value that it had can be the cause. */
  failed: v.optional(v.boolean()),
});

export type Fault = v.InferOutput<typeof FaultSchema>;

const RotationSchema = v.object({
  v: v.literal(1),
  /** As `Secret/namespace/name`. */
  source: v.string(),
  /** Counts the source's rotations, from 1. */
  number: finite,
  began: v.string(),
  /** When the source's data was written, in epoch seconds by the API server's clock. */
  writtenAt: finite,
  /** The field manager that wrote it. */
  manager: v.optional(v.string()),
  /** The data keys that changed, and how many more did. Absent if the content before is not known. */
  keys: v.optional(v.array(v.string())),
  moreKeys: v.optional(finite),
  /** The leader's watch showed this content directly after the one before. */
  watched: v.optional(v.boolean()),
  /**
   * For a template's target that does not stage: what changed. An `input`'s own rotation covers all its consumers, so
   * that is the one to prove the value and to tell people.
   */
  cause: v.optional(v.picklist(["template", "input"])),
  /** An HMAC of the content, and of each key unless there are too many. They tell what the next rotation changes. */
  digest: v.string(),
  digests: v.optional(v.array(v.tuple([v.string(), v.string()]))),
  /** `done` is written in steps of a tenth of `total`. */
  consumers: v.object({ total: finite, done: finite, failed: finite }),
  /** Consumers that failed on the value. They stop the stages until they have soaked, even if they are deleted. */
  failed: v.array(v.string()),
  /** The changed keys on which some consumer has been healthy; `*` stands for all. */
  proved: v.array(v.string()),
  /** The keys whose staged values have had a trial since the last good one, and the consumer that began it. */
  tried: v.optional(v.object({ by: v.string(), keys: v.array(v.string()) })),
  /** Every consumer has had its turn, and some failed on a key that none has proved. */
  unproven: v.optional(v.boolean()),
  ended: v.optional(v.object({ at: v.string(), outcome: v.picklist(["Completed", "Superseded"]) })),
  /** Every copy has the value too. `leftBehind` names readers that keywake does not restart, or cannot vouch for. */
  landed: v.optional(v.object({ at: v.string(), leftBehind: v.array(v.string()), moreLeftBehind: finite })),
  /** Its last stall, and whether that is over. */
  stall: v.optional(v.object({ ...FaultSchema.entries, over: v.optional(v.boolean()) })),
  /** Staged copies may all have the value, which becomes the last good one. */
  approved: v.optional(v.boolean()),
  /** Someone has sent the value past slots and windows, and past the source's `hold` if it had one then. */
  promoted: v.optional(v.object({ at: v.string(), by: v.string(), pastHold: v.optional(v.boolean()) })),
  /** Who asked to try the value again, which the rotation before this one rejected. */
  retriedBy: v.optional(v.string()),
  /** The value is rejected, for a fault or since someone aborted, and staged copies go back to the last good one. */
  rollback: v.optional(v.object({
    at: v.string(),
    by: v.optional(v.string()),
    fault: v.optional(FaultSchema),
    /** When every consumer that had moved was healthy on the last good value. */
    done: v.optional(v.string()),
    /** The first consumers that it cannot help, since they read the source itself. */
    exposed: v.optional(v.array(v.string())),
  })),
  /** An HMAC of all the rest, and of the ConfigMap's name. */
  seal: v.string(),
});

/** One change of a source's content, and how far its consumers have followed. It holds no value. */
export type Rotation = Omit<v.InferOutput<typeof RotationSchema>, "seal">;

export const ROTATION_FIELDS = { rotation: stored(RotationSchema) };

export const ROTATION_DOCS: TopicDocs = {
  records: {
    "rotation": {
      meaning: "Holds the record of one rotation.",
      on: "A ConfigMap in keywake's namespace",
      guide: "restarts.md#the-record-of-a-rotation",
    },
  },
  labels: {
    "rotation": {
      meaning: "Marks the record of a rotation.",
      on: "A ConfigMap in keywake's namespace",
      value: "`v1`",
      setBy: "keywake",
      guide: "restarts.md#the-record-of-a-rotation",
    },
  },
};
