import { isDeepStrictEqual } from "node:util";
import { describe, type Ref, refTo } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import type { SecretVersion } from "../../api/resources/secret_version.ts";
import { conditionOf, statusChange, type WantedCondition } from "../../model/status.ts";
import { type Change, type Condition, CURRENT, noted, pending, type Result } from "../../runtime/result.ts";
import { DETACHING, REATTACHING } from "./attachments.ts";
import { failure } from "./condition_error.ts";
import { LOGIN, unconfirmed } from "./confirmation.ts";
import { secretsOf, type Served, storeNameOf, storeRef, topicNameOf } from "./resources.ts";
import { ONLY_OVER_HTTPS } from "./steps.ts";

const ATTACHMENTS = "AttachmentsCurrent";
const WAITING = [
  "Reconciling",
  "StoreMissing",
  "StoreNotReady",
  "TopicMissing",
  "TopicNotReady",
  DETACHING,
  REATTACHING,
];
const MISSPELT = noted("MisspeltAckLevel", 'spec.endpoint.amqp.ackLevel "routeable" is sent as "routable"; correct it');

/** The status fields that tie a resource to a topic on the gateway. */
type Held = Pick<BucketTopic["status"], "claim" | "arn">;

/**
 * The condition in a resource's status, if that describes the present spec and Secrets. A standby and the command line
 * never ask a gateway, and go by this.
 */
export function recordedCondition(
  resource: Served,
  secrets: SecretVersion[],
): Condition | undefined {
  const { metadata, status } = resource;
  const ready = conditionOf(resource);
  if (!ready || status.observedGeneration !== metadata.generation) return undefined;
  if (!isDeepStrictEqual(status.secrets ?? [], secrets)) return undefined;
  const restored = ({ reason, message }: WantedCondition) =>
    (WAITING.includes(reason) ? pending : failure)(reason, message);
  if (status.phase !== "Ready") return restored(ready);
  const attachments = conditionOf(resource, ATTACHMENTS);
  return attachments?.status === "False" ? restored(attachments) : unconfirmed(resource) ?? CURRENT;
}

/** Builds a BucketTopic's `Result`: the change to its status, and its conditions. */
export class TopicStatus {
  readonly object: Ref;

  constructor(
    private readonly topic: BucketTopic,
    private readonly secrets: SecretVersion[],
    private readonly now: number,
  ) {
    this.object = refTo(BUCKET_TOPIC.kind, topic);
  }

  /** A change other than to the status. */
  making(change: Change): Result {
    return { changes: [change], conditions: this.conditions(pending("Reconciling", `keywake ${change.detail}`)) };
  }

  pending(condition: Condition): Result {
    return this.#result("Pending", condition);
  }

  awaitingStore({ message = "It has not been probed yet" }: Pick<Condition, "message"> = {}): Result {
    const subject = this.topic.metadata.deletionTimestamp ? "The topic's deletion" : "It";
    const store = describe(storeRef(storeNameOf(this.topic)));
    return this.pending(pending("StoreNotReady", `${subject} waits for ${store}. ${message}`));
  }

  reconciling(message: string, held?: Held, change?: Partial<Change>): Result {
    return this.#result("Reconciling", pending("Reconciling", message), held, change);
  }

  failed(condition: Condition, held?: Held): Result {
    return { ...this.#result("Failed", condition, held), conditions: this.conditions(condition, true) };
  }

  /** The resource gives up its claim to the topic name that it cannot have, and keeps a claim to a former name. */
  refused(condition: Condition): Result {
    return this.failed(condition, this.topic.status.claim?.topicName === topicNameOf(this.topic) ? {} : undefined);
  }

  /** Records that the user will have to confirm a step. */
  owing(record: WantedCondition): Result {
    const condition = pending("Reconciling", "keywake notes what the gateway may keep of the former login");
    return this.#result("Reconciling", condition, undefined, undefined, [record]);
  }

  /** `stale` is `CURRENT` if no bucket has old values, and absent if the gateway does not show attachments. */
  ready(arn: string, stale: Condition | undefined, login: WantedCondition | undefined): Result {
    const [{ phase, claim }, message] = [this.topic.status, `The gateway has the topic as ${arn}`];
    const event = phase === "Ready" ? undefined : { type: "Normal", reason: "Provisioned", message } as const;
    const others = [attachments(stale), ...login ? [login] : []];
    const { changes } = this.#result("Ready", noted("Ready", message), { claim, arn }, { event }, others);
    const recording = changes.length > 0 &&
      pending("Reconciling", "keywake is about to record that the topic is ready");
    const lasting = stale && stale.state !== "Current" ? stale : unconfirmed(this.topic) ?? CURRENT;
    return { changes, conditions: this.conditions(recording || lasting) };
  }

  /** One condition for each source: the store, and each Secret. */
  conditions(condition: Condition, warns = condition.state === "Blocked"): Result["conditions"] {
    const { topic, object } = this;
    const sources = [storeRef(storeNameOf(topic)), ...secretsOf(topic)];
    const edges = sources.map((source) => ({ object, source, ...condition, warn: warns ? object : undefined }));
    const misspelt = topic.spec?.endpoint.amqp?.ackLevel === "routeable";
    return misspelt ? [...edges, { object, ...MISSPELT, warn: object }] : edges;
  }

  #result(
    phase: string,
    condition: Condition,
    { claim, arn }: Held = this.topic.status,
    overrides?: Partial<Change>,
    // The LoginCurrent condition is kept in every phase.
    others: WantedCondition[] = [conditionOf(this.topic, LOGIN) ?? []].flat(),
  ): Result {
    const fields = { claim, arn, secrets: this.secrets.length > 0 ? this.secrets : undefined };
    const change = statusChange(BUCKET_TOPIC, this.topic, { phase, condition, fields, others }, this.now);
    return { changes: change ? [{ ...change, ...overrides }] : [], conditions: this.conditions(condition) };
  }
}

function attachments(stale: Condition | undefined): WantedCondition {
  const type = ATTACHMENTS;
  if (stale === undefined) {
    const message = `The gateway shows attached buckets ${ONLY_OVER_HTTPS}`;
    return { type, status: "Unknown", reason: "AttachmentsUnknown", message };
  }
  if (stale.state === "Current") {
    return { type, status: "True", reason: "Current", message: "The gateway lists no notification with old values" };
  }
  const { reason = "", message = "" } = stale;
  return { type, status: "False", reason, message };
}
