import { CLAIM, SECRET } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { POD, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { BACKED_UP_WORKLOADS, BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Repository } from "../../api/resources/repository.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { locationOf } from "./location.ts";
import { GROUP_LABEL } from "./names.ts";
import type { NamespaceObjects } from "./observed.ts";

/** Indexes a cache by namespace and by location group. */
function indexed<T extends KubeObject>(
  informer: Informer<T>,
  isRelevant: (object: T) => boolean = () => true,
  groupOf: (object: T) => string | undefined = ({ metadata }) => metadata.labels[GROUP_LABEL],
) {
  const lookup = informer.store.index((object) =>
    isRelevant(object) ? [object.metadata.namespace, `/${groupOf(object) ?? ""}`] : []
  );
  return { informer, in: lookup, at: (group: string) => lookup(`/${group}`) };
}

export function groupOf({ metadata, spec }: Repository): string | undefined {
  return spec && locationOf(metadata.namespace, spec).group;
}

export class Caches {
  readonly repositories;
  readonly configurations;
  readonly sessions;
  readonly restores;
  readonly pvcs;
  readonly pods;
  readonly jobs;
  readonly secrets;
  readonly workloads;
  /** The caches of other kinds than keywake's own. */
  readonly #others: Pick<Informer, "kind" | "hasSynced" | "inScope">[];

  constructor(informers: Informers) {
    this.repositories = indexed(informers.of(REPOSITORY), undefined, groupOf);
    this.configurations = indexed(informers.of(BACKUP_CONFIGURATION));
    this.sessions = indexed(informers.of(BACKUP_SESSION));
    this.restores = indexed(informers.of(RESTORE_SESSION));
    this.pvcs = indexed(informers.of(CLAIM));
    this.pods = indexed(informers.of(POD), ({ use }) => use !== undefined);
    this.jobs = indexed(informers.of(JOB), ({ metadata }) => RESTIC_JOB_LABEL in metadata.labels);
    this.secrets = informers.of(SECRET);
    this.workloads = BACKED_UP_WORKLOADS.map((kind) => informers.of(kind));
    this.#others = [this.pvcs.informer, this.pods.informer, this.jobs.informer, this.secrets, ...this.workloads];
  }

  get hasSynced(): boolean {
    return this.#others.every(({ hasSynced }) => hasSynced);
  }

  /** The kinds that keywake may not read in the namespace, where an empty cache therefore proves nothing. */
  unreadableIn(namespace: string): string[] {
    return this.#others.filter((each) => each.kind.version && !each.inScope(namespace)).map(({ kind }) => kind.plural);
  }

  objectsIn(namespace: string): NamespaceObjects {
    const configurations = this.configurations.in(namespace);
    const workloads = configurations.flatMap(({ spec }) => spec?.target ?? []).map(({ kind, name }) =>
      [`${kind}/${name}`, this.workloads.find((each) => each.kind.kind === kind)?.get(namespace, name)] as const
    );
    return {
      configurations,
      sessions: this.sessions.in(namespace),
      restores: this.restores.in(namespace),
      pvcs: this.pvcs.in(namespace),
      pods: this.pods.in(namespace),
      jobs: this.jobs.in(namespace),
      workloads: new Map(workloads),
    };
  }
}
