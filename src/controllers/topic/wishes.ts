import { SECRET } from "../../api/kinds/core.ts";
import type { BucketTopic, SecretKey } from "../../api/resources/bucket_topic.ts";
import type { Contents } from "../../runtime/cache/contents.ts";
import { Stale } from "../../runtime/result.ts";
import { missingSecret } from "../../model/secret_text.ts";
import { invalidSpec } from "../../model/status.ts";
import { attributesOf, checkTopicName, holdsLogin } from "./attributes.ts";
import { type Attributes, digestOf } from "./gateway/topic.ts";
import { asResult, ConditionError } from "./condition_error.ts";
import { type Resources, topicNameOf } from "./resources.ts";
import { lineIn } from "./secret_line.ts";
import type { Login } from "./uri.ts";

/** What a BucketTopic asks for, without its password. */
export interface Wish {
  digest: string;
  holdsLogin: boolean;
}

/** Joins specs with their Secrets. A Secret is read when it or the spec changes, and for a write. */
export class Wishes {
  /** By UID. */
  readonly #known = new Map<string, { occasion: string; wish: Wish | ConditionError }>();

  constructor(private readonly resources: Resources, private readonly contents: Contents) {
    resources.topics.store.subscribe((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#known.delete(before.metadata.uid);
    });
  }

  async of(topic: BucketTopic): Promise<Wish | ConditionError> {
    const occasion = this.resources.topicOccasion(topic);
    const known = this.#known.get(topic.metadata.uid);
    if (known?.occasion === occasion) return known.wish;
    const wish = await this.attributes(topic)
      .then((attributes) => ({ digest: digestOf(attributes), holdsLogin: holdsLogin(attributes) }), asResult);
    if (this.resources.topicOccasion(topic) !== occasion) throw new Stale();
    this.#known.set(topic.metadata.uid, { occasion, wish });
    return wish;
  }

  async attributes(topic: BucketTopic): Promise<Attributes> {
    if (topic.spec === undefined) throw ConditionError.from(invalidSpec(topic));
    checkTopicName(topicNameOf(topic));
    return attributesOf(topic.spec, await this.#login(topic));
  }

  async #login({ spec, metadata: { namespace } }: BucketTopic): Promise<Login | undefined> {
    const { userSecretRef, passwordSecretRef } = spec?.endpoint.kafka ?? spec?.endpoint.amqp ?? {};
    if (!userSecretRef && !passwordSecretRef) return undefined;
    if (!userSecretRef || !passwordSecretRef) {
      throw new ConditionError(
        "InvalidEndpoint",
        "Either Secret reference replaces all of the URI's login, and the gateway refuses half of one; " +
          "set both userSecretRef and passwordSecretRef",
      );
    }
    const user = await this.#line(namespace, userSecretRef);
    return { user: user.trim(), password: await this.#line(namespace, passwordSecretRef) };
  }

  async #line(namespace: string, { name, key }: SecretKey): Promise<string> {
    const ref = { kind: SECRET.kind, namespace, name };
    const secret = this.resources.secret(ref);
    if (secret === undefined) throw ConditionError.from(missingSecret(ref));
    return lineIn(ref, (await this.contents.values(SECRET, secret)).data, key);
  }
}
