import { describe } from "../../api/ref.ts";
import type { BucketTopic, TopicClaim } from "../../api/resources/bucket_topic.ts";
import { listSome, quote } from "../../api/text.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { type Attachment, type Listing, nameIn, type StoredTopic } from "./gateway/topic.ts";
import { storeNameOf, topicNameOf, topicRef } from "./resources.ts";
import type { StoreSpec } from "./store_spec.ts";

const MOST_NAMED = 20;

export interface Observed {
  topic: BucketTopic;
  store: Pick<StoreSpec, "endpoint" | "adoptable">;
  listing: Listing;
  /** The BucketTopic with this UID, and whether it is the older of the two. */
  resourceOf(uid: string | undefined): { topic: BucketTopic; older: boolean } | undefined;
}

type Removal =
  | { do: "delete"; name: string; arn: string }
  | { do: "wait"; condition: Condition }
  /** Nothing on the gateway is this resource's any more. */
  | { do: "release" };

export type Step =
  | Removal
  | { do: "refuse"; condition: Condition }
  | { do: "claim"; claim: TopicClaim; arn: string | undefined }
  | { do: "put"; found: boolean }
  /** `stale` is absent if the gateway does not show attachments. */
  | { do: "ready"; arn: string; stale: Attachment[] | undefined };

/**
 * Who gets a name, among the resources that want or hold it, given oldest first. Whoever holds it keeps it, so that
 * editing an old resource cannot take a topic that is in use.
 */
export function winnerAmong(
  rivals: BucketTopic[],
  name: string,
  store: Pick<StoreSpec, "allowed">,
): BucketTopic | undefined {
  const holders = rivals.filter(({ status }) => status.claim?.topicName === name);
  return holders.find(({ status }) => status.arn !== undefined) ?? holders[0] ??
    rivals.find(({ metadata }) => !metadata.deletionTimestamp && store.allowed.matches(metadata.namespace));
}

export function conflict(name: string, winner: BucketTopic): Condition {
  return blocked(
    "TopicConflict",
    `${describe(topicRef(winner))} claimed the topic ${quote(name)} first; set spec.topicName to another name, ` +
      "or delete one of the two",
  );
}

/** The next step towards a topic with this digest. */
export function provision(observed: Observed, digest: string): Step {
  const { topic, store: { endpoint }, listing } = observed;
  const name = topicNameOf(topic);
  const stored = listing.topics.get(name);
  if (stored && mayBeOwn(observed, name, stored)) return { do: "wait", condition: ownerUnknown(name) };
  const condition = stored && objection(observed, name, stored);
  if (condition) return { do: "refuse", condition };

  const { claim } = topic.status;
  if (claim && claim.topicName !== name) return removal(observed);
  if (claim?.endpoint !== endpoint) {
    // With the new claim, an ARN from another gateway would make anyone's topic of that name count as this one's.
    const arn = stored?.owner === topic.metadata.uid ? stored.arn : undefined;
    return { do: "claim", claim: { topicName: name, objectStoreName: storeNameOf(topic), endpoint }, arn };
  }
  if (!stored?.arn || stored.digest !== digest || stored.owner !== topic.metadata.uid) {
    return { do: "put", found: stored !== undefined };
  }
  const attached = listing.attachments && (listing.attachments.get(name) ?? []);
  return { do: "ready", arn: stored.arn, stale: attached?.filter((each) => each.digest !== digest) };
}

/** The next step towards giving up the claimed topic, when the resource is deleted or names another. */
export function removal(observed: Observed): Removal {
  const { topic: { status }, listing } = observed;
  const name = status.claim?.topicName ?? "";
  const stored = listing.topics.get(name);
  if (stored && mayBeOwn(observed, name, stored)) return { do: "wait", condition: ownerUnknown(name) };
  const arn = stored?.arn ?? status.arn;
  if (!stored || !arn || rivalFor(observed, name, stored) || !isOwn(observed, name, stored)) return { do: "release" };
  const attached = listing.attachments && (listing.attachments.get(name) ?? []);
  // An attachment that was made while the topic was persistent uses its queue still.
  const queued = stored.persistent || attached?.some(({ persistent }) => persistent);
  if (!queued || attached?.length === 0) return { do: "delete", name, arn };
  const cause = `Deleting the persistent topic ${quote(name)} would make uploads to attached buckets fail`;
  return {
    do: "wait",
    condition: attached
      ? blocked("TopicInUse", `${cause}; remove these notifications from their buckets first: ${idsOf(attached)}`)
      : blocked(
        "AttachmentsUnknown",
        `${cause}, and the gateway shows those only over HTTPS; give the ObjectStore an https endpoint`,
      ),
  };
}

export function staleAttachments(stale: Attachment[]): Condition {
  return blocked(
    "StaleAttachments",
    `The topic is up to date, but these bucket notifications still use its old values: ${idsOf(stale)}; put each ` +
      "bucket's notification configuration again, unchanged, and keep the old login valid until then",
  );
}

function ownerUnknown(name: string): Condition {
  return blocked(
    "OwnerUnknown",
    `The topic ${quote(name)} holds a login, so the gateway shows whose it is only over HTTPS; give the ObjectStore ` +
      "an https endpoint",
  );
}

function idsOf(attachments: Attachment[]): string {
  return listSome(attachments.map(({ id }) => quote(id)).sort(), MOST_NAMED);
}

/** Why the resource may not write over what the gateway has under this name. */
function objection(observed: Observed, name: string, stored: StoredTopic): Condition | undefined {
  if (stored.arn && nameIn(stored.arn) !== name) {
    return blocked(
      "ForeignTopic",
      `The gateway keeps a bucket's notification under the name ${quote(name)}; set spec.topicName to another`,
    );
  }
  const rival = rivalFor(observed, name, stored);
  if (rival) return conflict(name, rival);
  if (isOwn(observed, name, stored) || observed.resourceOf(stored.owner) || observed.store.adoptable.matches(name)) {
    return undefined;
  }
  return blocked(
    "ForeignTopic",
    `The topic ${quote(name)} exists on the gateway and was not created for this resource; set spec.topicName to ` +
      `another name, or add it to adoptableTopics of ObjectStore ${storeNameOf(observed.topic)}`,
  );
}

/** Another resource that wrote this topic and holds it, through a second ObjectStore for the same gateway. */
function rivalFor(observed: Observed, name: string, stored: StoredTopic): BucketTopic | undefined {
  const writer = observed.resourceOf(stored.owner);
  if (!writer || stored.owner === observed.topic.metadata.uid) return undefined;
  const holds = writer.topic.status.claim?.topicName === name;
  return holds && (writer.older || !isOwn(observed, name, stored)) ? writer.topic : undefined;
}

/**
 * It bears this resource's mark, or the resource made it on this very gateway and someone has changed it since.
 * A claim alone is not enough: another party may have created the topic after it.
 */
function isOwn({ topic: { metadata, status }, store }: Observed, name: string, stored: StoredTopic): boolean {
  return stored.owner === metadata.uid ||
    (status.claim?.topicName === name && status.claim.endpoint === store.endpoint && status.arn !== undefined &&
      status.arn === (stored.arn ?? status.arn));
}

/** It is claimed, but the gateway hides the mark. Giving up the claim could orphan it, password and all. */
function mayBeOwn(observed: Observed, name: string, stored: StoredTopic): boolean {
  return stored.arn === undefined && observed.topic.status.claim?.topicName === name && !isOwn(observed, name, stored);
}
