import { PREFIX } from "../../api/annotations/field.ts";
import { describe, keyOf } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import type { ObjectStore } from "../../api/resources/object_store.ts";
import { quote } from "../../api/text.ts";
import { blocked, type Change, type Condition, NOTHING, pending, type Result, Stale } from "../../runtime/result.ts";
import { finalizerChange } from "../../model/ownership.ts";
import { conditionOf } from "../../model/status.ts";
import { conflict, type Observed, provision, removal, type Step, winnerAmong } from "./decide.ts";
import type { GatewayClient } from "./gateway/client.ts";
import { ConditionError } from "./condition_error.ts";
import { type Resources, secretsOf, storeNameOf, storeRef, topicNameOf } from "./resources.ts";
import { specOf } from "./store_spec.ts";
import type { Surveys } from "./surveys.ts";
import { TopicStatus } from "./topic_status.ts";
import type { Wishes } from "./wishes.ts";
import type { Writes } from "./writes.ts";

const FINALIZER = `${PREFIX}topic`;

/** No write rests on an older survey, and attachments that someone has to see to are looked at this often. */
const RECENT = 10_000;

export interface Parts {
  resources: Resources;
  surveys: Surveys;
  wishes: Wishes;
  writes: Writes;
}

/** One pass over one BucketTopic: first what the cluster alone can tell, then what the gateway has. */
export class TopicPass {
  readonly #status: TopicStatus;
  readonly #name: string;
  readonly #storeName: string;
  readonly #deleting: boolean;

  constructor(private readonly parts: Parts, private readonly topic: BucketTopic) {
    this.#deleting = topic.metadata.deletionTimestamp !== undefined;
    this.#status = new TopicStatus(topic, parts.resources.versions(secretsOf(topic)));
    this.#name = topicNameOf(topic);
    this.#storeName = storeNameOf(topic);
  }

  result(): Promise<Result> {
    return this.#deleting ? this.#remove() : this.#provision();
  }

  async #provision(): Promise<Result> {
    const { topic, parts: { resources, wishes } } = this;
    const status = this.#status;
    const finalizer = finalizerChange(BUCKET_TOPIC, topic, FINALIZER, true);
    if (finalizer) return this.#making(finalizer);

    const wish = await wishes.of(topic);
    if (wish instanceof ConditionError) return status.failed(wish.condition);
    const store = resources.stores.get("", this.#storeName);
    const place = describe(storeRef(this.#storeName));
    if (store === undefined) {
      return status.pending(pending("StoreMissing", `It waits for ${place}, which does not exist`));
    }
    const spec = specOf(store);
    if (spec instanceof ConditionError) return this.#awaitStore(spec.message);
    const { namespace } = topic.metadata;
    if (!spec.allowed.matches(namespace)) {
      return status.failed(
        blocked(
          "NamespaceNotAllowed",
          `${place} does not allow this namespace; add "${namespace}" to its allowedNamespaces`,
        ),
      );
    }
    const winner = winnerAmong(resources.naming(topic, this.#name), this.#name, spec);
    if (winner && winner.metadata.uid !== topic.metadata.uid) return this.#lose(conflict(this.#name, winner));
    if (wish.holdsLogin && !spec.endpoint.startsWith("https:")) {
      return status.failed(blocked(
        "HttpsRequired",
        `The endpoint holds a login, which the gateway takes only if keywake's own connection to it is HTTPS; ` +
          `give ${place} an https endpoint`,
      ));
    }
    return this.#consult(
      store,
      `provisions the topic ${quote(this.#name)}`,
      (observed) => provision(observed, wish.digest),
    );
  }

  /** It needs neither a valid spec nor the topic's Secrets. */
  async #remove(): Promise<Result> {
    const { topic, parts: { resources } } = this;
    const { claim } = topic.status;
    if (!topic.metadata.finalizers?.includes(FINALIZER)) return NOTHING;
    if (claim === undefined) return this.#release();
    const store = resources.stores.get("", this.#storeName);
    if (store) return this.#consult(store, `deletes the topic ${quote(claim.topicName)}`, removal);
    // A cache can lag, and a finalizer cannot be put back.
    if (await resources.storeMayExist(this.#storeName)) throw new Stale();
    return this.#release();
  }

  #consult(store: ObjectStore, aim: string, decide: (observed: Observed) => Step): Result {
    const { topic, parts: { resources, surveys } } = this;
    const spec = specOf(store);
    if (spec instanceof ConditionError) return this.#awaitStore(spec.message);
    // Only the store probes a gateway that is down, however many topics wait for it.
    if (store.status.phase !== "Ready") {
      return this.#awaitStore(conditionOf(store)?.message ?? "It has not been probed yet");
    }
    const survey = surveys.current(store, topic);
    if (survey === undefined) return this.#beforeSurvey(aim, spec.endpoint);
    if (survey.result instanceof ConditionError) return this.#awaitStore(survey.result.message);

    const resourceOf = (uid: string | undefined) => {
      const other = resources.withUid(uid);
      return other && { topic: other, older: resources.isOlder(other, topic) };
    };
    const step = decide({ topic, store: spec, listing: survey.result.listing, resourceOf });
    return this.#take(step, survey.result.client, survey.finishedAt + RECENT - performance.now());
  }

  #beforeSurvey(aim: string, endpoint: string): Result {
    const status = this.#status;
    const { phase, claim } = this.topic.status;
    // Being Ready on the store's former gateway says nothing of this one.
    const recorded = phase === "Ready" && claim?.endpoint !== endpoint ? undefined : status.recorded;
    const detail = `${aim} on ${describe(storeRef(this.#storeName))}`;
    if (recorded === undefined) return status.reconciling(`keywake ${detail}`, undefined, { action: "update", detail });
    return this.#looking(this.parts.surveys.isRequested(keyOf(status.object)) ? undefined : recorded);
  }

  #looking(condition = pending("Checking", "keywake is comparing the topic with the gateway's")): Result {
    return { changes: [], conditions: this.#status.conditions(condition), look: this.#look };
  }

  readonly #look = (signal: AbortSignal) => this.parts.surveys.take(this.#storeName, signal);

  /** The survey counts as recent for another `recentFor` milliseconds. */
  #take(step: Step, client: GatewayClient, recentFor: number): Result {
    const { topic, parts: { writes } } = this;
    const status = this.#status;
    const again = recentFor > 0 ? { requeueAfter: recentFor } : { look: this.#look };
    switch (step.do) {
      case "ready":
        return { ...status.ready(step.arn, step.stale), ...step.stale?.length ? again : {} };
      case "refuse":
        return this.#lose(step.condition);
      case "wait":
        return { ...status.pending(step.condition), ...again };
      case "release":
        return this.#deleting ? this.#release() : status.reconciling("keywake has given up the former topic", {});
      case "claim":
        return status.reconciling(`keywake claims the topic ${quote(this.#name)}`, step);
      case "put":
      case "delete": {
        const setback = writes.setback(topic, client);
        const requeueAfter = (setback?.retryAt ?? 0) - performance.now();
        if (setback && requeueAfter > 0) return { ...status.failed(setback.problem.condition), requeueAfter };
        if (recentFor <= 0) return this.#looking(setback?.problem.condition);
        if (step.do === "delete") return this.#making(writes.delete(topic, client, step.name, step.arn));
        return topic.status.phase === "Ready" ? this.#drifted(step.found) : this.#making(writes.put(topic, client));
      }
    }
  }

  #drifted(found: boolean): Result {
    const message = `The topic was ${found ? "changed" : "removed"} on the gateway, and keywake puts it back`;
    return this.#status.reconciling(message, undefined, {
      event: { type: "Warning", reason: "TopicDrifted", message },
    });
  }

  /** It gives up a claim to the name that it cannot have, and keeps one to a former name. */
  #lose(condition: Condition): Result {
    return this.#status.failed(condition, this.topic.status.claim?.topicName === this.#name ? {} : undefined);
  }

  #awaitStore(why: string): Result {
    const subject = this.#deleting ? "The topic's deletion" : "It";
    const store = describe(storeRef(this.#storeName));
    return this.#status.pending(pending("StoreNotReady", `${subject} waits for ${store}. ${why}`));
  }

  #release(): Result {
    const change = finalizerChange(BUCKET_TOPIC, this.topic, FINALIZER, false);
    return change ? this.#making(change) : NOTHING;
  }

  #making(change: Change): Result {
    return {
      changes: [change],
      conditions: this.#status.conditions(pending("Reconciling", `keywake ${change.detail}`)),
    };
  }
}
