import type { Task } from "../../api/resources/repository.ts";
import type { Condition } from "../../runtime/result.ts";
import { without } from "./ledger.ts";
import type { PasswordEdit } from "./passwords.ts";
import type { Report } from "./report.ts";
import type { Store } from "./store.ts";

/** What the end of a task's Job means for the Repository's status. */

/** The task stays until the passwords are as it has left them, so this may first ask for an edit of those. */
export function taskSucceeded(store: Store, task: Task, report: Report, time: string): PasswordEdit | undefined {
  const { status, passwords: { slots, working } } = store;
  if (task.task === "open") {
    if (report.id === undefined) return void (status.task = undefined);
    if (slots.has(task.password) && working !== task.password) return { use: task.password };
    if (status.id === undefined) status.size = report.created ? 0 : undefined;
    [status.id, status.verified] = [report.id, task.input];
  }
  const retired = task.task === "retire" ? task.others?.filter((slot) => slots.has(slot)) ?? [] : [];
  if (retired.length > 0) return { drop: retired };
  if (task.task === "check") [status.lastCheck, status.intact] = [time, true];
  if (report.size !== undefined) status.size = report.size;
  // A backup that ended meanwhile may not be in the figures.
  if (task.task === "tidy" && (status.lastBackup ?? "") <= task.since) status.unmeasured = undefined;
  status.snapshots = report.snapshots ?? status.snapshots;
  status.discard = without(status.discard, task.discard ?? []);
  end(store, task);
}

export function taskFailed(store: Store, task: Task, { reason = "", message = "" }: Condition, time: string): void {
  const { status } = store;
  const times = (store.failureOf(task.task)?.times ?? 0) + 1;
  if (reason === "Damaged") [status.lastCheck, status.intact] = [time, false];
  end(store, task);
  // restic itself takes that lock for stale after half an hour, so one try is enough.
  if (task.task === "unlock") return;
  status.failures = [...status.failures ?? [], { task: task.task, reason, message, time, times, input: task.input }];
}

function end({ status }: Store, { task, host }: Task): void {
  const failures = status.failures?.filter((failure) => failure.task !== task);
  status.failures = failures?.length ? failures : undefined;
  status.dead = without(status.dead, host === undefined ? [] : [host]);
  status.task = undefined;
}
