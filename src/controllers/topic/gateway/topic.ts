import { createHash } from "node:crypto";

/** A topic as it is sent to the gateway. It may hold a password. */
export type Attributes = Readonly<Record<string, string>>;

/** An attribute that the gateway stores and ignores. It holds the UID of the BucketTopic that wrote the topic. */
export const OWNER = "keywake-owner-v1";

/** The attributes that the gateway keeps in one query string, with their defaults. */
export const SETTINGS: Attributes = {
  "verify-ssl": "true",
  "ca-location": "",
  cloudevents: "false",
  "amqp-exchange": "",
  "amqp-ack-level": "broker",
  "use-ssl": "false",
  "kafka-ack-level": "broker",
  mechanism: "PLAIN",
  "user-name": "",
  password: "",
  [OWNER]: "",
};

/** What keywake remembers of a topic on the gateway: no password. */
export interface StoredTopic {
  /** Absent if the gateway would not show the topic. */
  arn?: string;
  owner?: string;
  persistent: boolean;
  digest: string;
}

/** A bucket's notification, which holds a copy of the topic as it was when the notification was put. */
export interface Attachment {
  id: string;
  persistent: boolean;
  digest: string;
}

/** A gateway's topics, by name. */
export interface Listing {
  /** Each attachment takes up a name here too. */
  topics: Map<string, StoredTopic>;
  /** Absent if the gateway would not list them. */
  attachments?: Map<string, Attachment[]> | undefined;
}

/** Equal for topics that deliver alike. It covers the password and is no HMAC, so it must never leave the process. */
export function digestOf(attributes: Attributes): string {
  const defaults = { "push-endpoint": "", OpaqueData: "", persistent: "false", ...SETTINGS };
  const values = Object.entries(defaults).map(([name, fallback]) => name === OWNER ? "" : attributes[name] ?? fallback);
  return createHash("sha256").update(JSON.stringify(values)).digest("base64url");
}

export function nameIn(arn: string): string {
  return arn.split(":").slice(5).join(":");
}
