import {
  DESTINATIONS,
  type InForce,
  type Message,
  type Notice,
  NOTIFICATION,
} from "../../api/annotations/notification.ts";
import { formatDuration } from "../../api/duration.ts";
import { CONFIG_MAP } from "../../api/kinds/core.ts";
import type { Destination } from "../../api/notifications.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import { holding, type Stored } from "../../model/notification/outbox.ts";
import type { Delivery } from "../../model/notification/send.ts";
import type { LastCall } from "../../runtime/reconciler.ts";
import { blocked, type Call, type Change, NOTHING, type Result } from "../../runtime/result.ts";

/** A message is tried for this long after its event, and then given up. */
export const LIFETIME = 72 * 3600_000;
/** A delivered "changed" message is kept this long, so that the source's other consumers do not send it again. */
const CHANGE_KEPT = 10 * 60_000;
const RECHECK_WHEN_FULL = 60_000;

export interface Posting {
  destination: string;
  notice: Notice;
}

export interface Attempt extends Stored {
  call: Call<Posting>;
  last?: LastCall<Delivery>;
}

export type Observed =
  | {
    is: "list";
    ref: Ref;
    object?: KubeObject;
    inForce?: InForce[];
    destinations: readonly Destination[];
    started: string;
  }
  | { is: "origin"; news: { at: Ref; message: Message; isFull: boolean }[] }
  | {
    is: "destination";
    name: string;
    /** False once the destination has been removed from the settings. */
    isKnown: boolean;
    /**
     * The object that gets the destination's conditions. On its Secret, a dead endpoint would block that Secret's
     * trace.
     */
    list: Ref;
    /** `isGone`: the record or session that the message is about no longer exists. */
    stored: (Stored & { isGone: boolean })[];
    attempts: Attempt[];
  };

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "list") return decideList(observed);
  if (observed.is === "destination") return decideDelivery(observed, now);
  const news = observed.news.filter(({ message }) => timeLeft(message, now) > 0);
  const delays = news.map(({ message, isFull }) =>
    isFull ? RECHECK_WHEN_FULL : Date.parse(message.notice.at) + patienceFor(message) - now
  );
  return {
    changes: news.filter((_, at) => (delays[at] ?? 0) <= 0).map(({ at, message }) => storing(at, undefined, message)),
    conditions: [],
    requeueAfter: Math.min(...delays.filter((left) => left > 0)),
  };
}

/** Delays a RotatingSecret's "stalled" message, since it is blocked for a moment if it is applied before its hooks. */
function patienceFor({ notice: { event, object } }: Message): number {
  return event === "stalled" && object.kind === ROTATING_SECRET.kind ? 2000 : -Infinity;
}

function timeLeft({ notice, delivered }: Message, now: number): number {
  if (delivered && notice.event === "changed") return Date.parse(delivered) + CHANGE_KEPT - now;
  return Date.parse(notice.at) + LIFETIME - now;
}

function decideList({ ref, object, inForce, destinations, started }: Observed & { is: "list" }): Result {
  const wanted = destinations.map(({ name, type, secret }): InForce => (
    { name, type, secret, since: inForce?.find((each) => each.name === name)?.since ?? started }
  ));
  const text = JSON.stringify({ v: 1, destinations: wanted });
  if (object?.metadata.annotations[DESTINATIONS] === text) return NOTHING;
  return {
    changes: [annotating(ref, object, DESTINATIONS, text, "the destinations of notifications")],
    conditions: [],
  };
}

function decideDelivery(
  { name, isKnown, list, stored, attempts }: Observed & { is: "destination" },
  now: number,
): Result {
  const failure = attempts.find(({ last }) => last?.output.failure)?.last?.output.failure;
  const message = `Cannot notify the destination ${name}, and keeps trying for ${formatDuration(LIFETIME)}. ${failure}`;
  const conditions = failure ? [{ object: list, ...blocked("NotificationFailed", message), warn: list }] : [];

  const sent = attempts.find(({ last }) => last && !last.output.failure);
  if (sent) {
    const delivered = { ...sent.message, delivered: new Date(now).toISOString() };
    return { changes: [storing(refTo(CONFIG_MAP.kind, sent.object), sent.object, delivered)], conditions };
  }
  const over = stored.filter(({ message, isGone }) =>
    !isKnown || timeLeft(message, now) <= 0 || (message.delivered && isGone)
  );
  const retryIn = ({ last }: Attempt) => last ? last.retryAfter - last.age : 0;
  const due = attempts.find((each) => retryIn(each) <= 0 && timeLeft(each.message, now) > 0);
  const times = [...attempts.map(retryIn), ...stored.map(({ message }) => timeLeft(message, now))];
  return {
    changes: [...due ? [posting(due)] : [], ...over.map(removing)],
    conditions,
    requeueAfter: Math.min(...times.filter((left) => left > 0)),
  };
}

function about({ notice: { event, object }, destination }: Message): string {
  return `the notification ${event} of ${describe(object)} for ${destination}`;
}

function posting({ object, message, call }: Attempt): Change {
  const ref = refTo(CONFIG_MAP.kind, object);
  return {
    action: "update",
    object: ref,
    detail: `posts ${about(message)}`,
    desiredHash: "post",
    writes: [],
    effect: call,
  };
}

function storing(ref: Ref, existing: KubeObject | undefined, message: Message): Change {
  const detail = `${about(message)} ${message.delivered ? "is delivered" : "waits"}`;
  return annotating(ref, existing, NOTIFICATION, JSON.stringify(message), detail);
}

function annotating(object: Ref, existing: KubeObject | undefined, key: string, text: string, detail: string): Change {
  const metadata = holding(key, text);
  const write = existing
    ? patchWrite(CONFIG_MAP, existing.metadata, { metadata })
    : createWrite(CONFIG_MAP, object, { metadata });
  return { action: "record", object, detail, desiredHash: text, writes: [write] };
}

function removing({ object, message }: Stored): Change {
  return {
    action: "delete",
    object: refTo(CONFIG_MAP.kind, object),
    detail: `${about(message)} ${message.delivered ? "is no longer kept" : "is given up"}`,
    desiredHash: "gone",
    writes: [{ verb: "delete", kind: CONFIG_MAP, preconditions: object.metadata }],
  };
}
