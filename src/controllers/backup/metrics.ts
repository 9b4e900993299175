import type { Resource } from "../../api/resources/resource.ts";
import { counter, gauge } from "../../metrics.ts";
import { conditionOf } from "../../model/status.ts";
import type { Clock } from "../../time.ts";
import type { BackupCaches } from "./caches.ts";
import { overdueAt } from "./schedule.ts";

export const sessionsEnded = counter("backup_sessions_total", "Sessions that have ended.", ["kind", "result"]);

let source: { caches: BackupCaches; clock: Clock } | undefined;

/** The gauges are read off the cached objects, so a standby's are right too, and a stuck leader hides nothing. */
export function publish(caches: BackupCaches, clock: Clock): void {
  source = { caches, clock };
}

const configurations = () => [...source?.caches.configurations.informer.store.all() ?? []];
const repositories = () => [...source?.caches.repositories.informer.store.all() ?? []];

function isFailing(resource: Resource, condition: string): boolean {
  return ["Failing", "Damaged", "Blocked", "Invalid"].includes(resource.status.phase ?? "") ||
    conditionOf(resource, condition)?.status === "False";
}

gauge(
  "backups_overdue",
  "BackupConfigurations with a scheduled backup that has not succeeded within its timeout.",
  [],
  (count) => count.set(configurations().filter((each) => source && overdueAt(each) <= source.clock.now()).length),
);

gauge(
  "backups_failing",
  "BackupConfigurations that cannot run, or whose last backup or retention failed.",
  [],
  (count) => count.set(configurations().filter((each) => isFailing(each, "RetentionApplied")).length),
);

gauge("backup_repositories_failing", "Repositories that cannot be opened, rotated, tidied or checked.", [], (count) => {
  count.set(repositories().filter((each) => isFailing(each, "Maintained")).length);
});
