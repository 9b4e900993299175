import { type BucketTopicSpec, ONE_ENDPOINT } from "../../api/resources/bucket_topic.ts";
import { quote } from "../../api/text.ts";
import { ConditionError } from "./condition_error.ts";
import { type Attributes, SETTINGS } from "./gateway/topic.ts";
import { formatUri, type Login, parseUri, readsAsLogin } from "./uri.ts";

type Endpoints = Required<BucketTopicSpec["endpoint"]>;

/** The gateway keeps settings as one query string, unescaped, and decodes it when it sends an event. */
const LOST_IN_A_SETTING = /[&%+\p{Cc}]/u;

/** The gateway stores each topic's queue under the topic's name, and the list of all queues under this one. */
const LIST_OF_QUEUES = "queues_list_object";

/** The rule of Ceph 19. Older gateways take any name, and an upgrade would then strand the topic. */
export function isTopicName(name: string): boolean {
  return /^[\w-]{1,256}$/.test(name);
}

export function checkTopicName(name: string): void {
  if (name === LIST_OF_QUEUES) {
    throw new ConditionError(
      "InvalidTopicName",
      `Deleting a topic named ${quote(name)} erases the gateway's list of every persistent topic's queue; ` +
        "set spec.topicName to another name",
    );
  }
  if (isTopicName(name)) return;
  throw new ConditionError(
    "InvalidTopicName",
    `${quote(name)} cannot be a topic's name; set spec.topicName to one of letters, digits, "_" and "-"`,
  );
}

/**
 * The attributes of a CreateTopic request, with the login from the spec's Secrets if there is one. Throws for what the
 * gateway would refuse without saying why, or accept and never deliver.
 */
export function attributesOf({ endpoint, opaqueData = "", persistent }: BucketTopicSpec, login?: Login): Attributes {
  const { http, amqp, kafka } = endpoint;
  const [chosen, ...others] = [http, amqp, kafka].filter((each) => each !== undefined);
  if (!chosen || others.length > 0) throw new ConditionError("InvalidEndpoint", `spec.endpoint: ${ONE_ENDPOINT}`);
  if (opaqueData.includes("\0")) {
    throw new ConditionError("InvalidSpec", "spec.opaqueData holds a NUL character; remove it");
  }
  const attributes: Attributes = {
    OpaqueData: opaqueData,
    persistent: String(persistent),
    "verify-ssl": String(!chosen.disableVerifySSL),
    ...http && httpAttributes(http, login),
    ...amqp && amqpAttributes(amqp, login),
    ...kafka && kafkaAttributes(kafka, login),
  };
  refuseSettingsIn("spec.opaqueData", opaqueData);
  refuseSettingsIn("The endpoint's URI or login", attributes["push-endpoint"] ?? "");
  return attributes;
}

/** The gateway takes a topic with a login only over HTTPS. */
export function holdsLogin(attributes: Attributes): boolean {
  return "password" in attributes || readsAsLogin(attributes["push-endpoint"] ?? "");
}

/** The gateway percent-decodes the login of an HTTP or AMQP endpoint. */
function uriWith(protocol: "http" | "amqp", uri: string, login?: Login): string {
  const encoded = login && { user: encodeURIComponent(login.user), password: encodeURIComponent(login.password) };
  return formatUri({ ...parseUri(protocol, uri), ...encoded && { login: encoded } });
}

function httpAttributes({ uri, sendCloudEvents }: Endpoints["http"], login?: Login): Attributes {
  if (login?.user.includes(":")) {
    throw new ConditionError("UnsupportedLogin", `HTTP's Basic login cannot have ":" in the user name; choose another`);
  }
  return { "push-endpoint": uriWith("http", uri, login), cloudevents: String(sendCloudEvents) };
}

function amqpAttributes({ uri, exchange, ackLevel }: Endpoints["amqp"], login?: Login): Attributes {
  if (exchange.trim() === "" || LOST_IN_A_SETTING.test(exchange.trim())) {
    throw new ConditionError(
      "InvalidEndpoint",
      `spec.endpoint.amqp.exchange is blank, or holds "&", "%" or "+", which the gateway would misread`,
    );
  }
  return {
    "push-endpoint": uriWith("amqp", uri, login),
    "amqp-exchange": exchange.trim(),
    "amqp-ack-level": ackLevel === "routeable" ? "routable" : ackLevel,
  };
}

/** The gateway does not percent-decode a Kafka login, so one that a URI cannot hold goes in separate attributes. */
function kafkaAttributes({ uri, useSSL, ackLevel, mechanism }: Endpoints["kafka"], given?: Login): Attributes {
  const parsed = parseUri("kafka", uri);
  const login = given ?? parsed.login;
  const settings = { "use-ssl": String(useSSL), "kafka-ack-level": ackLevel, mechanism };
  if (login && !useSSL) {
    throw new ConditionError(
      "InvalidEndpoint",
      "The gateway sends no login to a Kafka broker without TLS; set spec.endpoint.kafka.useSSL to true",
    );
  }
  if (!login || (!/[:\s]/.test(login.user) && !/[@\s]/.test(login.password))) {
    return { ...settings, "push-endpoint": formatUri({ ...parsed, login }) };
  }
  if (LOST_IN_A_SETTING.test(login.user + login.password)) {
    throw new ConditionError(
      "UnsupportedLogin",
      `${NOT_IN_A_URI}, and one with "&", "%" or "+" cannot go beside it either; choose another login`,
    );
  }
  const address = formatUri({ ...parsed, login: undefined });
  return { ...settings, "push-endpoint": address, "user-name": login.user, password: login.password };
}

export const NOT_IN_A_URI =
  `A Kafka login with ":" in the user name, "@" in the password or white space in either cannot go in the URI`;

/** Text such as `a&ca-location=b` would become a setting of its own. */
function refuseSettingsIn(what: string, text: string): void {
  const decoded = (name: string) =>
    name.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const names = text.split("&").slice(1).map((part) => decoded(part).replace(/=.*/s, ""));
  if (!names.some((name) => Object.hasOwn(SETTINGS, name))) return;
  throw new ConditionError(
    "InvalidSpec",
    `${what} holds "&" and then the name of a topic's setting, such as verify-ssl or password, which the gateway ` +
      "would read as that setting; reword it",
  );
}
