import * as v from "valibot";
import { parseConsent } from "../names.ts";
import { count, finite, integer, timestamp, typed } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";
import { TARGET_MARK } from "./template.ts";

/** On the Secret that a RotatingSecret publishes. */
export const ROTATED = `${PREFIX}rotated`;
/** On the Secret that keeps a RotatingSecret's values, and how far its rotation has come. */
export const STORE = `${PREFIX}store`;
/** As an annotation, a CronJob's consent. As a label, it marks a hook's Job, pods and Secret. */
export const HOOK_FOR = `${PREFIX}hook-for`;

/**
 * - `create`: the next value is stored, and its hook has yet to succeed.
 * - `announce`: the next value is published beside the present one, and has yet to land.
 * - `land`: the present value has yet to land, or the overlap to end.
 * - `revoke`: the hook for the previous value has yet to succeed.
 * - `retire`: the key that announced the previous value has yet to leave every pod.
 */
export const STEPS = ["create", "announce", "land", "revoke", "retire"] as const;

const RunSchema = v.object({
  step: v.picklist(STEPS),
  began: timestamp,
  /** When the step began. */
  since: timestamp,
  /** The value that is not the present one is published too, under its keys with this suffix. */
  beside: v.optional(v.picklist(["next", "previous"])),
  /** When the present value was proven to have landed, and when the target's data had been written by then. */
  landed: v.optional(v.object({ at: timestamp, writtenAt: finite })),
  /** The failures of the step's hook. The last was that Job's, made from that generation of the CronJob. */
  failed: v.optional(
    v.object({
      times: count,
      at: timestamp,
      reason: v.string(),
      job: v.string(),
      generation: v.optional(finite),
    }),
  ),
  /** Why the new value was given up. It is then the previous one, and the old value is the present one again. */
  rolledBack: v.optional(v.string()),
  /** The store was lost, and the previous value with it. */
  lost: v.optional(v.boolean()),
  /** In `retire`, whether a revoke hook has succeeded. */
  revoked: v.optional(v.boolean()),
});

/** A rotation that is under way. */
export type Run = v.InferOutput<typeof RunSchema>;

export const OUTCOMES = ["Created", "Rotated", "RolledBack", "ValuesLost"] as const;

export const LastSchema = v.object({
  number: count,
  ended: timestamp,
  outcome: v.picklist(OUTCOMES),
  cause: v.optional(v.string()),
  /** Whether a revoke hook succeeded. A first value has none, and a store that was written without it does not say. */
  revoked: v.optional(v.boolean()),
});

/** A rotation that has ended. */
export type LastRotation = v.InferOutput<typeof LastSchema>;

const StoreSchema = v.object({
  ...v.pick(v.object(TARGET_MARK), ["v", "name", "at"]).entries,
  /** The target's name and type. */
  target: v.string(),
  type: v.string(),
  /** Counts the rotations that have begun. A first value that keywake generates is one. */
  number: count,
  /** The highest number that was asked for during a rotation. Git may put a lower one back on the resource. */
  requested: v.optional(count),
  run: v.optional(RunSchema),
  last: v.optional(LastSchema),
  /** The schedule with its time zone, and the time after which it is next due. */
  schedule: v.optional(v.object({ text: v.string(), after: timestamp })),
});

export type StoreRecord = v.InferOutput<typeof StoreSchema>;

const RotatedSchema = v.object({
  ...TARGET_MARK,
  /** The data keys that are keywake's. */
  keys: v.array(v.string()),
  /** The rotation whose new value the Secret has been given. */
  number: count,
  /** That rotation is not over, so pods may hold another value. Once the store is lost, nothing else says so. */
  underWay: v.optional(v.boolean()),
});

export type Rotated = v.InferOutput<typeof RotatedSchema>;

export const ROTATING_FIELDS = { rotated: stored(RotatedSchema), store: stored(StoreSchema) };

/** Each names a rotation by its number, so that a request which Git or a restore brings back asks for nothing. */
export const REQUEST_FIELDS = { rotate: integer(0, 1_000_000_000), abort: integer(0, 1_000_000_000) };

export const HOOK_FIELDS = { "hook-for": typed((text) => parseConsent(text, "RotatingSecret")) };

export const ROTATING_DOCS: TopicDocs = {
  settings: {
    "rotate": {
      meaning: "Asks for the rotation with this number. `keywake rotate` and a trigger set it for you.",
      value: "one more than `status.rotation`",
      default: "none",
      guide: "rotation.md#a-rotation",
    },
    "abort": {
      meaning: "Takes the rotation with this number back to the old value. `keywake rotate --abort` sets it for you.",
      value: "the number of the rotation that is under way",
      default: "none",
      guide: "rotation.md#going-back",
    },
    "hook-for": {
      meaning: "Lets these RotatingSecrets run this suspended CronJob as a hook.",
      on: "CronJob",
      value: "a list of names",
      default: "none",
      guide: "rotation.md#hooks",
    },
  },
  records: {
    "rotated": {
      meaning: "Names the RotatingSecret, and the keys that it owns.",
      on: "A RotatingSecret's target",
      guide: "rotation.md#what-is-kept",
    },
    "store": {
      meaning: "Holds the step that the rotation has reached.",
      on: "`keywake-store-<name>`",
      guide: "rotation.md#what-is-kept",
    },
  },
  labels: {
    "hook-for": {
      meaning: "Names the RotatingSecret.",
      on: "A hook's Job, pods and Secret",
      value: "Made from its name",
      setBy: "keywake",
      guide: "rotation.md#hooks",
    },
    "store": {
      meaning: "Marks a RotatingSecret's store.",
      on: "`keywake-store-<name>`",
      value: "`v1`",
      setBy: "keywake",
      guide: "rotation.md#what-is-kept",
    },
  },
};
