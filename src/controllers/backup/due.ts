import type { Task } from "../../api/resources/repository.ts";
import type { Work } from "../../model/backup/command.ts";
import type { LockMode } from "../../model/backup/job.ts";
import { named } from "../../model/backup/names.ts";
import { doubling } from "../../time.ts";
import { isFinished } from "./observed.ts";
import type { RepositoryState } from "./repository_state.ts";
import { awaitingRetention, retentionFor } from "./retention.ts";

const HOUR = 3600_000;
const FIRST_RETRY = 15_000;

export const ALL_DATA = "1/1";
/** restic divides the packs into no more parts than this. */
const MOST_PARTS = 256;

/** A task that has no Job yet. */
export type DueTask = Omit<Task, "job" | "since" | "input">;

/** All that needs doing to a repository, the most urgent first. */
export function* dueTasks(repo: RepositoryState): Generator<DueTask> {
  const { context, status, passwords: { secret, slots, wanted, working }, opened } = repo;
  if (secret === undefined) return;
  const others = repo.spec.readOnly ? [] : [...slots.keys()].filter((slot) => slot !== wanted);
  if (wanted !== undefined && !opened) yield { task: "open", password: wanted, others };
  if (working === undefined || status.id === undefined || repo.spec.readOnly) return;
  const [host] = status.dead ?? [];
  if (host !== undefined) return yield { task: "unlock", password: working, host };
  if (opened && others.length > 0 && !repo.dependent) yield { task: "retire", password: working, others };
  const session = awaitingRetention(repo)?.metadata.name;
  // Only urgent tasks run between the volumes of one session, since they use up its timeout.
  const idle = !context.sessions.some((each) => each.status.repository === context.name && !isFinished(each));
  if (session || status.discard || (status.unmeasured && idle)) {
    yield { task: "tidy", password: working, discard: status.discard, session };
  }
  if (isCheckDue(repo, idle)) yield { task: "check", password: working, subset: subsetFor(repo) };
}

/**
 * The data that a check reads. If the share divides 100%, the parts take turns so that all is read; else restic picks.
 */
function subsetFor(
  { status: { intact, checksPassed = 0 }, spec: { checkReadData } }: RepositoryState,
): string | undefined {
  if (intact === false) return ALL_DATA;
  if (!checkReadData) return undefined;
  const parts = 100 / checkReadData;
  return Number.isInteger(parts) && parts <= MOST_PARTS ? `${checksPassed % parts + 1}/${parts}` : `${checkReadData}%`;
}

function isCheckDue({ status, spec: { checkInterval }, repository, context }: RepositoryState, idle: boolean): boolean {
  const { lastCheck, lastBackup, intact } = status;
  // After damage, check even if periodic checks are off: only a passed check lets retention resume.
  if (intact === false) return idle;
  if (checkInterval === 0) return false;
  const due = Date.parse(lastCheck ?? repository.metadata.creationTimestamp) + checkInterval;
  // Sessions may never leave a gap, so a check waits for one at most one more interval.
  if (!idle) return context.result.reached(due + checkInterval);
  // The first check waits for a backup, so that it does not hold up the restores in a new cluster.
  return (lastCheck === undefined && lastBackup !== undefined) || context.result.reached(due);
}

/** Whether the wait after the task's last failure, if any, is over. */
export function mayRetry(repo: RepositoryState, { task }: DueTask): boolean {
  const failure = repo.failureOf(task);
  if (failure === undefined) return true;
  const time = Date.parse(failure.time);
  const wait = failure.reason === "Damaged" ? 24 * HOUR : doubling(failure.times, FIRST_RETRY, HOUR);
  return repo.context.triggeredAt > time || repo.context.result.reached(time + wait);
}

export function modeOf({ status }: RepositoryState, { task, discard, session }: DueTask): LockMode {
  if (task === "open") return status.id === undefined ? "creating" : "shared";
  return task === "unlock" || (task === "tidy" && !discard && !session) ? "shared" : "exclusive";
}

/**
 * The work for a task's Job. Absent if the spec, the Secret or the passwords have changed since the task was chosen.
 */
export function workOf(repo: RepositoryState, decided: Task): Work | undefined {
  const { task, input, password, others = [], session: name } = decided;
  const { passwords: { slots, wanted }, status, context } = repo;
  if (input !== repo.input || ![password, ...others].every((slot) => slots.has(slot))) return undefined;
  if (task === "open") return { task, others, mayCreate: status.id === undefined && !repo.spec.readOnly };
  if (task === "retire") return password === wanted && !repo.dependent ? { task, others } : undefined;
  if (task !== "tidy") return task === "check" ? { task, subset: decided.subset } : { task };
  const own = [repo, ...repo.siblings].map(({ repository }) => repository.metadata.uid);
  if (name === undefined) return { task, own };
  const session = named(context.sessions, name);
  const retention = session && retentionFor(repo, session);
  return retention === undefined || "state" in retention ? undefined : { task, own, retention };
}
