// The operations that the status page needs beyond traces, the status and steering.
import * as v from "valibot";
import { LONGEST_NAME } from "../api/names.ts";
import { described, optional } from "../api/resources/fields.ts";
import { boolean, integer, namespaceName, oneOf } from "../api/values.ts";
import { DescriptionSchema, RotationsSchema } from "../query/description_schema.ts";
import { RefSchema } from "../query/schema.ts";

export const MEMBERS = optional(
  "With `all`, a fold names every member, and not the first 20.",
  v.pipe(oneOf(["all"]), v.transform(() => Infinity)),
);

const AccessSchema = v.object({
  caller: v.string(),
  namespace: optional("A ServiceAccount's own namespace.", v.string()),
  verbs: v.array(v.picklist(["trace", "trigger", "rollout"])),
});

export type Access = v.InferOutput<typeof AccessSchema>;

export const FoundSchema = v.object({
  objects: v.array(v.object({
    ...RefSchema.entries,
    missing: optional("It does not exist, but something depends on it.", v.boolean()),
  })),
  more: described("How many further objects match. `offset` reaches them.", v.number()),
});

const namespace = optional("Only those in this namespace.", namespaceName);
const ok = (...reply: [description: string, schema: v.GenericSchema]) => ({ 200: reply });

export const PAGE_OPERATIONS = {
  describe: {
    method: "get" as const,
    path: "/v1/describe/:kind/:namespace/:name",
    summary: "An object's folded trace and unproven pods, and a source's stages, copies and history",
    query: v.object({ members: MEMBERS }),
    replies: ok("The description", DescriptionSchema),
  },
  rotations: {
    method: "get" as const,
    path: "/v1/rotations",
    summary: "The sources whose present value has not landed",
    query: v.object({ namespace }),
    replies: ok("Their rotations", RotationsSchema),
  },
  access: {
    method: "get" as const,
    path: "/v1/access",
    summary: "Who the caller is, and what it may do with everything",
    query: v.object({}),
    replies: ok("Its rights", AccessSchema),
  },
  objectAccess: {
    method: "get" as const,
    path: "/v1/access/:kind/:namespace/:name",
    summary: "What the caller may do with one object, whether that exists or not",
    query: v.object({}),
    replies: ok("Its rights", AccessSchema),
  },
  search: {
    method: "get" as const,
    path: "/v1/search",
    summary: "Find objects by name",
    query: v.object({
      q: optional(
        "Part of namespace/name, which may follow kind/. Required without `kind`.",
        v.pipe(v.string(), v.trim(), v.toLowerCase(), v.maxLength(LONGEST_NAME, "no name is this long")),
      ),
      kind: optional("Only this kind, spelled as kubectl accepts it.", v.string()),
      namespace,
      expected: optional("If true, also objects that do not exist, but that something depends on.", boolean),
      limit: optional("How many to return.", integer(1, 1000), "50"),
      offset: optional("How many to pass over.", integer(0, 10_000_000), "0"),
    }),
    replies: ok("Exact names first, then those that start with the text; copies last", FoundSchema),
  },
};
