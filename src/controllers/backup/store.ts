import type { Failure, Repository, RepositorySpec, RepositoryStatus, Task } from "../../api/resources/repository.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { Work } from "./command.ts";
import { including, isRegistered } from "./ledger.ts";
import { type Location, locationOf } from "./location.ts";
import { isBackupJob } from "./names.ts";
import type { Passwords } from "./passwords.ts";
import { isShared, place } from "./placement.ts";
import type { Plan } from "./plan.ts";
import type { Mode, Traffic } from "./traffic.ts";
import type { Site } from "./world.ts";

/** How long a session waits for an object that manifests applied together may not have made yet. */
const APPLY_GRACE = 60_000;

/** As long as a run may take by default, so that one long run holds up no other. */
const PATIENCE = 6 * 3600_000;

/** A valid Repository during one decision. */
export class Store {
  readonly location: Location;
  /** The status that it should have, which the decision edits. */
  readonly status: RepositoryStatus;
  /** The versions of all that opening it depends on. */
  readonly input: string;
  /** The other Repositories at its location. */
  siblings: Store[] = [];

  constructor(
    readonly site: Site,
    readonly repository: Repository,
    readonly spec: RepositorySpec,
    readonly passwords: Passwords,
    readonly image: string,
    private readonly traffic: Traffic,
  ) {
    this.location = locationOf(site.namespace, spec);
    this.status = { ...repository.status, passwordSecret: passwords.keptName };
    this.input = `${repository.metadata.generation}/${passwords.secret?.metadata.resourceVersion}`;
  }

  /** Whether it has opened with the Secret as it is now. */
  get opened(): boolean {
    const { wanted, working } = this.passwords;
    return this.status.verified === this.input && wanted !== undefined && wanted === working;
  }

  /** The other Repository that would be locked out if the earlier passwords were removed. */
  get dependent(): Store | undefined {
    const { slots, wanted } = this.passwords;
    const earlier = [...slots].filter(([slot]) => slot !== wanted).map(([, digest]) => digest);
    return this.siblings.find(({ passwords }) => earlier.includes(passwords.slots.get(passwords.working ?? "") ?? ""));
  }

  /** The Jobs whose snapshots a task must not trust. `tidy` removes them, so it gets only those that have failed. */
  distrustedBy(task: Work["task"]): string[] {
    return [this, ...this.siblings]
      .flatMap(({ status: { running = [], discard = [] } }) => task === "tidy" ? discard : [...running, ...discard])
      .filter(isBackupJob);
  }

  /** A failure on another Secret or spec says nothing about these. */
  failureOf(task: Task["task"]): Failure | undefined {
    return this.status.failures?.find((failure) => failure.task === task && failure.input === this.input);
  }

  /** The password for a backup or a restore, or why there is none. A rotation holds neither up. */
  access(): string | Condition {
    const { secret, working, problem } = this.passwords;
    if (secret && working !== undefined && this.status.id !== undefined) return working;
    const placement = place(this.site, [this.spec.pvc?.name]);
    const cause = problem ?? this.failureOf("open") ?? ("state" in placement ? placement : undefined);
    const subject = `Repository ${this.site.name}`;
    return cause
      ? blocked(cause.reason ?? "", `${subject}: ${cause.message}`)
      : pending("RepositoryNotReady", `${subject} is being opened`);
  }

  /** Whether upkeep has waited so long for a gap between runs that no more may begin, and that would make one. */
  needsGap(plan: Plan): boolean {
    const overdue = ({ status: { waitingSince } }: Store) =>
      waitingSince !== undefined && plan.reached(Date.parse(waitingSince) + PATIENCE);
    return [this, ...this.siblings].some(overdue) && !this.traffic.hasStrayAt(this.location.id);
  }

  /** Lets a Job in, or says which it has to wait for. */
  enter(name: string, mode: Mode, claim?: string): Condition | undefined {
    const { site, spec: { pvc }, location } = this;
    // Jobs on different nodes could not mount it at once.
    const claims = [claim ?? [], pvc && !isShared(site, pvc.name) ? pvc.name : []].flat();
    return this.traffic.enter({ namespace: site.namespace, name, location: location.id, mode, claims });
  }

  /**
   * A session's Job is written down before it is created, so that nothing trusts what it leaves, whoever deletes it
   * and whenever. Says whether that is stored, so that the Job may be created.
   */
  register(job: string): boolean {
    this.status.running = including(this.status.running, job);
    return isRegistered(this.site, job);
  }
}

/** The password for a session, or why it has none. `Blocked` fails the session. */
export function accessFor(site: Site, store: Store | undefined, since: string, plan: Plan): string | Condition {
  const { name, repository } = site;
  const access = store?.access() ??
    (repository
      ? blocked("InvalidRepository", `Repository ${name} is not valid: ${repository.problem}`)
      : blocked("RepositoryNotFound", `Repository ${name} does not exist; create it in this namespace`));
  return typeof access === "string" ? access : withGrace(access, since, plan);
}

export function withGrace(condition: Condition, since: string, plan: Plan): Condition {
  const mayYetCome = /(NotFound|Missing)$/.test(condition.reason ?? "") &&
    !plan.reached(Date.parse(since) + APPLY_GRACE);
  return mayYetCome ? { ...condition, state: "Pending" } : condition;
}
