import { XMLBuilder } from "fast-xml-parser";
import type { FilterRule } from "../../../api/resources/bucket_notification.ts";

/** One entry of a bucket's notification configuration. */
export interface Notification {
  id: string;
  arn: string;
  events: string[];
  filter: Record<"S3Key" | "S3Metadata" | "S3Tags", FilterRule[]>;
}

const builder = new XMLBuilder({ ignoreAttributes: false });

/** Always one entry: Ceph adds it to the bucket's others, and would take an empty configuration as "delete all". */
export function configurationOf({ id, arn, events, filter }: Notification): string {
  const groups = Object.entries(filter).filter(([, rules]) => rules.length > 0)
    .map(([group, rules]) => [group, { FilterRule: rules.map(({ name, value }) => ({ Name: name, Value: value })) }]);
  const Filter = groups.length > 0 ? Object.fromEntries(groups) : undefined;
  return builder.build({
    NotificationConfiguration: {
      "@_xmlns": "http://s3.amazonaws.com/doc/2006-03-01/",
      TopicConfiguration: { Id: id, Topic: arn, Event: events, Filter },
    },
  });
}

/** Whether the entries of one ID are just the wanted one. Order and an event's letter case do not count. */
export function isOnly(found: Notification[], wanted: Notification): boolean {
  const canonical = ({ arn, events, filter: { S3Key, S3Metadata, S3Tags } }: Notification) =>
    JSON.stringify([
      arn,
      [...new Set(events.map((event) => event.toLowerCase()))].sort(),
      [S3Key, S3Metadata, S3Tags].map((rules) => rules.map(({ name, value }) => JSON.stringify([name, value])).sort()),
    ]);
  return found.length === 1 && found.every((each) => canonical(each) === canonical(wanted));
}
