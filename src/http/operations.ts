import * as v from "valibot";
import { described, message, optional, reason } from "../api/resources/fields.ts";
import { boolean, integer, namespaceName } from "../api/values.ts";
import { WAIT_FIELDS } from "../query/expectation.ts";
import { PlanSchema } from "../query/plan/schema.ts";
import { HistorySchema, RolloutSchema, WaitedSchema } from "../query/rotation_schema.ts";
import { ProgressSchema, RefSchema, StatusSchema, TraceSchema } from "../query/schema.ts";
import { SnapshotsSchema } from "../query/snapshots_schema.ts";
import { MEMBERS, PAGE_OPERATIONS } from "./page_operations.ts";
import type { QuerySchema } from "./query.ts";

export interface Operation {
  method: "get" | "post";
  path: string;
  summary: string;
  query?: QuerySchema;
  /** By status code: what it means, and the schema of its JSON. */
  replies: Record<number, [description: string, schema?: v.GenericSchema]>;
}

export const ErrorSchema = v.object({ error: message, reason });

const AcceptedSchema = v.object({
  status: v.literal("accepted"),
  object: v.optional(RefSchema),
  run: optional(
    "The BackupSession that a BackupConfiguration's trigger asks for, or the RotatingSecret itself.",
    RefSchema,
  ),
});
const UnfinishedSchema = v.object({ ...ErrorSchema.entries, ...ProgressSchema.entries });
const FOLD_QUERY = v.object({
  fold: optional("If true, like objects become one with a count.", boolean),
  members: MEMBERS,
});

export const SteeredSchema = v.object({
  status: v.literal("accepted"),
  object: RefSchema,
  changed: described("False if it was so already.", v.boolean()),
  message,
});

export const RequestedSchema = v.object({
  status: v.literal("accepted"),
  object: RefSchema,
  rotation: described("Its number.", v.number()),
  message,
});

const EXPECTATION = {
  strict: optional("If true, advisories fail the wait too.", WAIT_FIELDS.strict),
  namespaces: optional("Wait for these namespaces only: names or globs.", WAIT_FIELDS.namespaces),
  after: optional("First wait for content that is newer than at this resourceVersion.", WAIT_FIELDS.after),
};

function rotating(suffix: string, summary: string) {
  return {
    method: "post",
    path: `/v1/rotate/:kind/:namespace/:name${suffix}`,
    summary,
    query: v.object({}),
    replies: { 202: ["The request is stored", RequestedSchema] },
  } satisfies Operation;
}

function steering(verb: string, summary: string) {
  return {
    method: "post",
    path: `/v1/rollout/:kind/:namespace/:name/${verb}`,
    summary,
    query: v.object({
      version: optional("From a description's `steering`. If the rotation is another by now, it is a 409.", v.string()),
    }),
    replies: {
      202: ["The request is stored", SteeredSchema],
      409: ["It does not apply to this rotation", ErrorSchema],
    },
  } satisfies Operation;
}

/** The API as data: the routes validate with these schemas, and `/openapi.json` is made from them. */
export const OPERATIONS = {
  health: {
    method: "get",
    path: "/healthz",
    summary: "Whether the process runs",
    replies: { 200: ["It runs"] },
  },
  ready: {
    method: "get",
    path: "/readyz",
    summary: "Whether the caches have synced",
    replies: { 200: ["They have"], 503: ["Not yet"] },
  },
  metrics: {
    method: "get",
    path: "/metrics",
    summary: "Metrics",
    replies: { 200: ["In Prometheus form"] },
  },
  triggerAll: {
    method: "post",
    path: "/v1/trigger",
    summary: "Read afresh and reconcile everything",
    query: v.object({}),
    replies: { 202: ["The work is queued", AcceptedSchema] },
  },
  trigger: {
    method: "post",
    path: "/v1/trigger/:kind/:namespace/:name",
    summary: "Read an object afresh, reconcile what depends on it, and optionally wait until its value has landed",
    query: v.object({
      wait: optional("How long to wait, such as 2m. Without it the answer comes at once.", WAIT_FIELDS.timeout),
      ...EXPECTATION,
    }),
    replies: {
      200: ["The value has landed", ProgressSchema],
      202: ["The work is queued", AcceptedSchema],
      409: ["Something is blocked", UnfinishedSchema],
      504: ["Time ran out", UnfinishedSchema],
    },
  },
  wait: {
    method: "get",
    path: "/v1/wait/:kind/:namespace/:name",
    summary: "Wait until an object's value has landed, and trigger nothing",
    query: v.object({
      timeout: optional("How long to wait.", WAIT_FIELDS.timeout, "2m"),
      ...EXPECTATION,
      rotation: optional("For a RotatingSecret: the rotation that was asked for.", integer(1, Number.MAX_SAFE_INTEGER)),
      stream: optional(
        "If true, a wait of over a second is a 202 with a line each second. Only its last line says how it ended.",
        boolean,
      ),
    }),
    replies: {
      200: ["The value has landed", WaitedSchema],
      202: ["With stream: a line of JSON for each change, and last the outcome"],
      409: ["Something is blocked", UnfinishedSchema],
      504: ["Time ran out", UnfinishedSchema],
    },
  },
  trace: {
    method: "get",
    path: "/v1/trace/:kind/:namespace/:name",
    summary: "Where an object comes from, and all that depends on it",
    query: v.object({
      ...FOLD_QUERY.entries,
      pods: optional("If true, each workload lists its pods that are not proven, and since when.", boolean),
    }),
    replies: { 200: ["The trace", TraceSchema] },
  },
  status: {
    method: "get",
    path: "/v1/status",
    summary: "Counts by state, and all that is not Current",
    query: v.object({
      ...FOLD_QUERY.entries,
      namespace: optional("Only the objects in this namespace.", namespaceName),
    }),
    replies: { 200: ["The status", StatusSchema] },
  },
  history: {
    method: "get",
    path: "/v1/history/:kind/:namespace/:name",
    summary: "A source's last 10 rotations",
    query: v.object({}),
    replies: { 200: ["The history", HistorySchema] },
  },
  rollout: {
    method: "get",
    path: "/v1/rollout/:kind/:namespace/:name",
    summary: "How far a source's present value has come",
    query: v.object({}),
    replies: { 200: ["Its rotation, and what is outstanding", RolloutSchema] },
  },
  promote: steering("promote", "Send a source's value to every copy and consumer now"),
  abort: steering("abort", "Reject a source's value, and put the last good one back in its staged copies"),
  retry: steering("retry", "Try a value again that was rolled back"),
  rotate: rotating("", "Start a rotation of a RotatingSecret"),
  abortRotation: rotating("/abort", "Take a RotatingSecret back to its old value"),
  snapshots: {
    method: "post",
    path: "/v1/snapshots/:kind/:namespace/:name",
    summary: "List a Repository's snapshots, by running restic in a Job",
    query: v.object({ timeout: optional("How long the Job may take.", WAIT_FIELDS.timeout, "5m") }),
    replies: { 200: ["Its snapshots", SnapshotsSchema] },
  },
  plan: {
    method: "get",
    path: "/v1/plan",
    summary: "What keywake would do now",
    query: v.object({
      namespace: optional("Only what concerns this namespace's objects and their copies.", namespaceName),
      reloader: optional("The namespace whose ConfigMap reloader-meta-info to trust.", namespaceName),
    }),
    replies: { 200: ["The plan", PlanSchema] },
  },
  ...PAGE_OPERATIONS,
} satisfies Record<string, Operation>;
