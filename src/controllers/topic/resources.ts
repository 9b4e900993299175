import { SECRET } from "../../api/kinds/core.ts";
import type { Ref } from "../../api/ref.ts";
import type { BucketNotification } from "../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC, type BucketTopic, type BucketTopicSpec } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import { type SecretVersion, versionOf } from "../../api/resources/secret_version.ts";
import type { Informers } from "../../runtime/cache/informers.ts";

/** A resource of this controller. */
export type Served = BucketTopic | ObjectStore | BucketNotification;

export const storeRef = (name: string): Ref => ({ kind: OBJECT_STORE.kind, namespace: "", name });

export function topicNameOf({ spec, metadata }: BucketTopic): string {
  return spec?.topicName?.trim() ?? metadata.name;
}

export function storeNameOf({ spec, status }: BucketTopic): string {
  return spec?.objectStoreName ?? status.claim?.objectStoreName ?? "";
}

/** The topic name in the spec, and the claimed one if that differs. */
export function namesOf(topic: BucketTopic): string[] {
  return [...new Set([topicNameOf(topic), topic.status.claim?.topicName ?? []].flat())];
}

export function topicRef({ metadata: { namespace } }: BucketNotification, name: string): Ref {
  return { kind: BUCKET_TOPIC.kind, namespace, name };
}

/** The BucketTopic in a notification's spec, and the claimed one if that differs. */
export function topicsOf(notification: BucketNotification): Ref[] {
  const names = new Set([notification.spec?.topic ?? [], notification.status.claim?.topic ?? []].flat());
  return [...names].map((name) => topicRef(notification, name));
}

export function loginRefsOf({ endpoint }: BucketTopicSpec) {
  const { userSecretRef, passwordSecretRef } = endpoint.kafka ?? endpoint.amqp ?? endpoint.http ?? {};
  return { userSecretRef, passwordSecretRef };
}

/** The Secrets that a spec names: each once, sorted by name. */
export function secretsOf({ spec, metadata: { namespace } }: Served): Ref[] {
  if (spec === undefined) return [];
  if ("credentialsSecretRef" in spec) return [{ kind: SECRET.kind, namespace, ...spec.credentialsSecretRef }];
  const { userSecretRef, passwordSecretRef } = loginRefsOf(spec);
  const names = new Set([userSecretRef?.name ?? [], passwordSecretRef?.name ?? []].flat());
  return [...names].sort().map((name) => ({ kind: SECRET.kind, namespace, name }));
}

export interface Inputs {
  secrets: SecretVersion[];
  /** Changes with the resource's spec, deletion or Secrets, after which the gateway must be asked again. */
  version: string;
}

export function inputsOf(informers: Informers, resource: Served): Inputs {
  const { uid, generation, deletionTimestamp } = resource.metadata;
  const secrets = secretsOf(resource).flatMap((ref) => informers.find(ref) ?? []).map(versionOf);
  return { secrets, version: [uid, generation, deletionTimestamp, ...secrets.map((s) => s.resourceVersion)].join() };
}
