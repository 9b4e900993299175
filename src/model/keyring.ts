import { createHmac, randomBytes } from "node:crypto";
import { SECRET } from "../api/kinds/core.ts";
import type { KubeObject } from "../api/object.ts";
import { describe, keyOf, type Ref, refTo, sameRef } from "../api/ref.ts";
import { createWrite } from "../kube/api.ts";
import { perRecentText } from "../per_object.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import { APP_LABELS } from "../runtime/leader/installation.ts";
import type { Caches, Watch } from "../runtime/reconciler.ts";
import { blocked, type Change, type Condition, pending } from "../runtime/result.ts";

export const KEY_SECRET = "keywake-hmac-key";
/** The queue key under which a controller creates the digest key. */
export const KEYRING_KEY = "keyring";

const KEY_FIELD = "key.v1";
const SHORTEST_KEY = 16;

/** Makes digests that may be written to the cluster: without the key, nobody can test a guess against one. */
export class DigestKey {
  readonly id: string;
  readonly #secret: string;
  /** A reconcile asks for the same digest several times, and so does the next one. */
  readonly #digests = perRecentText<string>();

  constructor(secret: string) {
    this.#secret = secret;
    this.id = this.#sign("id").slice(0, 8);
  }

  /**
   * `carrier` is the object that will store the digest. Binding to it keeps one tenant's digests from revealing
   * another's.
   */
  digest(carrier: Ref, content: unknown): string {
    return this.#digests(JSON.stringify([keyOf(carrier), content]), (text) => this.#sign(text).slice(0, 22));
  }

  #sign(text: string): string {
    return createHmac("sha256", this.#secret).update(text).digest("base64url");
  }
}

/** The installation's digest key, in a Secret in its own namespace that is created when first needed. */
export class Keyring {
  readonly ref: Ref;
  readonly #informer: Informer;
  readonly #keyIn: (secret: KubeObject) => Promise<DigestKey | undefined>;

  constructor({ settings, informers, contents }: Caches) {
    this.ref = { kind: SECRET.kind, namespace: settings.systemNamespace, name: KEY_SECRET };
    this.#informer = informers.reachingOwn(SECRET);
    this.#keyIn = contents.deriving(
      SECRET,
      ({ data: { [KEY_FIELD]: text = "" } }) => text.length >= SHORTEST_KEY ? new DigestKey(text) : undefined,
    );
  }

  get isMissing(): boolean {
    return this.#informer.inScope(this.ref.namespace) && !this.#informer.get(this.ref.namespace, this.ref.name);
  }

  /** A watch that wakes `dependents` when the key comes, goes or changes. */
  watch(dependents: () => Iterable<string>): Watch {
    return {
      informer: this.#informer,
      keys: (secret) => sameRef(refTo(SECRET.kind, secret), this.ref) ? [KEYRING_KEY, ...dependents()] : [],
    };
  }

  /** The key, or why there is none. */
  async key(): Promise<DigestKey | Condition> {
    const { namespace, name } = this.ref;
    const secret = this.#informer.get(namespace, name);
    if (!this.#informer.inScope(namespace)) {
      const fix = `grant get, list, watch and create on secrets in ${namespace}`;
      return blocked("NoDigestKey", `Cannot read ${describe(this.ref)}; ${fix}`);
    }
    if (!secret) return pending("NoDigestKey", `${describe(this.ref)} is yet to be created by a running keywake`);
    return await this.#keyIn(secret) ??
      blocked(
        "NoDigestKey",
        `${describe(this.ref)} has no usable ${KEY_FIELD}; delete it, and keywake makes a new one`,
      );
  }
}

export function createKey(ref: Ref): Change {
  return {
    action: "create",
    object: ref,
    detail: "the key for the digests that keywake stores",
    desiredHash: "key",
    writes({ dryRun }) {
      // A plan's digests never leave its memory, so any constant serves as its key.
      const data = { [KEY_FIELD]: dryRun ? "0".repeat(SHORTEST_KEY) : randomBytes(32).toString("base64") };
      const body = { metadata: { labels: APP_LABELS }, immutable: true, data };
      return Promise.resolve([createWrite(SECRET, ref, body)]);
    },
  };
}
