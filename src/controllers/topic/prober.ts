import { SECRET } from "../../api/kinds/core.ts";
import { describe, refTo } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import { getLogger } from "../../log.ts";
import { missingSecret } from "../../model/secret_text.ts";
import type { Index } from "../../runtime/cache/store.ts";
import type { Context, Prober } from "../../runtime/reconciler.ts";
import { type Condition, Stale } from "../../runtime/result.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { isTopicName } from "./attributes.ts";
import { ConditionError, toCondition } from "./condition_error.ts";
import type { Sightings } from "./connections.ts";
import { desiredAttributes } from "./desired.ts";
import type { GatewayClient } from "./gateway/client.ts";
import { type Listing, nameIn, OWNER } from "./gateway/topic.ts";
import { BucketCalls, type BucketRequest } from "./notification/calls.ts";
import { inputsOf, namesOf, topicNameOf } from "./resources.ts";
import { keysIn } from "./secrets.ts";
import { specOf, type StoreSpec } from "./store_spec.ts";

const log = new ThrottledLog(getLogger("topic"));

/**
 * With no `write` or `bucket`, it asks for a `GatewaySnapshot`. A write's output is the `Condition` of its failure, if
 * any.
 */
export interface GatewayRequest {
  store: ObjectStore;
  storeVersion: string;
  write?: { topic: BucketTopic } & ({ do: "put" } | { do: "delete"; name: string; arn: string });
  bucket?: BucketRequest;
}

/** One listing is both the store's probe and the check of all its topics, so 50 new topics cost one or two. */
export interface GatewaySnapshot {
  listing: Listing | Condition;
  /** The input versions of the store's BucketTopics when the listing began. It says nothing about later ones. */
  topicVersions: Set<string>;
}

/** Makes the leader's requests to gateways. Each ObjectStore keeps one connection until it or its Secret changes. */
export class GatewayProber implements Prober<GatewayRequest> {
  readonly longestRetry: number;
  readonly #connections = new Map<string, { storeVersion: string; client: Promise<GatewayClient | Condition> }>();
  readonly #buckets: BucketCalls;

  constructor(
    private readonly context: Context,
    private readonly topicsOn: Index<BucketTopic>,
    private readonly sightings: Sightings,
  ) {
    this.longestRetry = Math.min(context.settings.topicCheckInterval, 30_000);
    this.#buckets = new BucketCalls(context);
    context.informers.of(OBJECT_STORE).store.subscribe((before, after) => {
      if (before && !after) this.#disconnect(before.metadata.name);
    });
  }

  async call(request: GatewayRequest, signal: AbortSignal) {
    const { store, write, bucket } = request;
    if (bucket) return await this.#buckets.call(bucket, this.#connect(request).then(({ client }) => client), signal);
    if (write) {
      const output = await this.#write(request, write, signal).catch(toCondition);
      const topic = describe(refTo(BUCKET_TOPIC.kind, write.topic));
      if (output) log.write(output.reason ?? "", "warn", `Cannot write the topic of ${topic}: ${output.message}`);
      return { output, failed: output !== undefined };
    }
    const topics = this.topicsOn(store.metadata.name);
    const topicVersions = new Set(topics.map((topic) => inputsOf(this.context.informers, topic).version));
    const listing = await this.#connect(request)
      .then(({ client, spec }) => client.list(arnsOf(spec, topics), signal)).catch(toCondition);
    return { output: { listing, topicVersions } satisfies GatewaySnapshot, failed: "state" in listing };
  }

  async #write(request: GatewayRequest, write: Required<GatewayRequest>["write"], signal: AbortSignal): Promise<void> {
    const { client } = await this.#connect(request);
    if (write.do === "delete") return await client.delete(write.name, write.arn, signal);
    const attributes = await desiredAttributes(this.context, write.topic);
    await client.put(topicNameOf(write.topic), { ...attributes, [OWNER]: write.topic.metadata.uid }, signal);
  }

  async #connect({ store, storeVersion }: GatewayRequest): Promise<{ client: GatewayClient; spec: StoreSpec }> {
    const { informers, contents, clock } = this.context;
    const [{ name }, spec] = [store.metadata, specOf(store)];
    if ("state" in spec) throw ConditionError.from(spec);
    const secret = informers.find(spec.secret);
    if (secret === undefined) {
      if (informers.of(SECRET).inScope(spec.secret.namespace)) throw ConditionError.from(missingSecret(spec.secret));
      throw new ConditionError(
        "SecretOutOfScope",
        `${describe(spec.secret)} is in a namespace that --exclude-namespaces keeps keywake out of; move it`,
      );
    }
    // The request may have waited for its turn, while the store was changed or deleted.
    const latest = informers.of(OBJECT_STORE).get("", name);
    if (!latest || inputsOf(informers, latest).version !== storeVersion) throw new Stale();
    let connection = this.#connections.get(name);
    if (connection?.storeVersion !== storeVersion) {
      this.#disconnect(name);
      const note = (listing: Listing) => this.sightings.note(name, listing, clock.now());
      // Stored at once, so that calls which begin together share one client, and with it one listing.
      const client = Promise.all([contents.values(SECRET, secret), import("./gateway/client.ts")])
        .then(([{ data }, { GatewayClient }]) => new GatewayClient(spec, keysIn(spec.secret, data), clock, note))
        .catch(toCondition);
      const opened = connection = { storeVersion, client };
      this.#connections.set(name, opened);
      client.catch(() => this.#connections.get(name) === opened && this.#connections.delete(name));
    }
    const client = await connection.client;
    if ("state" in client) throw ConditionError.from(client);
    return { client, spec };
  }

  #disconnect(storeName: string): void {
    this.#connections.get(storeName)?.client.then((client) => "close" in client && client.close(), () => {});
    this.#connections.delete(storeName);
  }
}

/** The topics to ask about by name, with their ARNs where those are known. */
function arnsOf({ allowed }: StoreSpec, topics: BucketTopic[]): Map<string, string | undefined> {
  const served = topics.filter(({ metadata, status }) => status.claim || allowed.matches(metadata.namespace));
  return new Map([
    ...served.flatMap(namesOf).filter(isTopicName).map((name) => [name, undefined] as const),
    ...served.flatMap(({ status: { arn } }) => arn ? [[nameIn(arn), arn] as const] : []),
  ]);
}
