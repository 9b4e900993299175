import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { rootCertificates } from "node:tls";
import { Certificates, endOf } from "../../../../src/query/audit/certificates.ts";
import { makeCertificates, makeSelfSigned } from "../../../support/certificates.ts";
import { content } from "./objects.ts";

const end = (pem) => Date.parse(new X509Certificate(pem).validTo) / 1000;

Deno.test("the end of a certificate is the one that node:crypto reads, for each public root", () => {
  assert.ok(rootCertificates.length > 10);
  assert.deepEqual(rootCertificates.map((pem) => endOf("ca.crt", pem)), rootCertificates.map(end));
  assert.equal(endOf("ca.crt", rootCertificates.join("\n")), Math.max(...rootCertificates.map(end)));
});

Deno.test("a chain ends with its first certificate to expire, and a bundle with its last", async () => {
  const [{ ca, cert, key }, { cert: lasting }] = await Promise.all([makeCertificates(), makeSelfSigned()]);
  const soon = Math.min(end(ca), end(cert));
  assert.equal(endOf("server.pem", key + cert + ca + lasting), soon);
  assert.equal(endOf("tls.crt", lasting + ca), end(ca));
  assert.equal(endOf("bundle.pem", ca + lasting), end(lasting));
  assert.equal(endOf("any-order.pem", lasting + ca + cert), soon);
  assert.equal(endOf("no-issuer.pem", cert + lasting), end(cert));
  assert.equal(endOf("kubeconfig", `ca-data: ${btoa(lasting)}\nclient-data: "${btoa(cert)}"\n`), end(cert));
  assert.equal(endOf("server.der", new X509Certificate(cert).raw.toString("latin1")), end(cert));
  assert.equal(endOf("config.yaml", `ca: |\r\n${ca.replace(/^/gm, "  ").replaceAll("\n", "\r\n")}`), end(ca));
});

Deno.test("what only looks like a certificate has no end", () => {
  const whole = new X509Certificate(rootCertificates[0]).raw;
  const bodies = ["AAAA", "MAA=", "====", btoa("0\x80".repeat(50_000)), whole.subarray(0, 90).toString("base64")];
  for (const body of bodies) {
    assert.equal(endOf("tls.crt", `-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----`), undefined);
  }
});

Deno.test("a tls.crt that was cut off counts as unread, and an empty one does not", () => {
  const certificates = new Certificates(0, 0);
  for (const [name, value] of Object.entries({ cut: rootCertificates[0].slice(0, 300), empty: "" })) {
    certificates.add(content(`a/${name}`, {}), "tls.crt", value, name, []);
  }
  assert.deepEqual(certificates.unreadable, ["Secret a/cut"]);
});
