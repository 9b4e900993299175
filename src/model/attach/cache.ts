import { MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { Lineage } from "../lineage.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { hasAttachTo, isPullType, type Wish, wishOf } from "./policy.ts";

export function mayAttach(secret: KubeObject): boolean {
  return MIRRORED_ANNOTATION in secret.metadata.annotations || hasAttachTo(secret);
}

/** What the Secrets in the caches ask of ServiceAccounts. The controller and the Pod webhook both go by it. */
export class Wishes {
  readonly lineage: Lineage;
  /** Made on first use, since it costs memory for every copy. */
  #candidates?: Index<KubeObject>;

  constructor(private readonly context: Pick<Context, "settings" | "informers" | "contents">) {
    this.lineage = new Lineage(context.informers);
  }

  /** The Secrets in a namespace that have `attach-to`, or could inherit it. */
  candidates(namespace: string): KubeObject[] {
    this.#candidates ??= this.context.informers.of(SECRET).store.index((secret) =>
      mayAttach(secret) ? [secret.metadata.namespace] : []
    );
    return this.#candidates(namespace);
  }

  /** From metadata alone, so the Secret may yet turn out to be no pull Secret. */
  asked(secret: Ref, namespace: Metadata): Wish {
    return wishOf(this.lineage.chain(secret), namespace, this.context.settings);
  }

  /** The wish for a Secret if it, or a copy of it, is in `namespace`. */
  async of(secret: KubeObject, namespace: Metadata): Promise<Wish> {
    const wish = this.asked(refTo(SECRET.kind, secret), namespace);
    if (wish.do !== "attach") return wish;
    return isPullType((await this.context.contents.fingerprint(SECRET, secret)).type) ? wish : { do: "detach" };
  }

  /** By the name of the Secret. One that is not listed is to be detached. */
  async within(namespace: Metadata): Promise<Map<string, Wish>> {
    const wishes = new Map<string, Wish>();
    for (const secret of this.candidates(namespace.name)) {
      wishes.set(secret.metadata.name, await this.of(secret, namespace));
    }
    return wishes;
  }
}
