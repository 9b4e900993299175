import { SECRET } from "../../api/kinds/core.ts";
import type { BucketTopic, SecretKey } from "../../api/resources/bucket_topic.ts";
import { missingSecret } from "../../model/secret_text.ts";
import { invalidSpec } from "../../model/status.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { attributesOf, checkTopicName } from "./attributes.ts";
import { ConditionError } from "./condition_error.ts";
import type { Attributes } from "./gateway/topic.ts";
import { topicNameOf } from "./resources.ts";
import { lineIn } from "./secrets.ts";

/** Joins a BucketTopic's spec with its Secrets. The result may hold a password, so nothing keeps it. */
export async function desiredAttributes({ informers, contents }: Caches, topic: BucketTopic): Promise<Attributes> {
  const { spec, metadata: { namespace } } = topic;
  if (spec === undefined) throw ConditionError.from(invalidSpec(topic));
  checkTopicName(topicNameOf(topic));
  const { userSecretRef, passwordSecretRef } = spec.endpoint.kafka ?? spec.endpoint.amqp ?? {};
  if (!userSecretRef && !passwordSecretRef) return attributesOf(spec);
  if (!userSecretRef || !passwordSecretRef) {
    throw new ConditionError(
      "InvalidEndpoint",
      "Either Secret reference replaces all of the URI's login, and the gateway refuses half of one; " +
        "set both userSecretRef and passwordSecretRef",
    );
  }
  const read = async ({ name, key }: SecretKey) => {
    const ref = { kind: SECRET.kind, namespace, name };
    const secret = informers.find(ref);
    if (secret === undefined) throw ConditionError.from(missingSecret(ref));
    return lineIn(ref, (await contents.values(SECRET, secret)).data, key);
  };
  return attributesOf(spec, { user: (await read(userSecretRef)).trim(), password: await read(passwordSecretRef) });
}
