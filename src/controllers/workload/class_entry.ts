// The baseline's entry for a SecretProviderClass. It has a cut-off time like any other, but the statuses, and not
// the time of a write, say which pods are older.
import { type BaselineEntry, RESTARTED_AT } from "../../api/annotations/restart.ts";
import type { Consumer } from "../../model/workload/consumer.ts";
import { isProven } from "../../model/workload/proven.ts";
import type { Input } from "./entry.ts";
import type { ClassMounts } from "./mounts.ts";
import { cutAfter, type SeenPod } from "./proof.ts";

export type ClassVerdict =
  | { is: "kept"; entry: BaselineEntry | undefined }
  /** The versions have changed, and a rollout that is under way brings them. */
  | { is: "rolling"; entry: BaselineEntry }
  /** `entry` is what a restart leaves, and `meanwhile` what to keep until then. */
  | { is: "owed"; entry: BaselineEntry; meanwhile: BaselineEntry };

interface Subject {
  consumer: Consumer;
  input: Input;
  old: BaselineEntry | undefined;
  /** Absent if keywake may not read them, and for a CronJob. */
  pods: SeenPod[] | undefined;
}

export function classVerdict(mounts: ClassMounts, { consumer, input, old, pods }: Subject): ClassVerdict {
  const { report, entry, syncs, unseen, stateOf } = mounts;
  // An entry without a digest says that keywake was watching before any pod had mounted the class.
  if (!report || !entry) return { is: "kept", entry: old ?? (syncs && !unseen ? { digest: null } : undefined) };
  const present = { ...entry, checked: report.lastAt };
  const within = (...states: string[]) => (pods ?? []).filter(({ pod }) => states.includes(stateOf(pod) ?? ""));
  const cut = (suspects: SeenPod[], earliest: number) => consumer.workload && cutAfter(suspects, earliest, input);
  const isMounted = input.vital || pods?.some(({ pod }) => stateOf(pod) !== undefined);
  // What moved before keywake followed the class restarts nothing.
  if (old === undefined) {
    return { is: "kept", entry: { ...present, ...cut(within("moved", "ambiguous"), isMounted ? 0 : report.firstAt) } };
  }

  const differs = old.digest !== present.digest;
  const suspects = isMounted
    ? [
      ...within("behind", "moved", "late", ...differs && old.digest !== null ? ["ambiguous"] : []),
      ...within("silent").filter(({ pod }) => pod.holdsValues),
    ]
    : pods ?? [];
  const staying = suspects.filter(({ pod }) => !pod.leaving);
  const isNews = differs && report.lastAt >= (old.checked ?? 0);
  // Some providers give each pod versions of its own, so a status that is created must not restart those that mount it.
  const isAgreed = report.differing.length === 0;
  const isReplaced = !isMounted && isAgreed && old.digest !== null && consumer.workload !== undefined;
  const hasChanged = old.digest === "" || (isNews && (mounts.hasMoved || isReplaced));
  const needsNone = isMounted && Boolean(pods?.length) && staying.length === 0;
  const hasMovedUnder = within("moved").some(({ pod }) => !pod.leaving && isProven(pod, old, input));

  if (!hasMovedUnder && (needsNone || !hasChanged)) {
    const isSettled = needsNone || old.digest === null || (isNews && isAgreed);
    return {
      is: "kept",
      entry: differs && isSettled ? { ...cut([], isMounted ? 0 : report.firstAt), ...old, ...present } : old,
    };
  }
  const changed = (consumer.workload !== undefined && !input.muted) || undefined;
  if (input.muted) return { is: "kept", entry: { ...present, ...cut(suspects, 0) } };
  if (isMounted && areBeingReplaced(consumer, staying, within("fresh").length > 0)) {
    return { is: "rolling", entry: { ...present, ...cut(suspects, 0), changed } };
  }
  // The statuses that show the change go with their pods, so a digest that matches nothing keeps the restart owed.
  return {
    is: "owed",
    entry: { ...present, ...cut(suspects, report.firstAt), changed },
    meanwhile: { ...old, digest: "" },
  };
}

/** Whether a rollout is replacing the old pods. A wrong yes is safe: a pod that outlasts it gets a restart then. */
function areBeingReplaced({ workload, template, rules }: Consumer, old: SeenPod[], hasNew: boolean): boolean {
  if (!workload || old.length === 0 || rules.evicts) return false;
  const stamp = template.annotations[RESTARTED_AT];
  return old.every(({ pod }) => stamp !== undefined && pod.stamp !== stamp && !workload.templateFrom) ||
    (hasNew && old.length <= workload.pods.total - workload.pods.updated);
}
