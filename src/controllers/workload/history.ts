import { type Baseline, RESTARTED_AT } from "../../api/annotations/restart.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import { secondOf } from "../../api/object.ts";
import type { Consumer } from "../../model/workload/consumer.ts";
import type { Clock } from "../../time.ts";
import type { Evidence } from "./baseline.ts";
import { isObserved } from "./health.ts";
import { isTimely, stampedAt } from "./timeline.ts";

/**
 * What the watch has shown of one consumer. These are facts about versions in between, which no later reconcile can
 * see. The leader uses them to spare a restart; after a restart of keywake, that restart is made.
 */
export class History {
  templateChange?: Evidence["templateChange"];
  /** Stands in when `kubectl replace` strips the annotation while a restart is owed. */
  lastBaseline?: Baseline;
  /** On the monotonic clock: when the watch showed that it had just been created. */
  createdSeenAt?: number;
  #lastSeenAt = -Infinity;

  /** `exact`: `after` is the very version that followed `before`, and not one found later by a list or a read. */
  saw(before: Consumer | undefined, after: Consumer, exact: boolean, clock: Clock): void {
    const { rules, object } = after;
    const now = clock.monotonic();
    this.lastBaseline = rules.optedIn || rules.invalid ? rules.baseline ?? this.lastBaseline : undefined;
    if (before === undefined && exact && rules.optedIn) {
      this.templateChange = { seenAt: now, survivors: false, created: true };
      if (isTimely(secondOf(object.metadata.creationTimestamp), clock)) this.createdSeenAt = now;
    } else if (before && before.template.hash !== after.template.hash) {
      const survivors = hasOldPods(before.workload);
      // keywake's own restart tells its time, however late or by whichever way it is seen. A rollback has an older stamp.
      const [old = "", stamp = ""] = [before, after].map(({ template }) => template.annotations[RESTARTED_AT]);
      const seenAt = (stamp > old ? stampedAt(stamp, clock) : undefined) ?? (exact ? now : this.#lastSeenAt);
      this.templateChange = { seenAt, survivors, created: false };
    } else if (this.templateChange && (rules.hasBaseline || !rules.optedIn)) this.templateChange.created = false;
    this.#lastSeenAt = now;
  }
}

/** Whether pods of an earlier template may still be there. A status that lags can hide them. */
function hasOldPods(workload: Workload | undefined): boolean {
  if (!workload?.pods.total) return false;
  return workload.pods.total > workload.pods.updated || !isObserved(workload);
}
