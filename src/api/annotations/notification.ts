import * as v from "valibot";
import { EVENTS, FORMATS } from "../notifications.ts";
import { finite } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** Labels the ConfigMaps of the outbox, and names the annotation in which each holds one message for one destination. */
export const NOTIFICATION = `${PREFIX}notification`;
/** The annotation that lists the destinations in force, and the ConfigMap in keywake's namespace that carries it. */
export const DESTINATIONS = `${PREFIX}destinations`;
export const DESTINATIONS_NAME = "keywake-notifications";

const RefSchema = v.object({ kind: v.string(), namespace: v.string(), name: v.string() });

const NoticeSchema = v.object({
  /** The same at every try, and for every destination. */
  id: v.string(),
  event: v.picklist([...EVENTS, "test", "restarted", "changed"]),
  at: v.string(),
  /** The source or the session. */
  object: RefSchema,
  rotation: v.optional(finite),
  /** The workload or copy at fault. */
  fault: v.optional(RefSchema),
  /** What a workload was `restarted` for, or who follows an object that has `changed`. */
  related: v.optional(v.array(RefSchema)),
  title: v.string(),
  cause: v.string(),
  next: v.string(),
});

/** Something that people should know, in no destination's format. It holds no value. */
export type Notice = v.InferOutput<typeof NoticeSchema>;

const MessageSchema = v.object({
  v: v.literal(1),
  destination: v.string(),
  notice: NoticeSchema,
  /** The record or session that it tells of. While that exists, the message stays, so that it is not made again. */
  origin: v.object({ ...RefSchema.entries, uid: v.string() }),
  delivered: v.optional(v.string()),
});

export type Message = v.InferOutput<typeof MessageSchema>;

const DestinationsSchema = v.object({
  v: v.literal(1),
  /** A destination is told nothing of what happened before `since`. */
  destinations: v.array(
    v.object({ name: v.string(), type: v.picklist(FORMATS), secret: v.string(), since: v.string() }),
  ),
});

export type InForce = v.InferOutput<typeof DestinationsSchema>["destinations"][number];

export const NOTIFICATION_FIELDS = { notification: stored(MessageSchema), destinations: stored(DestinationsSchema) };

export function destinationsIn(annotations: Record<string, string> | undefined): InForce[] | undefined {
  const result = v.safeParse(NOTIFICATION_FIELDS.destinations, annotations?.[DESTINATIONS]);
  return result.success ? result.output.destinations : undefined;
}

export const NOTIFICATION_DOCS: TopicDocs = {
  records: {
    "notification": {
      meaning: "Holds one message for one destination.",
      on: "A ConfigMap in keywake's namespace",
      guide: "notifications.md#delivery",
    },
    "destinations": {
      meaning: "Lists the destinations in force.",
      on: "The ConfigMap `keywake-notifications`",
      guide: "notifications.md#delivery",
    },
  },
  labels: {
    "notification": {
      meaning: "Marks a message, or the list of destinations.",
      on: "A ConfigMap in keywake's namespace",
      value: "`v1`",
      setBy: "keywake",
      guide: "notifications.md#delivery",
    },
  },
};
