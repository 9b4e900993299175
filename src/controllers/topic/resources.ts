import { SECRET } from "../../api/kinds/core.ts";
import { isNewer, type KubeObject } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import { type SecretVersion, versionOf } from "../../api/resources/secret_version.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { keyFor } from "../../runtime/keys.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { secretOf } from "./store_spec.ts";

export const topicRef = (topic: BucketTopic): Ref => refTo(BUCKET_TOPIC.kind, topic);
export const topicKey = (topic: BucketTopic): string => keyFor(BUCKET_TOPIC, topic);
export const storeRef = (name: string): Ref => ({ kind: OBJECT_STORE.kind, namespace: "", name });

export function topicNameOf({ spec, metadata }: BucketTopic): string {
  return spec?.topicName?.trim() ?? metadata.name;
}

export function storeNameOf({ spec, status }: BucketTopic): string {
  return spec?.objectStoreName ?? status.claim?.objectStoreName ?? "";
}

/** The name that it wants, and the one that it holds if that is another. */
export function namesOf(topic: BucketTopic): string[] {
  return [...new Set([topicNameOf(topic), topic.status.claim?.topicName ?? []].flat())];
}

/** Each once, sorted by name. */
export function secretsOf({ spec, metadata: { namespace } }: BucketTopic): Ref[] {
  const { userSecretRef, passwordSecretRef } = spec?.endpoint.kafka ?? spec?.endpoint.amqp ?? {};
  const names = new Set([userSecretRef?.name ?? [], passwordSecretRef?.name ?? []].flat());
  return [...names].sort().map((name) => ({ kind: SECRET.kind, namespace, name }));
}

/** The cached stores, topics and Secrets, and who refers to whom. */
export class Resources {
  readonly stores: Informer<ObjectStore>;
  readonly topics: Informer<BucketTopic>;
  readonly secrets: Informer;
  readonly topicsOn: Index<BucketTopic>;
  readonly #withUid: Index<BucketTopic>;
  readonly #naming: Index<BucketTopic>;
  /** By UID, the first version seen. */
  readonly #arrivals = new Map<string, string>();

  constructor(private readonly informers: Informers) {
    this.stores = informers.of(OBJECT_STORE);
    this.topics = informers.of(BUCKET_TOPIC);
    this.secrets = informers.of(SECRET);
    const { store: topics } = this.topics;
    this.topicsOn = topics.index((topic) => [storeNameOf(topic)]);
    this.#withUid = topics.index(({ metadata }) => [metadata.uid]);
    this.#naming = topics.index((topic) => namesOf(topic).map((name) => `${storeNameOf(topic)}/${name}`));
    topics.subscribe((before, after) => {
      if (before?.metadata.uid === after?.metadata.uid) return;
      if (before) this.#arrivals.delete(before.metadata.uid);
      if (after) this.#arrivals.set(after.metadata.uid, after.metadata.resourceVersion);
    });
  }

  /** False once the CRD is gone too, and every store with it. */
  get storesServed(): boolean {
    return this.stores.watchers.length > 0;
  }

  /** By asking the API server. */
  async storeMayExist(name: string): Promise<boolean> {
    if (!this.storesServed) await this.informers.rediscover();
    if (!this.storesServed) return false;
    await this.stores.refresh("", name);
    return this.stores.get("", name) !== undefined || !this.stores.available;
  }

  withUid(uid: string | undefined): BucketTopic | undefined {
    return uid === undefined ? undefined : this.#withUid(uid)[0];
  }

  /** Those that want or hold this name on the topic's store, oldest first. */
  naming(topic: BucketTopic, name: string): BucketTopic[] {
    return this.#naming(`${storeNameOf(topic)}/${name}`).sort((a, b) => this.isOlder(a, b) ? -1 : 1);
  }

  /** Creation times are in whole seconds; within one, the order of arrival decides. */
  isOlder({ metadata: a }: BucketTopic, { metadata: b }: BucketTopic): boolean {
    if (a.creationTimestamp !== b.creationTimestamp) return a.creationTimestamp < b.creationTimestamp;
    return isNewer(this.#arrivals.get(b.uid) ?? "", this.#arrivals.get(a.uid) ?? "");
  }

  secret({ namespace, name }: Ref): KubeObject | undefined {
    return this.secrets.get(namespace, name);
  }

  /** The present versions of those that exist. */
  versions(secrets: Ref[]): SecretVersion[] {
    return secrets.flatMap((ref) => this.secret(ref) ?? []).map(versionOf);
  }

  /** Changes whenever something does that the gateway should be asked about again. */
  occasion({ metadata }: KubeObject, secrets: Ref[]): string {
    const versions = secrets.map((ref) => this.secret(ref)?.metadata.resourceVersion);
    return [metadata.uid, metadata.generation, metadata.deletionTimestamp, ...versions].join();
  }

  storeOccasion(store: ObjectStore): string {
    return this.occasion(store, [secretOf(store) ?? []].flat());
  }

  topicOccasion(topic: BucketTopic): string {
    return this.occasion(topic, secretsOf(topic));
  }
}
