import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { CERTIFICATE } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { certificatesOf, issuerOf, secretOf } from "../../model/certificate.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Reconciler, watch } from "../../runtime/reconciler.ts";
import { decide, type Observed } from "./decide.ts";

/** A queue key is a Secret that a Certificate names, or the Certificate itself for the mistakes in its annotations. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, informers } = context;
  const { informer, naming } = certificatesOf(context);
  const secrets = informers.of(SECRET);
  const isIssued = ({ metadata }: KubeObject) =>
    FROM_CERTIFICATE in metadata.annotations || naming(metadata).length > 0;

  /** By queue key, the UID of the Certificate that last issued each Secret. */
  const lastIssuer = new Map<string, string>();
  informer.store.subscribe((before) => {
    const secret = before && secrets.get(before.metadata.namespace, before.spec.secretName);
    if (secret && issuerOf(secret, [before])) lastIssuer.set(keyFor(SECRET, secret), before.metadata.uid);
  });
  secrets.store.subscribe((before, after) => before && !after && lastIssuer.delete(keyFor(SECRET, before)));

  return {
    watches: [
      watch({ informer, required: true, keys: (each) => [keyFor(CERTIFICATE, each), keyOf(secretOf(each))] }),
      { informer: secrets, required: true, keys: (each) => isIssued(each) ? [keyFor(SECRET, each)] : [] },
    ],
    observe(key, view) {
      const ref = refOf(key);
      const { namespace, name } = ref;
      if (!informer.inScope(namespace) || !secrets.inScope(namespace) || name === "") return undefined;
      if (ref.kind === CERTIFICATE.kind) {
        const certificate = informer.get(namespace, name);
        return certificate && { ref, settings, certificate };
      }
      // The grace restarts with each Certificate that is deleted, even if no reconcile succeeded while it existed.
      // A new epoch restarts it too: when cert-manager is installed again, its Certificates come after the CRD.
      const timer = `orphaned ${key} ${lastIssuer.get(key)} ${informer.epoch}`;
      const secret = secrets.get(namespace, name);
      return { ref, settings, secret, certificates: naming(ref), timer, orphanedFor: view.elapsed(timer) };
    },
    decide,
  };
}
