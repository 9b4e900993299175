import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { pemBlocks } from "./pem.ts";

export const CA_KEY = "ca.crt";

/** The certificates in a Secret's base64 value. Anything else in it, such as a private key, is dropped. */
export function certificatesIn(encoded: string | undefined): X509Certificate[] {
  return pemBlocks(Buffer.from(encoded ?? "", "base64").toString(), "certificate").flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

export function toPem(certificates: readonly X509Certificate[]): string {
  return certificates.map((certificate) => `${certificate.toString().trim()}\n`).join("");
}

/** PEM in base64, for a Secret's value or a `caBundle`. */
export function encodeCertificates(certificates: readonly X509Certificate[]): string {
  return Buffer.from(toPem(certificates)).toString("base64");
}
