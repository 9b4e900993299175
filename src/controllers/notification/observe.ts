import type { Message, Notice } from "../../api/annotations/notification.ts";
import { ROTATION } from "../../api/annotations/rotation.ts";
import { ALERT_HOOK, hookNamed } from "../../api/hooks.ts";
import { CONFIG_MAP, SECRET } from "../../api/kinds/core.ts";
import { workloadKindsOf } from "../../api/kinds/declared.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { type Destination, type EventName, wants } from "../../api/notifications.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo, sameRef } from "../../api/ref.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import { RESTORE_SESSION, type RestoreSession } from "../../api/resources/restore_session.ts";
import { ROTATING_SECRET, type RotatingSecret } from "../../api/resources/rotating_secret.ts";
import { counter } from "../../metrics.ts";
import { DigestKey, Keyring } from "../../model/keyring.ts";
import { MOST_WAITING, Outbox } from "../../model/notification/outbox.ts";
import { type Delivery, send, sendToHook } from "../../model/notification/send.ts";
import { rotatedOf } from "../../model/rotating/store.ts";
import { recordsOf } from "../../model/rotation/records.ts";
import { missingSecret } from "../../model/secret_text.ts";
import { perObject } from "../../per_object.ts";
import { type Context, type Prober, type Reconciler, type View, type Watch, watch } from "../../runtime/reconciler.ts";
import { alertOf, mayHaveAlert } from "./alerts.ts";
import { type Attempt, decide, type Observed, type Posting } from "./decide.ts";
import { noticesOfRotatingSecret, noticesOfRotation, noticesOfSession } from "./notices.ts";

const LIST_KEY = "destinations";
const DELIVER = "deliver ";
const CLOCK_SKEW = 5 * 60_000;

const posts = counter("notifications_total", "Attempts to deliver a notification.", ["destination", "result"]);

/** A queue key is the list of destinations, a record or resource that may have news, or one destination's messages. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, settings: { destinations = [] }, informers, clock } = context;
  const [outbox, keyring, records] = [new Outbox(context), new Keyring(context), recordsOf(context)];
  const secrets = informers.reachingOwn(SECRET);
  const sessions = (settings.controllers.includes("backup") ? [BACKUP_SESSION, RESTORE_SESSION] : [])
    .map((kind) => informers.of<BackupSession | RestoreSession>(kind));
  const rotating = settings.controllers.includes("rotating-secret") ? [informers.of(ROTATING_SECRET)] : [];
  const alerts = hookNamed(settings, ALERT_HOOK) && settings.controllers.includes("workload");
  const workloads = (alerts ? [...workloadKindsOf(settings), CRON_JOB] : []).map((kind) =>
    informers.of<KubeObject>(kind)
  );
  const started = new Date(clock.now()).toISOString();

  const secretOf = ({ secret }: Destination): Ref => ({ ...outbox.listRef, kind: SECRET.kind, name: secret });
  const cacheOf = ({ kind }: Ref) =>
    [...sessions, ...rotating, ...workloads].find((each) => each.kind.kind === kind) ?? outbox.informer;

  async function noticesOf(ref: Ref, object: KubeObject): Promise<Notice[]> {
    if (ref.kind === ROTATING_SECRET.kind) return noticesOfRotatingSecret(ref, object as RotatingSecret);
    if (ref.kind !== CONFIG_MAP.kind) return noticesOfSession(ref, object as BackupSession | RestoreSession);
    const [claim, key] = [records.claimOf(object), await keyring.key()];
    const isSealed = claim && key instanceof DigestKey && records.of(claim.source, key).includes(claim);
    const source = claim && informers.find(refOf(claim.source));
    return isSealed ? noticesOfRotation(claim, object.metadata.uid, source && rotatedOf(source)?.name) : [];
  }

  async function observeOrigin(ref: Ref): Promise<Observed | undefined> {
    const object = cacheOf(ref).get(ref.namespace, ref.name);
    if (object === undefined) return undefined;
    const origin = { ...ref, uid: object.metadata.uid };
    const newsOf = (destination: string, notice: Notice) => {
      const at = outbox.refOf(destination, notice.id);
      if (outbox.find(at)) return [];
      const isFull = outbox.waitingFor(destination).length >= MOST_WAITING;
      return [{ at, isFull, message: { v: 1, destination, notice, origin } satisfies Message }];
    };
    if (workloads.some(({ kind }) => kind.kind === ref.kind)) {
      const alert = alertOf(ref, object);
      // Ignore a time in the future. The workload's owner has forged it, and its message would never expire.
      const isPast = alert && Date.parse(alert.at) < clock.now() + CLOCK_SKEW;
      return { is: "origin", news: isPast ? newsOf(ALERT_HOOK, alert) : [] };
    }
    const news = (await noticesOf(ref, object)).flatMap((notice) =>
      destinations.flatMap((destination) => {
        const { name } = destination;
        // A session's times are whole seconds.
        const since = Date.parse(outbox.inForce?.find((each) => each.name === name)?.since ?? started) - 1000;
        const isWanted = wants(destination, notice.event as EventName, notice.object.namespace);
        return isWanted && Date.parse(notice.at) >= since ? newsOf(name, notice) : [];
      })
    );
    return { is: "origin", news };
  }

  const lastAlertOf = perObject((workload: KubeObject) => alertOf(refTo("", workload), workload)?.id);

  /**
   * Whether the message's origin is gone, so that it cannot be created again. A "changed" message expires by age
   * instead.
   */
  function isGone({ origin, notice }: Message): boolean {
    const cache = cacheOf(origin);
    if (notice.event === "changed" || !cache.inScope(origin.namespace)) return false;
    const object = cache.get(origin.namespace, origin.name);
    if (object?.metadata.uid !== origin.uid) return true;
    return notice.event === "restarted" && lastAlertOf(object) !== notice.id;
  }

  async function deliver({ destination: name, notice }: Posting, signal: AbortSignal): Promise<Delivery> {
    const hook = hookNamed(settings, name);
    if (hook) return await sendToHook(hook, notice, signal);
    const destination = destinations.find((each) => each.name === name) as Destination;
    const secret = secretOf(destination);
    const object = secrets.get(secret.namespace, secret.name);
    const data = object && (await context.contents.values(SECRET, object)).data;
    return data
      ? await send({ type: destination.type, secret, data }, notice, clock.now(), signal)
      : { failure: missingSecret(secret).message };
  }

  function observeDestination(name: string, view: View): Observed {
    const destination = destinations.find((each) => each.name === name);
    const secret = destination && secrets.get(settings.systemNamespace, destination.secret);
    const inputVersion = `${secret?.metadata.uid} ${secret?.metadata.resourceVersion}`;
    const isKnown = Boolean(destination ?? hookNamed(settings, name));
    const stored = outbox.for(name).map((each) => ({ ...each, isGone: isGone(each.message) }));
    // In order, but one message that the endpoint refuses does not hold up the next.
    const attempts: Attempt[] = [];
    for (const { object, message } of isKnown ? outbox.waitingFor(name) : []) {
      const call = { name: object.metadata.uid, inputVersion, input: { destination: name, notice: message.notice } };
      const { last } = view.lastCall<Delivery>(call.name, inputVersion);
      attempts.push({ object, message, call, last });
      if (!last?.output.isRefused) break;
    }
    return { is: "destination", name, isKnown, list: outbox.listRef, stored, attempts };
  }

  const prober: Prober<Posting> = {
    longestRetry: 60_000,
    async call(posting, signal) {
      const output = await deliver(posting, signal);
      posts.inc({ destination: posting.destination, result: output.failure ? "failed" : "delivered" });
      return { output, failed: output.failure !== undefined };
    },
  };

  const keysOfOrigin = (kind: string, object: KubeObject) => [
    keyOf(refTo(kind, object)),
    ...outbox.of(object.metadata.uid).map(({ message }) => DELIVER + message.destination),
  ];
  const watches: Watch[] = [
    watch({
      informer: outbox.informer,
      required: true,
      keys(object) {
        if (object.metadata.namespace !== settings.systemNamespace) return [];
        if (sameRef(refTo(CONFIG_MAP.kind, object), outbox.listRef)) return [LIST_KEY];
        const message = outbox.messageIn(object);
        if (message) return [DELIVER + message.destination];
        return ROTATION in object.metadata.annotations ? keysOfOrigin(CONFIG_MAP.kind, object) : [];
      },
    }),
    watch({
      informer: secrets,
      keys: (secret) =>
        destinations.filter((each) => sameRef(secretOf(each), refTo(SECRET.kind, secret)))
          .map(({ name }) => DELIVER + name),
    }),
    ...rotating.map((informer) => watch({ informer, keys: (each) => keysOfOrigin(informer.kind.kind, each) })),
    ...workloads.map((informer) =>
      watch({ informer, keys: (each) => mayHaveAlert(each) ? keysOfOrigin(informer.kind.kind, each) : [] })
    ),
    ...sessions.map((informer) =>
      watch({ informer, keys: (each) => each.status.phase === "Failed" ? keysOfOrigin(informer.kind.kind, each) : [] })
    ),
  ];

  return {
    watches,
    staticKeys: [LIST_KEY],
    observe(key, view) {
      if (key.startsWith(DELIVER)) return observeDestination(key.slice(DELIVER.length), view);
      if (key !== LIST_KEY) return observeOrigin(refOf(key));
      return { is: "list", ref: outbox.listRef, object: outbox.list, inForce: outbox.inForce, destinations, started };
    },
    decide,
    prober,
  };
}
