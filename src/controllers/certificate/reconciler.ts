import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { CERTIFICATE, type Certificate } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, namespacedName, type Ref, refOf } from "../../api/ref.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { keyFor } from "../../runtime/keys.ts";
import { issueConditions, NOTHING, type Result } from "../../runtime/result.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { decide, recordOn } from "../../model/certificate/annotate.ts";
import { wishesOf } from "../../model/certificate/desired.ts";

/** A key is a Secret that a Certificate names, or the Certificate itself for what is wrong with its annotations. */
export class CertificateReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #certificates: Informer<Certificate>;
  readonly #secrets: Informer;
  readonly #naming: Index<Certificate>;
  /** A restart forgets these, which only makes the annotations stay longer. */
  readonly #orphaned = new Map<string, { since: number; epoch: number }>();

  constructor(private readonly context: Context) {
    this.#certificates = context.informers.of(CERTIFICATE);
    this.#secrets = context.informers.of(SECRET);
    this.#naming = this.#certificates.store.index((certificate) => [namespacedName(secretOf(certificate))]);
    const concerns = ({ metadata }: KubeObject) =>
      FROM_CERTIFICATE in metadata.annotations || this.#naming(namespacedName(metadata)).length > 0;
    this.watches = [
      watch({
        informer: this.#certificates,
        required: true,
        keys: (certificate) => [keyFor(CERTIFICATE, certificate), keyOf(secretOf(certificate))],
      }),
      {
        informer: this.#secrets,
        required: true,
        keys: (secret) => concerns(secret) ? [keyFor(SECRET, secret)] : [],
      },
    ];
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const ref = refOf(key);
    if (!this.#certificates.inScope(ref.namespace) || !this.#secrets.inScope(ref.namespace) || ref.name === "") {
      return NOTHING;
    }
    if (ref.kind === CERTIFICATE.kind) {
      const certificate = this.#certificates.get(ref.namespace, ref.name);
      return {
        changes: [],
        conditions: certificate ? issueConditions(ref, wishesOf(certificate, this.context.settings.compat).issues) : [],
      };
    }
    const result = this.#decide(ref);
    const secret = this.#secrets.get(ref.namespace, ref.name);
    const record = secret && recordOn(secret);
    if (record === undefined || result.changes.length === 0) return result;
    // Changing what was written can delete copies, so the Certificate is read afresh first.
    await this.#certificates.refresh(ref.namespace, record.name);
    return this.#decide(ref);
  }

  #decide(place: Ref): Result {
    const key = keyOf(place);
    const [known, { epoch }] = [this.#orphaned.get(key), this.#certificates];
    // When cert-manager is installed again, its Certificates come after the CRD, and get the whole grace to do so.
    const since = known?.epoch === epoch ? known.since : performance.now();
    this.#orphaned.delete(key);
    const orphanedFor = () => {
      this.#orphaned.set(key, { since, epoch });
      return performance.now() - since;
    };
    const secret = this.#secrets.get(place.namespace, place.name);
    return decide(
      { place, secret, certificates: this.#naming(namespacedName(place)), orphanedFor },
      this.context.settings,
    );
  }
}

function secretOf({ metadata, spec }: Certificate): Ref {
  return { kind: SECRET.kind, namespace: metadata.namespace, name: spec.secretName };
}
