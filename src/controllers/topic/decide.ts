import { PREFIX } from "../../api/annotations/field.ts";
import { describe } from "../../api/ref.ts";
import { BUCKET_TOPIC, type BucketTopic } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../api/resources/object_store.ts";
import type { SecretVersion } from "../../api/resources/secret_version.ts";
import { quote } from "../../api/text.ts";
import { finalizerChange } from "../../model/ownership.ts";
import { conditionOf } from "../../model/status.ts";
import type { ProbeState } from "../../runtime/reconciler.ts";
import { blocked, type Call, type Condition, CURRENT, NOTHING, pending, type Result } from "../../runtime/result.ts";
import { staleAttachments } from "./attachments.ts";
import { type Connection, type Desired, LOGIN, nextRecord, owedRecord } from "./confirmation.ts";
import { sharersOf, sharing } from "./connections.ts";
import type { ObservedStore } from "./decide_store.ts";
import type { GatewayRequest } from "./prober.ts";
import { storeNameOf, storeRef, topicNameOf } from "./resources.ts";
import { recordedCondition, TopicStatus } from "./status.ts";
import { conflict, type Listed, provision, removal, winnerAmong } from "./steps.ts";
import { specOf } from "./store_spec.ts";

const FINALIZER = `${PREFIX}topic`;
/** A write needs a listing younger than this. While attachments block a topic, the gateway is listed this often. */
const RECENT = 10_000;
const CHECKING = pending("Checking", "keywake is comparing the topic with the gateway's");

export interface ObservedTopic extends Pick<Listed, "topic" | "owners" | "claimants"> {
  secrets: SecretVersion[];
  version: string;
  /** What the spec and Secrets ask for, without the password. Absent during deletion, which needs neither. */
  desired: Desired | Condition | undefined;
  /** Absent if the ObjectStore does not exist. */
  gateway: ObservedStore | undefined;
  /** The resources that want or hold this one's topic name on its store, oldest first. */
  contenders: BucketTopic[];
  connection: Connection;
  /** The topic names of those peers whose specs and Secrets ask for this topic's login and exchange. */
  following: string[];
  /** The call that writes the topic, and its last failure. */
  effect: Omit<Call, "input">;
  write: ProbeState<Condition | undefined>;
}

/** Checks what the cluster's objects show first, and only then compares with the gateway. */
export function decideTopic(observed: ObservedTopic, now: number): Result {
  const { topic, desired, gateway } = observed;
  const status = new TopicStatus(topic, observed.secrets, now);
  const [name, store, { namespace, uid }] = [topicNameOf(topic), storeRef(storeNameOf(topic)), topic.metadata];
  const finalizer = finalizerChange(BUCKET_TOPIC, topic, FINALIZER, desired !== undefined);
  if (desired === undefined) {
    if (finalizer === undefined) return NOTHING;
    if (topic.status.claim === undefined) return status.making(finalizer);
    if (gateway) return againstGateway(observed, gateway, status, now);
    // A cache can lag, and a finalizer cannot be put back.
    return { ...status.making(finalizer), confirm: [{ kind: OBJECT_STORE, object: store }] };
  }
  if (finalizer) return status.making(finalizer);
  if ("state" in desired) return status.failed(desired);
  if (!gateway) return status.pending(pending("StoreMissing", `It waits for ${describe(store)}, which does not exist`));
  const spec = specOf(gateway.store);
  if ("state" in spec) return status.awaitingStore(spec);
  if (!spec.allowed.matches(namespace)) {
    const fix = `add "${namespace}" to its allowedNamespaces`;
    return status.failed(blocked("NamespaceNotAllowed", `${describe(store)} does not allow this namespace; ${fix}`));
  }
  const winner = winnerAmong(observed.contenders, name, spec);
  if (winner && winner.metadata.uid !== uid) return status.refused(conflict(name, winner));
  if (desired.holdsLogin && !spec.endpoint.startsWith("https:")) {
    return status.failed(blocked(
      "HttpsRequired",
      `The endpoint holds a login, which the gateway takes only if keywake's own connection to it is HTTPS; ` +
        `give ${describe(store)} an https endpoint`,
    ));
  }
  return againstGateway(observed, gateway, status, now, desired);
}

/** With nothing `desired`, the topic is to be deleted. */
function againstGateway(
  observed: ObservedTopic,
  gateway: ObservedStore,
  status: TopicStatus,
  now: number,
  desired?: Desired,
): Result {
  const { topic, owners, claimants = [], write } = observed;
  const { store, probe, snapshot: { last, triggered } } = gateway;
  const [name, spec, { phase, claim }] = [topicNameOf(topic), specOf(store), topic.status];
  if ("state" in spec) return status.awaitingStore(spec);
  // Unless a trigger asks, only the store probes a gateway that is down, however many topics wait for it.
  if (store.status.phase !== "Ready") return { ...status.awaitingStore(conditionOf(store)), ...triggered && { probe } };

  const checking = (condition = CHECKING): Result => ({ changes: [], conditions: status.conditions(condition), probe });
  // A write that got no answer may have been made all the same, even if the resource has changed since.
  const outdated = triggered || write.failedAt > (last?.began ?? 0);
  if (outdated || !last?.output.topicVersions.has(observed.version)) {
    // Being Ready on the store's former gateway says nothing of this one.
    const moved = phase === "Ready" && claim?.endpoint !== spec.endpoint;
    const recorded = moved ? undefined : recordedCondition(topic, observed.secrets);
    if (recorded) return checking(outdated ? CHECKING : recorded);
    const aim = desired ? `provisions the topic ${quote(name)}` : `deletes the topic ${quote(claim?.topicName ?? "")}`;
    const detail = `${aim} on ${describe(storeRef(store.metadata.name))}`;
    return status.reconciling(`keywake ${detail}`, undefined, { action: "update", detail });
  }
  const { output: { listing }, age } = last;
  if ("state" in listing) return status.awaitingStore(listing);

  const listed = { topic, store: spec, listing, owners, claimants };
  const step = desired ? provision(listed, desired.digest) : removal(listed);
  // A renamed topic leaves its connection open too, so check the former name before it is deleted.
  const subject = step.do === "delete" ? step.name : step.do === "put" || step.do === "ready" ? name : undefined;
  const owed = desired && subject && owedRecord(topic, desired, listing, subject, observed.connection);
  const isDrift = step.do === "put" && phase === "Ready";
  if (owed && !isDrift) return status.owing(owed);
  const again = age < RECENT ? { requeueAfter: RECENT - age } : { probe };
  switch (step.do) {
    case "ready": {
      const record = conditionOf(topic, LOGIN);
      const sharers = record?.status === "Unknown" ? sharersOf(name, desired?.usage, listing) : [];
      const stale = staleAttachments(step.stale ?? [], claimants) ?? sharing(sharers, observed.following);
      if (stale) return { ...status.ready(step.arn, stale, record), ...again };
      const login = desired && nextRecord(topic, desired, now);
      const soon = login?.status === "Unknown" && { requeueAfter: 1000 - now % 1000 };
      return { ...status.ready(step.arn, step.stale && CURRENT, login), ...soon };
    }
    case "refuse":
      return status.refused(step.condition);
    case "wait":
      return { ...status.pending(step.condition), ...again };
    case "claim":
      return status.reconciling(`keywake claims the topic ${quote(name)}`, step);
    case "release": {
      const release = !desired && finalizerChange(BUCKET_TOPIC, topic, FINALIZER, false);
      return release ? status.making(release) : status.reconciling("keywake has given up the former topic", {});
    }
  }

  const failure = write.triggered ? undefined : write.last?.output;
  if (failure && write.last) {
    const requeueAfter = (failure.state === "Pending" ? write.last.retryAfter : gateway.interval) - write.last.age;
    if (requeueAfter > 0) return { ...status.failed(failure), requeueAfter };
  }
  if (age >= RECENT) return checking(failure);
  if (isDrift) {
    const message = `The topic was ${step.found ? "changed" : "removed"} on the gateway, and keywake puts it back`;
    return status.reconciling(message, undefined, { event: { type: "Warning", reason: "TopicDrifted", message } });
  }
  const detail = step.do === "put"
    ? `sends the topic ${quote(name)} to the gateway`
    : `asks the gateway to delete the topic ${quote(step.name)}`;
  const effect: Call<GatewayRequest> = { ...observed.effect, input: { ...probe.input, write: { topic, ...step } } };
  return status.making({ action: "update", object: status.object, detail, writes: [], effect, desiredHash: step.do });
}
