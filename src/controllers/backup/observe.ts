import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { EVENT, SECRET } from "../../api/kinds/core.ts";
import { type NamespacedName, refTo } from "../../api/ref.ts";
import { BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import { ignoring } from "../../kube/errors.ts";
import { nameFor, RETRY_OF_ANNOTATION } from "../../model/backup/names.ts";
import { redactedErrors } from "../../model/backup/report.ts";
import { lacksPod } from "../../model/backup/run.ts";
import type { Context, Reconciler } from "../../runtime/reconciler.ts";
import { backupCaches, objectsIn, repositoriesAt, watchesOf } from "./caches.ts";
import { sessionWrite } from "./configuration.ts";
import { decide } from "./decide.ts";
import { publish, sessionsEnded } from "./metrics.ts";
import type { Observed } from "./observed.ts";
import { digestsOf, keptNameOf, passwordsOf, valuesOf } from "./passwords.ts";

const EventSchema = v.object({ message: v.string() });

export function reconciler(
  { informers, contents, settings, clock, dryRun, failedWrites }: Context,
): Reconciler<Observed> {
  const caches = backupCaches(informers);
  const { pvcs, pods, jobs, secrets, workloads } = caches;
  const others = [pvcs.informer, pods.informer, jobs.informer, secrets, ...workloads];
  const digestsIn = contents.deriving(SECRET, ({ data }) => digestsOf(data));
  if (!dryRun) publish(caches, clock);

  async function digested(namespace: string, name: string) {
    const object = secrets.get(namespace, name);
    return { name, object, digests: object && await digestsIn(object) };
  }

  /** Only an Event says why a Job has no pod. Without the right to list those, the message stays general. */
  async function refusalsIn(namespace: string): Promise<Map<string, string>> {
    const refusals = new Map<string, string>();
    for (const job of jobs.in(namespace).filter((each) => lacksPod(each, pods.in(namespace), clock.now()))) {
      const selector = `involvedObject.uid=${job.metadata.uid},reason=FailedCreate`;
      const event = (await informers.listUncached(EVENT, namespace, selector).catch(ignoring(403)))?.[0];
      if (v.is(EventSchema, event)) refusals.set(job.metadata.uid, event.message);
    }
    return refusals;
  }

  /** The Secrets' values are fetched only if a pod has failed, to be removed from restic's errors. */
  async function readRepository({ namespace, name }: NamespacedName, withSecrets: boolean) {
    const repository = caches.repositories.informer.get(namespace, name);
    if (!withSecrets || !repository?.spec) return { namespace, name, repository };
    const passwords = passwordsOf(
      await digested(namespace, repository.spec.secretRef.name),
      await digested(namespace, keptNameOf(repository, repository.spec)),
    );
    const hasFailure = pods.in(namespace).some(({ use }) => use?.ending?.exitCode);
    const values = hasFailure ? await valuesOf(passwords, contents) : undefined;
    return { namespace, name, repository, passwords, values, refusals: await refusalsIn(namespace) };
  }

  return {
    watches: watchesOf(caches),

    async observe(key, view) {
      // A namespace that is over its memory limit must not hold up others that name the same location.
      const names = repositoriesAt(caches, key).filter(({ namespace }) => !informers.quota.exceeded.has(namespace));
      if (names.length === 0) return undefined;
      const triggeredAt = view.triggeredAt();
      const synced = others.every(({ hasSynced }) => hasSynced);
      // Where keywake may not read a kind, an empty cache proves nothing.
      const [unreadable] = names.flatMap(({ namespace }) =>
        others.filter((each) => each.kind.version && !each.inScope(namespace)).map(({ kind }) => kind.plural)
      );
      const read: Awaited<ReturnType<typeof readRepository>>[] = [];
      for (const name of names) read.push(await readRepository(name, synced && unreadable === undefined));
      // Nothing is awaited from here on, so that Jobs, pods and sessions are seen at one moment.
      const repositories = read.map(({ values, ...repository }) => {
        const objects = objectsIn(caches, repository.namespace);
        const errors = values && redactedErrors(objects.pods, [values.secret, values.kept]);
        return { ...repository, ...objects, errors, triggeredAt, failedWrites: failedWrites(key) };
      });
      return { synced, unreadable, repositories, jobs: jobs.at(key), pods: pods.at(key), image: settings.resticImage };
    },

    decide,

    /** Triggers share a session that has not started yet, since that session will still read every file. */
    async requested({ kind, namespace, name }) {
      const configuration = caches.configurations.informer.get(namespace, name);
      if (kind !== BACKUP_CONFIGURATION.kind || configuration === undefined) return undefined;
      await caches.sessions.informer.relist();
      const waiting = caches.sessions.in(namespace).find(({ metadata, spec, status }) =>
        spec?.configuration === name && status.startTime === undefined && !(RETRY_OF_ANNOTATION in metadata.annotations)
      );
      if (waiting) return { object: refTo(BACKUP_SESSION.kind, waiting) };
      const object = { kind: BACKUP_SESSION.kind, namespace, name: nameFor(name, "triggered", randomUUID()) };
      return { object, write: sessionWrite(configuration, object.name) };
    },

    applied({ object: { kind }, event }) {
      if (event && (kind === BACKUP_SESSION.kind || kind === RESTORE_SESSION.kind)) {
        sessionsEnded.inc({ kind, result: event.type === "Normal" ? "succeeded" : "failed" });
      }
    },
  };
}
