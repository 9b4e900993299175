import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { parseDuration } from "../duration.ts";
import { kindSpelled } from "../kind.ts";
import { DATA_KINDS } from "../kinds/core.ts";
import { PROVIDER_CLASS } from "../kinds/csi.ts";
import { filterOf, type NameFilter, requireIncludes, splitList } from "../names.ts";
import { byName } from "../shared.ts";
import { quote } from "../text.ts";
import { boolean, finite, integer, oneOf, typed } from "../values.ts";
import { parseWindow } from "../window.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** The one thing that keywake writes into a pod template. */
export const RESTARTED_AT = `${PREFIX}restarted-at`;
export const BASELINE_ANNOTATION = `${PREFIX}baseline`;

export const LARGEST_BATCH = 1_000_000;

/** Epoch seconds, within the range of a Date. */
const Second = v.pipe(v.number(), v.check((second) => !Number.isNaN(new Date(second * 1000).getTime())));

/** Valibot's own array has room for 16 more entries, and a baseline is kept for every workload. */
const Names = v.optional(v.pipe(v.array(v.string()), v.transform((names) => names.slice())));

function byId<Entry extends v.GenericSchema>(entry: Entry) {
  return v.pipe(
    v.custom<object>((input) => typeof input === "object" && input !== null),
    v.transform((input) => Object.entries(input)),
    v.array(v.tuple([v.string(), entry])),
    v.transform((entries) => byName<v.InferOutput<Entry>>(entries)),
  );
}

const EntrySchema = v.object({
  /** An HMAC of the values; `null` while the object, or a key that pods wait for, has yet to appear. */
  digest: v.nullable(v.string()),
  /** The data keys that the digest covers; absent for all. */
  keys: Names,
  /** How many of those keys existed. */
  count: v.optional(finite),
  /**
   * A pod is proven to have these values if it started after this second, or was created within it and is not among
   * `doubted`. Times are epoch seconds by the API server's clock, and pods are named by the start of their UIDs.
   */
  since: v.optional(Second),
  doubted: Names,
  /** keywake saw these values replace others, so a pod that is not proven holds another value. */
  changed: v.optional(v.boolean()),
  /** The digest key was lost in mid-rotation, so a pod that is not proven holds up a wait. */
  owed: v.optional(v.boolean()),
  /** The pods got these values with no restart, as the object's first, and have yet to be healthy on them. */
  untried: v.optional(v.boolean()),
  /** The values are known to have stood through every write up to this time, if that is later than `since`. */
  checked: v.optional(Second),
  /** Pods that may have started on other values which came later. They matter once these values are back. */
  strays: Names,
  /** The object was followed under `--reload-on-delete` while it existed, so its deletion calls for a restart. */
  onDelete: v.optional(v.boolean()),
});

const RestartSchema = v.object({
  at: v.string(),
  /** The objects whose new values its health is put down to. Absent for all. */
  objects: Names,
  /** How often keywake has restarted it for these values; 0 if it left the template alone. */
  tries: v.optional(finite),
  /** Whether the workload holds a rollout slot, which it keeps until it has been healthy for the soak time. */
  holding: v.optional(v.boolean()),
  /** The workload took no slot, being unhealthy or paused, and so soaks once it is healthy. */
  soaksLater: v.optional(v.boolean()),
  wasUnhealthy: v.optional(v.boolean()),
  /** For each staged source that caused the restart: a seal, and an HMAC of the source's values at that time. */
  sources: v.optional(v.record(v.string(), v.string())),
  /** The objects that its alert names. Only while alerts are on. */
  alert: Names,
});

/** An object that kubelets keep without watching it, or whose predecessor they may still keep. */
const CachedSchema = v.object({
  /** Which object it is, and the digest of its values, while it is immutable. */
  immutable: v.optional(v.object({ uid: v.string(), digest: v.string() })),
  replaced: v.optional(v.object({
    /** When the object was created that took an immutable one's place, in epoch seconds. */
    at: Second,
    /** The nodes that have had a pod which refers to it ever since. Absent for all. */
    nodes: Names,
    /** The digest of what they serve, if that is known. */
    digest: v.optional(v.string()),
  })),
});

const BaselineSchema = v.object({
  v: v.literal(1),
  /** The id of the HMAC key. */
  key: v.string(),
  /** Hashes of the pod template, of what it reads and of the lists in the annotations, when this was written. */
  template: v.string(),
  reads: v.string(),
  lists: v.string(),
  /** By `Kind/name`. */
  objects: byId(EntrySchema),
  cached: v.optional(byId(CachedSchema)),
  restart: v.optional(RestartSchema),
  /** The workload was unhealthy before the first restart of a rotation, and has been ever since. */
  excused: v.optional(v.boolean()),
});

/** The values that a workload's pods were started with, and its last restart. */
export type Baseline = v.InferOutput<typeof BaselineSchema>;
export type CachedObject = v.InferOutput<typeof CachedSchema>;
export type BaselineEntry = v.InferOutput<typeof EntrySchema>;

/** Parses `secret/db, cm/app-*` into a filter over `Secret/db` and the like. */
export function parseObjectList(text: string): NameFilter {
  const entries = splitList(text.toLowerCase().replace(/[ \t]+/g, " ").replace(/ ?\/ ?/g, "/")).map((entry) => {
    const [, negation = "", spelling = "", name = ""] = /^(!?)([^/]+)\/([-a-z0-9.*?]+)$/.exec(entry) ?? [];
    const kind = kindSpelled(spelling, [...DATA_KINDS, PROVIDER_CLASS]);
    if (kind !== undefined) return `${negation}${kind.kind}/${name}`;
    throw new UserError(
      `${quote(entry)} names no Secret or ConfigMap; write entries such as "secret/db, configmap/app-*"`,
    );
  });
  return requireIncludes(filterOf(entries, () => {}));
}

export const WORKLOAD_FIELDS = {
  "restart": boolean,
  "restart-on": typed(parseObjectList),
  "restart-except": typed(parseObjectList),
  "restart-strategy": oneOf(["rollout", "evict"]),
  "restart-window": typed(parseWindow),
  "rollout-order": integer(-1_000_000, 1_000_000),
  "rollout-skip": boolean,
  "baseline": stored(BaselineSchema),
};

/** How a source's new value reaches its consumers. */
export const STAGE_FIELDS = {
  "rollout-batch": integer(1, LARGEST_BATCH),
  "rollout-soak": typed(parseDuration),
  "rollout-timeout": v.pipe(typed(parseDuration), v.minValue(1, "it must be longer than 0s")),
  "rollout-copies": oneOf(["all", "staged"]),
  "on-failure": oneOf(["hold", "rollback"], { "roll-back": "rollback" }),
  "restart-window": typed(parseWindow),
  "hold": boolean,
};

export const RESTART_DOCS: TopicDocs = {
  settings: {
    "restart": {
      meaning: "`true` restarts the workload when anything that its pods read changes. `false` opts out of " +
        "`--restart-all` and of Reloader's annotations, but not of `restart-on`.",
      value: "`true` or `false`",
      default: "`false`, or `true` with `--restart-all`",
      guide: "restarts.md#choose-what-a-workload-follows",
    },
    "restart-on": {
      meaning: "Restarts the workload when any key of these objects changes, whether or not its pods read them. " +
        "It works without `restart`.",
      value: "a list of objects, such as `secret/db, configmap/app-*`",
      default: "none",
      guide: "restarts.md#choose-what-a-workload-follows",
    },
    "restart-except": {
      meaning: "Never restarts the workload for these objects, whatever other annotations say.",
      value: "a list of objects, such as `secret/db, configmap/app-*`",
      default: "none",
      guide: "restarts.md#choose-what-a-workload-follows",
    },
    "restart-strategy": {
      meaning: "`rollout` changes the pod template. `evict` evicts the pods one by one, and needs `--evict-pods`.",
      value: "`rollout` or `evict`",
      default: "`rollout`",
      guide: "restarts.md#replacing-pods-by-eviction",
    },
    "rollout-order": {
      meaning: "The workload's place in a staged rotation. The lowest number goes first.",
      value: "a whole number",
      default: "last; ties go by namespace and name",
      guide: "restarts.md#stages",
    },
    "rollout-skip": {
      meaning: "While `true`, a rotation does not wait for this workload's health. The workload is still " +
        "restarted in its turn.",
      value: "`true` or `false`",
      default: "`false`",
      guide: "restarts.md#when-a-rotation-stalls",
    },
    "rollout-batch": {
      meaning: "How many of this source's consumers may be restarting, or unhealthy on the new value, at a time.",
      on: "Secret, ConfigMap, Certificate, SecretProviderClass",
      value: "a whole number from 1",
      default: "1 with staged copies; else `--default-rollout-batch`; else all",
      guide: "restarts.md#stages",
    },
    "rollout-soak": {
      meaning: "How long a restarted consumer must stay healthy before the next one restarts, and before a wait " +
        "succeeds.",
      on: "Secret, ConfigMap, Certificate, SecretProviderClass",
      value: "a duration",
      default: "`30s` with a batch; else none",
      guide: "restarts.md#stages",
    },
    "rollout-timeout": {
      meaning: "How long a restarted consumer may take to become healthy.",
      on: "Secret, ConfigMap, Certificate, SecretProviderClass",
      value: "a duration",
      default: "the workload's progress deadline; else `10m`",
      guide: "restarts.md#inspection",
    },
    "hold": {
      meaning: "While `true`, no workload is restarted for this source. Removing it releases the restarts.",
      on: "Secret, ConfigMap, Certificate, SecretProviderClass",
      value: "`true` or `false`",
      default: "`false`",
      guide: "restarts.md#hold-restarts",
    },
    "rollout-copies": {
      meaning: "`staged` keeps each copy on the last good value until its consumer's turn.",
      value: "`all` or `staged`",
      default: "`all`",
      guide: "staged-copies.md",
    },
    "on-failure": {
      meaning: "What happens when a consumer fails on a new value. `hold` stops the rotation. `rollback` also " +
        "puts the last good value back into the copies, and needs `rollout-copies: staged`.",
      value: "`hold` or `rollback`",
      default: "`hold`",
      guide: "staged-copies.md#rollback",
    },
    "restart-window": {
      meaning: "When restarts, and changes of staged copies, may begin.",
      on: "Secret, ConfigMap, Certificate, SecretProviderClass, workload",
      value: "a cron schedule, a length and a zone, such as `0 2 * * 1-5 for 2h in Europe/Berlin`",
      default: "at any time",
      guide: "staged-copies.md#restart-windows",
    },
  },
  records: {
    "baseline": {
      meaning: "Digests of the values that the pods started with.",
      guide: "restarts.md#exactly-once",
    },
    "restarted-at": {
      meaning: "Changes with each restart, which rolls the pods.",
      on: "A workload's pod template",
      guide: "restarts.md#exactly-once",
    },
  },
};
