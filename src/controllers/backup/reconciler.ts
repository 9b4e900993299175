import { randomUUID } from "node:crypto";
import type { KubeObject } from "../../api/object.ts";
import { type NamespacedName, type Ref, refTo } from "../../api/ref.ts";
import { BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import type { Context, Reconciler, Requested, Watch } from "../../runtime/reconciler.ts";
import {
  blocked,
  type Change,
  type Condition,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { Caches } from "./caches.ts";
import { sessionWrite } from "./configuration.ts";
import { decide } from "./decide.ts";
import { Keys } from "./keys.ts";
import { publish, sessionsEnded } from "./metrics.ts";
import { backupJobName, nameFor, restoreJobName } from "./names.ts";
import { passwordChange } from "./passwords.ts";
import { podOf, runIn } from "./run.ts";
import { redactor, Secrets } from "./secrets.ts";
import type { Site } from "./world.ts";

type Read = Pick<Site, "name" | "repository" | "passwords" | "redact">;

/** Gathers all that lies at one of the `Keys` from the caches, for the decision. */
export class BackupReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #caches: Caches;
  readonly #keys: Keys;
  readonly #secrets: Secrets;
  readonly #triggeredAt = new Map<string, number>();
  readonly #confirmed = new WeakSet<KubeObject>();

  constructor(private readonly context: Context) {
    const caches = this.#caches = new Caches(context.informers);
    const { repositories, configurations } = caches;
    this.#keys = new Keys(caches);
    this.#secrets = new Secrets(caches.secrets, context.contents);
    publish({
      configurations: () => [...configurations.informer.store.all()],
      repositories: () => [...repositories.informer.store.all()],
    });
    this.watches = this.#keys.watches();
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const caches = this.#caches;
    const places = this.#keys.placesOf(key);
    if (places.length === 0) this.#triggeredAt.delete(key);
    if (!caches.hasSynced) return this.#stopped(places, pending("Syncing", "keywake is reading the cluster"));
    const unreadable = places.flatMap(({ namespace }) => caches.unreadableIn(namespace));
    if (unreadable.length > 0) {
      return this.#stopped(
        places,
        blocked("Forbidden", `keywake cannot read ${unreadable[0]}; its log names the rule`),
      );
    }
    for (const { namespace } of places) await this.#confirmEndings(namespace);

    const read: Read[] = [];
    for (const place of places) read.push(await this.#read(place));
    // From here to the decision nothing is awaited, so that it sees Jobs, pods and sessions at one moment.
    const triggeredAt = this.#triggeredAt.get(key) ?? 0;
    const plan = decide({
      sites: places.flatMap(({ namespace }, at) =>
        read[at] ? [{ ...caches.around(namespace), ...read[at], triggeredAt }] : []
      ),
      jobs: caches.jobs.at(key),
      pods: caches.pods.at(key),
      image: this.context.settings.resticImage,
      now: Date.now(),
    });
    const { changes, conditions, requeueAfter } = plan;
    for (const { site: { namespace, name, passwords }, edit } of plan.passwordEdits) {
      if (passwords === undefined) continue;
      const change = passwordChange(namespace, passwords, edit, await this.#secrets.values(passwords));
      changes.unshift({ ...change, warn: { kind: REPOSITORY.kind, namespace, name } });
    }
    return { changes, conditions, requeueAfter };
  }

  triggered(key: string): void {
    this.#triggeredAt.set(key, Date.now());
  }

  /** Triggers that come while a run is waiting for its turn share it: it is yet to read a single file. */
  async requested({ kind, namespace, name }: Ref): Promise<Requested | undefined> {
    const configuration = this.#caches.configurations.informer.get(namespace, name);
    if (kind !== BACKUP_CONFIGURATION.kind || configuration === undefined) return undefined;
    await this.#caches.sessions.informer.relist();
    const waiting = this.#caches.sessions.in(namespace).find(({ spec, status }) =>
      spec?.configuration === name && status.startTime === undefined
    );
    if (waiting) return { object: refTo(BACKUP_SESSION.kind, waiting) };
    const object = { kind: BACKUP_SESSION.kind, namespace, name: nameFor(name, "triggered", randomUUID()) };
    return { object, write: sessionWrite(configuration, object.name) };
  }

  applied({ object: { kind }, event }: Change): void {
    if (event && (kind === BACKUP_SESSION.kind || kind === RESTORE_SESSION.kind)) {
      sessionsEnded.inc({ kind, result: event.type === "Normal" ? "succeeded" : "failed" });
    }
  }

  async #read({ namespace, name }: NamespacedName): Promise<Read> {
    const repository = this.#caches.repositories.informer.get(namespace, name);
    const passwords = repository?.spec && await this.#secrets.passwords(repository, repository.spec);
    const hasFailure = this.#caches.pods.in(namespace).some(({ use }) => use?.ending?.exitCode);
    const values = passwords && hasFailure ? await this.#secrets.values(passwords) : undefined;
    const withheld = () => "(withheld, as the Secret's values could not be taken out)";
    const redact = values ? redactor([values.secret, values.kept].flatMap((data) => Object.values(data))) : withheld;
    return { name, repository, passwords, redact };
  }

  /** The caches of different kinds are not in step. A live read comes before a Job or its pod is taken to be gone. */
  async #confirmEndings(namespace: string): Promise<void> {
    const { jobs, pods } = this.#caches;
    const around = this.#caches.around(namespace);
    const running = [
      ...around.sessions.flatMap((session) =>
        (session.status.volumes ?? []).filter(({ phase }) => phase === "Running")
          .map(({ claim }) => backupJobName(session, claim))
      ),
      ...around.restores.filter(({ status }) => status.phase === "Running").map(restoreJobName),
    ];
    const missing = running.filter((name) => runIn(around, name).job === undefined);
    await Promise.all(missing.map((name) => jobs.informer.refresh(namespace, name)));
    const unexplained = around.jobs.filter((job) =>
      (job.complete || job.failure !== undefined) && !this.#confirmed.has(job) &&
      podOf(runIn(around, job.metadata.name))?.use?.ending === undefined
    );
    if (missing.length + unexplained.length > 0) await pods.informer.relist();
    for (const job of unexplained) this.#confirmed.add(job);
  }

  /** Nothing is done, and all that a trace could reach says why. */
  #stopped(places: NamespacedName[], condition: Condition): Result {
    const { repositories, sessions, restores } = this.#caches;
    const conditions = places.flatMap(({ namespace, name }): ObjectCondition[] => {
      const secret = repositories.informer.get(namespace, name)?.spec?.secretRef.name;
      const object = { kind: REPOSITORY.kind, namespace, name };
      return [
        ...secret ? [{ object, source: { kind: "Secret", namespace, name: secret } }] : [],
        ...sessions.in(namespace).map((each) => ({ object: refTo(BACKUP_SESSION.kind, each) })),
        ...restores.in(namespace).map((each) => ({ object: refTo(RESTORE_SESSION.kind, each) })),
      ].map((link) => ({ ...link, ...condition, warn: condition.state === "Blocked" && secret ? object : undefined }));
    });
    return { changes: [], conditions };
  }
}
