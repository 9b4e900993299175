import { Buffer } from "node:buffer";
import { createPrivateKey, type X509Certificate } from "node:crypto";
import { CA_KEY, certificatesIn } from "../api/certificates.ts";
import type { KubeObject, StringMap } from "../api/object.ts";

export const SERVING_SECRET = "keywake-admission-tls";
export const MANAGED_BY = "app.kubernetes.io/managed-by";

/** Otherwise the Secret holds a user's own certificate, which keywake does not renew. */
export function isIssuedByKeywake({ metadata }: KubeObject): boolean {
  return metadata.labels[MANAGED_BY] === "keywake";
}

/** A certificate with its private key. */
export interface Pair {
  certificate: X509Certificate;
  /** In PEM form, with any intermediates. */
  cert: string;
  key: string;
  expires: number;
}

/** What the Secret holds. A damaged pair counts as absent. */
export interface Stored {
  current?: Pair;
  /** Issued, but not served until the API server trusts it. */
  next?: Pair;
  /** The CAs in `ca.crt`. */
  bundle: X509Certificate[];
}

export function readStored(data: StringMap): Stored {
  return { current: readPair(data, "tls"), next: readPair(data, "next"), bundle: certificatesIn(data[CA_KEY]) };
}

function readPair(data: StringMap, stem: string): Pair | undefined {
  const [certificate] = certificatesIn(data[`${stem}.crt`]);
  const decoded = (key: string) => Buffer.from(data[key] ?? "", "base64").toString();
  const [cert, key] = [decoded(`${stem}.crt`), decoded(`${stem}.key`)];
  try {
    if (!certificate?.checkPrivateKey(createPrivateKey(key))) return undefined;
    return { certificate, cert, key, expires: Date.parse(certificate.validTo) };
  } catch {
    return undefined;
  }
}

export function isTrusted({ certificate }: Pair, bundle: readonly X509Certificate[]): boolean {
  return bundle.some(({ subject }) => subject === certificate.issuer);
}
