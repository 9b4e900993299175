import * as v from "valibot";
import { LastSchema } from "../api/annotations/rotating.ts";
import { described, optional } from "../api/resources/fields.ts";
import { ProgressSchema, RefSchema } from "./schema.ts";

export const EntrySchema = v.object({
  number: described("Counts the source's rotations, from 1.", v.number()),
  began: described("The ISO time at which the value was written, or was tried again.", v.string()),
  manager: optional("The field manager that wrote it.", v.string()),
  keys: optional("The names of the keys that changed, if the value before is known.", v.array(v.string())),
  moreKeys: optional("How many more keys changed.", v.number()),
  durationSeconds: described("Until its outcome, or until now.", v.number()),
  outcome: v.picklist(["Landed", "Stalled", "RolledBack", "Superseded", "InProgress"]),
  workload: optional("The workload at fault, or the copy.", RefSchema),
  cause: optional("Its condition at that time.", v.string()),
  consumers: optional(
    "Counted in steps of a tenth.",
    v.object({ total: v.number(), done: v.number(), failed: v.number() }),
  ),
  leftBehind: optional("How many readers may still have used an earlier value when it landed.", v.number()),
  promotedBy: v.optional(v.string()),
  abortedBy: v.optional(v.string()),
  retriedBy: v.optional(v.string()),
});

export type HistoryEntry = v.InferOutput<typeof EntrySchema>;

export const HistorySchema = v.object({
  object: RefSchema,
  rotations: described("The last 10, newest first.", v.array(EntrySchema)),
});

export type History = v.InferOutput<typeof HistorySchema>;

export const RolloutSchema = v.object({
  ...v.omit(ProgressSchema, ["status"]).entries,
  rotation: optional("The rotation that brought the source's present value.", EntrySchema),
  staged: optional(
    "Only for a source whose copies are staged.",
    v.object({
      lastGoodSince: optional(
        "The ISO time from which its last good value dates. Absent if there is none.",
        v.string(),
      ),
      heldBack: described("How many copies are kept from its present value.", v.number()),
    }),
  ),
});

/** Where the rotation of a source's present value stands. */
export type Rollout = v.InferOutput<typeof RolloutSchema>;

export const WaitedSchema = v.object({
  ...ProgressSchema.entries,
  lastRotation: optional("Once a RotatingSecret has landed: how its last rotation ended.", LastSchema),
});

export type Waited = v.InferOutput<typeof WaitedSchema>;
