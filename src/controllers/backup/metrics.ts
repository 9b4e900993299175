import type { BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import type { Repository } from "../../api/resources/repository.ts";
import type { Resource } from "../../api/resources/resource.ts";
import { counter, gauge } from "../../metrics.ts";
import { conditionOf } from "../../model/status.ts";
import { overdueAt } from "./schedule.ts";

export const sessionsEnded = counter("backup_sessions_total", "Sessions that have ended.", ["kind", "result"]);

interface Source {
  configurations(): BackupConfiguration[];
  repositories(): Repository[];
}

let source: Source = { configurations: () => [], repositories: () => [] };

/** The gauges are read off the cached objects, so a standby's are right too, and a stuck leader hides nothing. */
export function publish(objects: Source): void {
  source = objects;
}

function isFailing(resource: Resource, condition: string): boolean {
  return ["Failing", "Damaged", "Blocked", "Invalid"].includes(resource.status.phase ?? "") ||
    conditionOf(resource, condition)?.status === "False";
}

gauge(
  "backups_overdue",
  "BackupConfigurations with a scheduled backup that has not succeeded within its timeout.",
  [],
  (count) => count.set(source.configurations().filter((each) => overdueAt(each) <= Date.now()).length),
);

gauge(
  "backups_failing",
  "BackupConfigurations that cannot run, or whose last backup or retention failed.",
  [],
  (count) => count.set(source.configurations().filter((each) => isFailing(each, "RetentionApplied")).length),
);

gauge("backup_repositories_failing", "Repositories that cannot be opened, rotated, tidied or checked.", [], (count) => {
  count.set(source.repositories().filter((each) => isFailing(each, "Maintained")).length);
});
