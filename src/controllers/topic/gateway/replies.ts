import { XMLParser } from "fast-xml-parser";
import * as v from "valibot";
import { ConditionError } from "../condition_error.ts";
import type { Notification } from "./notification.ts";
import {
  type Attachment,
  digestOf,
  type Listing,
  nameIn,
  OWNER,
  SETTINGS,
  type StoredTopic,
  usageOf,
} from "./topic.ts";

/** Entities are decoded below: the parser limits their number, and a long list of topics has many thousands. */
const parser = new XMLParser({
  parseTagValue: false,
  trimValues: false,
  processEntities: false,
  isArray: (name) => ["member", "TopicConfiguration", "Event", "FilterRule"].includes(name),
});

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const Text = v.pipe(
  v.string(),
  v.transform((text) =>
    text.replace(
      /&(?:#(x[0-9a-f]{1,4}|\d{1,5})|(amp|lt|gt|quot|apos));/g,
      (_, code: string | undefined, name: string) =>
        code ? String.fromCharCode(Number(`0${code}`)) : ENTITIES[name] ?? "",
    )
  ),
);

const TopicSchema = v.pipe(
  v.object({
    Name: Text,
    TopicArn: Text,
    OpaqueData: v.optional(Text, ""),
    Policy: v.optional(v.unknown()),
    EndPoint: v.object({ EndpointAddress: Text, EndpointArgs: Text, Persistent: v.optional(Text, "false") }),
  }),
  v.transform(({ Name: name, TopicArn: arn, OpaqueData, Policy, EndPoint }) => {
    const settings = settingsIn(EndPoint.EndpointArgs);
    const persistent = EndPoint.Persistent.toLowerCase();
    const attributes = { ...settings, "push-endpoint": EndPoint.EndpointAddress, OpaqueData, persistent };
    const [digest, usage] = [digestOf(attributes), usageOf(attributes)];
    // `Policy` is new in Ceph 19, which may also stop listing attachments.
    const isOlderCeph = Policy === undefined;
    return { name, arn, owner: settings[OWNER], persistent: persistent === "true", digest, usage, isOlderCeph };
  }),
);

export type Entry = v.InferOutput<typeof TopicSchema>;

const TopicsSchema = v.union([
  v.object({ member: v.array(TopicSchema) }),
  v.pipe(v.string(), v.transform(() => ({ member: [] }))),
]);

/** Ceph puts the token beside the result, and the API that it follows has it inside. */
const PageSchema = v.object({
  ListTopicsResult: v.object({ Topics: TopicsSchema, NextToken: v.optional(Text) }),
  NextToken: v.optional(Text),
});

/** An empty element is parsed as text. */
const orEmpty = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(v.optional(v.unknown(), ""), v.transform((node) => node === "" ? {} : node), v.object(entries));

const RulesSchema = v.pipe(
  orEmpty({ FilterRule: v.optional(v.array(v.object({ Name: Text, Value: Text })), []) }),
  v.transform(({ FilterRule }) => FilterRule.map(({ Name, Value }) => ({ name: Name, value: Value }))),
);

const NotificationSchema = v.pipe(
  v.object({
    Id: Text,
    Topic: Text,
    Event: v.optional(v.array(Text), []),
    Filter: orEmpty({ S3Key: RulesSchema, S3Metadata: RulesSchema, S3Tags: RulesSchema }),
  }),
  v.transform(({ Id, Topic, Event, Filter }): Notification => ({ id: Id, arn: Topic, events: Event, filter: Filter })),
);

/** Where a setting is repeated the last value counts, as it does for the gateway. */
function settingsIn(query: string): Record<string, string> {
  const pairs = query.split("&").map((part) => /^([^=]*)=(.*)$/s.exec(part)?.slice(1) ?? []);
  return Object.fromEntries(pairs.filter(([name = ""]) => Object.hasOwn(SETTINGS, name)));
}

/** Neither the parser's errors nor valibot's get out: they quote the reply, which holds passwords. */
function find<T>(xml: string, path: string[], schema: v.GenericSchema<unknown, T>): T | undefined {
  try {
    const child = (node: unknown, name: string) => v.parse(v.record(v.string(), v.unknown()), node)[name];
    return v.parse(schema, path.reduce(child, parser.parse(xml)));
  } catch {
    return undefined;
  }
}

function responseTo<T>(action: string, xml: string, schema: v.GenericSchema<unknown, T>): T {
  return find(xml, [`${action}Response`], schema) ?? notAGateway(action);
}

function notAGateway(action: string): never {
  throw new ConditionError(
    "NotAGateway",
    `The reply to ${action} is not a Ceph gateway's; check the ObjectStore's endpoint, and that rgw_enable_apis ` +
      "includes notifications",
  );
}

export function parseCreated(xml: string): string {
  const schema = v.object({ CreateTopicResult: v.object({ TopicArn: Text }) });
  return responseTo("CreateTopic", xml, schema).CreateTopicResult.TopicArn;
}

export function parseTopic(xml: string): StoredTopic {
  const schema = v.object({ GetTopicResult: v.object({ Topic: TopicSchema }) });
  return responseTo("GetTopic", xml, schema).GetTopicResult.Topic;
}

export function parsePage(xml: string): { entries: Entry[]; next: string | undefined } {
  const { ListTopicsResult: result, NextToken } = responseTo("ListTopics", xml, PageSchema);
  return { entries: result.Topics.member, next: NextToken || result.NextToken || undefined };
}

export function parseNotifications(xml: string): Notification[] {
  const entries = orEmpty({ TopicConfiguration: v.optional(v.array(NotificationSchema), []) });
  const root = find(xml, ["NotificationConfiguration"], v.pipe(v.nonOptional(v.unknown()), entries));
  return root?.TopicConfiguration ?? notAGateway("GetBucketNotification");
}

/** Only the code: an error's message may quote the request. */
export function parseErrorCode(xml: string): string | undefined {
  const Code = v.pipe(v.string(), v.regex(/^\w{1,64}$/));
  return find(xml, ["Error", "Code"], Code) ?? find(xml, ["ErrorResponse", "Error", "Code"], Code);
}

/** An attachment is listed as a topic named `<id>_<topic>` that has the topic's ARN. */
export function listingOf(entries: Entry[]): Listing {
  const topics = new Map<string, StoredTopic>();
  const attachments = new Map<string, Attachment[]>();
  for (const { name, isOlderCeph: _, ...stored } of entries) {
    topics.set(name, stored);
    const topic = nameIn(stored.arn);
    if (topic === name) continue;
    const id = name.endsWith(`_${topic}`) ? name.slice(0, -topic.length - 1) : name;
    const attached = attachments.get(topic) ?? [];
    attached.push({ id, persistent: stored.persistent, digest: stored.digest, usage: stored.usage });
    attachments.set(topic, attached);
  }
  return { topics, attachments, showsAttachments: entries.length > 0 && entries.every((each) => each.isOlderCeph) };
}
