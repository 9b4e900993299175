import type { Resource } from "../../api/resources/resource.ts";
import { counter, gauge } from "../../metrics.ts";
import { conditionOf } from "../../model/status.ts";
import type { Clock } from "../../time.ts";
import type { BackupCaches } from "./caches.ts";
import { overdueAt, unprovenAt } from "./schedule.ts";

export const sessionsEnded = counter("backup_sessions_total", "Sessions that have ended.", ["kind", "result"]);

let source: { caches: BackupCaches; clock: Clock } | undefined;

/** Computes the gauges from the caches, so they are right on a standby too, and a stuck leader hides nothing. */
export function publish(caches: BackupCaches, clock: Clock): void {
  source = { caches, clock };
}

const configurations = () => [...source?.caches.configurations.informer.store.all() ?? []];
const repositories = () => [...source?.caches.repositories.informer.store.all() ?? []];

function isFailing(resource: Resource, condition: string): boolean {
  return ["Failing", "Damaged", "Blocked", "Invalid"].includes(resource.status.phase ?? "") ||
    conditionOf(resource, condition)?.status === "False";
}

const isPast = (time: number) => source !== undefined && time <= source.clock.now();
const drilled = () => configurations().filter(({ spec }) => spec?.drill);

/** The objects that have each kind of problem. */
const PROBLEMS = {
  overdue: () => configurations().filter((each) => isPast(overdueAt(each))),
  failing: () => configurations().filter((each) => isFailing(each, "RetentionApplied")),
  repository_failing: () => repositories().filter((each) => isFailing(each, "Maintained")),
  unproven: () =>
    drilled().filter((each) => isPast(unprovenAt(each)) || conditionOf(each, "RestoreProven")?.status === "False"),
};

gauge(
  "backups_overdue",
  "BackupConfigurations with a scheduled backup that has not succeeded within its timeout.",
  [],
  (count) => count.set(PROBLEMS.overdue().length),
);

gauge(
  "backups_failing",
  "BackupConfigurations that cannot run, or whose last backup, retention or drill failed.",
  [],
  (count) => count.set(PROBLEMS.failing().length),
);

gauge("backup_repositories_failing", "Repositories that cannot be opened, rotated, tidied or checked.", [], (count) => {
  count.set(PROBLEMS.repository_failing().length);
});

// Prometheus sets the label `namespace` to keywake's own. So these use `backup_namespace`, which the alerts rename.
gauge("backup_problems", "Backup resources with a problem, by namespace.", ["backup_namespace", "problem"], (count) => {
  count.reset();
  for (const [problem, objects] of Object.entries(PROBLEMS)) {
    for (const { metadata } of objects()) count.inc({ backup_namespace: metadata.namespace, problem });
  }
});

gauge(
  "backup_proven_restore_age_seconds",
  "The time since the last proven restore of the namespace's longest unproven BackupConfiguration with a drill.",
  ["backup_namespace"],
  (age) => {
    age.reset();
    for (const [namespace, all] of Map.groupBy(drilled(), ({ metadata }) => metadata.namespace)) {
      const times = all.map(({ status, metadata }) =>
        Date.parse(status.lastProvenRestoreTime ?? metadata.creationTimestamp)
      );
      age.set({ backup_namespace: namespace }, ((source?.clock.now() ?? 0) - Math.min(...times)) / 1000);
    }
  },
);
