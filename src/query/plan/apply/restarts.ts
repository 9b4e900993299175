// Whose pods an apply would replace, and in which order.
import * as v from "valibot";
import { formatDuration } from "../../../api/duration.ts";
import { transform } from "../../../api/kind.ts";
import { count, list, struct, text } from "../../../api/kinds/fields.ts";
import { CRON_JOB } from "../../../api/kinds/jobs.ts";
import { ROLLOUT, underEviction, type Workload } from "../../../api/kinds/workloads.ts";
import type { KubeObject } from "../../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../../api/ref.ts";
import { OUTSIDE_WINDOW } from "../../../model/staging/conditions.ts";
import { idOf } from "../../../model/workload/consumer.ts";
import { readRules } from "../../../model/workload/rules.ts";
import type { Manager } from "../../../runtime/manager.ts";
import { gravest } from "../../items.ts";
import { byObject } from "../plan.ts";
import type { Edit } from "./edits.ts";
import type { ApplyDryRun, SetOff } from "./set_off.ts";

export interface Restart extends Ref {
  /**
   * `apply`: the workload's own manifest rolls it. `external`: keywake only reports the change, for another tool to act
   * on.
   */
  by: "apply" | "keywake" | "external";
  detail: string;
  /** Only set if the restart needs a rollout slot. */
  stage?: number;
  slots?: { source: Ref; batch?: number; soak: string }[];
  /** What else the restart waits for: a hold, a window, a pause, or a stopped rotation. */
  waitsFor?: string;
}

/** Condition reasons that mean a restart is due, even if none can be planned yet. */
const OWES = ["RestartDue", "WaitingForSlot", "Held", "RolloutStopped", OUTSIDE_WINDOW];

export function isWorkload(object: KubeObject | undefined): object is Workload {
  return object !== undefined && "pods" in object;
}

const Images = list(v.object({ image: text }));
const ImagesSchema = v.object({ spec: struct({ containers: Images, initContainers: Images }) });
const StrategySchema = v.object({
  spec: struct({ updateStrategy: struct({ rollingUpdate: struct({ partition: count }) }) }),
});

/** The kubelet restarts a container whose image changes, which is the one edit that does so in a bare Pod. */
export function podRestarts({ ref, before, after }: Edit): Restart[] {
  const [old, now] = [before, after].map((raw) => JSON.stringify(v.safeParse(ImagesSchema, raw).output));
  return before && old !== now ? [{ ...ref, by: "apply", detail: "its image changes" }] : [];
}

/** Why an edit that keeps the pod template replaces pods all the same, if it does. */
function otherCause(old: Workload, now: Workload, { before, after }: Edit): string | undefined {
  if (old.restartAt !== now.restartAt && now.restartAt) return "its restartAt changes";
  if (old.claimTemplates?.first !== now.claimTemplates?.first) return "its first ordinal changes";
  if (now.pods.updated >= now.pods.total) return undefined;
  if (old.paused && !now.paused) return "it is resumed, and has old pods";
  const [was = 0, is = 0] = [before, after].map((raw) =>
    v.parse(StrategySchema, raw).spec.updateStrategy.rollingUpdate.partition
  );
  const isReleased = old.manual !== undefined && (old.manual !== now.manual || is < was);
  return isReleased ? "its update strategy changes, and it has old pods" : undefined;
}

/** The rollouts that a manifest itself begins. */
function ownRollouts({ informers }: Manager, edit: SetOff["stored"][number]): Restart[] {
  const { kind, ref, before, stored } = edit;
  const [was, is] = [before, stored].map((raw) => raw && transform(kind, raw));
  if (!was || !is || !("template" in is)) return [];
  const [old, now] = [was as Workload, is as Workload];
  const isNew = old.template.hash !== now.template.hash || old.templateFrom !== now.templateFrom;
  const borrowers = (isNew && informers.holding(ROLLOUT)[0]?.store.within(ref.namespace) || []).filter(isWorkload)
    .filter(({ templateFrom }) => templateFrom === idOf(ref));
  const detail = isNew ? "its pod template changes" : isWorkload(is) && otherCause(old, now, edit);
  const rollout = (ref: Ref, workload: Workload, detail: string): Restart => (
    { ...ref, by: "apply", detail, waitsFor: whyInert(workload) }
  );
  return [
    ...detail && isWorkload(is) ? [rollout(ref, is, detail)] : [],
    ...borrowers.map((each) => rollout(refTo(ROLLOUT.kind, each), each, `the pod template of ${ref.name} changes`)),
  ];
}

/** All restarts that follow from the apply. `inOrder` adds their stages. */
export function restartsOf({ run, run: { manager } }: ApplyDryRun, setOff: SetOff): Restart[] {
  const own = setOff.stored.flatMap((edit) => ownRollouts(manager, edit));
  const rolling = new Set(own.map(keyOf));
  const links = Map.groupBy(
    run.conditions.filter((each) => each.source && !each.advisory && setOff.concerns(each)),
    ({ object }) => keyOf(object),
  );
  const causes = new Map(
    setOff.changes.filter(({ action }) => action === "restart").map((
      change,
    ) => [keyOf(change), change.detail.replace(/; (in a later stage|after a wait|in its window)/, "")]),
  );
  for (const [key, all] of links) {
    const source = all.find(({ controller, reason = "" }) => controller === "workload" && OWES.includes(reason))
      ?.source;
    if (source && !causes.has(key)) causes.set(key, `${source.kind} ${source.name} changed`);
  }
  const owed = [...causes].map(([key, cause]): Restart => {
    const [ref, all = []] = [refOf(key), links.get(key)];
    // The apply's own rollout may pick up the new value, unless the copy is staged and gets it only later.
    const mayBeSpared = rolling.has(key) && all.every(({ source }) => setOff.changesAt(source) !== "itsTurn");
    const obstacle = gravest(all.filter(({ state, reason }) => state === "Blocked" || reason === OUTSIDE_WINDOW));
    return {
      ...ref,
      by: "keywake",
      detail: cause + (ref.kind === CRON_JOB.kind ? "; it starts a Job" : "") +
        (mayBeSpared ? "; unless its own rollout has brought the value by then" : ""),
      waitsFor: obstacle?.message ?? ownDelay(manager, ref),
    };
  });
  const external = setOff.announced.map(({ object, detail }): Restart => ({ ...object, by: "external", detail }));
  return [...own, ...external.sort(byObject), ...owed.sort(byObject)];
}

function ownDelay({ informers, settings }: Manager, ref: Ref): string | undefined {
  const workload = informers.find(ref);
  if (!isWorkload(workload)) return undefined;
  const { evicts, reloader: { pausePeriod } } = readRules(ref.kind, workload, settings);
  if (evicts && !settings.evictPods) return "No pod is evicted, since keywake runs without --evict-pods";
  return whyInert(evicts ? underEviction(workload) : workload) ??
    (pausePeriod > 0 ? `It waits out its pause-period of ${formatDuration(pausePeriod)}` : undefined);
}

function whyInert({ paused, manual, pods }: Workload): string | undefined {
  if (pods.desired === 0) return "It has no replicas, so no pod is replaced";
  if (paused) return "It is paused, so no pod is replaced until it is resumed or promoted";
  return manual && `It has ${manual}, so some pods have to be replaced by hand`;
}
