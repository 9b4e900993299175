import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { X509Certificate } from "node:crypto";
import { pemBlocks } from "../../api/pem.ts";

/**
 * Verifies a server certificate with CA:TRUE, which kubectl accepts and Deno's TLS cannot verify, and returns it as
 * PEM. The caller then trusts that very certificate, and the handshake checks its name.
 */
export function verifyCaAsServer(der: Uint8Array, ca = ""): string {
  const certificate = new X509Certificate(der);
  const signed = pemBlocks(ca, "certificate").map((pem) => new X509Certificate(pem))
    .some((issuer) => issuer.ca && isInDate(issuer) && certificate.verify(issuer.publicKey));
  if (!signed && certificate.issuer === certificate.subject) throw new Error("self-signed certificate");
  if (!signed) throw new Error("its certificate has CA:TRUE and is not signed by a trusted authority directly");
  if (!isInDate(certificate)) throw new Error("certificate has expired");
  const pem = certificate.toString();
  const usages = new x509.X509Certificate(pem).getExtension(x509.ExtendedKeyUsageExtension)?.usages;
  if (usages?.includes(x509.ExtendedKeyUsage.serverAuth) === false) {
    throw new Error("its certificate is not for servers");
  }
  return pem;
}

function isInDate({ validFrom, validTo }: X509Certificate): boolean {
  return Date.parse(validFrom) <= Date.now() && Date.now() <= Date.parse(validTo);
}
