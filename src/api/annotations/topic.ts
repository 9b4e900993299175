import { typed } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX } from "./field.ts";

export const CONFIRMED = `${PREFIX}confirmed`;

/** The value is the time of one request, so that a confirmation which Git brings back confirms nothing. */
export const TOPIC_FIELDS = { confirmed: typed((text) => text.toUpperCase()) };

export const TOPIC_DOCS: TopicDocs = {
  settings: {
    "confirmed": {
      meaning: "Confirms that you have done what a change of login needs, such as restarting radosgw.",
      value: "`lastTransitionTime` of the condition `LoginCurrent`",
      default: "none",
      guide: "topics.md#rotating-a-brokers-login",
    },
  },
  finalizers: {
    "topic": {
      meaning: "Deletes the topic on the gateway.",
      on: "BucketTopic",
      guide: "topics.md#deleting",
    },
    "bucket-notification": {
      meaning: "Detaches the topic from the bucket.",
      on: "BucketNotification",
      guide: "topics.md#deleting",
    },
  },
};
