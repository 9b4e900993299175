import { formatDuration } from "../../api/duration.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { refTo } from "../../api/ref.ts";
import type { SessionPhase } from "../../api/resources/backup_fields.ts";
import type { BackupSession } from "../../api/resources/backup_session.ts";
import type { ResourceKind } from "../../api/resources/resource.ts";
import type { RestoreSession } from "../../api/resources/restore_session.ts";
import { blocked, type Change, type Condition, pending } from "../../runtime/result.ts";
import { asReported, conditionOf } from "../../model/status.ts";
import { jobChange, type Order } from "./job.ts";
import { isRegistered } from "./ledger.ts";
import { ACCEPT_ANNOTATION } from "./names.ts";
import type { Plan } from "./plan.ts";
import { isLive, runIn } from "./run.ts";
import type { Store } from "./store.ts";
import type { Tasks } from "./tasks.ts";
import { isFinished, named, type Site } from "./world.ts";

/** What backup and restore sessions have in common. */

type Session = BackupSession | RestoreSession;

export interface Scene {
  site: Site;
  store: Store | undefined;
  tasks: Tasks | undefined;
  plan: Plan;
}

export function recordSession<T extends Session>(
  kind: ResourceKind<T>,
  session: T,
  { phase, condition, fields }: { phase: SessionPhase; condition: Condition; fields: T["status"] },
  plan: Plan,
): void {
  const ends = !isFinished(session) && condition.state !== "Pending";
  const { reason = phase, message = "" } = condition;
  const event: Change["event"] = ends
    ? { type: phase === "Failed" ? "Warning" : "Normal", reason, message }
    : undefined;
  plan.status(
    kind,
    session,
    { phase, condition, fields: ends ? { ...fields, completionTime: plan.time } : fields },
    event,
  );
  plan.conditions.push({
    object: refTo(kind.kind, session),
    // Those who wait for it read its status next.
    ...ends ? pending("Recording", "Its result is yet to be written") : asReported(condition),
    past: isFinished(session),
  });
}

/** The phase and condition that a finished session has recorded. */
export function recordedEnd(session: Session): { phase: SessionPhase; condition: Condition } {
  const { reason, message } = conditionOf(session) ?? {};
  return session.status.phase === "Succeeded"
    ? { phase: "Succeeded", condition: { state: "Current", reason, message } }
    : { phase: "Failed", condition: { state: "Blocked", reason, message } };
}

/** Even a pod that has ended keeps its claims from being deleted, so a Job goes once its result is stored. */
export function removeJob({ site, plan }: Scene, name: string): void {
  const run = runIn(site, name);
  if (run.job && (isLive(run) || !isRegistered(site, name))) plan.delete(JOB, run.job, "its result is recorded");
}

/** How a user lets a claim's backups follow those of an earlier claim of its name. */
export function acceptCommand({ namespace, claims }: Site, claim: string): string {
  const annotation = `${ACCEPT_ANNOTATION}=${named(claims, claim)?.metadata.uid}`;
  return `kubectl -n ${namespace} annotate --overwrite pvc ${claim} ${annotation}`;
}

/** A session's timeout, while its Job is yet to start. */
export class Countdown {
  readonly left: number;

  constructor(since: string, private readonly timeout: number, plan: Plan) {
    const end = Date.parse(since) + timeout;
    this.left = plan.reached(end) ? 0 : end - plan.now;
  }

  /** Turns a wait into a failure once the time is up. */
  bound(condition: Condition): Condition {
    if (this.left > 0 || condition.state !== "Pending") return condition;
    const timeout = formatDuration(this.timeout);
    return blocked("TimedOut", `It could not start within its timeout of ${timeout}: ${condition.message}`);
  }
}

/** Creates a session's Job once it is let in, and the Repository's status lists it, unless it is `held`. */
export function launch(store: Store, plan: Plan, order: Omit<Order, "mode"> & { held?: boolean }): Condition {
  const { name, claim, held } = order;
  const obstacle = store.enter(name, "shared", claim);
  if (obstacle) return obstacle;
  if (store.register(name) && !held) plan.changes.push(jobChange(store, { ...order, mode: "shared" }));
  return pending("Starting", `Job ${name} is yet to be created; if that lasts, the Events say why`);
}
