import { createHash } from "node:crypto";
import { unescape } from "node:querystring";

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

/** The part of a topic that the gateway can go on using after the topic has changed. */
export interface Usage {
  /** A hash of the login and the AMQP exchange. Like `digestOf`, it must never leave the process. */
  digest: string;
  /** The endpoint is a broker, to which each radosgw keeps one connection. */
  connects: boolean;
  /** The login is in separate attributes, which older releases of Ceph ignore, rather than in the URI. */
  inAttributes?: boolean;
  /** The host, port and vhost of an AMQP endpoint. */
  broker?: string | undefined;
  exchange?: string;
}

/** What keywake remembers of a topic on the gateway: no password. */
export interface StoredTopic {
  /** Absent if the gateway would not show the topic. */
  arn?: string;
  owner?: string;
  persistent: boolean;
  digest: string;
  usage?: Usage | undefined;
}

/** A bucket's notification, which holds a copy of the topic as it was when the notification was put. */
export interface Attachment extends Pick<StoredTopic, "persistent" | "digest" | "usage"> {
  id: string;
}

/** A gateway's topics, by name. */
export interface Listing {
  /** Each attachment takes up a name here too. */
  topics: Map<string, StoredTopic>;
  /** Absent if the gateway would not list them. */
  attachments?: Map<string, Attachment[]> | undefined;
  /** The gateway is older than Ceph 19, and so lists every attachment. A newer one may list none. */
  showsAttachments?: boolean;
}

/** Equal for topics that deliver alike. It covers the password and is no HMAC, so it must never leave the process. */
export function digestOf(attributes: Attributes): string {
  const defaults = { "push-endpoint": "", OpaqueData: "", persistent: "false", ...SETTINGS };
  const values = Object.entries(defaults).map(([name, fallback]) => name === OWNER ? "" : attributes[name] ?? fallback);
  return createHash("sha256").update(JSON.stringify(values)).digest("base64url");
}

/** Absent for an HTTP endpoint with no login. */
export function usageOf(attributes: Attributes): Usage | undefined {
  const { "push-endpoint": uri = "", "user-name": user = "", password = "", "amqp-exchange": exchange = "" } =
    attributes;
  const [, scheme = "", login = ""] = /^([a-z]+):\/\/(?:([^:]+:[^@]+)@)?/i.exec(uri) ?? [];
  const connects = /^(amqp|kafka)/i.test(scheme);
  if (!connects && login === "") return undefined;
  const broker = brokerIn(uri);
  const parts = [
    broker === undefined ? login : login.split(":").map((part) => unescape(part)),
    user,
    password,
    exchange,
  ];
  const digest = createHash("sha256").update(JSON.stringify(parts)).digest("base64url");
  return { digest, connects, inAttributes: password !== "", broker, exchange };
}

/** What the gateway keeps one AMQP connection for. The host's letter case counts. */
export function brokerIn(uri: string): string | undefined {
  const [, tls, host, port, vhost = "/"] = /^amqp(s)?:\/\/(?:[^/]*@)?([^:/]+)(?::(\d+))?(?:\/(.*))?$/i.exec(uri) ?? [];
  return host && `${host}:${Number(port ?? (tls ? 5671 : 5672))}/${unescape(vhost)}`;
}

export function nameIn(arn: string): string {
  return arn.split(":").slice(5).join(":");
}
