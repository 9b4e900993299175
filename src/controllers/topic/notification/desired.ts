import { DEFAULT_EVENTS } from "../../../api/resources/bucket_events.ts";
import type { BucketNotification, BucketNotificationSpec } from "../../../api/resources/bucket_notification.ts";
import type { Notification } from "../gateway/notification.ts";

/**
 * A namespace's name has no dot, so no two resources share an ID, and no tenant can choose another's. It leaves out the
 * UID so that a resource which is restored from a backup takes its notification back.
 */
export function idOf({ metadata: { namespace, name } }: BucketNotification): string {
  return `keywake.${namespace}.${name}`;
}

export function desiredNotification(
  id: string,
  arn: string,
  { events = [], filter }: BucketNotificationSpec,
): Notification {
  const { keyFilters: S3Key = [], metadataFilters: S3Metadata = [], tagFilters: S3Tags = [] } = filter ?? {};
  return {
    id,
    arn,
    events: events.length > 0 ? [...new Set(events)] : DEFAULT_EVENTS,
    filter: { S3Key, S3Metadata, S3Tags },
  };
}
