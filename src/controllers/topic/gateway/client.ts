import { Buffer } from "node:buffer";
import { AwsV4Signer } from "aws4fetch";
import { openPool } from "../../../kube/connect/open_pool.ts";
import type { Pool } from "../../../kube/connect/pool.ts";
import { counter } from "../../../metrics.ts";
import { OUTSIDE_DEADLINE } from "../../../runtime/reconciler.ts";
import { readUpTo } from "../../../streams.ts";
import { backoff, type Clock, until } from "../../../time.ts";
import { NOT_IN_A_URI } from "../attributes.ts";
import { ConditionError, toCondition } from "../condition_error.ts";
import type { S3Keys, StoreKeys } from "../secrets.ts";
import type { StoreSpec } from "../store_spec.ts";
import { isBusy, refusal, unreachable } from "./errors.ts";
import { type Entry, listingOf, parseCreated, parseErrorCode, parsePage, parseTopic } from "./replies.ts";
import { type Attributes, digestOf, type Listing, nameIn, OWNER, type StoredTopic, usageOf } from "./topic.ts";
import { WriteQueue } from "./write_queue.ts";

const ATTEMPTS = 4;
const MOST_PAGES = 1000;
/** Ceph 16 lists all topics in one reply, at about 1 KiB each. */
const LONGEST_REPLY = 16 << 20;
/** For requests that only test the gateway. With its dot, no BucketTopic can have this name. */
const NO_TOPIC = "arn:aws:sns:::keywake.probe";
/**
 * Stands in for a topic that the gateway hides. It matches no spec, and is assumed to be persistent and to have a
 * broker.
 */
const WITHHELD: StoredTopic = { digest: "", persistent: true, usage: { digest: "", connects: true } };

const requests = counter(
  "gateway_requests_total",
  "Requests to Ceph gateways, by action and HTTP status; the code is none if no answer came.",
  ["action", "code"],
);

/** By endpoint, since several stores may name one gateway. */
const queues = new Map<string, WriteQueue>();

type Parameters = Record<string, string>;
type Target = Pick<StoreSpec, "endpoint" | "region" | "skipVerify">;

interface Request {
  /** For metrics and messages. */
  action: string;
  service: "sns" | "s3";
  method: string;
  path: string;
  body: string | undefined;
  keys: S3Keys;
}

interface Reply {
  status: number;
  body: string;
}

/** The connection to one RADOS Gateway, and its topic API. Every failure is a `ConditionError`. */
export class GatewayClient {
  readonly #pool: Pool;
  readonly queue: WriteQueue;
  /** This client's writes since the last listing began, which that listing may have missed. */
  readonly #written = new Map<string, (listing: Listing) => void>();
  #listing?: Listing;

  /** `onListing` sees the listing before and after each change to it. */
  constructor(
    readonly target: Target,
    readonly keys: StoreKeys,
    private readonly clock: Clock,
    private readonly onListing?: (listing: Listing) => void,
  ) {
    const { endpoint, skipVerify } = target;
    try {
      this.#pool = openPool({ server: endpoint, skipVerify, ca: keys.ca });
    } catch {
      const message = "The certificate in the ObjectStore's Secret cannot be read; check that it is whole";
      throw new ConditionError("InvalidSecret", message);
    }
    this.queue = queues.get(endpoint) ?? new WriteQueue();
    queues.set(endpoint, this.queue);
  }

  close(): void {
    this.#pool.close();
  }

  /**
   * This client's later writes update the listing that it returns. If the gateway will not list its topics, the
   * listing holds only those of `arns`, a map by name.
   */
  async list(arns: ReadonlyMap<string, string | undefined>, signal: AbortSignal): Promise<Listing> {
    this.#written.clear();
    const listing = await this.#listPages(arns, signal);
    for (const apply of this.#written.values()) apply(listing);
    if (this.#listing) this.onListing?.(this.#listing);
    this.onListing?.(listing);
    return this.#listing = listing;
  }

  /** Notes that a bucket got a copy of the topic as the listing has it, or lost its copy. */
  assumeAttached(id: string, arn: string, isAttached: boolean): void {
    const name = nameIn(arn);
    const copied = isAttached ? this.#listing?.topics.get(name) : undefined;
    this.#note(`${id} ${name}`, ({ attachments }) => {
      const others = attachments?.get(name)?.filter((each) => each.id !== id) ?? [];
      attachments?.set(name, copied ? [...others, { ...copied, id }] : others);
    });
  }

  #assume(name: string, stored: StoredTopic | undefined): void {
    this.#note(name, ({ topics }) => stored ? topics.set(name, stored) : topics.delete(name));
  }

  #note(subject: string, apply: (listing: Listing) => void): void {
    this.#written.set(subject, apply);
    if (this.#listing === undefined) return;
    this.onListing?.(this.#listing);
    apply(this.#listing);
    this.onListing?.(this.#listing);
  }

  async #listPages(arns: ReadonlyMap<string, string | undefined>, signal: AbortSignal): Promise<Listing> {
    const entries: Entry[] = [];
    let NextToken: string | undefined;
    for (let page = 0; page < MOST_PAGES; page++) {
      const reply = await this.#send("ListTopics", NextToken ? { NextToken } : {}, signal);
      if (this.#isWithheld(reply)) return await this.#getEach(arns, signal);
      const parsed = parsePage(this.#bodyOf("ListTopics", reply));
      for (const entry of parsed.entries) entries.push(entry);
      NextToken = parsed.next;
      if (NextToken === undefined) return listingOf(entries);
    }
    throw new ConditionError("GatewayRefused", `The gateway's list of topics does not end within ${MOST_PAGES} pages`);
  }

  /** Creates the topic or replaces all of it. */
  async put(name: string, attributes: Attributes, signal: AbortSignal): Promise<void> {
    if ("password" in attributes) await this.#requireLoginAttributes(signal);
    const entries = Object.entries(attributes).flatMap(([key, value], at) => [
      [`Attributes.entry.${at + 1}.key`, key],
      [`Attributes.entry.${at + 1}.value`, value],
    ]);
    const parameters: Parameters = { Name: name, ...Object.fromEntries(entries) };
    const reply = await this.queue.run(() => this.#send("CreateTopic", parameters, signal));
    const [arn, persistent] = [parseCreated(this.#bodyOf("CreateTopic", reply)), attributes.persistent === "true"];
    this.#assume(name, {
      arn,
      persistent,
      owner: attributes[OWNER],
      digest: digestOf(attributes),
      usage: usageOf(attributes),
    });
  }

  async delete(name: string, TopicArn: string, signal: AbortSignal): Promise<void> {
    const reply = await this.queue.run(() => this.#send("DeleteTopic", { TopicArn }, signal));
    if (!isMissing(reply)) this.#bodyOf("DeleteTopic", reply);
    this.#assume(name, undefined);
  }

  /** Over plain HTTP the gateway shows no topic that holds a login, and no list while there is one. */
  #isWithheld({ status, body }: Reply): boolean {
    return status === 403 && this.target.endpoint.startsWith("http:") && parseErrorCode(body) === "AccessDenied";
  }

  async #getEach(arns: ReadonlyMap<string, string | undefined>, signal: AbortSignal): Promise<Listing> {
    const probe = await this.#send("GetTopic", { TopicArn: NO_TOPIC }, signal);
    if (!isMissing(probe)) this.#bodyOf("GetTopic", probe);
    const topics = new Map<string, StoredTopic>();
    for (const [name, TopicArn = `arn:aws:sns:::${name}`] of arns) {
      const reply = await this.#send("GetTopic", { TopicArn }, signal);
      if (isMissing(reply)) continue;
      topics.set(name, this.#isWithheld(reply) ? WITHHELD : parseTopic(this.#bodyOf("GetTopic", reply)));
    }
    return { topics };
  }

  /**
   * Refuses a gateway before Ceph 19.2.0, which lacks this action. Those before 19.2.3 store the login and ignore it
   * too, but cannot be told apart, so the user is asked to confirm the version.
   */
  async #requireLoginAttributes(signal: AbortSignal): Promise<void> {
    const reply = await this.#send("SetTopicAttributes", { TopicArn: NO_TOPIC }, signal);
    if (reply.status === 400 || reply.status === 404) return;
    if (reply.status !== 405) this.#bodyOf("SetTopicAttributes", reply);
    throw new ConditionError(
      "UnsupportedLogin",
      `${NOT_IN_A_URI}, and this gateway takes it nowhere else; choose another login, or upgrade to Ceph 19.2.3`,
    );
  }

  #bodyOf(action: string, { status, body }: Reply): string {
    if (status === 200) return body;
    throw refusal(this.target.endpoint, action, status, parseErrorCode(body));
  }

  #send(action: string, parameters: Parameters, signal: AbortSignal): Promise<Reply> {
    // Not URLSearchParams: the gateway does not read "+" as a space.
    const body = Object.entries({ Action: action, ...parameters })
      .map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
    return this.request({ action, service: "sns", method: "POST", path: "/", body, keys: this.keys }, signal);
  }

  /** Every action is safe to repeat. A silent gateway gets no second try here, which would only add its deadline. */
  async request(request: Request, signal: AbortSignal): Promise<Reply> {
    const { action } = request;
    for (let attempt = 1;; attempt++) {
      signal.throwIfAborted();
      const deadline = new AbortController();
      const giveUp = () => deadline.abort(new Error(`no answer within ${OUTSIDE_DEADLINE / 1000}s`));
      const cancel = this.clock.after(OUTSIDE_DEADLINE, giveUp);
      const either = AbortSignal.any([signal, deadline.signal]);
      try {
        const reply = await until(this.#sendOnce(request, either), either);
        requests.inc({ action, code: reply.status });
        if (!isBusy(reply.status) || attempt === ATTEMPTS) return reply;
      } catch (error) {
        signal.throwIfAborted();
        requests.inc({ action, code: "none" });
        const failed = error instanceof ConditionError ? error : unreachable(this.target.endpoint, error);
        if (deadline.signal.aborted || toCondition(failed).state !== "Pending" || attempt > 1) throw failed;
      } finally {
        cancel();
      }
      await this.clock.sleep(backoff(attempt, 100, 1000), signal);
    }
  }

  async #sendOnce({ action, service, method, path, body, keys }: Request, signal: AbortSignal): Promise<Reply> {
    const type = service === "sns" ? "application/x-www-form-urlencoded" : "application/xml";
    const { headers } = await new AwsV4Signer({
      method,
      url: this.target.endpoint + path,
      headers: body === undefined ? {} : { "content-type": type, "content-length": String(Buffer.byteLength(body)) },
      body,
      service,
      region: this.target.region,
      accessKeyId: keys.accessKey,
      secretAccessKey: keys.secretKey,
    }).sign();
    const response = await this.#pool.fetch(path, { method, body, signal }, [...headers]);
    const bytes = await readUpTo(response.body ?? [], LONGEST_REPLY);
    if (bytes) return { status: response.status, body: String(bytes) };
    const fix = "check the ObjectStore's endpoint, or use an S3 user whose tenant has fewer topics";
    const limit = `${LONGEST_REPLY >> 20} MiB`;
    throw new ConditionError("ReplyTooLong", `The reply to ${action} is over ${limit}; ${fix}`);
  }
}

/** A bare 404 may be a proxy's, and says nothing about the topic. */
function isMissing({ status, body }: Reply): boolean {
  return status === 404 && parseErrorCode(body) !== undefined;
}
