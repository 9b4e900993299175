import { JOB } from "../../api/kinds/jobs.ts";
import type { RetentionResult } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Task } from "../../api/resources/repository.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { type Choice, dueTasks, mayRetry, modeOf, workOf } from "./due.ts";
import { jobChange } from "./job.ts";
import { including } from "./ledger.ts";
import { nameFor } from "./names.ts";
import { newSlot, type PasswordEdit } from "./passwords.ts";
import { place } from "./placement.ts";
import type { Plan } from "./plan.ts";
import type { Report } from "./report.ts";
import { isLive, progressOf, runIn, START_DEADLINE } from "./run.ts";
import type { Store } from "./store.ts";
import { taskFailed, taskSucceeded } from "./task_ends.ts";
import { named } from "./world.ts";

/** For the tasks that read all of a repository. The others have only as long as a Job has to start. */
const LONG_DEADLINE = 24 * 3600_000;

/**
 * Runs the Jobs that work on a repository itself, one at a time. Each is written into the status before it is created,
 * and stays there until all that follows from it is stored. All of them can be repeated, so a kill loses nothing.
 */
export class Tasks {
  /** What holds up the task that is next, or how it is doing. */
  progress?: Condition | undefined;
  /** The result of a session's retention, for that session to record. */
  retention?: { session: string; result: RetentionResult };
  #edited = false;

  constructor(private readonly store: Store, private readonly plan: Plan) {}

  advance(): void {
    const { status, site, repository, passwords } = this.store;
    for (const job of site.jobs) {
      if (isOwnedBy(job, repository) && job.metadata.name !== status.task?.job) {
        this.plan.delete(JOB, job, "it is done");
      }
    }
    if (status.task) this.#follow(status.task);
    if (passwords.problem === undefined && passwords.wanted === undefined) this.#edit({ add: newSlot(passwords) });
    // A decision that edits the passwords is followed at once by one that sees them.
    if (status.task === undefined && !this.#edited) this.#start();
  }

  #start(): void {
    const { store, store: { status, repository: { metadata } } } = this;
    const number = (status.tasksStarted ?? 0) + 1;
    let keptOut = false;
    for (const choice of dueTasks(store, this.plan)) {
      if (!mayRetry(store, choice, this.plan)) continue;
      const job = nameFor(metadata.name, choice.task, metadata.uid, number);
      const obstacle = this.#admit(job, choice);
      keptOut ||= obstacle?.state === "Pending" && modeOf(store, choice) === "exclusive";
      if (obstacle) continue;
      status.task = { ...choice, job, since: this.plan.time, input: store.input };
      status.tasksStarted = number;
      // A task that runs beside backups, such as clearing a lock, is no turn of those that cannot.
      if (modeOf(store, choice) === "exclusive") status.waitingSince = undefined;
      return;
    }
    status.waitingSince = keptOut ? status.waitingSince ?? this.plan.time : undefined;
  }

  /** Says why the Job cannot start now, if it cannot. */
  #admit(job: string, choice: Choice): Condition | undefined {
    const { store } = this;
    const placement = place(store.site, [store.spec.pvc?.name]);
    const obstacle = "state" in placement ? placement : store.enter(job, modeOf(store, choice));
    this.progress ??= obstacle;
    return obstacle;
  }

  #follow(task: Task): void {
    const { store, plan, store: { site, status } } = this;
    const run = runIn(site, task.job);
    const progress = progressOf(run, site, plan);
    if (progress.state === "absent") return this.#create(task);
    if (progress.state === "active") {
      this.progress = progress.condition;
      // One that is stuck on the old Secret or spec must not keep the corrected one waiting.
      const outdated = task.input !== store.input && progress.condition.reason === "Starting";
      if (outdated) this.#abandon(task);
      return;
    }
    if (!this.#retentionRecorded(task, progress)) return;
    if (progress.state === "succeeded") return this.#edit(taskSucceeded(store, task, progress.report, plan.time));
    taskFailed(store, task, progress.condition, plan.time);
    if (progress.report || task.task === "unlock") return;
    // A lock is only known to be dead once its pod has ended.
    if (isLive(run)) status.running = including(status.running, task.job);
    else status.dead = including(status.dead, task.job);
  }

  #create(task: Task): void {
    const { store, plan, store: { site, repository, spec } } = this;
    const work = workOf(store, task);
    const placement = place(site, [spec.pvc?.name]);
    if (work === undefined || "state" in placement) return this.#abandon(task);
    const late = plan.reached(Date.parse(task.since) + START_DEADLINE);
    if (this.#admit(task.job, task) !== undefined) return late ? this.#abandon(task) : undefined;
    if (late) {
      const condition = blocked("CannotStart", `Job ${task.job} could not be created; the Events say why`);
      return taskFailed(store, task, condition, plan.time);
    }
    plan.changes.push(jobChange(store, {
      name: task.job,
      owner: { kind: REPOSITORY, object: repository },
      work,
      mode: modeOf(store, task),
      password: task.password,
      deadline: task.task === "tidy" || task.task === "check" ? LONG_DEADLINE : START_DEADLINE,
      placement,
      hostname: task.host,
    }));
  }

  /** Its pod may have started after all, so its end is watched as that of any Job which could leave a lock. */
  #abandon({ job }: Task): void {
    const { status, site } = this.store;
    if (runIn(site, job).pods.length > 0) status.running = including(status.running, job);
    status.task = undefined;
  }

  #retentionRecorded({ session }: Task, end: { condition?: Condition; report?: Report }): boolean {
    if (session === undefined || named(this.store.site.sessions, session)?.status.retention?.phase !== "Pending") {
      return true;
    }
    const { condition, report } = end;
    const result: RetentionResult = condition
      ? { phase: "Failed", reason: condition.reason, message: condition.message }
      : { phase: "Succeeded", removed: report?.removed };
    this.retention = { session, result };
    return false;
  }

  /** One a decision, since each is guarded by the Secret's version. */
  #edit(edit: PasswordEdit | undefined): void {
    if (edit === undefined || this.#edited) return;
    this.plan.passwordEdits.push({ site: this.store.site, edit });
    this.#edited = true;
  }
}
