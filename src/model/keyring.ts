import { createHmac, randomBytes } from "node:crypto";
import { SECRET } from "../api/kinds/core.ts";
import { keyOf, type Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import type { Contents } from "../runtime/cache/contents.ts";
import type { Watch } from "../runtime/reconciler.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import type { Informers } from "../runtime/cache/informers.ts";
import { APP_LABELS } from "../runtime/leader/installation.ts";
import { blocked, type Condition, NOTHING, pending, type Result } from "../runtime/result.ts";

export const KEY_SECRET = "keywake-hmac-key";
/** The queue key under which a controller lets the key be created. */
export const KEYRING_KEY = "keyring";

const KEY_FIELD = "key.v1";
const SHORTEST_KEY = 16;

/** Makes digests that may be written to the cluster: without the key, nobody can test a guess against one. */
export class DigestKey {
  readonly id: string;
  readonly #secret: string;

  constructor(secret: string) {
    this.#secret = secret;
    this.id = this.#sign("id").slice(0, 8);
  }

  /** `carrier` is the object that will store it, so that one tenant's digests say nothing about another's. */
  digest(carrier: Ref, content: unknown): string {
    return this.#sign(JSON.stringify([keyOf(carrier), content])).slice(0, 22);
  }

  #sign(text: string): string {
    return createHmac("sha256", this.#secret).update(text).digest("base64url");
  }
}

/** The installation's digest key, in a Secret in its own namespace that is created when first needed. */
export class Keyring {
  readonly #informer: Informer;
  readonly #ref: Ref;
  #loaded?: { version: string; key: DigestKey | undefined };

  constructor(settings: Settings, informers: Informers, private readonly contents: Contents) {
    this.#informer = informers.reachingOwn(SECRET);
    this.#ref = { kind: SECRET.kind, namespace: settings.systemNamespace, name: KEY_SECRET };
  }

  /** A watch that wakes `dependents` when the key comes, goes or changes. */
  watch(dependents: () => Iterable<string>): Watch {
    const { namespace, name } = this.#ref;
    return {
      informer: this.#informer,
      keys: ({ metadata }) =>
        metadata.name === name && metadata.namespace === namespace ? [KEYRING_KEY, ...dependents()] : [],
    };
  }

  /** The key, or why there is none. A controller that gets `Pending` requeues `KEYRING_KEY`. */
  async key(): Promise<DigestKey | Condition> {
    const { namespace, name } = this.#ref;
    const place = `Secret ${namespace}/${name}`;
    if (!this.#informer.inScope(namespace)) {
      return blocked(
        "NoDigestKey",
        `Cannot read ${place}; grant get, list, watch and create on secrets in ${namespace}`,
      );
    }
    const secret = this.#informer.get(namespace, name);
    if (secret === undefined) return pending("NoDigestKey", `${place} is yet to be created by a running keywake`);
    const version = secret.metadata.resourceVersion;
    if (this.#loaded?.version !== version) {
      const text = (await this.contents.values(SECRET, secret)).data[KEY_FIELD] ?? "";
      this.#loaded = { version, key: text.length >= SHORTEST_KEY ? new DigestKey(text) : undefined };
    }
    return this.#loaded.key ??
      blocked("NoDigestKey", `${place} has no usable ${KEY_FIELD}; delete it, and keywake makes a new one`);
  }

  /** The result for `KEYRING_KEY`. */
  evaluate(needed: boolean): Result {
    const { namespace, name } = this.#ref;
    if (!needed || !this.#informer.inScope(namespace) || this.#informer.get(namespace, name)) return NOTHING;
    const data = { [KEY_FIELD]: randomBytes(32).toString("base64") };
    const body = { metadata: { labels: APP_LABELS }, immutable: true, data };
    const writes = [{ verb: "create", kind: SECRET, namespace, name, body } as const];
    const detail = "the key for the digests that keywake stores";
    return { changes: [{ action: "create", object: this.#ref, detail, desiredHash: "key", writes }], conditions: [] };
  }
}
