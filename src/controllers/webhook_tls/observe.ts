import { SECRET } from "../../api/kinds/core.ts";
import { readCaFrom, WEBHOOK_KINDS, type WebhookConfiguration } from "../../api/kinds/webhooks.ts";
import { keyOf, namespacedName, refTo } from "../../api/ref.ts";
import { isIssuedByKeywake, readStored, SERVING_SECRET } from "../../model/webhook_tls.ts";
import { type Context, type Reconciler, watch } from "../../runtime/reconciler.ts";
import { isDryRunResult } from "./change.ts";
import { decide, type Observed, trustTimer } from "./decide.ts";

/** Keeps the webhooks' certificate in a Secret in keywake's own namespace. That Secret is the only queue key. */
export function reconciler({ settings, informers, contents }: Context): Reconciler<Observed> {
  const { admissionNames: names, admissionCertLifetime: lifetime, systemNamespace: namespace } = settings;
  if (names === undefined) return { watches: [], observe: () => undefined, decide };
  const object = { kind: SECRET.kind, namespace, name: SERVING_SECRET };
  const keys = [keyOf(object)];
  const secrets = informers.reachingOwn(SECRET);
  const storedIn = contents.deriving(SECRET, ({ data }) => isDryRunResult(data) ? undefined : readStored(data));
  const configurations = WEBHOOK_KINDS.map((kind) => informers.of(kind));
  const usesSecret = (configuration: WebhookConfiguration) => {
    const source = readCaFrom(configuration).values["ca-from"];
    return source !== undefined && namespacedName(source) === namespacedName(object);
  };
  return {
    staticKeys: keys,
    watches: [
      {
        informer: secrets,
        required: true,
        keys: ({ metadata }) => namespacedName(metadata) === namespacedName(object) ? keys : [],
      },
      ...configurations.map((informer) => watch({ informer, keys: (each) => usesSecret(each) ? keys : [] })),
    ],
    async observe(_key, view) {
      if (!secrets.inScope(namespace)) return undefined;
      const secret = secrets.get(namespace, SERVING_SECRET);
      const stored = secret && isIssuedByKeywake(secret) ? await storedIn(secret) : readStored({});
      if (stored === undefined) return undefined;
      const consumers = configurations.flatMap(({ kind, store }) =>
        [...store.all()].filter(usesSecret).map((each) => ({ ref: refTo(kind.kind, each), webhooks: each.webhooks }))
      );
      const trustedFor = stored.next && view.elapsed(trustTimer(stored.next));
      return { ...stored, object, secret, names, lifetime, consumers, trustedFor };
    },
    decide,
  };
}
