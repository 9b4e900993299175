import { SECRET } from "../../api/kinds/core.ts";
import { JOB, type Job } from "../../api/kinds/jobs.ts";
import { CLAIM, type Claim } from "../../api/kinds/claim.ts";
import { POD, type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import type { KubeObject } from "../../api/object.ts";
import {
  BACKED_UP_WORKLOADS,
  BACKUP_CONFIGURATION,
  type BackupConfiguration,
} from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Repository } from "../../api/resources/repository.ts";
import { RESTORE_SESSION, type RestoreSession } from "../../api/resources/restore_session.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { locationOf } from "./location.ts";
import { GROUP_LABEL } from "./traffic.ts";
import type { Surroundings } from "./world.ts";

/** A cache whose objects can be found by namespace and, if they have one, by their group of locations. */
class Indexed<T extends KubeObject> {
  readonly #lookup: Index<T>;

  constructor(
    readonly informer: Informer<T>,
    concerns: (object: T) => boolean = () => true,
    groupOf: (object: T) => string | undefined = ({ metadata }) => metadata.labels[GROUP_LABEL],
  ) {
    this.#lookup = informer.store.index((object) =>
      concerns(object) ? [object.metadata.namespace, `/${groupOf(object) ?? ""}`] : []
    );
  }

  in(namespace: string): T[] {
    return this.#lookup(namespace);
  }

  at(group: string): T[] {
    return this.#lookup(`/${group}`);
  }
}

export function groupOf({ metadata, spec }: Repository): string | undefined {
  return spec && locationOf(metadata.namespace, spec).group;
}

/** The caches of other kinds than keywake's own are large, so they run only while there is a backup resource. */
export class Caches {
  readonly repositories: Indexed<Repository>;
  readonly configurations: Indexed<BackupConfiguration>;
  readonly sessions: Indexed<BackupSession>;
  readonly restores: Indexed<RestoreSession>;
  readonly claims: Indexed<Claim>;
  readonly pods: Indexed<Pod>;
  readonly jobs: Indexed<Job>;
  readonly secrets: Informer;
  readonly workloads: Informer<Workload>[];

  constructor(informers: Informers) {
    this.repositories = new Indexed(informers.of(REPOSITORY), undefined, groupOf);
    this.configurations = new Indexed(informers.of(BACKUP_CONFIGURATION));
    this.sessions = new Indexed(informers.of(BACKUP_SESSION));
    this.restores = new Indexed(informers.of(RESTORE_SESSION));
    this.claims = new Indexed(informers.of(CLAIM));
    this.pods = new Indexed(informers.of(POD), ({ use }) => use !== undefined);
    this.jobs = new Indexed(informers.of(JOB), ({ metadata }) => RESTIC_JOB_LABEL in metadata.labels);
    this.secrets = informers.of(SECRET);
    this.workloads = BACKED_UP_WORKLOADS.map((kind) => informers.of(kind));
  }

  get inUse(): boolean {
    return [this.repositories, this.configurations, this.sessions, this.restores].some((each) =>
      !each.informer.store.isEmpty
    );
  }

  get #large(): Pick<Informer, "kind" | "hasSynced" | "inScope">[] {
    return [this.claims.informer, this.pods.informer, this.jobs.informer, this.secrets, ...this.workloads];
  }

  get hasSynced(): boolean {
    return this.#large.every(({ hasSynced }) => hasSynced);
  }

  /** The kinds that keywake may not read there. Nothing can be concluded from their absence. */
  unreadableIn(namespace: string): string[] {
    return this.#large.filter((each) => each.kind.version && !each.inScope(namespace)).map(({ kind }) => kind.plural);
  }

  around(namespace: string): Surroundings {
    return {
      namespace,
      configurations: this.configurations.in(namespace),
      sessions: this.sessions.in(namespace),
      restores: this.restores.in(namespace),
      claims: this.claims.in(namespace),
      pods: this.pods.in(namespace),
      jobs: this.jobs.in(namespace),
      workload: (kind, name) => this.workloads.find((each) => each.kind.kind === kind)?.get(namespace, name),
    };
  }
}
