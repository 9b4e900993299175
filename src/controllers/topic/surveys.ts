import { SECRET } from "../../api/kinds/core.ts";
import { describe, keyOf } from "../../api/ref.ts";
import type { BucketTopic } from "../../api/resources/bucket_topic.ts";
import type { ObjectStore } from "../../api/resources/object_store.ts";
import { SingleFlight } from "../../single_flight.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { missingSecret } from "../../model/secret_text.ts";
import { isTopicName } from "./attributes.ts";
import type { GatewayClient } from "./gateway/client.ts";
import { type Listing, nameIn, type StoredTopic } from "./gateway/topic.ts";
import { asResult, ConditionError } from "./condition_error.ts";
import { namesOf, type Resources, storeRef, topicKey } from "./resources.ts";
import { keysIn } from "./store_keys.ts";
import { specOf } from "./store_spec.ts";

/** One look at a gateway. It is the store's probe, and shows all of its topics at once. */
interface Survey {
  result: { client: GatewayClient; listing: Listing } | ConditionError;
  finishedAt: number;
  /** How many in a row have failed. */
  failures: number;
  /** By key, the store and its topics as they were when it began. It says nothing about later versions. */
  occasions: Map<string, string>;
  /** Aborted once this replica no longer leads. */
  signal: AbortSignal;
}

interface Gateway {
  connection?: { occasion: string; client: GatewayClient | ConditionError };
  survey?: Survey;
  /** keywake's writes since the last survey began, which that survey may have missed. */
  written: Map<string, StoredTopic | undefined>;
}

/** What the leader knows of each store's gateway. Nothing is lost with it: the next survey tells the same. */
export class Surveys {
  readonly #gateways = new Map<string, Gateway>();
  readonly #runs = new SingleFlight<void>();
  /** By key, when a new look was asked for. */
  readonly #requests = new Map<string, number>();
  #term?: AbortSignal;

  constructor(private readonly context: Context, private readonly resources: Resources) {
    resources.stores.store.subscribe((before, after) => {
      if (after !== undefined || before === undefined) return;
      close(this.#gateways.get(before.metadata.name));
      this.#gateways.delete(before.metadata.name);
    });
  }

  /** The last survey, unless the store or the topic has changed since, or a new one was asked for. */
  current(store: ObjectStore, topic?: BucketTopic): Survey | undefined {
    const survey = this.#gateways.get(store.metadata.name)?.survey;
    if (survey === undefined || survey.signal.aborted) return undefined;
    const storeKey = keyOf(storeRef(store.metadata.name));
    const key = topic ? topicKey(topic) : storeKey;
    const covered = survey.occasions.get(storeKey) === this.resources.storeOccasion(store) &&
      (!topic || survey.occasions.get(key) === this.resources.topicOccasion(topic));
    return covered && !this.isRequested(key) ? survey : undefined;
  }

  request(key: string): void {
    this.#requests.set(key, performance.now());
  }

  isRequested(key: string): boolean {
    return this.#requests.has(key) && !this.#term?.aborted;
  }

  forget(key: string): void {
    this.#requests.delete(key);
  }

  /** Callers share a survey, so 50 new topics cost one or two. */
  take(storeName: string, signal: AbortSignal): Promise<void> {
    this.#term = signal;
    return this.#runs.run(storeName, () => this.#survey(storeName, signal));
  }

  /** Notes what one of keywake's own writes left under a name. */
  wrote(storeName: string, client: GatewayClient, name: string, stored: StoredTopic | undefined): void {
    const gateway = this.#gateways.get(storeName);
    if (gateway?.connection?.client !== client) return;
    gateway.written.set(name, stored);
    applyWrites(gateway);
  }

  async #survey(storeName: string, signal: AbortSignal): Promise<void> {
    const { resources } = this;
    const store = resources.stores.get("", storeName);
    if (store === undefined) return;
    const gateway: Gateway = this.#gateways.get(storeName) ?? { written: new Map() };
    this.#gateways.set(storeName, gateway);
    gateway.written.clear();

    const startedAt = performance.now();
    const topics = resources.topicsOn(storeName);
    const occasions = new Map(topics.map((topic) => [topicKey(topic), resources.topicOccasion(topic)]));
    occasions.set(keyOf(storeRef(storeName)), resources.storeOccasion(store));
    const result = await this.#connect(gateway, store)
      .then(async (client) => ({ client, listing: await client.list(arnsOf(store, topics), signal) }))
      .catch(asResult);

    const failures = result instanceof ConditionError ? (gateway.survey?.failures ?? 0) + 1 : 0;
    gateway.survey = { result, finishedAt: performance.now(), failures, occasions, signal };
    applyWrites(gateway);
    for (const key of occasions.keys()) {
      if ((this.#requests.get(key) ?? Infinity) <= startedAt) this.#requests.delete(key);
      this.context.requeue(key);
    }
  }

  async #connect(gateway: Gateway, store: ObjectStore): Promise<GatewayClient> {
    const spec = specOf(store);
    if (spec instanceof ConditionError) throw spec;
    const occasion = this.resources.storeOccasion(store);
    const secret = this.resources.secret(spec.secret);
    if (secret === undefined) {
      if (this.resources.secrets.inScope(spec.secret.namespace)) throw ConditionError.from(missingSecret(spec.secret));
      throw new ConditionError(
        "SecretOutOfScope",
        `${describe(spec.secret)} is in a namespace that --exclude-namespaces keeps keywake out of; move it`,
      );
    }
    if (gateway.connection?.occasion !== occasion) {
      const { data } = await this.context.contents.values(SECRET, secret);
      const client = await import("./gateway/client.ts")
        .then(({ GatewayClient }) => GatewayClient.open(spec, keysIn(spec.secret, data)))
        .catch(asResult);
      close(gateway);
      gateway.connection = { occasion, client };
    }
    if (gateway.connection.client instanceof ConditionError) throw gateway.connection.client;
    return gateway.connection.client;
  }
}

/** The topics to ask about by name, with their ARNs where those are known. */
function arnsOf(store: ObjectStore, topics: BucketTopic[]): Map<string, string | undefined> {
  const spec = specOf(store);
  const served = topics.filter(({ metadata, status }) =>
    status.claim || (!(spec instanceof ConditionError) && spec.allowed.matches(metadata.namespace))
  );
  return new Map([
    ...served.flatMap(namesOf).filter(isTopicName).map((name) => [name, undefined] as const),
    ...served.flatMap(({ status: { arn } }) => arn ? [[nameIn(arn), arn] as const] : []),
  ]);
}

function applyWrites({ survey, written }: Gateway): void {
  if (survey === undefined || survey.result instanceof ConditionError) return;
  const { topics } = survey.result.listing;
  for (const [name, stored] of written) {
    if (stored) topics.set(name, stored);
    else topics.delete(name);
  }
}

function close(gateway: Gateway | undefined): void {
  const client = gateway?.connection?.client;
  if (!(client instanceof ConditionError)) client?.close();
}
