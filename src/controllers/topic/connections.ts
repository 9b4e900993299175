import type { BucketTopic } from "../../api/resources/bucket_topic.ts";
import { listSome, quote } from "../../api/text.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { REATTACHING } from "./attachments.ts";
import { brokerIn, type Listing, type Usage } from "./gateway/topic.ts";
import { storeNameOf } from "./resources.ts";

// A radosgw has one connection to an AMQP broker. The first event opens it, with the login and exchange of its topic,
// and the events of every other topic then use it too.

export const SHARED = "ConnectionShared";

/** A login and exchange that may have opened a connection, and when the gateway last had them. */
export interface Sighting {
  usage: Usage;
  at: number;
}

/** Equal for the BucketTopics of one store that name one AMQP broker. */
export function connectionOf(topic: BucketTopic): string[] {
  const broker = brokerIn(topic.spec?.endpoint.amqp?.uri.trim() ?? "");
  return broker === undefined ? [] : [`${storeNameOf(topic)} ${broker}`];
}

/** Whether the events of `own` would leave with another login or exchange, had `other` opened the connection. */
export function displaces(other: Usage | undefined, own: Usage | undefined, { showsAttachments }: Listing): boolean {
  if (own?.broker === undefined || other?.broker !== own.broker || other.digest === own.digest) return false;
  // A newer gateway has a connection for each exchange.
  return showsAttachments === true || other.exchange === own.exchange;
}

/**
 * Everything that can send events: each bucket's copy of a topic, and each topic too if the gateway may hide the
 * copies.
 */
function* sendersIn({ topics, attachments, showsAttachments }: Listing): Generator<[string, Usage | undefined]> {
  for (const [name, copies] of attachments ?? []) for (const { usage } of copies) yield [name, usage];
  if (showsAttachments) return;
  for (const [name, { usage, arn }] of topics) if (arn?.endsWith(`:${name}`)) yield [name, usage];
}

/** The gateway's other topics that could open this one's connection with another login or exchange. */
export function sharersOf(name: string, usage: Usage | undefined, listing: Listing): string[] {
  if (usage?.broker === undefined) return [];
  const senders = [...sendersIn(listing)].filter(([other, theirs]) =>
    other !== name && displaces(theirs, usage, listing)
  );
  return [...new Set(senders.map(([other]) => other))].sort();
}

/**
 * The condition while other topics share the connection, when a restart would not help. Those in `following` are about
 * to get this topic's login.
 */
export function sharing(sharers: string[], following: string[]): Condition | undefined {
  if (sharers.length === 0) return undefined;
  const list = (names: string[]) => listSome(names.map((name) => quote(name)));
  const others = sharers.filter((name) => !following.includes(name));
  if (others.length === 0) return pending(REATTACHING, `It waits for the other topics on its broker: ${list(sharers)}`);
  return blocked(
    SHARED,
    `The gateway has one connection to this broker and vhost, and these topics may open it with another login or ` +
      `exchange: ${list(others)}; give them all the same, or another vhost, and keep every login valid until then`,
  );
}

/**
 * The logins that each store's buckets have used since the last confirmed restart, including those of deleted topics.
 * This is in memory only, so a new leader does not know the logins of topics that were deleted before it led.
 */
export class Sightings {
  readonly #byStore = new Map<string, Map<string, Sighting>>();

  on(store: string): Sighting[] {
    return [...this.#byStore.get(store)?.values() ?? []];
  }

  note(store: string, listing: Listing, at: number): void {
    const seen = this.#byStore.get(store) ?? new Map<string, Sighting>();
    for (const [, usage] of sendersIn(listing)) {
      if (usage?.broker !== undefined) seen.set(`${usage.broker} ${usage.digest}`, { usage, at });
    }
    if (seen.size > 0) this.#byStore.set(store, seen);
  }

  forget(store: string, before: number): void {
    const seen = this.#byStore.get(store);
    for (const [key, { at }] of seen ?? []) if (at < before) seen?.delete(key);
  }
}
