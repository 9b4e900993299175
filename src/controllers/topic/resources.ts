import { SECRET } from "../../api/kinds/core.ts";
import type { Ref } from "../../api/ref.ts";
import type { BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import { type SecretVersion, versionOf } from "../../api/resources/secret_version.ts";
import type { Informers } from "../../runtime/cache/informers.ts";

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

/** The Secrets that a spec names: each once, sorted by name. */
export function secretsOf({ spec, metadata: { namespace } }: BucketTopic | ObjectStore): Ref[] {
  if (spec && "credentialsSecretRef" in spec) return [{ kind: SECRET.kind, ...spec.credentialsSecretRef }];
  const { userSecretRef, passwordSecretRef } = spec?.endpoint.kafka ?? spec?.endpoint.amqp ?? {};
  const names = new Set([userSecretRef?.name ?? [], passwordSecretRef?.name ?? []].flat());
  return [...names].sort().map((name) => ({ kind: SECRET.kind, namespace, name }));
}

export interface Inputs {
  secrets: SecretVersion[];
  /** Changes with the resource's spec, deletion or Secrets, after which the gateway must be asked again. */
  version: string;
}

export function inputsOf(informers: Informers, resource: BucketTopic | ObjectStore): Inputs {
  const { uid, generation, deletionTimestamp } = resource.metadata;
  const secrets = secretsOf(resource).flatMap((ref) => informers.find(ref) ?? []).map(versionOf);
  return { secrets, version: [uid, generation, deletionTimestamp, ...secrets.map((s) => s.resourceVersion)].join() };
}
