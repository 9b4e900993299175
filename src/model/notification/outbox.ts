import { createHash } from "node:crypto";
import * as v from "valibot";
import {
  DESTINATIONS_NAME,
  destinationsIn,
  type InForce,
  type Message,
  NOTIFICATION,
  NOTIFICATION_FIELDS,
} from "../../api/annotations/notification.ts";
import { CONFIG_MAP } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { createWrite, type Write } from "../../kube/api.ts";
import { perObject } from "../../per_object.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import type { Caches } from "../../runtime/reconciler.ts";

/**
 * The most undelivered messages for one destination. Further ones are created later, if their record or session
 * remains.
 */
export const MOST_WAITING = 1000;

/** The id depends only on the object and the event, so each event is sent once. */
export function noticeId(uid: string, what: string): string {
  return `msg_${createHash("sha256").update(`${uid} ${what}`).digest("hex").slice(0, 24)}`;
}

/** The labels and annotations with which an outbox ConfigMap stores this text. */
export function holding(key: string, text: string) {
  return { labels: { [NOTIFICATION]: "v1" }, annotations: { [key]: text } };
}

export interface Stored {
  object: KubeObject;
  message: Message;
}

/** Pending and delivered messages. Each is a ConfigMap in keywake's namespace, so a new leader can take over. */
export class Outbox {
  readonly informer: Informer;
  /** The ConfigMap that lists the destinations in force. */
  readonly listRef: Ref;
  readonly #by: Index<KubeObject>;

  readonly messageIn = perObject(({ metadata: { namespace, annotations } }: KubeObject): Message | undefined => {
    const result = v.safeParse(NOTIFICATION_FIELDS.notification, annotations[NOTIFICATION]);
    return result.success && namespace === this.listRef.namespace ? result.output : undefined;
  });

  constructor({ informers, settings }: Caches) {
    this.listRef = { kind: CONFIG_MAP.kind, namespace: settings.systemNamespace, name: DESTINATIONS_NAME };
    this.informer = informers.reachingOwn(CONFIG_MAP);
    this.#by = this.informer.store.index((object) => {
      const message = NOTIFICATION in object.metadata.annotations ? this.messageIn(object) : undefined;
      if (message === undefined) return [];
      const { destination, origin, delivered } = message;
      return [`for ${destination}`, `of ${origin.uid}`, ...delivered ? [] : [`waiting for ${destination}`]];
    });
  }

  static creating(ref: Ref, message: Message): Write {
    return createWrite(CONFIG_MAP, ref, { metadata: holding(NOTIFICATION, JSON.stringify(message)) });
  }

  get list(): KubeObject | undefined {
    return this.find(this.listRef);
  }

  get inForce(): InForce[] | undefined {
    return destinationsIn(this.list?.metadata.annotations);
  }

  find({ namespace, name }: Ref): KubeObject | undefined {
    return this.informer.get(namespace, name);
  }

  refOf(destination: string, id: string): Ref {
    const hash = createHash("sha256").update(`${destination} ${id}`).digest("hex").slice(0, 20);
    return { ...this.listRef, name: `notification-${hash}` };
  }

  for(destination: string): Stored[] {
    return this.#stored(`for ${destination}`);
  }

  /** The undelivered messages for a destination, oldest first. */
  waitingFor(destination: string): Stored[] {
    return this.#stored(`waiting for ${destination}`)
      .sort((a, b) => Date.parse(a.message.notice.at) - Date.parse(b.message.notice.at));
  }

  /** The messages about the rotation record or session with this UID. */
  of(uid: string): Stored[] {
    return this.#stored(`of ${uid}`);
  }

  #stored(value: string): Stored[] {
    return this.#by(value).map((object) => ({ object, message: this.messageIn(object) as Message }));
  }
}
