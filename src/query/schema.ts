import * as v from "valibot";
import { STATES } from "../runtime/result.ts";

const text = (description: string) => v.pipe(v.string(), v.description(description));

export const RefSchema = v.object({
  kind: v.string(),
  namespace: text("Empty for a cluster-scoped object."),
  name: v.string(),
});

/** An object and where it stands. */
const ItemSchema = v.object({
  ...RefSchema.entries,
  state: v.picklist(STATES),
  reason: v.optional(text("The cause, in one word.")),
  message: v.optional(text("The cause, and what to do about it.")),
  advisory: v.optional(v.pipe(
    v.picklist(["unmanaged", "unhealthy"]),
    v.description("It holds up only a strict wait: it has not opted in, or was unhealthy for reasons of its own."),
  )),
});

export type Item = v.InferOutput<typeof ItemSchema>;

const FoldedSchema = v.object({
  ...ItemSchema.entries,
  count: v.optional(v.pipe(v.number(), v.description("When folded: how many like objects this one stands for."))),
  members: v.optional(
    v.pipe(v.array(v.omit(RefSchema, ["kind"])), v.description("When folded: the first 20 of them.")),
  ),
});

export type Folded = v.InferOutput<typeof FoldedSchema>;

export interface TraceNode extends Folded {
  dependents: TraceNode[];
}

export const TraceNodeSchema: v.GenericSchema<TraceNode> = v.object({
  ...FoldedSchema.entries,
  dependents: v.array(v.lazy(() => TraceNodeSchema)),
});

const CountsSchema = v.object({ Current: v.number(), Pending: v.number(), Blocked: v.number() });
export type Counts = v.InferOutput<typeof CountsSchema>;

export const TraceSchema = v.object({
  state: v.pipe(
    v.picklist(STATES),
    v.description("The worst state of the object and all that keywake manages behind it."),
  ),
  counts: v.pipe(CountsSchema, v.description("The object and its dependents by state, without the advisory ones.")),
  sources: v.pipe(
    v.array(v.object({ ...ItemSchema.entries, feeds: RefSchema })),
    v.description("What the object comes from, nearest first. The state is that of the step to `feeds`."),
  ),
  object: TraceNodeSchema,
});

export type Trace = v.InferOutput<typeof TraceSchema>;

export const ProgressSchema = v.object({
  status: v.picklist(["done", "blocked", "timeout", "waiting"]),
  object: RefSchema,
  counts: CountsSchema,
  outstanding: v.pipe(v.array(ItemSchema), v.description("What is not on the new value, the blocked first.")),
  advisories: v.pipe(
    v.array(ItemSchema),
    v.description("Readers that have not opted in, and workloads that were unhealthy before."),
  ),
});

/** Where a rotation stands for someone who waits for it. */
export type Progress = v.InferOutput<typeof ProgressSchema>;

export const StatusSchema = v.object({
  counts: CountsSchema,
  items: v.pipe(
    v.array(v.object({ ...FoldedSchema.entries, source: v.optional(RefSchema) })),
    v.description("All that is not Current, the blocked first. `source` is what it fails to follow."),
  ),
});

export type Status = v.InferOutput<typeof StatusSchema>;
