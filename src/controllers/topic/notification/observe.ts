import { BUCKET_NOTIFICATION, type BucketNotification } from "../../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../../api/resources/bucket_topic.ts";
import type { Informers } from "../../../runtime/cache/informers.ts";
import { keyFor } from "../../../runtime/keys.ts";
import type { View } from "../../../runtime/reconciler.ts";
import { type Condition, pending } from "../../../runtime/result.ts";
import type { ObservedStore } from "../decide_store.ts";
import { nameIn } from "../gateway/topic.ts";
import type { GatewayRequest } from "../prober.ts";
import { inputsOf, storeNameOf, topicsOf } from "../resources.ts";
import { recordedCondition } from "../status.ts";
import { specOf } from "../store_spec.ts";
import type { ObservedNotification } from "./decide.ts";
import { idOf } from "./desired.ts";
import type { Versioned } from "./status.ts";

const BEHIND = pending("Reconciling", "keywake is yet to bring the gateway's topic up to date");

/** What the observation of a notification shares with that of stores and topics. */
export interface Sources {
  informers: Informers;
  interval: number;
  store(name: string, view: View): ObservedStore | undefined;
  /** The digest of what the topic's spec and Secrets ask for. */
  digestOf(topic: BucketTopic): Promise<string | undefined>;
}

export function versionsOf(informers: Informers, notification: BucketNotification): Versioned {
  const [named] = topicsOf(notification);
  const topic = named && informers.of(BUCKET_TOPIC).get(named.namespace, named.name);
  const topicVersion = topic ? `${inputsOf(informers, topic).version} ${topic.status.claim?.endpoint ?? ""}` : "none";
  return { notification, secrets: inputsOf(informers, notification).secrets, topicVersion };
}

export async function observeNotification(
  { informers, interval, store, digestOf }: Sources,
  notification: BucketNotification,
  view: View,
): Promise<ObservedNotification> {
  const { spec, metadata: { namespace }, status: { claim } } = notification;
  const [topic, claimedTopic] = [spec?.topic, claim?.topic]
    .map((name) => name === undefined ? undefined : informers.of(BUCKET_TOPIC).get(namespace, name));
  const observedStore = topic && store(storeNameOf(topic), view);
  const claimedStore = claim && store(claim.objectStoreName, view);
  const gateway = topic ? gatewayWith(informers, topic, observedStore) : BEHIND;
  const versions = versionsOf(informers, notification);
  const key = keyFor(BUCKET_NOTIFICATION, notification);
  const inputVersion = [
    inputsOf(informers, notification).version,
    versions.topicVersion,
    (observedStore ?? claimedStore)?.probe.inputVersion,
  ].join(" ");
  const [probe, effect] = [{ name: `read ${key}`, inputVersion }, { name: `write ${key}`, inputVersion }];

  const digest = topic && !("state" in gateway) ? await digestOf(topic) : undefined;
  const [listing, name] = [observedStore?.snapshot.last?.output.listing, nameIn(topic?.status.arn ?? "")];
  // While the topic itself has drifted, another put would only copy that.
  const copies = listing && "topics" in listing && listing.topics.get(name)?.digest === digest
    ? listing.attachments?.get(name)
    : undefined;
  return {
    ...versions,
    topic,
    gateway,
    claimed: { topic: claimedTopic, gateway: claimedStore?.probe.input },
    isStale: copies?.some((copy) => copy.id === idOf(notification) && copy.digest !== digest) ?? false,
    interval,
    probe,
    read: view.lastCall(probe.name, inputVersion),
    effect,
    write: view.lastCall(effect.name, inputVersion),
  };
}

/** The topic's gateway, if the topic's status says that it has the present spec and Secrets. */
function gatewayWith(informers: Informers, topic: BucketTopic, observed?: ObservedStore): GatewayRequest | Condition {
  const recorded = recordedCondition(topic, inputsOf(informers, topic).secrets);
  if (recorded === undefined || topic.status.phase !== "Ready") return recorded ?? BEHIND;
  const spec = observed && specOf(observed.store);
  const isServed = spec && !("state" in spec) && spec.endpoint === topic.status.claim?.endpoint &&
    spec.allowed.matches(topic.metadata.namespace) && !topic.metadata.deletionTimestamp;
  return isServed ? observed.probe.input : BEHIND;
}
