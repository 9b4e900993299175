import { SECRET } from "../../api/kinds/core.ts";
import { isNewer } from "../../api/object.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { BUCKET_NOTIFICATION, type BucketNotification } from "../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../api/resources/object_store.ts";
import { conditionOf } from "../../model/status.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { type Context, type Reconciler, type View, watch } from "../../runtime/reconciler.ts";
import { Stale } from "../../runtime/result.ts";
import { holdsLogin } from "./attributes.ts";
import { toCondition } from "./condition_error.ts";
import { type Desired, LOGIN, restartIn } from "./confirmation.ts";
import { connectionOf, Sightings } from "./connections.ts";
import { decideTopic, type ObservedTopic } from "./decide.ts";
import { decideStore, type ObservedStore } from "./decide_store.ts";
import { desiredAttributes } from "./desired.ts";
import { type Attributes, digestOf, usageOf } from "./gateway/topic.ts";
import { decideNotification, type ObservedNotification } from "./notification/decide.ts";
import { observeNotification, type Sources, versionsOf } from "./notification/observe.ts";
import { recordedOf } from "./notification/status.ts";
import { GatewayProber } from "./prober.ts";
import { inputsOf, namesOf, secretsOf, storeNameOf, storeRef, topicNameOf, topicsOf } from "./resources.ts";

const topicKey = (topic: BucketTopic) => keyFor(BUCKET_TOPIC, topic);
const notificationKey = (notification: BucketNotification) => keyFor(BUCKET_NOTIFICATION, notification);

function summaryOf(attributes: Attributes): Desired {
  return { digest: digestOf(attributes), holdsLogin: holdsLogin(attributes), usage: usageOf(attributes) };
}

/** A queue key is one ObjectStore, BucketTopic or BucketNotification. */
export function reconciler(context: Context): Reconciler<ObservedStore | ObservedTopic | ObservedNotification> {
  const { informers, settings: { topicCheckInterval: interval } } = context;
  const [stores, topics] = [informers.of(OBJECT_STORE), informers.of(BUCKET_TOPIC)];
  const topicsOn = topics.store.index((topic) => [storeNameOf(topic)]);
  const withUid = topics.store.index(({ metadata }) => [metadata.uid]);
  const withName = topics.store.index((topic) => namesOf(topic).map((name) => `${storeNameOf(topic)}/${name}`));
  const contenders = (topic: BucketTopic, name: string) => withName(`${storeNameOf(topic)}/${name}`);
  const contendersOf = (topic: BucketTopic) => namesOf(topic).flatMap((name) => contenders(topic, name));
  const onConnection = topics.store.index(connectionOf);
  const peersOf = (topic: BucketTopic) =>
    connectionOf(topic).flatMap((key) => onConnection(key)).filter(({ metadata }) =>
      metadata.uid !== topic.metadata.uid
    );
  const notifications = informers.of(BUCKET_NOTIFICATION);
  const naming = [keysNaming(topics, secretsOf), keysNaming(stores, secretsOf), keysNaming(notifications, secretsOf)];
  const notificationsOf = notifications.store.index((each) => topicsOf(each).map(keyOf));
  const claimingOn = notifications.store.index(({ status: { claim } }) => claim ? [claim.objectStoreName] : []);
  const withNotifications = (key: string) => [key, ...notificationsOf(key).map(notificationKey)];
  const keysOn = (store: string) =>
    topicsOn(store).map(topicKey).flatMap(withNotifications).concat(claimingOn(store).map(notificationKey));

  /** By UID: the first resourceVersion seen, and the desired topic as computed for one input version. */
  const memos = new Map<string, { arrival: string; version?: string; desired?: ObservedTopic["desired"] }>();
  topics.store.subscribe((before, after) => {
    if (before?.metadata.uid === after?.metadata.uid) return;
    if (before) memos.delete(before.metadata.uid);
    if (after) memos.set(after.metadata.uid, { arrival: after.metadata.resourceVersion });
  });

  const sightings = new Sightings();
  topics.store.subscribe((before, after) => {
    const restart = before && after && restartIn(before, after);
    if (restart) sightings.forget(storeNameOf(after), restart);
  });

  /** Creation times are in whole seconds; within one, the order of arrival decides. */
  function isOlder({ metadata: a }: BucketTopic, { metadata: b }: BucketTopic): boolean {
    if (a.creationTimestamp !== b.creationTimestamp) return a.creationTimestamp < b.creationTimestamp;
    return isNewer(memos.get(b.uid)?.arrival ?? "", memos.get(a.uid)?.arrival ?? "");
  }

  async function desiredOf(topic: BucketTopic, version: string): Promise<ObservedTopic["desired"]> {
    const memo = memos.get(topic.metadata.uid);
    if (memo?.version === version) return memo.desired;
    const desired = await desiredAttributes(context, topic).then(summaryOf, toCondition);
    if (inputsOf(informers, topic).version !== version) throw new Stale();
    if (memo) Object.assign(memo, { version, desired });
    return desired;
  }

  async function loginOf(topic: BucketTopic): Promise<string | undefined> {
    const desired = await desiredOf(topic, inputsOf(informers, topic).version);
    return desired && "digest" in desired ? desired.usage?.digest : undefined;
  }

  /** Only a topic that is yet to ask for a restart waits for others. */
  async function followersOf(topic: BucketTopic): Promise<string[]> {
    if (topic.metadata.deletionTimestamp || conditionOf(topic, LOGIN)?.status !== "Unknown") return [];
    const peers = peersOf(topic);
    const [own, ...theirs] = await Promise.all([topic, ...peers].map(loginOf));
    return peers.filter((_, at) => theirs[at] === own).flatMap(namesOf);
  }

  function observeStore(name: string, view: View): ObservedStore | undefined {
    const store = stores.get("", name);
    if (store === undefined) return undefined;
    const { secrets, version } = inputsOf(informers, store);
    const probe = { name: `list ${name}`, inputVersion: version, input: { store, storeVersion: version } };
    return { store, secrets, interval, probe, snapshot: view.lastCall(probe.name, version) };
  }

  async function observeTopic(topic: BucketTopic, view: View): Promise<ObservedTopic> {
    const { secrets, version } = inputsOf(informers, topic);
    const desired = topic.metadata.deletionTimestamp ? undefined : await desiredOf(topic, version);
    const following = await followersOf(topic);
    const gateway = observeStore(storeNameOf(topic), view);
    const listing = gateway?.snapshot.last?.output.listing;
    const owners = namesOf(topic)
      .flatMap((name) => listing && "topics" in listing ? withUid(listing.topics.get(name)?.owner ?? "") : []);
    const effect = { name: `write ${topicKey(topic)}`, inputVersion: `${gateway?.probe.inputVersion} ${version}` };
    return {
      topic,
      secrets,
      version,
      desired,
      gateway,
      contenders: contenders(topic, topicNameOf(topic)).sort((a, b) => isOlder(a, b) ? -1 : 1),
      owners: new Map(owners.map((owner) => [owner.metadata.uid, { topic: owner, older: isOlder(owner, topic) }])),
      claimants: notificationsOf(topicKey(topic)).filter(({ status }) => status.claim?.topic === topic.metadata.name)
        .map((notification) => ({ notification, condition: recordedOf(versionsOf(informers, notification)) })),
      connection: { sightings: sightings.on(storeNameOf(topic)), peers: peersOf(topic) },
      following,
      effect,
      write: view.lastCall(effect.name, effect.inputVersion),
    };
  }

  const sources: Sources = {
    informers,
    interval,
    store: observeStore,
    async digestOf(topic) {
      const desired = await desiredOf(topic, inputsOf(informers, topic).version);
      return desired && "digest" in desired ? desired.digest : undefined;
    },
  };

  return {
    checksOnTrigger: true,
    prober: new GatewayProber(context, topicsOn, sightings),
    watches: [
      // Not required: finalizers must still be released after this CRD is deleted.
      watch({
        informer: stores,
        keys: ({ metadata: { name } }) => [keyOf(storeRef(name)), ...keysOn(name)],
      }),
      watch({
        informer: topics,
        required: true,
        keys: (
          topic,
        ) => [
          ...withNotifications(topicKey(topic)),
          ...[...contendersOf(topic), ...conditionOf(topic, LOGIN) ? peersOf(topic) : []].map(topicKey),
        ],
      }),
      // Not required: topics are served where this CRD is not installed.
      watch({ informer: notifications, keys: (each) => [notificationKey(each), ...topicsOf(each).map(keyOf)] }),
      watch({
        informer: informers.of(SECRET),
        required: true,
        keys: (each) => naming.flatMap((keys) => keys(each)).flatMap(withNotifications),
      }),
    ],
    observe(key, view) {
      // Stores that are served but cannot be read must not be taken for missing.
      if (stores.watchers.length > 0 && !stores.available) return undefined;
      const { kind, namespace, name } = refOf(key);
      if (kind === OBJECT_STORE.kind) return observeStore(name, view);
      if (kind === BUCKET_NOTIFICATION.kind) {
        const notification = notifications.get(namespace, name);
        return notification && observeNotification(sources, notification, view);
      }
      const topic = topics.get(namespace, name);
      return topic && observeTopic(topic, view);
    },
    decide(observed, now) {
      if ("notification" in observed) return decideNotification(observed, now);
      return "topic" in observed ? decideTopic(observed, now) : decideStore(observed, now);
    },
  };
}
