import { CA_KEY, certificatesIn, encodeCertificates } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { readCaFrom, WEBHOOK_KINDS } from "../../api/kinds/webhooks.ts";
import { refOf } from "../../api/ref.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { type Context, type Reconciler, watch } from "../../runtime/reconciler.ts";
import { decide, type Observed } from "./decide.ts";

/** A queue key is one webhook configuration. */
export function reconciler({ informers, contents, settings }: Context): Reconciler<Observed> {
  const bundleIn = contents.deriving(SECRET, ({ data }) => encodeCertificates(certificatesIn(data[CA_KEY])));
  const configurations = WEBHOOK_KINDS.map((kind) => informers.of(kind));
  const naming = configurations.map((each) => keysNaming(each, (one) => [readCaFrom(one).values["ca-from"]]));
  const [served, own] = [informers.of(SECRET), informers.reachingOwn(SECRET)];
  return {
    watches: settings.namespaces !== undefined ? [] : [
      ...configurations.map((informer) =>
        watch({ informer, keys: (each) => each.annotated ? [keyFor(informer.kind, each)] : [] })
      ),
      ...[...new Set([served, own])].map((informer) =>
        watch({ informer, keys: (secret) => naming.flatMap((keys) => keys(secret)) })
      ),
    ],
    async observe(key) {
      const ref = refOf(key);
      const kind = WEBHOOK_KINDS.find(({ kind }) => kind === ref.kind);
      const informer = configurations.find((each) => each.kind === kind);
      const configuration = informer?.inScope("") ? informer.get("", ref.name) : undefined;
      if (kind === undefined || configuration === undefined) return undefined;
      const source = readCaFrom(configuration).values["ca-from"];
      const secrets = source?.namespace === settings.systemNamespace ? own : served;
      const inScope = source !== undefined && secrets.inScope(source.namespace);
      const secret = inScope ? secrets.get(source.namespace, source.name) : undefined;
      const overLimit = source && informers.quota.conditionIn(source.namespace);
      return { kind, configuration, inScope, overLimit, secret, caBundle: secret ? await bundleIn(secret) : "" };
    },
    decide,
  };
}
