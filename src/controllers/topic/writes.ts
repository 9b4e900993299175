import { describe, keyOf } from "../../api/ref.ts";
import type { BucketTopic } from "../../api/resources/bucket_topic.ts";
import { quote } from "../../api/text.ts";
import { getLogger } from "../../log.ts";
import type { Change } from "../../runtime/result.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { GatewayClient } from "./gateway/client.ts";
import { digestOf, OWNER } from "./gateway/topic.ts";
import { asResult, type ConditionError } from "./condition_error.ts";
import { type Resources, storeNameOf, topicKey, topicNameOf, topicRef } from "./resources.ts";
import { retryDelay } from "./store_outcome.ts";
import type { Surveys } from "./surveys.ts";
import type { Wishes } from "./wishes.ts";

const log = new ThrottledLog(getLogger("topic"));

interface Setback {
  problem: ConditionError;
  failures: number;
  retryAt: number;
  occasion: string;
  client: GatewayClient;
}

/** Changes on a gateway. A failure is kept for the next pass to put in the status, and paces the retries. */
export class Writes {
  readonly #setbacks = new Map<string, Setback>();
  #made = 0;

  constructor(
    private readonly resources: Resources,
    private readonly surveys: Surveys,
    private readonly wishes: Wishes,
    private readonly interval: number,
  ) {}

  /** The last failure, if nothing has changed since. */
  setback(topic: BucketTopic, client: GatewayClient): Setback | undefined {
    const setback = this.#setbacks.get(topicKey(topic));
    return setback?.client === client && setback.occasion === this.resources.topicOccasion(topic) ? setback : undefined;
  }

  forget(key: string): void {
    this.#setbacks.delete(key);
  }

  put(topic: BucketTopic, client: GatewayClient): Change {
    const [name, owner] = [topicNameOf(topic), topic.metadata.uid];
    return this.#change(topic, client, `sends the topic ${quote(name)} to the gateway`, async (signal) => {
      const attributes = await this.wishes.attributes(topic);
      const arn = await client.put(name, { ...attributes, [OWNER]: owner }, signal);
      const persistent = attributes.persistent === "true";
      this.surveys.wrote(storeNameOf(topic), client, name, { arn, owner, persistent, digest: digestOf(attributes) });
    });
  }

  delete(topic: BucketTopic, client: GatewayClient, name: string, arn: string): Change {
    return this.#change(topic, client, `asks the gateway to delete the topic ${quote(name)}`, async (signal) => {
      await client.delete(arn, signal);
      this.surveys.wrote(storeNameOf(topic), client, name, undefined);
    });
  }

  #change(
    topic: BucketTopic,
    client: GatewayClient,
    detail: string,
    write: (signal: AbortSignal) => Promise<void>,
  ): Change {
    const object = topicRef(topic);
    const key = keyOf(object);
    const occasion = this.resources.topicOccasion(topic);
    const perform = async (signal: AbortSignal) => {
      const failures = (this.setback(topic, client)?.failures ?? 0) + 1;
      const problem = await write(signal).catch(asResult);
      if (!problem) return this.forget(key);
      const retryAt = performance.now() + (problem.passing ? retryDelay(failures, this.interval) : this.interval);
      this.#setbacks.set(key, { problem, failures, retryAt, occasion, client });
      log.write(problem.reason, "warn", `Cannot write the topic of ${describe(object)}: ${problem.message}`);
      // A write that got no answer may have been made all the same.
      this.surveys.request(key);
    };
    // Never the same twice: surveys and setbacks set the pace of repairs, not the loop's limiter.
    return { action: "update", object, detail, writes: [], perform, desiredHash: `write ${++this.#made}` };
  }
}
