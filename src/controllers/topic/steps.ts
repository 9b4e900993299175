import { describe, refTo } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic, type TopicClaim } from "../../api/resources/bucket_topic.ts";
import { quote } from "../../api/text.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { type Claimant, detaching, idsOf } from "./attachments.ts";
import { type Attachment, type Listing, nameIn, type StoredTopic } from "./gateway/topic.ts";
import { storeNameOf, topicNameOf } from "./resources.ts";
import type { StoreSpec } from "./store_spec.ts";

export const ONLY_OVER_HTTPS = "only over HTTPS; give the ObjectStore an https endpoint";

/** A BucketTopic, and a listing of its gateway that is current for it. */
export interface Listed {
  topic: BucketTopic;
  store: Pick<StoreSpec, "endpoint" | "adoptable">;
  listing: Listing;
  /** By UID, the BucketTopics that last wrote the names that this one wants or holds, and whether each is older. */
  owners: Map<string, { topic: BucketTopic; older: boolean }>;
  /** The BucketNotifications that may have attached this topic. */
  claimants?: Claimant[];
}

type Removal =
  | { do: "delete"; name: string; arn: string }
  | { do: "wait"; condition: Condition }
  /** Nothing on the gateway is this resource's any more. */
  | { do: "release" };

type Step =
  | Removal
  | { do: "refuse"; condition: Condition }
  | { do: "claim"; claim: TopicClaim; arn: string | undefined }
  | { do: "put"; found: boolean }
  /** `stale` is absent if the gateway does not show attachments. */
  | { do: "ready"; arn: string; stale: Attachment[] | undefined };

/**
 * The resource that gets a topic name: its holder, or else the oldest contender that is allowed. The holder comes first
 * so that editing an old resource cannot take a topic that is in use.
 */
export function winnerAmong(
  contenders: BucketTopic[],
  name: string,
  store: Pick<StoreSpec, "allowed">,
): BucketTopic | undefined {
  const holders = contenders.filter(({ status }) => status.claim?.topicName === name);
  return holders.find(({ status }) => status.arn !== undefined) ?? holders[0] ??
    contenders.find(({ metadata }) => !metadata.deletionTimestamp && store.allowed.matches(metadata.namespace));
}

export function conflict(name: string, winner: BucketTopic): Condition {
  const cause = `${describe(refTo(BUCKET_TOPIC.kind, winner))} claimed the topic ${quote(name)} first`;
  return blocked("TopicConflict", `${cause}; set spec.topicName to another name, or delete one of the two`);
}

/** The next step towards a topic with this digest. */
export function provision(listed: Listed, digest: string): Step {
  const { topic, store: { endpoint }, listing } = listed;
  const name = topicNameOf(topic);
  const stored = listing.topics.get(name);
  if (stored && mayBeOwn(listed, name, stored)) return ownerUnknown(name);
  const condition = stored && refusalToWrite(listed, name, stored);
  if (condition) return { do: "refuse", condition };

  const { claim } = topic.status;
  if (claim && claim.topicName !== name) return removal(listed);
  if (claim?.endpoint !== endpoint) {
    // Drop an ARN from another gateway, or anyone's topic of that name would count as this resource's.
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
export function removal(listed: Listed): Removal {
  const { topic: { status }, listing } = listed;
  const attachedByKeywake = detaching(listed.claimants ?? []);
  if (attachedByKeywake) return { do: "wait", condition: attachedByKeywake };
  const name = status.claim?.topicName ?? "";
  const stored = listing.topics.get(name);
  if (stored && mayBeOwn(listed, name, stored)) return ownerUnknown(name);
  const arn = stored?.arn ?? status.arn;
  if (!stored || !arn || otherHolder(listed, name, stored) || !isOwn(listed, name, stored)) return { do: "release" };
  const attached = listing.attachments && (listing.attachments.get(name) ?? []);
  // An attachment that was made while the topic was persistent still uses the topic's queue.
  const queued = stored.persistent || attached?.some(({ persistent }) => persistent);
  if (!queued || attached?.length === 0) return { do: "delete", name, arn };
  const cause = `Deleting the persistent topic ${quote(name)} would make uploads to attached buckets fail`;
  const condition = attached
    ? blocked("TopicInUse", `${cause}; remove these notifications from their buckets first: ${idsOf(attached)}`)
    : blocked("AttachmentsUnknown", `${cause}, and the gateway shows those ${ONLY_OVER_HTTPS}`);
  return { do: "wait", condition };
}

function ownerUnknown(name: string): Removal {
  const message = `The topic ${quote(name)} holds a login, so the gateway shows whose it is ${ONLY_OVER_HTTPS}`;
  return { do: "wait", condition: blocked("OwnerUnknown", message) };
}

/** Why the resource may not write over what the gateway has under this name. */
function refusalToWrite(listed: Listed, name: string, stored: StoredTopic): Condition | undefined {
  if (stored.arn && nameIn(stored.arn) !== name) {
    return blocked(
      "ForeignTopic",
      `The gateway keeps a bucket's notification under the name ${quote(name)}; set spec.topicName to another`,
    );
  }
  const holder = otherHolder(listed, name, stored);
  if (holder) return conflict(name, holder);
  if (isOwn(listed, name, stored) || listed.owners.has(stored.owner ?? "") || listed.store.adoptable.matches(name)) {
    return undefined;
  }
  return blocked(
    "ForeignTopic",
    `The topic ${quote(name)} exists on the gateway and was not created for this resource; set spec.topicName to ` +
      `another name, or add it to adoptableTopics of ObjectStore ${storeNameOf(listed.topic)}`,
  );
}

/** Another resource that wrote this topic and holds it, through a second ObjectStore for the same gateway. */
function otherHolder(listed: Listed, name: string, stored: StoredTopic): BucketTopic | undefined {
  const writer = listed.owners.get(stored.owner ?? "");
  if (!writer || stored.owner === listed.topic.metadata.uid) return undefined;
  const holds = writer.topic.status.claim?.topicName === name;
  return holds && (writer.older || !isOwn(listed, name, stored)) ? writer.topic : undefined;
}

/**
 * The topic has this resource's UID as its owner, or the resource created it on this gateway and someone changed it
 * since. `status.claim` alone is not enough: another party may have created the topic after the claim.
 */
function isOwn({ topic: { metadata, status }, store }: Listed, name: string, stored: StoredTopic): boolean {
  return stored.owner === metadata.uid ||
    (status.claim?.topicName === name && status.claim.endpoint === store.endpoint && status.arn !== undefined &&
      status.arn === (stored.arn ?? status.arn));
}

/** The topic is claimed, but the gateway hides its owner. Giving up the claim could orphan it, password and all. */
function mayBeOwn(listed: Listed, name: string, stored: StoredTopic): boolean {
  return stored.arn === undefined && listed.topic.status.claim?.topicName === name && !isOwn(listed, name, stored);
}
