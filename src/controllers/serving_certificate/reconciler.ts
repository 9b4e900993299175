import { certificatesIn } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { readCaFrom, WEBHOOK_KINDS, type WebhookConfiguration } from "../../api/kinds/webhooks.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, keyOf, namespacedName, type Ref, refTo } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { CURRENT, noted, NOTHING, pending, type Result } from "../../runtime/result.ts";
import { changeFor, isIssuedByKeywake } from "./changes.ts";
import { nextStep } from "./decide.ts";
import { isTrusted, type Pair, readStored, SERVING_SECRET, type Stored } from "./stored.ts";

/** Keeps the webhooks' certificate in a Secret in keywake's own namespace. That Secret is the only key. */
export class ServingCertificateReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #ref: Ref;
  readonly #secrets: Informer;
  readonly #configurations: Informer<WebhookConfiguration>[];
  readonly #storedIn: (secret: KubeObject) => Promise<Stored>;
  /** A restart forgets it, which only makes the overlap longer. */
  #trusted?: { cert: string; since: number } | undefined;

  constructor(private readonly context: Context) {
    const { settings, informers, contents } = context;
    this.#storedIn = contents.deriving(SECRET, ({ data }) => readStored(data));
    const ref = this.#ref = { kind: SECRET.kind, namespace: settings.systemNamespace, name: SERVING_SECRET };
    this.#secrets = informers.reachingOwn(SECRET);
    this.#configurations = WEBHOOK_KINDS.map((kind) => informers.of(kind));
    const keys = [keyOf(ref)];
    this.watches = settings.admissionNames === undefined ? [] : [
      {
        informer: this.#secrets,
        required: true,
        keys: ({ metadata }) => namespacedName(metadata) === namespacedName(ref) ? keys : [],
      },
      ...this.#configurations.map((informer) => watch({ informer, keys: (each) => this.#reads(each) ? keys : [] })),
    ];
  }

  get staticKeys(): string[] {
    return this.watches.length > 0 ? [keyOf(this.#ref)] : [];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(): Promise<Result> {
    const { admissionNames: names = [], admissionCertLifetime: lifetime } = this.context.settings;
    const object = this.#ref;
    if (!this.#secrets.inScope(object.namespace)) return NOTHING;
    const secret = this.#secrets.get(object.namespace, object.name);
    if (secret !== undefined && !isIssuedByKeywake(secret)) {
      const condition = noted(
        "NotIssued",
        "keywake serves this certificate, but did not issue it and will not renew it",
      );
      return { changes: [], conditions: [{ object, ...condition }] };
    }
    const stored = secret ? await this.#storedIn(secret) : readStored({});
    const now = Date.now();
    const doubters = stored.next ? this.#doubters(stored.next) : [];
    if (!stored.next || doubters.length > 0) this.#trusted = undefined;
    else if (this.#trusted?.cert !== stored.next.cert) this.#trusted = { cert: stored.next.cert, since: now };

    const step = nextStep({ ...stored, names, lifetime, trustedSince: this.#trusted?.since }, now);
    if (step.do !== "wait") {
      const change = await changeFor(step, { ref: object, secret, ...stored, names, lifetime }, now);
      return { changes: [change], conditions: [{ object, ...pending("Issuing", change.detail) }] };
    }
    const condition = step.for === "trust" && doubters.length > 0
      ? pending("AwaitingTrust", `The next certificate waits until its CA is in the caBundle of ${listSome(doubters)}`)
      : CURRENT;
    return { changes: [], conditions: [{ object, ...condition }], requeueAfter: step.requeueAfter };
  }

  #reads(configuration: WebhookConfiguration): boolean {
    const source = readCaFrom(configuration).values["ca-from"];
    return source !== undefined && namespacedName(source) === namespacedName(this.#ref);
  }

  /** The configurations through which the API server would not accept this certificate yet. */
  #doubters(pair: Pair): string[] {
    return this.#configurations.flatMap(({ kind, store }) =>
      [...store.all()].filter((each) =>
        this.#reads(each) &&
        each.webhooks.some(({ clientConfig }) => !isTrusted(pair, certificatesIn(clientConfig.caBundle)))
      ).map((each) => describe(refTo(kind.kind, each)))
    );
  }
}
