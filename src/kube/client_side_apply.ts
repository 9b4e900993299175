// Computes the result of `kubectl apply` in memory, since even a server-side dry run needs the right to write.
import { Buffer } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { LAST_APPLIED } from "../api/object.ts";
import type { Json } from "./api.ts";
import { isMap } from "./merge_patch.ts";

/** The lists of Kubernetes' own kinds that are merged item by item, and the field that tells their items apart. */
const MERGE_KEYS = new Map(Object.entries({
  containers: "name",
  initContainers: "name",
  env: "name",
  volumes: "name",
  imagePullSecrets: "name",
  resourceClaims: "name",
  schedulingGates: "name",
  secrets: "name",
  webhooks: "name",
  volumeMounts: "mountPath",
  volumeDevices: "devicePath",
  ports: "containerPort",
  hostAliases: "ip",
  topologySpreadConstraints: "topologyKey",
  ownerReferences: "uid",
}));

/** Maps whose keys are the user's, and no fields. */
const STRING_MAPS = ["data", "binaryData", "stringData", "labels", "annotations", "matchLabels", "nodeSelector"];
/** The fields that the API server does not store when they are false, 0 or an empty map. */
const OMITTED_IF_ZERO = [
  ...STRING_MAPS,
  ...["limits", "requests", "readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "paused"],
  ...["initialDelaySeconds", "minReadySeconds", "hostPort"],
];
/** These are pointers, so false and "" are stored. */
const KEPT_IF_ZERO = /\b((csi|azureDisk),readOnly|storageClassName)$/;
/** What the API server adds within the lists that are replaced whole. */
const DEFAULTS = new Map<string, unknown>(Object.entries({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  apiGroup: "rbac.authorization.k8s.io",
  expirationSeconds: 3600,
  divisor: "0",
  volumeMode: "Filesystem",
  status: { phase: "Pending" },
  scope: "*",
}));
/** The server writes these as `{}` or null whether a manifest has them or not. Any other `{}` differs from none. */
const ALWAYS_WRITTEN = /\b(metadata|creationTimestamp|spec,securityContext)$|[cC]ontainers,resources$/;
/** Metadata that the API server owns. A manifest has it if it comes from `kubectl get`. */
const SERVERS_OWN = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "deletionTimestamp"];

const UNITS: Record<string, number> = Object.fromEntries([
  ...["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].map((unit, at) => [unit, 1000 ** (at - 3)]),
  ...["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((unit, at) => [unit, 1024 ** (at + 1)]),
]);

const LastAppliedSchema = v.object({
  metadata: v.object({
    annotations: v.object({ [LAST_APPLIED]: v.pipe(v.string(), v.parseJson(), v.custom<Json>(isMap)) }),
  }),
});

/**
 * The object after `kubectl apply`: the manifest's fields are set, those that only the last applied one had are removed,
 * and all others stay. `isBuiltIn` is false for a custom resource, whose lists are replaced whole.
 */
export function afterApply(live: Json | undefined, manifest: Json, isBuiltIn: boolean): Json {
  const last = v.safeParse(LastAppliedSchema, live);
  const before = last.success ? ownFields(last.output.metadata.annotations[LAST_APPLIED]) : undefined;
  const wanted = ownFields(manifest);
  if (!isBuiltIn) return merge(live, before, wanted, undefined) as Json;
  const { stringData, ...result } = merge(live, before, wanted, []) as Json;
  if (manifest.kind === "ConfigMap") return withEncoded(result, "binaryData");
  if (manifest.kind !== "Secret") return result;
  // The server folds stringData into data and forgets it, so a key that is dropped from it stays.
  const texts = Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
  const data = { ...result.data as Json, ...Object.fromEntries(texts) };
  return withEncoded({ ...result, type: result.type ?? "Opaque", ...texts.length > 0 && { data } }, "data");
}

/**
 * The fields that a manifest sets. `annotations` is always present, as kubectl sends it, so others' annotations stay.
 */
function ownFields({ status: _, metadata, ...fields }: Json): Json {
  const without = (map: unknown, keys: string[]) =>
    Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !keys.includes(key)));
  const own = without(metadata, [...SERVERS_OWN, "name", "namespace"]);
  return { ...fields, metadata: { ...own, annotations: without(own.annotations, [LAST_APPLIED]) } };
}

/** As the server stores base64: on one line. */
function withEncoded(object: Json, field: string): Json {
  const pairs = Object.entries(object[field] ?? {})
    .map(([key, text]) => [key, Buffer.from(text, "base64").toString("base64")]);
  return pairs.length === 0 ? object : { ...object, [field]: Object.fromEntries(pairs) };
}

/**
 * A three-way merge. `path` is absent in a custom resource. Equal parts keep their order, since templates are hashed.
 */
function merge(live: unknown, last: unknown, wanted: unknown, path: string[] | undefined): unknown {
  if (!isMap(wanted)) {
    // A ServiceAccount's imagePullSecrets have no merge key, though a pod's have.
    const key = path && path.join() !== "imagePullSecrets" ? MERGE_KEYS.get(path.at(-1) ?? "") : undefined;
    if (key && Array.isArray(wanted) && wanted.every(isMap)) return mergeList(live, last, wanted, key, path ?? []);
    // A custom resource's defaults are unknown. So if its list is applied unchanged, any extra field counts as a
    // default.
    const isSame = path ? isStoredAs(live, wanted, path) : isDeepStrictEqual(last, wanted) && includes(live, wanted);
    return isSame ? live : wanted;
  }
  const result = new Map(Object.entries(isMap(live) ? live : {}));
  const before = new Map(Object.entries(isMap(last) ? last : {}));
  const hasUserKeys = STRING_MAPS.includes(path?.at(-1) ?? "");
  for (const key of new Set([...before.keys(), ...Object.keys(wanted)])) {
    const [old, value] = [result.get(key), Object.hasOwn(wanted, key) ? wanted[key] : undefined];
    // A create stores a key without a value as empty text, and a patch removes it.
    if (value === null && hasUserKeys && live === undefined) result.set(key, "");
    else if (value === undefined || value === null) {
      if (!path || hasUserKeys || !isAsAbsent(old, [...path, key])) result.delete(key);
    } else {
      const next = merge(old, before.get(key), value, path && [...path, key]);
      if (path && !hasUserKeys && isOmitted(next, [...path, key])) result.delete(key);
      else result.set(key, next);
    }
  }
  return Object.fromEntries(result);
}

/** The manifest's items in its order. Those that others added keep their places. */
function mergeList(live: unknown, last: unknown, wanted: Json[], key: string, path: string[]): unknown[] {
  const [present = [], before = []] = [live, last].map((list) => Array.isArray(list) ? list.filter(isMap) : []);
  const byKey = (list: Json[]) => Map.groupBy(list, (item) => item[key]);
  const [old, applied, named] = [byKey(present), byKey(before), byKey(wanted)];
  const result = wanted.map((item) => merge(old.get(item[key])?.shift(), applied.get(item[key])?.shift(), item, path));
  for (const [at, item] of present.entries()) {
    if (!named.has(item[key]) && !applied.has(item[key])) result.splice(at, 0, item);
  }
  return result;
}

/** Whether the server would store `wanted` as what it has, after its defaults and in its own spelling. */
function isStoredAs(live: unknown, wanted: unknown, path: string[]): boolean {
  if (Array.isArray(live) && Array.isArray(wanted)) {
    return live.length === wanted.length && live.every((item, at) => isStoredAs(item, wanted[at], path));
  }
  if (isMap(live) && isMap(wanted)) {
    return Object.keys({ ...live, ...wanted }).every((key) =>
      wanted[key] === undefined || wanted[key] === null
        ? isAsAbsent(live[key], [...path, key]) || isDeepStrictEqual(live[key], DEFAULTS.get(key))
        : live[key] === undefined
        ? isOmitted(wanted[key], [...path, key])
        : isStoredAs(live[key], wanted[key], [...path, key])
    );
  }
  const isQuantity = /\b(limits|requests),[^,]+$|\b(sizeLimit|divisor)$/.test(path.join());
  return live === wanted ||
    (isQuantity && Math.abs(amountOf(live) / amountOf(wanted) - 1) < 1e-12 && notationOf(live) === notationOf(wanted));
}

/** The server keeps 1Gi and 1073741824 apart, and a StatefulSet or a DaemonSet tells its revisions by their text. */
function notationOf(quantity: unknown): "binary" | "exponent" | "decimal" {
  if (String(quantity).endsWith("i") && amountOf(quantity) % 1024 === 0) return "binary";
  return /e\d/.test(String(quantity)) ? "exponent" : "decimal";
}

function includes(whole: unknown, part: unknown): boolean {
  if (typeof part !== "object" || part === null) return (whole ?? null) === part;
  if (Array.isArray(part) && Object(whole).length !== part.length) return false;
  return Object.entries(part).every(([key, value]) => includes(Object(whole)[key], value));
}

function amountOf(quantity: unknown): number {
  const [, number, unit = ""] = /^([\d.]+(?:e\d+)?)([a-zA-Z]{0,2})$/.exec(String(quantity)) ?? [];
  return Number(number) * (UNITS[unit] ?? NaN);
}

/** Whether the server stores this for a field that a manifest leaves out. */
function isAsAbsent(stored: unknown, path: string[]): boolean {
  return stored === undefined || stored === null || (ALWAYS_WRITTEN.test(path.join()) && isEmpty(stored));
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (isMap(value) && Object.values(value).every((each) => each === null));
}

function isOmitted(value: unknown, path: string[]): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (KEPT_IF_ZERO.test(path.join())) return false;
  return value === "" || (OMITTED_IF_ZERO.includes(path.at(-1) ?? "") && (!value || isEmpty(value)));
}
