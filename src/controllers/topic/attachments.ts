import { describe, refTo } from "../../api/ref.ts";
import { BUCKET_NOTIFICATION, type BucketNotification } from "../../api/resources/bucket_notification.ts";
import { listSome, quote } from "../../api/text.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { Attachment } from "./gateway/topic.ts";

const MOST_NAMED = 20;
export const REATTACHING = "Reattaching";
/** With this reason in a topic's status, its BucketNotifications detach. */
export const DETACHING = "Detaching";

/** A BucketNotification that claims a topic, and its condition if its status describes its present inputs. */
export interface Claimant {
  notification: BucketNotification;
  condition: Condition | undefined;
}

const nameOf = ({ notification }: Claimant) => describe(refTo(BUCKET_NOTIFICATION.kind, notification));

export function idsOf(attachments: Attachment[]): string {
  return listSome(attachments.map(({ id }) => quote(id)).sort(), MOST_NAMED);
}

/** The topic's condition while buckets hold an outdated copy of it. keywake updates only its own notifications. */
export function staleAttachments(stale: Attachment[], claimants: Claimant[]): Condition | undefined {
  if (stale.length === 0) return undefined;
  const byId = new Map(claimants.map((each) => [each.notification.status.claim?.id, each]));
  const foreign = stale.filter(({ id }) => !byId.has(id));
  if (foreign.length > 0) {
    return blocked(
      "StaleAttachments",
      `The topic is up to date, but these bucket notifications still use its old values: ${idsOf(foreign)}; put each ` +
        "bucket's notification configuration again, unchanged, and keep the old login valid until then",
    );
  }
  const own = stale.flatMap(({ id }) => byId.get(id) ?? []);
  const cause = firstFailure(own, "still uses the topic's old values, so keep the old login valid");
  return cause
    ? blocked("StaleAttachments", cause)
    : pending(REATTACHING, `keywake is about to put these again: ${listSome(own.map(nameOf).sort())}`);
}

/** A topic goes only after its BucketNotifications have detached. */
export function detaching(claimants: Claimant[]): Condition | undefined {
  if (claimants.length === 0) return undefined;
  const cause = firstFailure(claimants, "has to be detached before the topic goes");
  return pending(
    DETACHING,
    cause ?? `The topic goes once these are detached: ${listSome(claimants.map(nameOf).sort())}`,
  );
}

function firstFailure(claimants: Claimant[], consequence: string): string | undefined {
  // A notification that moves to another topic stays on this one until the other is ready.
  const first = claimants.find(({ notification: { spec, status }, condition }) =>
    condition?.state === "Blocked" || (condition && status.phase === "Pending" && spec?.topic !== status.claim?.topic)
  );
  return first && `${nameOf(first)} ${consequence}. ${first.condition?.message}`;
}
