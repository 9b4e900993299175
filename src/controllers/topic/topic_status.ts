import type { Ref } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic, type TopicClaim } from "../../api/resources/bucket_topic.ts";
import type { SecretVersion } from "../../api/resources/secret_version.ts";
import {
  type Change,
  type Condition,
  CURRENT,
  noted,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { statusChange, type WantedCondition } from "../../model/status.ts";
import { staleAttachments } from "./decide.ts";
import type { Attachment } from "./gateway/topic.ts";
import { ATTACHMENTS_CONDITION, recordedVerdict } from "./recorded.ts";
import { secretsOf, storeNameOf, storeRef, topicRef } from "./resources.ts";

/** What a resource holds on the gateway. */
interface Holding {
  claim?: TopicClaim | undefined;
  arn?: string | undefined;
}

const MISSPELT = noted("MisspeltAckLevel", 'spec.endpoint.amqp.ackLevel "routeable" is sent as "routable"; correct it');

/** Turns the result of one pass over a BucketTopic into its status and its conditions. */
export class TopicStatus {
  readonly object: Ref;

  /** `secrets` are the versions that the pass began with. */
  constructor(private readonly topic: BucketTopic, private readonly secrets: SecretVersion[]) {
    this.object = topicRef(topic);
  }

  get recorded(): Condition | undefined {
    return recordedVerdict(this.topic, this.secrets);
  }

  pending(condition: Condition): Result {
    return this.#result("Pending", condition);
  }

  reconciling(message: string, holding?: Holding, change?: Partial<Change>): Result {
    const result = this.#result("Reconciling", pending("Reconciling", message), holding);
    return { ...result, changes: result.changes.map((each) => ({ ...each, ...change })) };
  }

  failed(condition: Condition, holding?: Holding): Result {
    return { ...this.#result("Failed", condition, holding), conditions: this.conditions(condition, true) };
  }

  ready(arn: string, stale: Attachment[] | undefined): Result {
    const condition = noted("Ready", `The gateway has the topic as ${arn}`);
    const { changes } = this.#result("Ready", condition, { ...this.topic.status, arn }, attachmentConditions(stale));
    if (changes.length === 0) {
      return { changes, conditions: this.conditions(stale?.length ? staleAttachments(stale) : CURRENT) };
    }
    const event = this.topic.status.phase === "Ready"
      ? undefined
      : { type: "Normal", reason: "Provisioned", message: condition.message ?? "" } as const;
    return {
      changes: changes.map((change) => ({ ...change, event })),
      conditions: this.conditions(pending("Reconciling", "keywake is about to record that the topic is ready")),
    };
  }

  /** One edge from the store, and one from each Secret. */
  conditions(condition: Condition, warns = condition.state === "Blocked"): ObjectCondition[] {
    const { topic, object } = this;
    const sources = [storeRef(storeNameOf(topic)), ...secretsOf(topic)];
    const edges = sources.map((source) => ({ object, source, ...condition, warn: warns ? object : undefined }));
    const misspelt = topic.spec?.endpoint.amqp?.ackLevel === "routeable";
    return misspelt ? [...edges, { object, ...MISSPELT, warn: object }] : edges;
  }

  #result(
    phase: string,
    condition: Condition,
    { claim, arn }: Holding = this.topic.status,
    others: WantedCondition[] = [],
  ): Result {
    const fields = { claim, arn, secrets: this.secrets.length > 0 ? this.secrets : undefined };
    const change = statusChange(BUCKET_TOPIC, this.topic, { phase, condition, fields, others }, new Date());
    return { changes: change ? [change] : [], conditions: this.conditions(condition) };
  }
}

function attachmentConditions(stale: Attachment[] | undefined): WantedCondition[] {
  const type = ATTACHMENTS_CONDITION;
  if (stale === undefined) {
    const message = "The gateway shows attached buckets only over HTTPS; give the ObjectStore an https endpoint";
    return [{ type, status: "Unknown", reason: "AttachmentsUnknown", message }];
  }
  if (stale.length === 0) {
    return [{ type, status: "True", reason: "Current", message: "The gateway lists no notification with old values" }];
  }
  const { reason = "", message = "" } = staleAttachments(stale);
  return [{ type, status: "False", reason, message }];
}
