import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { CERTIFICATE } from "../../../../src/api/kinds/certificate.ts";
import { decide } from "../../../../src/controllers/cert_manager/decide.ts";
import { desiredAnnotations } from "../../../../src/model/certificate.ts";
import { native, reflector } from "../../../support/objects.ts";

const KEYS = "tls.crt, tls.key, ca.crt";
const ISSUED = { "cert-manager.io/certificate-name": "web" };
const TO_B = native({ "mirror-to": "b" });
const OLD = new Set(["reflector-certificates"]);

const metadata = (name, annotations) => ({ namespace: "a", name, uid: name, resourceVersion: "1", annotations });
const certificate = (annotations, spec = {}) =>
  transform(CERTIFICATE, { metadata: metadata("web", annotations), spec: { secretName: "tls", ...spec } });
const record = (...keys) => JSON.stringify({ v: 1, name: "web", annotations: keys.map((key) => `keywake.dev/${key}`) });

for (
  const [what, annotations, spec, keys] of [
    ["a plain Certificate", TO_B, {}, KEYS],
    ["a pull", native({ "allow-pull": "b" }), {}, KEYS],
    ["a key in other letter case", { "Keywake.dev/Mirror-To": "b" }, {}, KEYS],
    [
      "keystores",
      TO_B,
      { keystores: { jks: { create: false }, pkcs12: { create: true } } },
      `${KEYS}, keystore.p12, truststore.p12`,
    ],
    ["other formats", TO_B, { additionalOutputFormats: [{ type: "DER" }] }, `${KEYS}, key.der`],
    ["a narrower list", { ...TO_B, ...native({ "mirror-keys": "*.crt, password" }) }, {}, "tls.crt, ca.crt"],
    ["a list of everything", { ...TO_B, ...native({ "mirror-keys": "*" }) }, {}, KEYS],
    ["Reflector's old keys", reflector({ "secret-reflection-allowed": "true" }), {}, KEYS],
    ["stages alone", native({ "rollout-batch": "1" }), {}, undefined],
  ]
) {
  Deno.test(`the keys that are shared for ${what}`, () => {
    const desired = desiredAnnotations(certificate(annotations, spec), OLD);
    assert.deepEqual([desired.annotations["keywake.dev/mirror-keys"], desired.issues], [keys, []]);
  });
}

for (
  const [annotations, compat, level, message] of [
    [native({ "mirror-from": "a/b" }), OLD, "invalid", /belongs on a Secret/],
    [native({ "mirror-keys": "password" }), OLD, "invalid", /matches no key that cert-manager writes/],
    [reflector({ "secret-reflection-auto-namespaces": "*-db" }), OLD, "invalid", /\*-db/],
    [reflector({ "secret-reflection-forti-enabled": "true" }), OLD, "ignored", /not supported/],
    [reflector({ "secret-reflection-allowed": "true" }), new Set(), "ignored", /reflector-certificates/],
    [reflector({ "reflection-allowed": "true" }), OLD, "ignored", /spec\.secretTemplate/],
    [{ "replicator.v1.mittwald.de/replicate-to": "b" }, new Set(["replicator"]), "ignored", /spec\.secretTemplate/],
  ]
) {
  Deno.test(`${JSON.stringify(annotations)} on a Certificate is ${level}`, () => {
    const [issue, ...others] = desiredAnnotations(certificate(annotations), compat).issues;
    assert.deepEqual([issue.level, others], [level, []]);
    assert.match(issue.message, message);
  });
}

const WRITTEN = native({
  "mirror-to": "b",
  "mirror-keys": KEYS,
  "from-certificate": record("mirror-keys", "mirror-to"),
});
const REMOVED = native({ "mirror-to": null, "mirror-keys": null, "from-certificate": null });
const KEPT = native({ "on-delete": "keep" });

for (
  const [what, onSecret, onCertificate, orphanedFor, patch, reason] of [
    ["a Secret that is not issued yet", undefined, TO_B, 0, undefined, "NotIssued"],
    ["a Secret without cert-manager's annotation", {}, TO_B, 0, undefined, "NotIssued"],
    ["a fresh Secret", ISSUED, TO_B, 0, WRITTEN, "Changing"],
    ["a Secret that has it all", { ...ISSUED, ...WRITTEN }, TO_B, 0, undefined, undefined],
    [
      "a Secret with a value of its own",
      { ...ISSUED, ...native({ "mirror-to": "c" }) },
      TO_B,
      0,
      undefined,
      "AnnotationClash",
    ],
    [
      "a Secret with the same value of its own",
      { ...ISSUED, ...TO_B },
      TO_B,
      0,
      native({ "mirror-keys": KEYS, "from-certificate": record("mirror-keys") }),
      "Changing",
    ],
    ["a mistake", { ...ISSUED, ...WRITTEN }, native({ "miror-to": "c" }), 0, undefined, "InvalidAnnotation"],
    ["annotations that were removed", { ...ISSUED, ...WRITTEN }, {}, 0, REMOVED, "Changing"],
    [
      "a newer keywake's record",
      { ...ISSUED, ...native({ "from-certificate": '{"v":2}' }) },
      TO_B,
      0,
      undefined,
      undefined,
    ],
    ["a Certificate that has just gone", { ...ISSUED, ...WRITTEN }, undefined, 999, undefined, "CertificateDeleted"],
    ["a Certificate that is long gone", { ...ISSUED, ...WRITTEN }, undefined, 1000, REMOVED, undefined],
    [
      "a Certificate that is long gone, of a Secret that shares by itself too",
      { ...ISSUED, ...WRITTEN, "replicator.v1.mittwald.de/replicate-to": "c" },
      undefined,
      1000,
      native({ "mirror-to": null, "from-certificate": record("mirror-keys") }),
      undefined,
    ],
    ["a Certificate that asked to keep", { ...ISSUED, ...WRITTEN, ...KEPT }, undefined, 1000, undefined, undefined],
  ]
) {
  Deno.test(`what is handed on for ${what}`, () => {
    const { changes, conditions } = decide({
      ref: { kind: "Secret", namespace: "a", name: "tls" },
      secret: onSecret && { metadata: metadata("tls", onSecret) },
      certificates: onCertificate ? [certificate(onCertificate)] : [],
      orphanedFor,
      settings: { compat: new Set(), deleteGrace: 1000 },
    });
    assert.deepEqual([changes[0]?.writes[0].patch.metadata.annotations, conditions[0]?.reason], [patch, reason]);
  });
}
