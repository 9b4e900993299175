import { ATTACHED_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { CONFIG_MAP, dataKindNamed, NAMESPACE, SECRET, SERVICE_ACCOUNT } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf, refOf, refTo } from "../../api/ref.ts";
import { attachableOf, attachesTo, declaredPolicy, hasAttachTo, mayAttach, policiesIn } from "../../model/attach.ts";
import { lineageOf } from "../../model/lineage.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Reconciler, watch } from "../../runtime/reconciler.ts";
import { decide, type Observed } from "./decide.ts";

/** A queue key is one ServiceAccount, or a Secret or ConfigMap for the conditions of its `attach-to`. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { informers, contents } = context;
  const [secrets, accounts, lineage] = [informers.of(SECRET), informers.of(SERVICE_ACCOUNT), lineageOf(context)];

  // ServiceAccounts are listed once at start, to find entries whose Secret was deleted while keywake was down. The
  // cache is then dropped unless the feature is in use. Once in use it stays, since a write may be in flight.
  let scanned = false;
  let inUse = [...secrets.store.all()].some(hasAttachTo);
  secrets.store.subscribe((_, secret) => inUse ||= !!secret && hasAttachTo(secret));
  accounts.store.subscribe((_, each) => inUse ||= !!each && ATTACHED_ANNOTATION in each.metadata.annotations);

  function activeNamespace(name: string): Metadata | undefined {
    const namespace = lineage.namespace(name);
    return namespace?.deletionTimestamp === undefined ? namespace : undefined;
  }

  /** The keys of the Secret, its copies, and the ServiceAccounts in their namespaces that list it or should. */
  function keysForSecret(secret: KubeObject): string[] {
    const ref = refTo(SECRET.kind, secret);
    const keys = mayAttach(secret) ? [keyOf(ref)] : [];
    for (const each of lineage.withCopies(ref)) {
      const namespace = activeNamespace(each.namespace);
      const policy = namespace && declaredPolicy(context, each, namespace);
      if (each !== ref) keys.push(keyOf(each));
      for (const account of accounts.store.within(each.namespace)) {
        const lists = account.imagePullSecrets.some(({ name }) => name === each.name);
        if (lists || attachesTo(policy, account.metadata.name)) keys.push(keyFor(SERVICE_ACCOUNT, account));
      }
    }
    return keys;
  }

  const keysForNamespace = ({ metadata: { name } }: KubeObject) => [
    ...accounts.store.within(name).map((each) => keyFor(SERVICE_ACCOUNT, each)),
    ...attachableOf(context)(name).map((each) => keyFor(SECRET, each)),
  ];

  return {
    watches: [
      watch({
        informer: accounts,
        while: () => inUse || !(scanned ||= accounts.complete && secrets.complete),
        keys: (each) => inUse ? [keyFor(SERVICE_ACCOUNT, each)] : [],
      }),
      { informer: secrets, required: true, keys: (each) => inUse ? keysForSecret(each) : [] },
      { informer: informers.of(CONFIG_MAP), keys: (each) => hasAttachTo(each) ? [keyFor(CONFIG_MAP, each)] : [] },
      { informer: informers.of(NAMESPACE), required: true, keys: (each) => inUse ? keysForNamespace(each) : [] },
    ],
    async observe(key) {
      const ref = refOf(key);
      const namespace = activeNamespace(ref.namespace);
      if (namespace === undefined) return undefined;
      if (ref.kind === SERVICE_ACCOUNT.kind) {
        const account = accounts.inScope(ref.namespace) ? accounts.get(ref.namespace, ref.name) : undefined;
        if (!account || account.metadata.deletionTimestamp || !secrets.inScope(ref.namespace)) return undefined;
        return { account, policies: await policiesIn(context, namespace) };
      }
      const object = lineage.find(ref);
      return object && {
        ref,
        object,
        content: hasAttachTo(object) ? await contents.fingerprint(dataKindNamed(ref.kind), object) : undefined,
        policy: ref.kind === SECRET.kind ? declaredPolicy(context, ref, namespace) : undefined,
        accounts: accounts.inScope(ref.namespace) ? "synced" : accounts.hasSynced ? "forbidden" : "syncing",
      };
    },
    decide,
  };
}
