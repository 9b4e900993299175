import { CA_KEY, certificatesIn, encodeCertificates } from "../../api/certificates.ts";
import { invalid } from "../../api/issue.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { readCaFrom, WEBHOOK_KINDS, type WebhookConfiguration } from "../../api/kinds/webhooks.ts";
import type { KubeObject } from "../../api/object.ts";
import { refOf } from "../../api/ref.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { issueConditions, NOTHING, type Result } from "../../runtime/result.ts";
import { decide } from "./decide.ts";

/** A key is one webhook configuration. */
export class CaBundleReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #configurations: Informer<WebhookConfiguration>[];
  readonly #bundleIn: (secret: KubeObject) => Promise<string>;

  constructor(private readonly context: Context) {
    const { informers, contents, settings } = context;
    this.#bundleIn = contents.deriving(SECRET, ({ data }) => encodeCertificates(certificatesIn(data[CA_KEY])));
    this.#configurations = WEBHOOK_KINDS.map((kind) => informers.of(kind));
    const naming = this.#configurations.map((each) => keysNaming(each, (one) => [readCaFrom(one).values["ca-from"]]));
    const secrets = new Set([informers.of(SECRET), informers.reachingOwn(SECRET)]);
    this.watches = settings.namespaces !== undefined ? [] : [
      ...this.#configurations.map((informer) =>
        watch({ informer, keys: (each) => each.annotated ? [keyFor(informer.kind, each)] : [] })
      ),
      ...[...secrets].map((informer) => watch({ informer, keys: (secret) => naming.flatMap((keys) => keys(secret)) })),
    ];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const { informers, settings } = this.context;
    const ref = refOf(key);
    const informer = this.#configurations.find(({ kind }) => kind.kind === ref.kind);
    const configuration = informer?.inScope("") ? informer.get("", ref.name) : undefined;
    if (informer === undefined || configuration === undefined) return NOTHING;
    const { values: { "ca-from": place }, problems } = readCaFrom(configuration);
    if (place === undefined || problems.length > 0) {
      return { changes: [], conditions: issueConditions(ref, invalid(problems)) };
    }
    const secrets = place.namespace === settings.systemNamespace ? informers.reachingOwn(SECRET) : informers.of(SECRET);
    const covered = secrets.inScope(place.namespace);
    const object = covered ? secrets.get(place.namespace, place.name) : undefined;
    const secret = object && { object, caBundle: await this.#bundleIn(object) };
    return decide({ kind: informer.kind, configuration, source: { kind: SECRET.kind, ...place }, covered, secret });
  }
}
