import { SECRET } from "../../api/kinds/core.ts";
import type { BucketTopic, SecretKey } from "../../api/resources/bucket_topic.ts";
import { invalidSpec } from "../../model/status.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { attributesOf, checkTopicName } from "./attributes.ts";
import { ConditionError } from "./condition_error.ts";
import type { Attributes } from "./gateway/topic.ts";
import { loginRefsOf, topicNameOf } from "./resources.ts";
import { dataOf, lineIn } from "./secrets.ts";

/** Joins a BucketTopic's spec with its Secrets. The result may hold a password, so nothing keeps it. */
export async function desiredAttributes(caches: Caches, topic: BucketTopic): Promise<Attributes> {
  const { spec, metadata: { namespace } } = topic;
  if (spec === undefined) throw ConditionError.from(invalidSpec(topic));
  checkTopicName(topicNameOf(topic));
  const { userSecretRef, passwordSecretRef } = loginRefsOf(spec);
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
    return lineIn(ref, await dataOf(caches, ref), key);
  };
  return attributesOf(spec, { user: (await read(userSecretRef)).trim(), password: await read(passwordSecretRef) });
}
