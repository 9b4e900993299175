import { isDeepStrictEqual } from "node:util";
import { PREFIX } from "../../../api/annotations/field.ts";
import { describe } from "../../../api/ref.ts";
import { BUCKET_NOTIFICATION, type NotificationClaim } from "../../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../../api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../../api/resources/object_store.ts";
import { quote } from "../../../api/text.ts";
import { finalizerChange } from "../../../model/ownership.ts";
import { conditionOf, invalidSpec } from "../../../model/status.ts";
import type { ProbeState } from "../../../runtime/reconciler.ts";
import { type Call, type Condition, noted, NOTHING, pending, type Result } from "../../../runtime/result.ts";
import { DETACHING } from "../attachments.ts";
import { isOnly, type Notification } from "../gateway/notification.ts";
import type { GatewayRequest } from "../prober.ts";
import { storeNameOf, storeRef, topicRef } from "../resources.ts";
import type { BucketRequest, BucketWrite } from "./calls.ts";
import { desiredNotification, idOf } from "./desired.ts";
import { NotificationStatus, recordedOf, type Versioned } from "./status.ts";

const FINALIZER = `${PREFIX}bucket-notification`;
const CHECKING = pending("Checking", "keywake is comparing the notification with the bucket's");

export interface ObservedNotification extends Versioned {
  /** The topic that the spec names. */
  topic: BucketTopic | undefined;
  /** How to reach that topic's gateway, or why the gateway does not have the topic as it is now. */
  gateway: GatewayRequest | Condition;
  /** The topic and the gateway of the claim, each absent if it is gone. */
  claimed: { topic: BucketTopic | undefined; gateway: GatewayRequest | undefined };
  /** The gateway has the present topic, and lists an older copy of it for this notification. */
  isStale: boolean;
  /** `--topic-check-interval`. */
  interval: number;
  /** The call that reads the bucket's notifications of this ID, and what last came of it. */
  probe: Omit<Call, "input">;
  read: ProbeState<Notification[] | Condition>;
  effect: Omit<Call, "input">;
  write: ProbeState<BucketWrite>;
}

/** Checks what the cluster's objects show first, and only then compares with the bucket. */
export function decideNotification(observed: ObservedNotification, now: number): Result {
  const { notification, topic, gateway, claimed } = observed;
  const { spec, metadata, status: { claim } } = notification;
  const status = new NotificationStatus(observed, now);
  const isDeleted = metadata.deletionTimestamp !== undefined;
  if (claim && (isDeleted || !claimed.topic || conditionOf(claimed.topic)?.reason === DETACHING)) {
    // A cache can lag, and events that a detached bucket did not send are lost.
    const confirm = isDeleted || claimed.topic
      ? []
      : [{ kind: BUCKET_TOPIC, object: topicRef(notification, claim.topic) }];
    return { confirm, ...detach(observed, status, claim) };
  }
  const finalizer = finalizerChange(BUCKET_NOTIFICATION, notification, FINALIZER, !isDeleted);
  if (finalizer) return status.making(finalizer);
  if (isDeleted) return NOTHING;
  if (spec === undefined) return status.recording("Failed", invalidSpec(notification));
  if ("state" in gateway || topic?.status.arn === undefined) {
    const { state = "Pending", message = "" } = "state" in gateway ? gateway : {};
    const subject = `It waits for ${describe(topicRef(notification, spec.topic))}`;
    return topic
      ? status.recording("Pending", {
        state,
        reason: state === "Blocked" ? "TopicFailed" : "TopicNotReady",
        message: `${subject}. ${message}`,
      })
      : status.recording("Pending", pending("TopicMissing", `${subject}, which does not exist`));
  }
  const location = {
    id: idOf(notification),
    bucket: spec.bucket,
    topic: spec.topic,
    objectStoreName: storeNameOf(topic),
  };
  return againstBucket(
    observed,
    status,
    { ...gateway, bucket: { notification, location, do: "read" } },
    desiredNotification(location.id, topic.status.arn, spec),
  );
}

function againstBucket(
  observed: ObservedNotification,
  status: NotificationStatus,
  reading: GatewayRequest & { bucket: BucketRequest },
  wanted: Notification,
): Result {
  const { notification, read, write, interval } = observed;
  const [{ claim }, { location }, recorded] = [notification.status, reading.bucket, recordedOf(observed)];
  const aim = `attaches the topic to the bucket ${quote(location.bucket)}`;
  if (recorded === undefined) return status.reconciling(`keywake ${aim}`, { action: "update", detail: aim });
  const probe = { ...observed.probe, input: reading };
  if (read.triggered || read.last === undefined || read.last.began < (write.last?.began ?? 0)) {
    return { changes: [], conditions: status.conditions(read.triggered ? CHECKING : recorded), probe };
  }
  const { output: found, age, retryAfter } = read.last;
  const dueIn = Math.min(retryAfter, interval) - age;
  const again = dueIn > 0 ? { requeueAfter: dueIn } : { probe };
  if ("state" in found) return { ...status.recording("Failed", found), ...again };

  // The former notification goes only now, so that a misspelt bucket or topic loses no events.
  if (claim && !isDeepStrictEqual(claim, location)) return detach(observed, status, claim);
  if (!claim) return status.reconciling(`keywake ${aim}`, {}, { claim: location });

  // A read does not show the bucket's copy of the topic. Only a put after the topic's last change proves that it is
  // current.
  const wasReady = recorded.state === "Current";
  if (isOnly(found, wanted) && !observed.isStale && (wasReady || succeeded(write, "attach"))) {
    const message = `The bucket ${quote(location.bucket)} has the notification ${quote(location.id)}`;
    const event = { type: "Normal", reason: "Attached", message } as const;
    return { ...status.recording("Ready", noted("Ready", message), { event }), ...again };
  }
  if (wasReady) {
    const fate = found.length > 0 ? "changed" : "removed";
    const message = `The notification was ${fate} on the bucket, and keywake puts it back`;
    return status.reconciling(message, { event: { type: "Warning", reason: "NotificationDrifted", message } });
  }
  return writing(observed, status, aim, { ...reading, bucket: { notification, location, do: "attach", wanted } });
}

/** Takes the claimed notification off its bucket, and then gives up the claim. */
function detach(observed: ObservedNotification, status: NotificationStatus, location: NotificationClaim): Result {
  const { notification, claimed: { gateway }, write } = observed;
  const aim = `detaches the topic from the bucket ${quote(location.bucket)}`;
  if (gateway && !succeeded(write, "detach")) {
    if (recordedOf(observed)?.state === "Current") return status.reconciling(`keywake ${aim}`);
    return writing(observed, status, aim, { ...gateway, bucket: { notification, location, do: "detach" } });
  }
  const released = status.reconciling("keywake has given up the former notification", {}, {});
  return gateway
    ? released
    : { ...released, confirm: [{ kind: OBJECT_STORE, object: storeRef(location.objectStoreName) }] };
}

function succeeded({ last }: ObservedNotification["write"], what: BucketWrite["did"]): boolean {
  return last?.output.did === what && last.output.failure === undefined;
}

/** Makes the write, unless its last failure is too recent. */
function writing(
  { write: { last, triggered }, effect, interval }: ObservedNotification,
  status: NotificationStatus,
  detail: string,
  input: GatewayRequest & { bucket: BucketRequest },
): Result {
  const failure = !triggered && last?.output.did === input.bucket.do ? last.output.failure : undefined;
  if (failure && last) {
    // A refused put waits for the user. A failed detach blocks a deletion, so it is always retried soon.
    const isFinal = failure.state === "Blocked" && input.bucket.do === "attach";
    const requeueAfter = (isFinal ? interval : last.retryAfter) - last.age;
    if (requeueAfter > 0) return { ...status.recording("Failed", failure), requeueAfter };
  }
  const call = { ...effect, input };
  return status.making({
    action: "update",
    object: status.object,
    detail,
    writes: [],
    effect: call,
    desiredHash: input.bucket.do,
  });
}
