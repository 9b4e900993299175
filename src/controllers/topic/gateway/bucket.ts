import { quote } from "../../../api/text.ts";
import { ConditionError } from "../condition_error.ts";
import type { S3Keys } from "../secrets.ts";
import type { GatewayClient } from "./client.ts";
import { bucketRefusal } from "./errors.ts";
import { configurationOf, isOnly, type Notification } from "./notification.ts";
import { parseErrorCode, parseNotifications } from "./replies.ts";

const ACTIONS = { GET: "GetBucketNotification", PUT: "PutBucketNotification", DELETE: "DeleteBucketNotification" };

/** The notifications of one ID on one bucket. No request of this class can reach those of another ID. */
export class BucketClient {
  constructor(
    private readonly gateway: GatewayClient,
    private readonly keys: S3Keys,
    private readonly location: { bucket: string; id: string },
    private readonly signal: AbortSignal,
  ) {
    // The gateway takes a deletion with an empty ID as one of all the bucket's notifications.
    if (location.id === "") throw new Error("A bucket notification needs an ID");
  }

  /** The gateway keys entries by ID and topic together, so one ID can have several. */
  async read(): Promise<Notification[]> {
    return parseNotifications(await this.#send("GET")).filter(({ id }) => id === this.location.id);
  }

  /** Has the gateway copy the topic as it is now, and checks what the bucket has afterwards. */
  async attach(wanted: Notification): Promise<void> {
    const hasOtherTopic = (found: Notification[]) => found.some(({ arn }) => arn !== wanted.arn);
    if (hasOtherTopic(await this.read())) await this.detach();
    await this.#send("PUT", configurationOf(wanted));
    const found = await this.read();
    if (isOnly(found, wanted)) return this.gateway.assumeAttached(wanted.id, wanted.arn, true);
    await this.detach();
    throw new ConditionError(
      "NotStored",
      hasOtherTopic(found)
        ? "The bucket's owner is in another tenant than the ObjectStore's user, and got that tenant's topic of this " +
          "name; keywake took the notification off again. Use an ObjectStore in the owner's tenant"
        : `The gateway did not keep the events and filters as they were sent, so keywake took the notification off ` +
          `the bucket ${quote(this.location.bucket)} again; use only those that its release of Ceph knows`,
    );
  }

  /** Ends only once the bucket, or its absence, shows that none is left. Each deletion removes one entry. */
  async detach(): Promise<void> {
    const left = () =>
      this.read().catch((error) => {
        if (error instanceof ConditionError && error.reason === "BucketMissing") return [];
        throw error;
      });
    const found = await left();
    if (found.length === 0) return;
    for (const _ of found) await this.#send("DELETE");
    if ((await left()).length > 0) {
      throw new ConditionError("GatewayError", "The bucket still has the notification after its deletion");
    }
    for (const { id, arn } of found) this.gateway.assumeAttached(id, arn, false);
  }

  async #send(method: keyof typeof ACTIONS, body?: string): Promise<string> {
    const { gateway, keys, location: { bucket, id }, signal } = this;
    const path = `/${encodeURIComponent(bucket)}?notification${
      method === "DELETE" ? `=${encodeURIComponent(id)}` : ""
    }`;
    const action = ACTIONS[method];
    const send = () => gateway.request({ action, service: "s3", method, path, body, keys }, signal);
    // A notification is also an entry in the gateway's list of topics, so its writes take turns with theirs.
    const reply = await (method === "GET" ? send() : gateway.queue.run(send));
    if (reply.status === 200 || reply.status === 204) return reply.body;
    throw bucketRefusal(gateway.target.endpoint, action, reply.status, parseErrorCode(reply.body));
  }
}
