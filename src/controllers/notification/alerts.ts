// Restart alerts. An alert is derived from the baseline that the restart wrote, so a crash cannot lose one.
import * as v from "valibot";
import type { Notice } from "../../api/annotations/notification.ts";
import { BASELINE_ANNOTATION, WORKLOAD_FIELDS } from "../../api/annotations/restart.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { isObjectName } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { noticeId } from "../../model/notification/outbox.ts";
import { refIn } from "../../model/workload/consumer.ts";

const MOST_NAMED = 20;

/** Cheap enough for every event on a workload. */
export function mayHaveAlert({ metadata }: KubeObject): boolean {
  return metadata.annotations[BASELINE_ANNOTATION]?.includes('"alert":') ?? false;
}

/**
 * The alert for a workload's last restart. A tenant can edit the baseline, so only valid names and a time are taken.
 */
export function alertOf(object: Ref, { metadata: { uid, annotations } }: KubeObject): Notice | undefined {
  const baseline = v.safeParse(WORKLOAD_FIELDS.baseline, annotations[BASELINE_ANNOTATION]);
  const { at = "", alert = [] } = baseline.success && baseline.output.restart || {};
  const related = alert.slice(0, MOST_NAMED).map((id) => refIn(object.namespace, id))
    .filter(({ kind, name }) => /^[A-Za-z]{1,63}$/.test(kind) && isObjectName(name));
  if (related.length === 0 || new Date(at).toJSON() !== at) return undefined;
  return {
    id: noticeId(uid, `restarted ${at}`),
    event: "restarted",
    at,
    object,
    related,
    title: `keywake has ${object.kind === CRON_JOB.kind ? "started a Job of" : "restarted"} ${describe(object)}`,
    cause: `${listSome(related.map(describe))} changed.`,
    // People must not take an alert for "landed".
    next: "This does not say that its pods are healthy, or have the new value.",
  };
}
