import { readAnnotations } from "../../api/annotations/read.ts";
import { CONFIRMED, TOPIC_FIELDS } from "../../api/annotations/topic.ts";
import type { BucketTopic } from "../../api/resources/bucket_topic.ts";
import type { Resource, StatusCondition } from "../../api/resources/resource.ts";
import { conditionOf, timestampOf, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { displaces, SHARED, sharersOf, type Sighting } from "./connections.ts";
import type { Listing, Usage } from "./gateway/topic.ts";

// What a gateway may still do with a former login, which no request shows or ends, so a person has to confirm it.
// The record is a status condition, because an API server with an older CRD would drop a field of its own:
//   Unknown  a step is owed, but would come too soon: the topic or a bucket's copy of it still has the former login
//   False    the user is asked; the time of this transition is what the annotation must repeat
//   True     confirmed, or no bucket is attached

export const LOGIN = "LoginCurrent";
const NOT_ATTACHED = "NotAttached";

/** The steps that the user may have to take, as reasons. The first that applies includes those after it. */
const STEPS = ["RestartRequired", "DrainRequired", "CephVersionUnknown"] as const;
type Step = typeof STEPS[number];

const DRAIN = "wait until the event of a new upload has arrived";
const VERSION = `Ceph ignores a Kafka login like this one before 19.2.3, and keywake cannot see the version; check ` +
  `"ceph versions", and upgrade or choose another login.`;

/** What a BucketTopic asks for, without the password. */
export interface Desired {
  digest: string;
  holdsLogin: boolean;
  /** Absent for an HTTP endpoint with no login. */
  usage?: Usage | undefined;
}

/** What is known of the topic's AMQP connection, apart from the listing. */
export interface Connection {
  sightings: Sighting[];
  /** The other BucketTopics on the same connection. */
  peers: BucketTopic[];
}

/**
 * The LoginCurrent condition to store before the topic is put, deleted or reported ready; absent if it is stored
 * already. It is stored first, since the gateway write erases the former login and keywake may crash right after.
 */
export function owedRecord(
  topic: BucketTopic,
  { usage }: Desired,
  listing: Listing,
  name: string,
  { sightings, peers }: Connection = { sightings: [], peers: [] },
): WantedCondition | undefined {
  const [stored, attached = []] = [listing.topics.get(name), listing.attachments?.get(name)];
  const former = [stored ?? [], attached].flat().filter((each) => each.usage && each.usage.digest !== usage?.digest);
  // If the topic was removed on the gateway and no bucket has a copy, its former login is unknown.
  const vanished = stored === undefined && attached.length === 0 && topic.status.arn !== undefined && usage?.connects;
  const record = conditionOf(topic, LOGIN);
  const covered = record?.status === "False" ? endOf(record) : 0;
  const inherited = sharersOf(name, usage, listing).length > 0 ||
    sightings.some((each) => each.at >= covered && displaces(each.usage, usage, listing)) ||
    (topic.status.arn === undefined && peers.some((peer) => unconfirmed(peer, true)));
  const found: Record<Step, boolean | undefined> = {
    RestartRequired: vanished || inherited || former.some((each) => each.usage?.connects),
    DrainRequired: former.some(({ persistent }) => persistent),
    CephVersionUnknown: usage?.inAttributes && stored?.usage?.digest !== usage.digest,
  };
  const isDormant = record?.reason === NOT_ATTACHED;
  const isOpen = record !== undefined && record.status !== "True";
  const isUnused = listing.showsAttachments && attached.length === 0 && !stored?.persistent && !usage?.inAttributes;
  if (!STEPS.some((step) => found[step]) && (!isDormant || isUnused)) return undefined;

  const recordedStep = isDormant ? "RestartRequired" : isOpen ? record.reason : undefined;
  const step = STEPS.find((each) => found[each] || each === recordedStep) ?? "RestartRequired";
  const wanted = isUnused && !isOpen
    ? recordOf("True", NOT_ATTACHED, "No bucket is attached, so no event is sent with the former login")
    : recordOf("Unknown", step, "keywake asks for a confirmation once the topic and all its buckets have the login");
  return record?.status === wanted.status && record.reason === wanted.reason ? undefined : wanted;
}

/** The record once the topic and all its buckets are up to date. It stays `Unknown` for up to a second. */
export function nextRecord(topic: BucketTopic, { usage }: Desired, now: number): WantedCondition | undefined {
  const record = conditionOf(topic, LOGIN);
  if (record === undefined || record.status === "True") return record;
  if (record.reason === "CephVersionUnknown" && !usage?.inAttributes) return undefined;
  if (record.status === "False") {
    return isConfirmed(topic)
      ? recordOf("True", "Confirmed", `The request of ${record.lastTransitionTime} was confirmed`)
      : record;
  }
  // Times count whole seconds, and no two requests may share one.
  const time = timestampOf(now);
  if (time === record.lastTransitionTime || time === confirmationOf(topic)) return record;
  return recordOf("False", record.reason, request(topic, record.reason, usage, time));
}

/** What keeps a topic from being Current, going by its record. `isAttached` may be known before the record shows it. */
export function unconfirmed(topic: Resource, isAttached = false): Condition | undefined {
  const { status = "True", reason = "", message = "" } = conditionOf(topic, LOGIN) ?? {};
  if (isAttached && reason === NOT_ATTACHED) return pending("Reconciling", "keywake is about to ask for a restart");
  if (status === "True") return undefined;
  if (status === "Unknown") {
    const shared = topic.status.conditions?.find((each) => each.reason === SHARED);
    return shared ? blocked(SHARED, shared.message) : pending("Reconciling", message);
  }
  return isConfirmed(topic)
    ? pending("Reconciling", "keywake is about to record the confirmation")
    : blocked(reason, message);
}

/**
 * If this update of a topic confirms a gateway restart: the time before which all connections are now known to be
 * closed.
 */
export function restartIn(before: BucketTopic, after: BucketTopic): number | undefined {
  const asked = conditionOf(before, LOGIN);
  // A Kafka topic may be confirmed with no restart.
  const isRestart = asked?.status === "False" && asked.reason === "RestartRequired" && !after.spec?.endpoint.kafka;
  return isRestart && conditionOf(after, LOGIN)?.status === "True" ? endOf(asked) : undefined;
}

/** The end of the second in which a request was made. */
function endOf({ lastTransitionTime }: StatusCondition): number {
  return Date.parse(lastTransitionTime) + 1000;
}

function confirmationOf({ metadata }: Resource): string | undefined {
  return readAnnotations("BucketTopic", TOPIC_FIELDS, metadata.annotations).values.confirmed;
}

function isConfirmed(topic: Resource): boolean {
  return confirmationOf(topic) === conditionOf(topic, LOGIN)?.lastTransitionTime;
}

function recordOf(status: WantedCondition["status"], reason: string, message: string): WantedCondition {
  return { type: LOGIN, status, reason, message };
}

function request({ metadata, spec }: BucketTopic, step: string, usage: Usage | undefined, time: string): string {
  const restart = [
    "The gateway keeps its connection to the broker, with the former login and exchange, until radosgw restarts.",
    `Keep that login valid. If the topic is or was persistent, ${DRAIN}.`,
    "Then restart every radosgw of the zone, and wait until each is back:",
    `"ceph orch restart rgw.NAME", or with Rook "kubectl -n rook-ceph rollout restart deployment -l app=rook-ceph-rgw".`,
    ...spec?.endpoint.kafka ? ["From Ceph 19.2.3 on, Kafka needs no restart."] : [],
  ];
  return [
    ...usage?.inAttributes ? [VERSION] : [],
    ...step === "RestartRequired" ? restart : [],
    ...step === "DrainRequired" ? [`Queued events are sent with the former login. Keep it valid, and ${DRAIN}.`] : [],
    `When that is done, run "kubectl -n ${metadata.namespace} annotate --overwrite buckettopic ${metadata.name}`,
    `${CONFIRMED}=${time}"`,
  ].join(" ");
}
