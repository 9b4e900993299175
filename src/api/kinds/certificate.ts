import * as v from "valibot";
import type { Kind } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { flag, list, struct, text } from "./fields.ts";

/** cert-manager's mark on the Secret of a Certificate. */
export const CERTIFICATE_NAME = "cert-manager.io/certificate-name";

const Keystore = struct({ create: flag });

const CertificateSchema = v.object({
  metadata: MetadataSchema,
  spec: struct({
    secretName: text,
    keystores: struct({ jks: Keystore, pkcs12: Keystore }),
    additionalOutputFormats: list(v.object({ type: v.string() })),
  }),
});

export type Certificate = v.InferOutput<typeof CertificateSchema>;

export const CERTIFICATE: Kind<Certificate> = {
  kind: "Certificate",
  group: "cert-manager.io",
  plural: "certificates",
  shortNames: ["cert", "certs"],
  namespaced: true,
  schema: CertificateSchema,
};
