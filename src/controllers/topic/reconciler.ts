import { keyOf, refOf } from "../../api/ref.ts";
import { OBJECT_STORE } from "../../api/resources/object_store.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import { keysNaming } from "../../runtime/keys.ts";
import { NOTHING, type Result } from "../../runtime/result.ts";
import { namesOf, Resources, secretsOf, storeNameOf, storeRef, topicKey } from "./resources.ts";
import { storeOutcome } from "./store_outcome.ts";
import { secretOf } from "./store_spec.ts";
import { Surveys } from "./surveys.ts";
import { type Parts, TopicPass } from "./topic_pass.ts";
import { Wishes } from "./wishes.ts";
import { Writes } from "./writes.ts";

/** A key is one ObjectStore or one BucketTopic. */
export class TopicReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly checksOnTrigger = true;
  readonly #parts: Parts;

  constructor(private readonly context: Context) {
    const resources = new Resources(context.informers);
    const surveys = new Surveys(context, resources);
    const wishes = new Wishes(resources, context.contents);
    const writes = new Writes(resources, surveys, wishes, context.settings.topicCheckInterval);
    this.#parts = { resources, surveys, wishes, writes };

    const topicsNaming = keysNaming(resources.topics, secretsOf);
    const storesNaming = keysNaming(resources.stores, (store) => [secretOf(store)]);
    this.watches = [
      // Not required: finalizers must still be released after this CRD is deleted.
      watch({
        informer: resources.stores,
        keys: ({ metadata: { name } }) => [keyOf(storeRef(name)), ...resources.topicsOn(name).map(topicKey)],
      }),
      watch({
        informer: resources.topics,
        required: true,
        keys: (topic) => [topic, ...namesOf(topic).flatMap((name) => resources.naming(topic, name))].map(topicKey),
      }),
      watch({
        informer: resources.secrets,
        required: true,
        keys: (secret) => [...topicsNaming(secret), ...storesNaming(secret)],
      }),
    ];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const { resources, surveys, writes } = this.#parts;
    // Stores that cannot be read must not be taken for missing.
    if (resources.storesServed && !resources.stores.available) return NOTHING;
    const { kind, namespace, name } = refOf(key);
    const store = kind === OBJECT_STORE.kind ? resources.stores.get("", name) : undefined;
    if (store) return storeOutcome(store, resources, surveys, this.context.settings.topicCheckInterval);
    const topic = resources.topics.get(namespace, name);
    if (topic) return await new TopicPass(this.#parts, topic).result();
    surveys.forget(key);
    writes.forget(key);
    return NOTHING;
  }

  triggered(key: string): void {
    const { resources, surveys, writes } = this.#parts;
    surveys.request(key);
    writes.forget(key);
    const { namespace, name } = refOf(key);
    const topic = resources.topics.get(namespace, name);
    const store = topic && resources.stores.get("", storeNameOf(topic));
    if (store === undefined || store.status.phase === "Ready") return;
    const storeKey = keyOf(storeRef(store.metadata.name));
    surveys.request(storeKey);
    this.context.requeue(storeKey);
  }
}
