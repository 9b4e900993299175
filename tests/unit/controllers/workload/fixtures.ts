import { readAnnotations } from "../../../../src/api/annotations/read.ts";
import { WORKLOAD_FIELDS } from "../../../../src/api/annotations/restart.ts";
import { transform } from "../../../../src/api/kind.ts";
import { CRON_JOB, JOB } from "../../../../src/api/kinds/jobs.ts";
import { WORKLOAD_KINDS } from "../../../../src/api/kinds/workloads.ts";
import { refTo } from "../../../../src/api/ref.ts";
import { compare } from "../../../../src/controllers/workload/baseline.ts";
import { followedBy } from "../../../../src/model/workload/follow.ts";
import { readRules } from "../../../../src/model/workload/rules.ts";
import { parseContent } from "../../../../src/runtime/cache/fingerprint.ts";
import { DigestKey } from "../../../../src/model/keyring.ts";
import { secret } from "../../../support/objects.ts";
import { BASELINE } from "../../../support/workloads.ts";

export const KEY = new DigestKey("a key for tests");
export const DB = secret("a", "db");
export const HEALTHY = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
export const STUCK = { ...HEALTHY, replicas: 2 };
/** In epoch seconds. */
export const NOON = Date.parse("2026-01-01T12:00:00Z") / 1000;

/** Epoch seconds as the API's timestamp, which is cut to the second. */
export function iso(second) {
  return new Date(Math.floor(second) * 1000).toISOString().replace(".000", "");
}

/** The `managedFields` of a Secret whose data that manager has set. */
export function writtenBy(manager, second) {
  return [{ manager, time: iso(second), fieldsV1: { "f:data": {} } }];
}

/** An object as the API server would send it. */
export function stored({ metadata, ...rest }, resourceVersion = "1") {
  return { ...rest, metadata: { uid: metadata.name, resourceVersion, generation: 1, ...metadata } };
}

/** What the controller makes of a workload from tests/support's builders. */
export function consumerOf(raw, { baseline, status = HEALTHY, restartAll = false, compat = ["reloader"] } = {}) {
  const kind = [...WORKLOAD_KINDS, CRON_JOB, JOB].find(({ kind }) => kind === raw.kind);
  const annotations = { ...raw.metadata.annotations, ...baseline && { [BASELINE]: JSON.stringify(baseline) } };
  const object = transform(kind, stored({ ...raw, metadata: { ...raw.metadata, annotations }, status }));
  return {
    ref: refTo(raw.kind, object),
    object,
    template: object.template,
    workload: "pods" in object ? object : undefined,
    rules: readRules(raw.kind, object, { compat: new Set(compat), restartAll }),
  };
}

export function contentOf(data, managedFields = []) {
  return parseContent({ metadata: { managedFields }, data }).fingerprint;
}

/** `objects` maps `Secret/db` and the like to their data. */
export function followedIn(consumer, objects, annotations = {}) {
  const namespace = { ids: () => Object.keys(objects), annotationsOf: (id) => objects[id] && annotations };
  return followedBy(consumer, namespace, true);
}

/** A pod as the cache keeps it: ready, and started in the second in which it was created. */
export function podAt(second, more = {}) {
  const { name = `web-${second - NOON}`, ...rest } = more;
  return {
    metadata: { name, namespace: "a", uid: name, labels: {}, creationTimestamp: iso(second) },
    ...{ createdAt: second, startedFrom: second, startedBy: second, restarts: 0 },
    ...{ ready: true, holdsValues: true, leaving: false, claims: [] },
    ...rest,
  };
}

/** Compares a consumer's baseline with objects that were made at noon, and first seen at 10 on the monotonic clock. */
export function driftOf(consumer, objects, options = {}) {
  const { key = KEY, writtenAt = NOON, annotations, past = [], rotation, pods, ...evidence } = options;
  const inputs = followedIn(consumer, objects, annotations).map((followed) => {
    const content = objects[followed.id] && contentOf(objects[followed.id], writtenBy("ci", writtenAt));
    const versions = [{ content, writtenAt, seenAt: 10 }, ...past];
    const existing = content && { content, versions, createdAt: NOON, writtenAt, justCreated: false };
    return { ...followed, existing, rotation, rotations: rotation ? [rotation] : [] };
  });
  const seen = pods?.map((pod) => ({ pod }));
  return compare(consumer, consumer.rules.baseline, inputs, key, { storesCheck: () => true, pods: seen, ...evidence });
}

/** The baseline that a change writes. */
export function baselineIn({ writes }) {
  return readAnnotations("workload", WORKLOAD_FIELDS, writes.at(-1).patch.metadata.annotations).values.baseline;
}
