import {
  BUCKET_NOTIFICATION,
  type BucketNotification,
  type NotificationClaim,
} from "../../../api/resources/bucket_notification.ts";
import { invalidSpec } from "../../../model/status.ts";
import type { Caches } from "../../../runtime/reconciler.ts";
import type { Condition } from "../../../runtime/result.ts";
import { ConditionError, toCondition } from "../condition_error.ts";
import type { GatewayClient } from "../gateway/client.ts";
import type { Notification } from "../gateway/notification.ts";
import { secretsOf } from "../resources.ts";
import { dataOf, type S3Keys, s3KeysIn } from "../secrets.ts";

export type BucketRequest =
  & { notification: BucketNotification; location: NotificationClaim }
  & ({ do: "read" } | { do: "attach"; wanted: Notification } | { do: "detach" });

export interface BucketWrite {
  did: "attach" | "detach";
  failure: Condition | undefined;
}

/** Makes the leader's requests about buckets, with the keys of each BucketNotification's own Secret. */
export class BucketCalls {
  /** By UID, the keys that last worked. A namespace's deletion takes the Secret before the notification is detached. */
  readonly #lastKeys = new Map<string, S3Keys>();

  constructor(private readonly caches: Caches) {
    caches.informers.of(BUCKET_NOTIFICATION).store.subscribe((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#lastKeys.delete(before.metadata.uid);
    });
  }

  async call(request: BucketRequest, connecting: Promise<GatewayClient>, signal: AbortSignal) {
    const result = await connecting.then((gateway) => this.#call(request, gateway, signal)).catch(toCondition);
    const failure = result && "state" in result ? result : undefined;
    const output = request.do === "read" ? result : { did: request.do, failure } satisfies BucketWrite;
    return { output, failed: failure !== undefined };
  }

  async #call(
    request: BucketRequest,
    gateway: GatewayClient,
    signal: AbortSignal,
  ): Promise<Notification[] | undefined> {
    const { notification, location } = request;
    const { BucketClient } = await import("../gateway/bucket.ts");
    const bucket = (keys: S3Keys) => new BucketClient(gateway, keys, location, signal);
    if (request.do === "detach") {
      const detach = (keys: S3Keys) => bucket(keys).detach().catch(toCondition);
      const failure = await this.#keysOf(notification).then(detach, toCondition);
      if (!failure) return;
      // Fall back to the last working keys, then to the store's. The store's are used only to remove this resource's
      // own ID.
      for (const keys of [this.#lastKeys.get(notification.metadata.uid), gateway.keys]) {
        if (keys && !await detach(keys)) return;
      }
      const fix = "or remove the notification by hand and then this resource's finalizer";
      throw ConditionError.from({ ...failure, message: `Cannot detach it. ${failure.message}; ${fix}` });
    }
    const keys = await this.#keysOf(notification);
    if (request.do === "attach") return void await bucket(keys).attach(request.wanted);
    const found = await bucket(keys).read();
    if (
      this.caches.informers.of(BUCKET_NOTIFICATION).get(notification.metadata.namespace, notification.metadata.name)
    ) {
      this.#lastKeys.set(notification.metadata.uid, keys);
    }
    return found;
  }

  async #keysOf(notification: BucketNotification): Promise<S3Keys> {
    const [secret] = secretsOf(notification);
    if (secret === undefined) throw ConditionError.from(invalidSpec(notification));
    return s3KeysIn(secret, await dataOf(this.caches, secret));
  }
}
