import * as v from "valibot";
import { STATES, type UnprovenPod } from "../runtime/result.ts";

const described = <T extends v.GenericSchema>(schema: T, text: string) => v.pipe(schema, v.description(text));

export const RefSchema = v.object({
  kind: v.string(),
  namespace: described(v.string(), "Empty for a cluster-scoped object."),
  name: v.string(),
});

export const PodSchema = v.object({
  name: v.string(),
  reason: described(
    v.picklist(["OtherValue", "Unproven"]),
    "It is known to hold another value, or nobody can tell which it holds.",
  ),
  terminating: v.boolean(),
  since: described(v.string(), "The ISO time from which the pod has not been proven."),
});

const StalenessSchema = v.object({
  since: described(v.string(), "The ISO time of the last contact. What changed after it is not known."),
  seconds: described(v.number(), "How long ago that was."),
  message: described(v.string(), "The age and the cause, in a sentence."),
});

export type Staleness = v.InferOutput<typeof StalenessSchema>;

const stale = v.optional(described(StalenessSchema, "Only while the API server is out of reach: the answer's age."));

/** An object and its condition. */
const ItemSchema = v.object({
  ...RefSchema.entries,
  state: v.picklist(STATES),
  reason: v.optional(described(v.string(), "The cause, in one word.")),
  message: v.optional(described(v.string(), "The cause, and what to do about it.")),
  advisory: v.optional(described(
    v.picklist(["unmanaged", "unhealthy", "unproven"]),
    "It holds up only a strict wait: it has not opted in, is unhealthy for reasons of its own, " +
      "or has old pods whose value nobody can tell.",
  )),
});

export type Item = v.InferOutput<typeof ItemSchema>;

export const FoldedSchema = v.object({
  ...ItemSchema.entries,
  count: v.optional(described(v.number(), "When folded: how many like objects this one stands for.")),
  members: v.optional(described(
    v.array(v.object({ ...v.omit(RefSchema, ["kind"]).entries, message: v.optional(v.string()) })),
    "When folded: the first 20 of them, or with members=all every one. Each has its message if their causes differ.",
  )),
  soakEnds: v.optional(
    described(v.string(), "Only in a description: the ISO time until which it soaks, if it stays up."),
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
  pods: v.optional(described(v.array(PodSchema), "With pods=true: a workload's pods that are not proven.")),
  exposure: v.optional(described(ExposureSchema, "Why staged copies cannot shield this reader, and the way out.")),
  dependents: v.array(v.lazy(() => TraceNodeSchema)),
});

export const CountsSchema = v.object({ Current: v.number(), Pending: v.number(), Blocked: v.number() });
export type Counts = v.InferOutput<typeof CountsSchema>;

export const TraceSchema = v.object({
  state: described(v.picklist(STATES), "The worst state of the object and all that keywake manages behind it."),
  counts: described(CountsSchema, "The object and its dependents by state, without the advisory ones."),
  sources: described(
    v.array(v.object({ ...ItemSchema.entries, feeds: RefSchema })),
    "What the object comes from, nearest first. The state is that of the step to `feeds`.",
  ),
  object: TraceNodeSchema,
  stale,
});

export type Trace = v.InferOutput<typeof TraceSchema>;

export const ProgressSchema = v.object({
  status: v.picklist(["done", "blocked", "timeout", "waiting"]),
  object: RefSchema,
  counts: CountsSchema,
  outstanding: described(v.array(ItemSchema), "What is not on the new value, the blocked first."),
  advisories: described(
    v.array(ItemSchema),
    "Readers that have not opted in, and workloads that were unhealthy before or have old pods that are unproven.",
  ),
});

/** Where a rotation stands for someone who waits for it. */
export type Progress = v.InferOutput<typeof ProgressSchema>;

export const StatusSchema = v.object({
  namespace: v.optional(described(v.string(), "Only for the status of one namespace.")),
  counts: CountsSchema,
  items: described(
    v.array(v.object({ ...FoldedSchema.entries, source: v.optional(RefSchema) })),
    "All that is not Current, the blocked first. `source` is what it fails to follow.",
  ),
  unproven: v.optional(described(
    v.array(FoldedSchema),
    "The healthy workloads with a pod whose value nobody can tell. They are in no count. Absent if there are none.",
  )),
  stale,
});

export type Status = v.InferOutput<typeof StatusSchema>;
