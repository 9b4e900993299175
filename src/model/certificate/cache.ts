import { CERTIFICATE, type Certificate } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { type NamespacedName, namespacedName, type Ref } from "../../api/ref.ts";
import { perCaches } from "../../runtime/reconciler.ts";

export function secretOf({ metadata, spec }: Certificate): Ref {
  return { kind: SECRET.kind, namespace: metadata.namespace, name: spec.secretName };
}

/** cert-manager's Certificates, by the Secret that each names. */
export const certificatesOf = perCaches(({ informers }) => {
  const informer = informers.of(CERTIFICATE);
  const bySecret = informer.store.index((certificate) => [namespacedName(secretOf(certificate))]);
  return {
    informer,
    naming: (secret: NamespacedName) => bySecret(namespacedName(secret)),
    /** Whether Certificates are served, but cannot be listed. */
    isFailing: (namespace: string) =>
      informer.watchers.some(({ source, status }) =>
        (source.namespace ?? namespace) === namespace && status === "failing"
      ),
  };
});

export type Certificates = ReturnType<typeof certificatesOf>;
