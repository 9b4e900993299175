import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR } from "../../api/dialects/keys.ts";
import { CERTIFICATE, type Certificate, CERTIFICATE_NAME } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { namespacedName, type Ref } from "../../api/ref.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { decide } from "../certificate/annotate.ts";
import type { Known } from "./view.ts";

/** The Certificates that will bring a deleted source back. They are watched only if their controller runs. */
export class Certificates {
  readonly informer?: Informer<Certificate>;
  readonly #naming?: Index<Certificate>;

  readonly #settings: Context["settings"];

  constructor({ settings, informers }: Pick<Context, "settings" | "informers">) {
    this.#settings = settings;
    if (!settings.controllers.includes("certificate")) return;
    this.informer = informers.of(CERTIFICATE);
    this.#naming = this.informer.store.index(({ metadata, spec }) => [`${metadata.namespace}/${spec.secretName}`]);
  }

  /** Whether the certificate controller is about to change the source's annotations. */
  willAnnotate({ ref, object }: Known): boolean {
    if (ref.kind !== SECRET.kind || !(CERTIFICATE_NAME in object.metadata.annotations)) return false;
    if (!this.informer?.inScope(ref.namespace)) return false;
    const certificates = this.#naming?.(namespacedName(ref)) ?? [];
    return decide({ place: ref, secret: object, certificates, orphanedFor: () => 0 }, this.#settings).changes.length >
      0;
  }

  /** Whether a Certificate could name this source unseen, since they are served but cannot be listed. */
  inDoubt({ kind, namespace }: Ref): boolean {
    const watcher = this.informer?.watchers.find(({ source }) => (source.namespace ?? namespace) === namespace);
    return kind === SECRET.kind && watcher?.status === "failing";
  }

  /** `annotated`: only one with annotations of its own, which are yet to reach the Secret. */
  issuing(source: Ref, annotated: boolean): string | undefined {
    const shares = (key: string) => key.toLowerCase().startsWith(PREFIX) || key.startsWith(REFLECTOR);
    const candidates = source.kind === SECRET.kind ? this.#naming?.(namespacedName(source)) : [];
    return candidates?.find(({ metadata }) => !annotated || Object.keys(metadata.annotations).some(shares))?.metadata
      .name;
  }
}
