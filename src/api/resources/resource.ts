import * as v from "valibot";
import type { Kind } from "../kind.ts";
import { type KubeObject, MetadataSchema } from "../object.ts";

export const GROUP = "keywake.dev";
export const VERSION = "v1alpha1";

/** Gives a field its text for `kubectl explain`. */
export function described<S extends v.GenericSchema>(
  text: string,
  schema: S,
): v.GenericSchema<v.InferInput<S>, v.InferOutput<S>> {
  return v.pipe(schema, v.description(text));
}

/** Puts what valibot has no word for into the CRD's schema as it is, such as `x-kubernetes-list-type`. */
export function openApi<T>(fields: Record<string, unknown>): v.MetadataAction<T, { openApi: Record<string, unknown> }> {
  return v.metadata({ openApi: fields });
}

/** Rules in CEL, which the API server checks. `v.check` is the other way round: only keywake runs it. */
export function cel<T>(...rules: { rule: string; message: string }[]): ReturnType<typeof openApi<T>> {
  return openApi({ "x-kubernetes-validations": rules });
}

const ConditionSchema = v.object({
  type: described("What the condition is about.", v.string()),
  status: described("Whether it holds.", v.picklist(["True", "False", "Unknown"])),
  reason: described("The cause, in one word.", v.string()),
  message: described("The cause, and what to do about it.", v.string()),
  observedGeneration: v.optional(described("The generation that it describes.", v.pipe(v.number(), v.integer()))),
  lastTransitionTime: described("When the status last changed.", v.pipe(v.string(), openApi({ format: "date-time" }))),
});

export type StatusCondition = v.InferOutput<typeof ConditionSchema>;

/** What every kind's status has. */
export interface CommonStatus {
  phase?: string | undefined;
  observedGeneration?: number | undefined;
  conditions?: StatusCondition[] | undefined;
}

export interface Resource<Spec = unknown, Status = unknown> extends KubeObject {
  /** Absent if it does not pass the schema; `problem` then says why. */
  spec?: Spec | undefined;
  problem?: string | undefined;
  status: Partial<Status> & CommonStatus;
}

export interface Column {
  name: string;
  type: "string" | "integer" | "boolean" | "date";
  jsonPath: string;
  /** 1 shows it only with `-o wide`. */
  priority?: number;
}

interface Definition<Spec, Status extends v.ObjectEntries> {
  kind: string;
  plural: string;
  shortNames?: readonly string[];
  namespaced: boolean;
  description: string;
  spec: v.GenericSchema<unknown, Spec>;
  phases: readonly string[];
  /** The fields beside `phase`, `observedGeneration` and `conditions`. */
  status: Status;
  /** The columns between Phase and Age. */
  columns: Column[];
}

export interface ResourceKind<T extends Resource = Resource> extends Kind<T> {
  description: string;
  specSchema: v.GenericSchema;
  statusSchema: v.GenericSchema;
  columns: Column[];
}

/** The type of the objects of a kind. */
export type ObjectOf<K> = K extends ResourceKind<infer T> ? T : never;

/** Defines one of keywake's own kinds. Its schemas give the type, the runtime check and the CRD. */
export function resourceKind<Spec, Status extends v.ObjectEntries>(
  { spec: specSchema, status, phases, ...names }: Definition<Spec, Status>,
): ResourceKind<Resource<Spec, v.InferOutput<v.ObjectSchema<Status, undefined>>>> {
  type Parsed = Resource<Spec, v.InferOutput<v.ObjectSchema<Status, undefined>>>;
  const statusSchema = v.partial(v.object({
    phase: described(`One of ${phases.join(", ")}.`, v.string()),
    observedGeneration: described("The generation that this status describes.", v.pipe(v.number(), v.integer())),
    conditions: v.pipe(
      v.array(ConditionSchema),
      v.description("Ready says whether all is as the spec asks."),
      openApi({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] }),
    ),
    ...status as v.ObjectEntries,
  }));
  const schema = v.pipe(
    v.object({ metadata: MetadataSchema, spec: v.optional(v.unknown()), status: v.optional(v.unknown()) }),
    v.transform((raw): Parsed => {
      const [spec, stored] = [v.safeParse(specSchema, raw.spec), v.safeParse(statusSchema, raw.status)];
      return {
        metadata: raw.metadata,
        spec: spec.success ? spec.output : undefined,
        problem: spec.success ? undefined : explain(spec.issues[0]),
        status: (stored.success ? stored.output : {}) as Parsed["status"],
      };
    }),
  );
  return { ...names, group: GROUP, schema, specSchema, statusSchema };
}

/** Valibot's own wording quotes the input, and a URI in a spec can hold a password. */
function explain(issue: v.BaseIssue<unknown>): string {
  const path = ["spec", v.getDotPath(issue) ?? []].flat().join(".");
  const fault = issue.message.startsWith("Invalid ") ? `expected ${issue.expected ?? "another value"}` : issue.message;
  return `${path}: ${fault}`;
}

/** The name of another object. It is read without the line end of YAML's block text, and in lower case. */
export const referredName = v.pipe(v.string(), v.minLength(1), v.maxLength(253), v.trim(), v.toLowerCase());
