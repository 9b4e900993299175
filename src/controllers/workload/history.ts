import type { Baseline } from "../../api/annotations/restart.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import type { Consumer } from "../../model/workload/consumer.ts";
import type { Evidence } from "./baseline.ts";
import { isHealthy, isObserved } from "./health.ts";

/**
 * What the watch has shown of one consumer. These are facts about versions in between, which no later reconcile can
 * see, so only watch events change them. After a restart of keywake a soak begins again, and a restart that could
 * have been skipped is made.
 */
export class History {
  templateChange?: Evidence["templateChange"];
  rolledAt?: Evidence["rolledAt"];
  /** Stands in when `kubectl replace` strips the annotation while a restart is owed. */
  lastBaseline?: Baseline;
  /** On the monotonic clock: since when the workload has been healthy without a break, after its last restart. */
  healthySince?: number;
  /** When the workload was last seen to stop being healthy. */
  healthLostAt?: number;
  /** The last restart after which the workload was seen healthy. Later failures are not blamed on that restart. */
  healthyAfter?: string;

  /** `exact`: `after` is the very version that followed `before`, and not one found later by a list or a read. */
  saw(before: Consumer | undefined, after: Consumer, exact: boolean, now: number): void {
    const { rules, workload } = after;
    this.lastBaseline = rules.optedIn || rules.invalid ? rules.baseline ?? this.lastBaseline : undefined;
    if (before === undefined && exact && rules.optedIn) {
      this.templateChange = { version: after.object.metadata.resourceVersion, survivors: false, created: true };
    } else if (before && before.object.template.hash !== after.object.template.hash) {
      const { resourceVersion: version } = (exact ? after : before).object.metadata;
      this.templateChange = { version, survivors: hasOldPods(before.workload), created: false };
    } else if (this.templateChange && (rules.hasBaseline || !rules.optedIn)) this.templateChange.created = false;

    const restarted = before?.rules.baseline?.restart?.at !== rules.baseline?.restart?.at;
    if (before && beginsRollout(before, after)) {
      const latest = after.object.metadata.resourceVersion;
      // The reply to keywake's own restart is not a watch event, but skips no version either.
      this.rolledAt = { earliest: exact || restarted ? latest : before.object.metadata.resourceVersion, latest };
    }

    const healthy = workload !== undefined && isHealthy(workload);
    if (!healthy && this.healthySince !== undefined) this.healthLostAt = now;
    if (restarted) this.healthySince = undefined;
    this.healthySince = healthy ? this.healthySince ?? now : undefined;
    if (healthy) this.healthyAfter = rules.baseline?.restart?.at;
  }
}

function beginsRollout(before: Consumer, after: Consumer): boolean {
  return before.object.template.hash !== after.object.template.hash ||
    before.workload?.restartAt !== after.workload?.restartAt;
}

/** Whether pods of an earlier template may still be there. A status that lags can hide them. */
function hasOldPods(workload: Workload | undefined): boolean {
  if (!workload?.pods.total) return false;
  return workload.pods.total > workload.pods.updated || !isObserved(workload);
}
