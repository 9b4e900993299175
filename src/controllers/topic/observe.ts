import { SECRET } from "../../api/kinds/core.ts";
import { isNewer } from "../../api/object.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../api/resources/object_store.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { type Context, type Reconciler, type View, watch } from "../../runtime/reconciler.ts";
import { Stale } from "../../runtime/result.ts";
import { holdsLogin } from "./attributes.ts";
import { toCondition } from "./condition_error.ts";
import { decideTopic, type ObservedTopic } from "./decide.ts";
import { decideStore, type ObservedStore } from "./decide_store.ts";
import { desiredAttributes } from "./desired.ts";
import { digestOf } from "./gateway/topic.ts";
import { GatewayProber } from "./prober.ts";
import { inputsOf, namesOf, secretsOf, storeNameOf, storeRef, topicNameOf } from "./resources.ts";

const topicKey = (topic: BucketTopic) => keyFor(BUCKET_TOPIC, topic);

/** A queue key is one ObjectStore or one BucketTopic. */
export function reconciler(context: Context): Reconciler<ObservedStore | ObservedTopic> {
  const { informers, settings: { topicCheckInterval: interval } } = context;
  const [stores, topics] = [informers.of(OBJECT_STORE), informers.of(BUCKET_TOPIC)];
  const topicsOn = topics.store.index((topic) => [storeNameOf(topic)]);
  const withUid = topics.store.index(({ metadata }) => [metadata.uid]);
  const withName = topics.store.index((topic) => namesOf(topic).map((name) => `${storeNameOf(topic)}/${name}`));
  const contenders = (topic: BucketTopic, name: string) => withName(`${storeNameOf(topic)}/${name}`);
  const [topicsNaming, storesNaming] = [keysNaming(topics, secretsOf), keysNaming(stores, secretsOf)];

  /** By UID: the resourceVersion first seen, and what the spec and Secrets came to at one input version. */
  const memos = new Map<string, { arrival: string; version?: string; desired?: ObservedTopic["desired"] }>();
  topics.store.subscribe((before, after) => {
    if (before?.metadata.uid === after?.metadata.uid) return;
    if (before) memos.delete(before.metadata.uid);
    if (after) memos.set(after.metadata.uid, { arrival: after.metadata.resourceVersion });
  });

  /** Creation times are in whole seconds; within one, the order of arrival decides. */
  function isOlder({ metadata: a }: BucketTopic, { metadata: b }: BucketTopic): boolean {
    if (a.creationTimestamp !== b.creationTimestamp) return a.creationTimestamp < b.creationTimestamp;
    return isNewer(memos.get(b.uid)?.arrival ?? "", memos.get(a.uid)?.arrival ?? "");
  }

  async function desiredOf(topic: BucketTopic, version: string): Promise<ObservedTopic["desired"]> {
    const memo = memos.get(topic.metadata.uid);
    if (memo?.version === version) return memo.desired;
    const desired = await desiredAttributes(context, topic)
      .then((attributes) => ({ digest: digestOf(attributes), holdsLogin: holdsLogin(attributes) }), toCondition);
    if (inputsOf(informers, topic).version !== version) throw new Stale();
    if (memo) Object.assign(memo, { version, desired });
    return desired;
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
      effect,
      write: view.lastCall(effect.name, effect.inputVersion),
    };
  }

  return {
    checksOnTrigger: true,
    prober: new GatewayProber(context, topicsOn),
    watches: [
      // Not required: finalizers must still be released after this CRD is deleted.
      watch({
        informer: stores,
        keys: ({ metadata: { name } }) => [keyOf(storeRef(name)), ...topicsOn(name).map(topicKey)],
      }),
      watch({
        informer: topics,
        required: true,
        keys: (topic) => [topic, ...namesOf(topic).flatMap((name) => contenders(topic, name))].map(topicKey),
      }),
      watch({
        informer: informers.of(SECRET),
        required: true,
        keys: (each) => [...topicsNaming(each), ...storesNaming(each)],
      }),
    ],
    observe(key, view) {
      // Stores that are served but cannot be read must not be taken for missing.
      if (stores.watchers.length > 0 && !stores.available) return undefined;
      const { kind, namespace, name } = refOf(key);
      if (kind === OBJECT_STORE.kind) return observeStore(name, view);
      const topic = topics.get(namespace, name);
      return topic && observeTopic(topic, view);
    },
    decide: (observed, now) => "topic" in observed ? decideTopic(observed, now) : decideStore(observed, now),
  };
}
