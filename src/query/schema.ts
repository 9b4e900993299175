import * as v from "valibot";
import { described } from "../api/resources/fields.ts";
import { STATES, type UnprovenPod } from "../runtime/result.ts";

export const RefSchema = v.object({
  kind: v.string(),
  namespace: described("Empty for a cluster-scoped object.", v.string()),
  name: v.string(),
});

export const PodSchema = v.object({
  name: v.string(),
  reason: described(
    "It is known to hold another value, or nobody can tell which it holds.",
    v.picklist(["OtherValue", "Unproven"]),
  ),
  terminating: v.boolean(),
  since: described("The ISO time from which the pod has not been proven.", v.string()),
});

const StalenessSchema = v.object({
  since: described("The ISO time of the last contact. What changed after it is not known.", v.string()),
  seconds: described("How long ago that was.", v.number()),
  message: described("The age and the cause, in a sentence.", v.string()),
});

export type Staleness = v.InferOutput<typeof StalenessSchema>;

const stale = v.optional(described("Only while the API server is out of reach: the answer's age.", StalenessSchema));

/** An object and its condition. */
const ItemSchema = v.object({
  ...RefSchema.entries,
  state: v.picklist(STATES),
  reason: v.optional(described("The cause, in one word.", v.string())),
  message: v.optional(described("The cause, and what to do about it.", v.string())),
  advisory: v.optional(
    described(
      "It holds up only a strict wait: it has not opted in, is unhealthy for reasons of its own, " +
        "or has old pods whose value nobody can tell.",
      v.picklist(["unmanaged", "unhealthy", "unproven"]),
    ),
  ),
});

export type Item = v.InferOutput<typeof ItemSchema>;

export const FoldedSchema = v.object({
  ...ItemSchema.entries,
  count: v.optional(described("When folded: how many like objects this one stands for.", v.number())),
  members: v.optional(
    described(
      "When folded: the first 20 of them, or with members=all every one. Each has its message if their causes differ.",
      v.array(v.object({ ...v.omit(RefSchema, ["kind"]).entries, message: v.optional(v.string()) })),
    ),
  ),
  soakEnds: v.optional(
    described("Only in a description: the ISO time until which it soaks, if it stays up.", v.string()),
  ),
});

export type Folded = v.InferOutput<typeof FoldedSchema>;

export type WithPods<T> = T & { pods?: UnprovenPod[] };

const ExposureSchema = v.object({ reason: v.picklist(["ReadsSource", "SharesCopy"]), message: v.string() });
export type Exposure = v.InferOutput<typeof ExposureSchema>;

export interface TraceNode extends WithPods<Folded> {
  exposure?: Exposure;
  dependents: TraceNode[];
}

export const TraceNodeSchema: v.GenericSchema<TraceNode> = v.object({
  ...FoldedSchema.entries,
  pods: v.optional(described("With pods=true: a workload's pods that are not proven.", v.array(PodSchema))),
  exposure: v.optional(described("Why staged copies cannot shield this reader, and the way out.", ExposureSchema)),
  dependents: v.array(v.lazy(() => TraceNodeSchema)),
});

export const CountsSchema = v.object({ Current: v.number(), Pending: v.number(), Blocked: v.number() });
export type Counts = v.InferOutput<typeof CountsSchema>;

export const TraceSchema = v.object({
  state: described("The worst state of the object and all that keywake manages behind it.", v.picklist(STATES)),
  counts: described("The object and its dependents by state, without the advisory ones.", CountsSchema),
  sources: described(
    "What the object comes from, nearest first. The state is that of the step to `feeds`.",
    v.array(v.object({ ...ItemSchema.entries, feeds: RefSchema })),
  ),
  object: TraceNodeSchema,
  stale,
});

export type Trace = v.InferOutput<typeof TraceSchema>;

export const ProgressSchema = v.object({
  status: v.picklist(["done", "blocked", "timeout", "waiting"]),
  object: RefSchema,
  counts: CountsSchema,
  outstanding: described("What is not on the new value, the blocked first.", v.array(ItemSchema)),
  advisories: described(
    "Readers that have not opted in, and workloads that were unhealthy before or have old pods that are unproven.",
    v.array(ItemSchema),
  ),
});

/** Where a rotation stands for someone who waits for it. */
export type Progress = v.InferOutput<typeof ProgressSchema>;

export const StatusSchema = v.object({
  namespace: v.optional(described("Only for the status of one namespace.", v.string())),
  counts: CountsSchema,
  items: described(
    "All that is not Current, the blocked first. `source` is what it fails to follow.",
    v.array(v.object({ ...FoldedSchema.entries, source: v.optional(RefSchema) })),
  ),
  unproven: v.optional(
    described(
      "The healthy workloads with a pod whose value nobody can tell. They are in no count. Absent if there are none.",
      v.array(FoldedSchema),
    ),
  ),
  stale,
});

export type Status = v.InferOutput<typeof StatusSchema>;
