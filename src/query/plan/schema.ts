import * as v from "valibot";
import { ACTIONS, STATES } from "../../runtime/result.ts";
import { RefSchema } from "../schema.ts";

const About = { controller: v.string(), ...RefSchema.entries, source: v.optional(RefSchema) };

export const PlanSchema = v.object({
  changes: v.array(v.object({ ...About, action: v.picklist(ACTIONS), detail: v.string() })),
  notes: v.array(v.object({
    ...About,
    state: v.picklist(STATES),
    reason: v.optional(v.string()),
    message: v.optional(v.string()),
    flags: v.optional(v.array(v.string())),
  })),
  flags: v.array(v.string()),
});
