import * as v from "valibot";
import { described, optional } from "../api/resources/fields.ts";
import { EntrySchema } from "./rotation_schema.ts";
import { CountsSchema, FoldedSchema, PodSchema, RefSchema, TraceSchema } from "./schema.ts";

const someOf = <S extends v.GenericSchema>(member: S) => ({
  count: v.number(),
  members: described("The first 20, or with members=all every one.", v.array(member)),
});

const StageSchema = v.object({
  from: optional(
    "The lowest rollout-order of its workloads. Absent if none has one, or they take no turns.",
    v.number(),
  ),
  to: optional("The highest. Absent if one has none.", v.number()),
  counts: CountsSchema,
  items: described("Its workloads, folded.", v.array(FoldedSchema)),
});

export type RolloutStage = v.InferOutput<typeof StageSchema>;

const HoldersSchema = v.object({
  holds: described(
    "The source's present value, its last good one, that of an earlier rotation, or none that keywake can name.",
    v.picklist(["Present", "LastGood", "Earlier", "Unknown"]),
  ),
  revision: optional("The number of the last rotation that brought this value, if it is recorded.", v.number()),
  ...someOf(RefSchema),
});

export type Holders = v.InferOutput<typeof HoldersSchema>;

const SourceSchema = v.object({
  rotations: described("Its history. The first is the rotation of its present value.", v.array(EntrySchema)),
  batch: optional("How many workloads restart at a time. Absent if all do at once.", v.number()),
  soakSeconds: optional("How long each has to stay healthy.", v.number()),
  held: optional("Only while it has hold.", v.boolean()),
  stages: described("The workloads that keywake restarts for it, in the order of their turns.", v.array(StageSchema)),
  copies: described("Its copies and templates' targets, by the value that they hold.", v.array(HoldersSchema)),
  staged: optional(
    "Only for a source whose copies are staged.",
    v.object({
      phase: described(
        "The present value goes to every copy, to each in its turn, or to none.",
        v.picklist(["open", "staged", "rejected"]),
      ),
      rollsBack: described("Whether it has on-failure: rollback.", v.boolean()),
    }),
  ),
});

export type SourceDetails = v.InferOutput<typeof SourceSchema>;

export const DescriptionSchema = v.object({
  ...TraceSchema.entries,
  now: described("The ISO time of this answer, by the clock that soakEnds is on.", v.string()),
  advisories: described(
    "How many objects `counts` leaves out, by advisory.",
    v.object({ unmanaged: v.number(), unhealthy: v.number(), unproven: v.number() }),
  ),
  pods: described(
    "The pods that are not proven, the longest so first.",
    v.object({
      ...someOf(v.object({ ...PodSchema.entries, workload: RefSchema })),
      unlisted: described(
        "How many workloads list no pod, since their copy is behind or their pods are not judged.",
        v.number(),
      ),
    }),
  ),
  source: optional("Only for a first source with a recorded rotation.", SourceSchema),
  steering: optional(
    "Only once the rotation of its present value is recorded.",
    v.object({
      verbs: described("Those that would change something.", v.array(v.picklist(["promote", "abort", "retry"]))),
      version: described("Give it with the request, to steer this rotation or none.", v.string()),
    }),
  ),
});

/**
 * An object's folded trace and, for a source, how its rotation stands, all from one look at the cluster. What only a
 * wait would find, such as `PodsRemain`, is among the object's dependents and in the counts.
 */
export type Description = v.InferOutput<typeof DescriptionSchema>;

export const RotationsSchema = v.object({
  rotations: described(
    "Each source whose present value has not landed, the newest first.",
    v.array(v.object({ object: RefSchema, rotation: EntrySchema })),
  ),
  stale: TraceSchema.entries.stale,
});

export type Rotations = v.InferOutput<typeof RotationsSchema>;
