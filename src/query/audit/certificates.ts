import { Buffer } from "node:buffer";
import { type AsnType, Constructed, fromBER, UTCTime } from "asn1js";
import { pemBlocks } from "../../api/pem.ts";
import { describe, keyOf } from "../../api/ref.ts";
import { isIssuedByKeywake, SERVING_SECRET } from "../../model/webhook_tls.ts";
import { idOf } from "../../model/workload/consumer.ts";
import type { Content } from "./content.ts";
import { isIssued } from "./keepers.ts";
import { type Reader, usesBy } from "./readers.ts";
import { type Finding, timestampAt } from "./schema.ts";
import { keysRead } from "./uses.ts";

/** How many expiry times are cached. A CA bundle is slow to parse, and is often in every namespace. */
const MOST_REMEMBERED = 256;
/** keywake's own certificate is short-lived by design, so only one that is this close to its end has missed a renewal. */
const LAST_DAY = 24 * 3600_000;

/** A PEM certificate that is base64-encoded a second time, as in a kubeconfig. */
const ENCODED = /LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t[A-Za-z0-9+/]*/g;
/** The extension basicConstraints, critical or not, with cA set. */
const IS_CA = /0603551d13(0101ff)?04..30..0101ff/;
const TLS_KEY = "tls.crt";

const partsOf = (node: AsnType | undefined) => node instanceof Constructed ? node.valueBlock.value as AsnType[] : [];

/**
 * Avoids `X509Certificate`: each instance holds 6 KiB of native memory, which the garbage collector is slow to free.
 */
function parse(der: Buffer) {
  const [body] = partsOf(fromBER(der).result);
  // RFC 5280, section 4.1. The version is the one field in front that has a tag of its own, and may be absent.
  const [_serial, _algorithm, issuer, validity, subject] = partsOf(body).filter(({ idBlock }) =>
    idBlock.tagClass === 1
  );
  const [, notAfter] = partsOf(validity);
  if (!(notAfter instanceof UTCTime)) return [];
  const [from, to] = [issuer, subject].map((name) => Buffer.from(name?.valueBeforeDecodeView ?? []).toString("hex"));
  const isLeaf = from !== to && !IS_CA.test(der.toString("hex"));
  return [{ end: notAfter.toDate().getTime() / 1000, issuer: from, subject: to, isLeaf }];
}

/** DER begins as a sequence with a length of two bytes. */
const isDer = (value: string) => value.startsWith("0\x82");

function mayHoldCertificates(value: string): boolean {
  return isDer(value) || value.includes("-----BEGIN CERTIFICATE-----") || value.search(ENCODED) >= 0;
}

function certificatesOf(value: string) {
  if (isDer(value)) return parse(Buffer.from(value, "latin1"));
  return [value, ...value.match(ENCODED)?.map((text) => Buffer.from(text, "base64").toString()) ?? []]
    .flatMap((text) => pemBlocks(text, "certificate"))
    .flatMap((pem) => parse(Buffer.from(pem.replace(/-----[^-]+-----/g, ""), "base64")));
}

/**
 * The epoch second at which a value's certificates stop working. A chain expires with its earliest certificate,
 * whatever their order. A CA bundle expires with its latest, since bundles keep old roots beside their successors.
 */
export function endOf(key: string, value: string): number | undefined {
  const certificates = certificatesOf(value);
  const [first, second] = certificates;
  if (first === undefined) return undefined;
  const isChain = key === TLS_KEY || (first.issuer !== first.subject && first.issuer === second?.subject);
  const chained = new Set(certificates.filter(({ isLeaf }) => isChain || isLeaf));
  for (const { issuer } of chained) {
    const issuers = certificates.filter(({ subject }) => subject === issuer);
    if (issuers.length > 0) chained.add(issuers.reduce((a, b) => b.end > a.end ? b : a));
  }
  return chained.size > 0
    ? Math.min(...[...chained].map(({ end }) => end))
    : Math.max(...certificates.map(({ end }) => end));
}

/** Collects the certificates that expire by a deadline. A certificate that several objects hold is one finding. */
export class Certificates {
  /** The objects whose `tls.crt` holds something, but no certificate. */
  readonly unreadable: string[] = [];
  readonly #expiring = new Map<string, Finding & { keys: string[] }>();
  readonly #ends = new Map<string, number | undefined>();

  constructor(private readonly now: number, private readonly within: number) {}

  add(content: Content, key: string, value: string, digest: string, readers: Reader[]): void {
    if (key === TLS_KEY ? value.trim() === "" : !mayHoldCertificates(value)) return;
    if (this.#ends.size >= MOST_REMEMBERED) this.#ends.clear();
    if (!this.#ends.has(key + digest)) this.#ends.set(key + digest, endOf(key, value));
    const end = this.#ends.get(key + digest);
    if (end === undefined && key === TLS_KEY) this.unreadable.push(describe(content.ref));
    const isOwn = content.ref.name === SERVING_SECRET && isIssuedByKeywake(content.object);
    const within = isOwn ? Math.min(this.within, LAST_DAY) : this.within;
    if (end === undefined || end * 1000 > this.now + within) return;

    const message = `the certificate ${end * 1000 < this.now ? "has expired" : "expires"}`;
    const finding = this.#expiring.get(digest) ??
      { type: "expiring", objects: [], keys: [], readers: [], at: timestampAt(end), message };
    this.#expiring.set(digest, finding);
    if (isIssued(content)) finding.message = `${message}, and is cert-manager's to renew`;
    if (finding.objects.at(-1) !== content.ref) finding.objects.push(content.ref);
    if (!finding.keys.includes(key)) finding.keys.push(key);
    for (const reader of readers) {
      if (keysRead(usesBy(reader, idOf(content.ref)), [key]).length > 0) finding.readers.push(reader.ref);
    }
  }

  findings(): Finding[] {
    return [...this.#expiring.values()].map((finding) => ({
      ...finding,
      readers: [...new Map(finding.readers.map((ref) => [keyOf(ref), ref])).values()],
    }));
  }
}
