import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { quote } from "../text.ts";
import { choose } from "../values.ts";
import { checkKeyRule, parseEvent, parseMetadataName } from "./bucket_events.ts";
import { described, nonEmpty, optional, parsable, parsedBy, referredName } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";
import { SecretVersionSchema } from "./secret_version.ts";

const MOST_ENTRIES = 50;

export interface FilterRule {
  name: string;
  value: string;
}

function parseBucket(text: string): string {
  if (/^[a-z0-9][\w.-]{2,254}$/i.test(text)) return text.toLowerCase();
  throw new UserError(`${quote(text)} is not a bucket's name; give the name alone, such as "photos"`);
}

/** Spaces count in a key or a tag, so only the line end that a YAML block scalar adds is dropped. */
const literal = v.pipe(
  nonEmpty(1024),
  v.transform((text) => text.replace(/[\r\n]+$/, "")),
  v.check((text) => /^\P{Cc}+$/u.test(text), "write one line of text"),
);

function rules(name: v.GenericSchema<string, string>): v.GenericSchema<FilterRule[]> {
  return v.pipe(
    v.array(v.object({ name: described("What to compare.", name), value: described("What it must be.", literal) })),
    v.maxLength(MOST_ENTRIES),
    parsable((list: FilterRule[]) => {
      const repeated = list.find(({ name }, at) => list.findIndex((each) => each.name === name) < at);
      if (repeated === undefined) return;
      const fix = "for either of two values, make two BucketNotifications";
      throw new UserError(`${quote(repeated.name)} is given twice, and the gateway would keep one; ${fix}`);
    }),
  );
}

const FilterSchema = v.object({
  keyFilters: optional(
    "Rules on the object's key, named prefix, suffix or regex. A regex must match the whole key.",
    v.pipe(
      rules(parsedBy((text) => choose(text, ["prefix", "suffix", "regex"]))),
      parsable((list: FilterRule[]) => list.forEach(({ name, value }) => checkKeyRule(name, value))),
    ),
  ),
  metadataFilters: optional(
    "Metadata that the object must have, such as x-amz-meta-color.",
    rules(parsedBy(parseMetadataName)),
  ),
  tagFilters: optional("Tags that the object must have.", rules(literal)),
});

const SpecSchema = v.object({
  bucket: described("The bucket, which must exist on the topic's gateway.", parsedBy(parseBucket)),
  topic: described("A BucketTopic in this namespace.", referredName),
  credentialsSecretRef: described(
    "The Secret with the accessKey and secretKey of the bucket's owner.",
    v.object({ name: described("A Secret in this namespace.", referredName) }),
  ),
  events: optional(
    "The events to send. By default s3:ObjectCreated:* and s3:ObjectRemoved:*.",
    v.pipe(v.array(parsedBy(parseEvent)), v.maxLength(MOST_ENTRIES)),
  ),
  filter: optional("Send events only for objects that meet every rule.", FilterSchema),
});

const ClaimSchema = v.object({
  id: described("The notification's ID on the bucket, which events carry as configurationId.", v.string()),
  bucket: described("The bucket.", v.string()),
  topic: described("The BucketTopic.", v.string()),
  objectStoreName: described("The ObjectStore that holds both.", v.string()),
});

export const BUCKET_NOTIFICATION = resourceKind({
  kind: "BucketNotification",
  plural: "bucketnotifications",
  namespaced: true,
  description: "Attaches a BucketTopic to a bucket, and does so again whenever the topic changes.",
  spec: SpecSchema,
  phases: ["Pending", "Reconciling", "Ready", "Failed"],
  status: {
    secrets: described("The Secret that this status describes.", v.array(SecretVersionSchema)),
    topicVersion: described("The version of the topic, and of its Secrets, that this status describes.", v.string()),
    claim: described("The notification that this resource answers for. It is recorded before it is put.", ClaimSchema),
  },
  columns: [
    { name: "Bucket", type: "string", jsonPath: ".spec.bucket" },
    { name: "Topic", type: "string", jsonPath: ".spec.topic" },
  ],
});

export type BucketNotification = ObjectOf<typeof BUCKET_NOTIFICATION>;
export type BucketNotificationSpec = v.InferOutput<typeof SpecSchema>;
export type NotificationClaim = v.InferOutput<typeof ClaimSchema>;
