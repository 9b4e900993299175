import { describe, type Ref, refTo } from "../../../api/ref.ts";
import { BUCKET_NOTIFICATION, type BucketNotification } from "../../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../../api/resources/bucket_topic.ts";
import type { SecretVersion } from "../../../api/resources/secret_version.ts";
import { asReported, statusChange } from "../../../model/status.ts";
import { type Change, type Condition, pending, type Result } from "../../../runtime/result.ts";
import { unconfirmed } from "../confirmation.ts";
import { secretsOf, topicsOf } from "../resources.ts";
import { recordedCondition } from "../status.ts";

/** A BucketNotification, and the versions of what it depends on. */
export interface Versioned {
  notification: BucketNotification;
  secrets: SecretVersion[];
  topicVersion: string;
}

/** The condition in the status, if that describes the present spec, Secret and topic. */
export function recordedOf({ notification, secrets, topicVersion }: Versioned): Condition | undefined {
  return notification.status.topicVersion === topicVersion ? recordedCondition(notification, secrets) : undefined;
}

/** Builds a BucketNotification's `Result`: the change to its status, and its conditions. */
export class NotificationStatus {
  readonly object: Ref;

  constructor(private readonly observed: Versioned & { topic: BucketTopic | undefined }, private readonly now: number) {
    this.object = refTo(BUCKET_NOTIFICATION.kind, observed.notification);
  }

  /** A change other than to the status. */
  making(change: Change): Result {
    return { changes: [change], conditions: this.conditions(pending("Reconciling", `keywake ${change.detail}`)) };
  }

  reconciling(
    message: string,
    overrides?: Partial<Change>,
    held?: Pick<BucketNotification["status"], "claim">,
  ): Result {
    return this.recording("Reconciling", pending("Reconciling", message), overrides, held);
  }

  recording(
    phase: "Pending" | "Reconciling" | "Ready" | "Failed",
    condition: Condition,
    overrides?: Partial<Change>,
    { claim }: Pick<BucketNotification["status"], "claim"> = this.observed.notification.status,
  ): Result {
    const { notification, secrets, topicVersion } = this.observed;
    const fields = { claim, topicVersion, secrets: secrets.length > 0 ? secrets : undefined };
    const change = statusChange(BUCKET_NOTIFICATION, notification, { phase, condition, fields }, this.now);
    const reported = change && phase === "Ready"
      ? pending("Reconciling", "keywake is about to record that it is attached")
      : asReported(condition);
    return {
      changes: change ? [{ ...change, ...overrides }] : [],
      conditions: this.conditions(reported, phase === "Failed"),
    };
  }

  /** One condition for each source: the topic, and the Secret. */
  conditions(condition: Condition, warns = condition.state === "Blocked"): Result["conditions"] {
    const { object, observed: { notification, topic } } = this;
    // Even when attached, the bucket's events may still be sent with the topic's former login.
    const owed = topic && condition.state === "Current" && unconfirmed(topic, true);
    const behind = owed &&
      {
        state: owed.state,
        reason: "WaitingUpstream",
        message: `It waits for ${describe(refTo(BUCKET_TOPIC.kind, topic))}. ${owed.message}`,
      };
    const own = { object, ...condition, warn: warns ? object : undefined };
    const edges = [
      ...topicsOf(notification).map((source) => ({ ...own, source, ...behind })),
      ...secretsOf(notification).map((source) => ({ ...own, source })),
    ];
    return edges.length > 0 ? edges : [own];
  }
}
