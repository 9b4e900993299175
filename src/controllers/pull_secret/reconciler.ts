import { invalid } from "../../api/issue.ts";
import { CONFIG_MAP, dataKindNamed, NAMESPACE, SECRET } from "../../api/kinds/core.ts";
import { SERVICE_ACCOUNT, type ServiceAccount } from "../../api/kinds/service_account.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { keyFor } from "../../runtime/keys.ts";
import { blocked, issueConditions, NOTHING, type ObjectCondition, pending, type Result } from "../../runtime/result.ts";
import { Accounts } from "./accounts.ts";
import { decide } from "./decide.ts";
import { hasAttachTo, readAttachment, typeIssues } from "../../model/attach/policy.ts";
import { mayAttach, Wishes } from "../../model/attach/cache.ts";

const accountKey = (account: ServiceAccount) => keyFor(SERVICE_ACCOUNT, account);
const secretKey = (secret: KubeObject) => keyFor(SECRET, secret);

/** A key is one ServiceAccount, or a Secret for what there is to say about its `attach-to`. */
export class PullSecretReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #accounts: Accounts;
  readonly #wishes: Wishes;
  readonly #namespaces: Informer;

  constructor(private readonly context: Context) {
    const { informers } = context;
    const accounts = this.#accounts = new Accounts(informers);
    this.#wishes = new Wishes(context);
    this.#namespaces = informers.of(NAMESPACE);
    this.watches = [
      watch({
        informer: accounts.informer,
        while: () => accounts.needed,
        keys: (each) => accounts.inUse ? [accountKey(each)] : [],
      }),
      { informer: informers.of(SECRET), required: true, keys: (each) => accounts.inUse ? this.#keysFor(each) : [] },
      {
        informer: informers.of(CONFIG_MAP),
        keys: (each) => hasAttachTo(each) ? [keyFor(CONFIG_MAP, each)] : [],
      },
      {
        informer: this.#namespaces,
        required: true,
        keys: ({ metadata: { name } }) =>
          accounts.inUse
            ? [...accounts.within(name).map(accountKey), ...this.#wishes.candidates(name).map(secretKey)]
            : [],
      },
    ];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const ref = refOf(key);
    const namespace = this.#namespace(ref.namespace);
    if (namespace === undefined) return NOTHING;
    if (ref.kind !== SERVICE_ACCOUNT.kind) return { changes: [], conditions: await this.#ownFindings(ref, namespace) };
    const { informer } = this.#accounts;
    const account = informer.inScope(ref.namespace) ? informer.get(ref.namespace, ref.name) : undefined;
    if (
      !account || account.metadata.deletionTimestamp || !this.#wishes.lineage.inScope({ ...ref, kind: SECRET.kind })
    ) {
      return NOTHING;
    }
    return decide(account, await this.#wishes.within(namespace));
  }

  async #ownFindings(ref: Ref, namespace: Metadata): Promise<ObjectCondition[]> {
    const object = this.#wishes.lineage.find(ref);
    if (object === undefined) return [];
    const conditions: ObjectCondition[] = [];
    if (hasAttachTo(object)) {
      const { type } = await this.context.contents.fingerprint(dataKindNamed(ref.kind), object);
      conditions.push(...issueConditions(ref, [...invalid(readAttachment(object).problems), ...typeIssues(type)]));
    }
    const wish = ref.kind === SECRET.kind ? this.#wishes.asked(ref, namespace) : undefined;
    if (wish?.do === "freeze" && wish.refusal) {
      conditions.push({ object: ref, ...wish.refusal.condition, warn: wish.refusal.carrier });
    }
    const { informer } = this.#accounts;
    if (wish?.do !== "attach" || informer.inScope(ref.namespace)) return conditions;
    if (!informer.hasSynced) {
      return [...conditions, { object: ref, ...pending("Syncing", "keywake is reading ServiceAccounts") }];
    }
    const message = "keywake may not read ServiceAccounts; grant it get, list, watch and patch on serviceaccounts";
    return [...conditions, { object: ref, ...blocked("Forbidden", message), warn: wish.carrier }];
  }

  /** The Secret and its copies, and beside each the accounts that list it or should. */
  #keysFor(secret: KubeObject): string[] {
    const ref = refTo(SECRET.kind, secret);
    const keys = mayAttach(secret) ? [keyOf(ref)] : [];
    for (const each of this.#wishes.lineage.withCopies(ref)) {
      const namespace = this.#namespace(each.namespace);
      const wish = namespace && this.#wishes.asked(each, namespace);
      if (each !== ref) keys.push(keyOf(each));
      for (const account of this.#accounts.within(each.namespace)) {
        const wanted = wish?.do === "attach" && wish.accounts.matches(account.metadata.name);
        if (wanted || account.imagePullSecrets.some(({ name }) => name === each.name)) keys.push(accountKey(account));
      }
    }
    return keys;
  }

  #namespace(name: string): Metadata | undefined {
    const metadata = this.#namespaces.inScope(name) ? this.#namespaces.get("", name)?.metadata : undefined;
    return metadata?.deletionTimestamp === undefined ? metadata : undefined;
  }
}
