import { JOB } from "../../api/kinds/jobs.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import type { PodSettings } from "../../api/resources/backup_fields.ts";
import type { RetentionResult } from "../../api/resources/backup_session.ts";
import type { Failure, Repository, RepositorySpec, RepositoryStatus, Task } from "../../api/resources/repository.ts";
import type { ResourceKind } from "../../api/resources/resource.ts";
import { createWrite } from "../../kube/api.ts";
import { distrustedBy, jobBody, type JobRequest, type LockMode } from "../../model/backup/job.ts";
import { type Location, locationOf } from "../../model/backup/location.ts";
import { isShared, placementFor } from "../../model/backup/placement.ts";
import { ownedBy } from "../../model/ownership.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { JobLocks } from "./job_locks.ts";
import { passwordChange, type PasswordEdit, type Passwords } from "./passwords.ts";
import { settingsFor } from "./pod_settings.ts";
import type { RepositoryContext, ResultBuilder } from "./result_builder.ts";

/** How long a session waits for a missing object, which may come later in the same `kubectl apply`. */
const APPLY_GRACE = 60_000;

/** How long upkeep waits for its lock before it holds up new sessions: a backup's default timeout. */
const LONGEST_UPKEEP_WAIT = 6 * 3600_000;

export interface SessionContext extends RepositoryContext {
  /** Absent unless the Repository exists and is valid. */
  repo: RepositoryState | undefined;
}

export interface Owner {
  kind: ResourceKind;
  object: KubeObject;
}

/** A valid Repository during one decision. */
export class RepositoryState {
  readonly location: Location;
  /** The desired status: a copy, which the decision edits. */
  readonly status: RepositoryStatus;
  /** The versions of the spec and the Secret. */
  readonly input: string;
  /** The other Repositories at the same location. */
  siblings: RepositoryState[] = [];
  /** What holds up the next task, or how the current one is doing. */
  taskCondition?: Condition;
  /** The result of a retention that has just ended, by the name of the session that is to record it. */
  readonly retentions = new Map<string, RetentionResult>();
  passwordsEdited = false;

  constructor(
    readonly context: RepositoryContext,
    readonly repository: Repository,
    readonly spec: RepositorySpec,
    readonly passwords: Passwords,
    readonly image: string,
    private readonly locks: JobLocks,
  ) {
    this.location = locationOf(context.namespace, spec);
    this.status = { ...repository.status, passwordSecret: passwords.keptName };
    this.input = `${repository.metadata.generation}/${passwords.secret?.metadata.resourceVersion}`;
  }

  /** Whether the repository has opened with the Secret as it is now. */
  get opened(): boolean {
    const { wanted, working } = this.passwords;
    return this.status.verified === this.input && wanted !== undefined && wanted === working;
  }

  /** The other Repository that would be locked out if the earlier passwords were removed. */
  get dependent(): RepositoryState | undefined {
    const { slots, wanted } = this.passwords;
    const earlier = [...slots].filter(([slot]) => slot !== wanted).map(([, digest]) => digest);
    return this.siblings.find(({ passwords }) => earlier.includes(passwords.slots.get(passwords.working ?? "") ?? ""));
  }

  createJob(owner: Owner, request: JobRequest): void {
    const { spec, location, image, passwords, context: { namespace, result } } = this;
    const { name, work: { task } } = request;
    const distrusted = [this, ...this.siblings].flatMap(({ status }) => distrustedBy(task, status));
    const body = jobBody({ spec, location, image, passwordSecret: passwords.keptName, distrusted }, request);
    const metadata = { ...body.metadata, ownerReferences: ownedBy(owner.kind, owner.object) };
    const ref = refTo(owner.kind.kind, owner.object);
    const write = createWrite(JOB, { namespace, name }, { ...body, metadata });
    result.create(write, `runs restic (${task}) for ${describe(ref)}`, ref);
  }

  /** Ignores failures on an earlier version of the Secret or the spec. */
  failureOf(task: Task["task"]): Failure | undefined {
    return this.status.failures?.find((failure) => failure.task === task && failure.input === this.input);
  }

  /** Whether new sessions must wait so that overdue upkeep gets its lock. An orphaned pod would keep it out anyway. */
  needsGap(): boolean {
    const overdue = ({ status: { waitingSince } }: RepositoryState) =>
      waitingSince !== undefined && this.context.result.reached(Date.parse(waitingSince) + LONGEST_UPKEEP_WAIT);
    return [this, ...this.siblings].some(overdue) && !this.locks.hasOrphanAt(this.location.id);
  }

  /** Where and how a Job runs that mounts this claim, or why it cannot. */
  podFor(own?: PodSettings, claim?: string): Pick<JobRequest, "placement" | "settings"> | Condition {
    const placement = placementFor(this.context, [claim, this.spec.pvc?.name]);
    const settings = settingsFor(this.context, own);
    return "state" in placement ? placement : "state" in settings ? settings : { placement, settings };
  }

  /** Takes the lock for a Job, or says which Job it has to wait for. */
  lock(name: string, mode: LockMode, claim?: string): Condition | undefined {
    const { context, spec: { pvc }, location } = this;
    // Jobs on different nodes could not mount the Repository's PVC at once.
    const claims = [claim ?? [], pvc && !isShared(context, pvc.name) ? pvc.name : []].flat();
    return this.locks.acquire({ namespace: context.namespace, name, location: location.id, mode, claims });
  }

  /**
   * Makes at most one edit in a decision, since each is guarded by the Secret's resourceVersion. It is applied first.
   */
  editPasswords(edit: PasswordEdit): void {
    if (this.passwordsEdited) return;
    this.context.result.changes.unshift(passwordChange(this.repository, this.passwords, edit));
    this.passwordsEdited = true;
  }
}

/** A repository, and the slot of the password that opens it. */
export interface RepositoryAccess {
  repo: RepositoryState;
  password: string;
}

/** A session's access to its repository, or why it has none. A rotation holds up no session. */
export function accessFor({ name, repository, repo }: SessionContext): RepositoryAccess | Condition {
  const subject = `Repository ${name}`;
  if (!repository) return blocked("RepositoryNotFound", `${subject} does not exist; create it in this namespace`);
  if (!repo) return blocked("InvalidRepository", `${subject} is not valid: ${repository.problem}`);
  const { secret, working, error } = repo.passwords;
  if (secret && working !== undefined && repo.status.id !== undefined) return { repo, password: working };
  const pod = repo.podFor();
  const cause = error ?? repo.failureOf("open") ?? ("state" in pod && pod.state === "Blocked" ? pod : undefined);
  if (cause) return blocked(cause.reason ?? "", `${subject}: ${cause.message}`);
  return pending("RepositoryNotReady", `${subject} is being opened`);
}

/** As `accessFor`, for a backup. */
export function writeAccessFor(context: SessionContext): RepositoryAccess | Condition {
  if (!context.repo?.spec.readOnly) return accessFor(context);
  return blocked(
    "ReadOnly",
    `Repository ${context.name} is read-only; once no other cluster uses it, remove spec.readOnly`,
  );
}

/** Turns "not found" into Pending for a session younger than `APPLY_GRACE`, since the object may yet be applied. */
export function withGrace(condition: Condition, since: string, result: ResultBuilder): Condition {
  const mayYetCome = /(NotFound|Missing|NotAllowed)$/.test(condition.reason ?? "") &&
    !result.reached(Date.parse(since) + APPLY_GRACE);
  return mayYetCome ? { ...condition, state: "Pending" } : condition;
}
