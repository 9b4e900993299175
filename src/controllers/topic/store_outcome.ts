import { keyOf } from "../../api/ref.ts";
import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import { type Condition, CURRENT, noted, type ObjectCondition, pending, type Result } from "../../runtime/result.ts";
import { statusChange } from "../../model/status.ts";
import { doubling } from "../../time.ts";
import { ConditionError } from "./condition_error.ts";
import { recordedVerdict } from "./recorded.ts";
import { type Resources, storeRef } from "./resources.ts";
import { secretOf } from "./store_spec.ts";
import type { Surveys } from "./surveys.ts";

const LONGEST_RETRY = 30_000;
const PROBING = pending("Probing", "keywake is about to send the gateway a signed request");

/** How long to wait after this many failures in a row. */
export function retryDelay(failures: number, interval: number): number {
  return doubling(failures, 1000, Math.min(interval, LONGEST_RETRY));
}

/** Reports the last survey, and takes the next one when it is due. That is also the periodic check of its topics. */
export function storeOutcome(store: ObjectStore, resources: Resources, surveys: Surveys, interval: number): Result {
  const object = storeRef(store.metadata.name);
  const source = secretOf(store);
  const secrets = resources.versions(source ? [source] : []);
  const conditions = (condition: Condition): ObjectCondition[] => [
    { object, source, ...condition, warn: condition.state !== "Current" && condition !== PROBING ? object : undefined },
  ];
  const look = (signal: AbortSignal) => surveys.take(object.name, signal);

  const survey = surveys.current(store);
  if (survey === undefined) {
    const recorded = surveys.isRequested(keyOf(object)) ? undefined : recordedVerdict(store, secrets);
    return { changes: [], conditions: conditions(recorded ?? PROBING), look };
  }
  const { result, failures, finishedAt } = survey;
  const failed = result instanceof ConditionError;
  const condition = failed ? result.condition : noted(
    "Ready",
    "The gateway accepts the keys" +
      (result.listing.attachments ? "" : ", but shows attached buckets only over HTTPS, as some topic holds a login"),
  );
  const phase = failed ? "Failed" : "Ready";
  const change = statusChange(OBJECT_STORE, store, { phase, condition, fields: { secrets } }, new Date());
  if (change) return { changes: [change], conditions: conditions(failed ? condition : PROBING) };
  const requeueAfter = finishedAt + (failed ? retryDelay(failures, interval) : interval) - performance.now();
  return {
    changes: [],
    conditions: conditions(failed ? condition : CURRENT),
    ...requeueAfter > 0 ? { requeueAfter } : { look },
  };
}
