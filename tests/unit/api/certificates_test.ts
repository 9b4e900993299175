import assert from "node:assert/strict";
import { certificatesIn, toPem } from "../../../src/api/certificates.ts";
import { issue } from "../../../src/controllers/webhook_tls/issue.ts";

const { ca } = await issue(["a.test"], 3600_000, Date.now());

Deno.test("a certificate is read however its lines are indented or ended", () => {
  for (const lineEnd of ["\n", "\r\n", "\n    ", " \n\n\t", " ", "", "\\n"]) {
    assert.equal(toPem(certificatesIn(btoa(ca.replaceAll("\n", lineEnd)))), ca, JSON.stringify(lineEnd));
  }
});

Deno.test("a block that fills a whole Secret with spaces is passed over", () => {
  const blank = `-----BEGIN CERTIFICATE-----${" ".repeat(1 << 20)}-----END CERTIFICATE-----\n`;
  assert.equal(toPem(certificatesIn(btoa(blank + ca))), ca);
});
