import assert from "node:assert/strict";
import {
  certificate,
  CERTIFICATE_CRD,
  certificateVersions,
  installCertificates,
  issue,
  keyPair,
} from "../support/cert_manager.ts";
import { eventually, native, reflector, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ kubeconfig: proxy.kubeconfig, "delete-grace": "0s" }));

const TLS = { type: "kubernetes.io/tls" };
const annotationsOf = async (object) => (await admin.get(object)).metadata.annotations;

/** A Certificate `web` in a, which shares its Secret with b unless other annotations are given. */
async function given(annotationsFor = ({ b }) => native({ "mirror-to": b }), spec = {}) {
  await installCertificates(admin);
  const names = await admin.namespaces("a", "b", "c");
  const web = await admin.create(certificate(names.a, "web", annotationsFor(names), spec));
  return { ...names, web, source: secret(names.a, "web-tls"), copy: secret(names.b, "web-tls") };
}

test("the controller starts with the CRD, follows its preferred version and stops with it", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const { pid } = operator;
  const watched = () => proxy.watches({ resource: "certificates" }).map(({ request }) => request.path.split("/")[3]);
  const watching = (versions) => eventually(() => assert.deepEqual(watched(), versions), { timeout: 60_000 });
  assert.deepEqual(proxy.requests.filter(({ resource }) => resource === "certificates"), []);

  await installCertificates(admin, "v1beta1");
  await watching(["v1beta1"]);
  const old = certificate(a, "web", native({ "mirror-to": b }), { version: "v1beta1" });
  await issue(admin, await admin.create(old, { keep: true }), keyPair(1));
  const copy = await expect.data(secret(b, "web-tls"), keyPair(1));

  await admin.patch(CERTIFICATE_CRD, { spec: { versions: certificateVersions(["v1beta1", "v1"]) } });
  await watching(["v1"]);
  await admin.patch(CERTIFICATE_CRD, { spec: { versions: certificateVersions(["v1beta1", "v1"], ["v1"]) } });
  await admin.annotate(certificate(a, "web"), native({ "mirror-to": `${b}, ${c}`, "on-delete": "keep" }));
  await expect.data(secret(c, "web-tls"), keyPair(1));
  assert.equal((await admin.get(copy)).metadata.uid, copy.metadata.uid);

  await admin.delete(CERTIFICATE_CRD);
  await expect.gone(CERTIFICATE_CRD, { timeout: 60_000 });
  await operator.logged(/certificates.cert-manager.io is no longer served/, { timeout: 60_000 });
  await watching([]);
  await admin.patch(secret(a, "web-tls"), { data: keyPair(2) });
  await expect.data(copy, keyPair(2));
  assert.equal(operator.pid, pid);
});

test("annotations reach the Secret whichever comes first, and last through a renewal", async () => {
  const { a, b, web, copy } = await given();
  await issue(admin, web, keyPair(1));
  assert.equal((await expect.data(copy, keyPair(1))).type, TLS.type);
  await issue(admin, web, keyPair(2));
  await expect.data(copy, keyPair(2));

  const late = certificate(a, "late", native({ "mirror-to": b }));
  await issue(admin, late, keyPair(3));
  await operator.settled();
  await admin.create(late);
  await expect.data(secret(b, "late-tls"), keyPair(3));
});

test("copies outlive a deleted Secret for as long as the Certificate exists", async () => {
  const { web, source, copy } = await given();
  await issue(admin, web, keyPair(1));
  const first = await expect.data(copy, keyPair(1));
  await admin.delete(source);
  await operator.settled();
  await operator.kill();
  // As when cert-manager is down, and with it the webhook that converts its versions.
  const outage = proxy.fail({ resource: "certificates" }, 500);
  await operator.start();
  await operator.settled();
  await expect.untouched(first);
  outage.remove();
  await eventually(() => assert.ok(proxy.watches({ resource: "certificates" }).length > 0), { timeout: 60_000 });
  await operator.settled();
  await expect.untouched(first);

  await issue(admin, web, keyPair(2));
  assert.equal((await expect.data(copy, keyPair(2))).metadata.uid, first.metadata.uid);

  await admin.delete(source);
  await admin.delete(web);
  await expect.gone(copy);
});

test("a Secret is shared only once it is marked as that Certificate's, and then only cert-manager's keys", async () => {
  const { a, b, c, web, source, copy } = await given(({ b, c }) => native({ "mirror-to": b, "allow-pull": c }));
  const own = { ...keyPair(0), "password": "not the Certificate's" };
  const annotations = { "cert-manager.io/certificate-name": "another" };
  const stranger = await admin.create(secret(a, "web-tls", own, { ...TLS, annotations }));
  const reader = await admin.create(
    secret(c, "reader", {}, { annotations: native({ "mirror-from": `${a}/web-tls` }) }),
  );
  await admin.create(certificate(a, "thief", native({ "mirror-to": b }), { secretName: "plain" }));
  const plain = await admin.create(secret(a, "plain", own));
  await operator.settled();
  await expect.untouched(stranger, plain, reader);
  await expect.absent(copy, secret(b, "plain"));

  await issue(admin, web, keyPair(1));
  await expect.data(copy, keyPair(1));
  await expect.data(reader, keyPair(1));
  assert.equal((await admin.data(source)).password, own.password);
  assert.deepEqual(await admin.warnings(source), []);
});

test("removing the annotations, or the Certificate, removes only what keywake wrote", async () => {
  const secretTemplate = { annotations: { team: "x", ...native({ "mirror-labels": "team" }) } };
  const { b, web, source, copy } = await given(undefined, { secretTemplate });
  const { metadata: { annotations } } = await issue(admin, web, keyPair(1));
  await expect.data(copy, keyPair(1));

  await admin.annotate(web, native({ "mirror-to": null }));
  await expect.gone(copy);
  assert.deepEqual(await annotationsOf(source), annotations);

  await admin.annotate(web, native({ "mirror-to": b }));
  await expect.data(copy, keyPair(1));
  await admin.delete(web);
  await expect.gone(copy);
  assert.deepEqual(await annotationsOf(source), annotations);
});

test("a Secret annotated through secretTemplate is not written to, and keeps mirroring", async () => {
  const { a, b } = await given();
  const secretTemplate = { annotations: native({ "mirror-to": b }) };
  const templated = await admin.create(certificate(a, "templated", {}, { secretTemplate }));
  const source = await issue(admin, templated, keyPair(1));
  await expect.data(secret(b, "templated-tls"), keyPair(1));
  await operator.settled();
  await expect.untouched(source);
});

test("a Secret that shares by its own annotations is mirrored only once the Certificate's have reached it", async () => {
  const { a, b } = await given();
  const secretTemplate = { annotations: native({ "mirror-to": b }) };
  const narrow = await admin.create(certificate(a, "ca", native({ "mirror-keys": "tls.crt" }), { secretTemplate }));
  await operator.settled();
  const requests = proxy.record();
  proxy.delay({ verb: "patch", resource: "secrets", namespace: a }, 300);
  await issue(admin, narrow, keyPair(1));
  const copy = await expect.data(secret(b, "ca-tls"), { "tls.crt": keyPair(1)["tls.crt"] });
  assert.deepEqual(requests({ write: true, namespace: b }).map(({ body }) => body.includes("tls.key")), [false]);

  await admin.delete(narrow);
  await operator.settled();
  await expect.untouched(copy);
});

test("copies stay while annotations that were taken off the Secret are put back", async () => {
  const { a, web, source, copy } = await given();
  await issue(admin, web, keyPair(1));
  const before = await expect.data(copy, keyPair(1));
  proxy.delay({ verb: "patch", resource: "secrets", namespace: a }, 300);
  await admin.annotate(source, native({ "mirror-to": null }));
  await eventually(async () => assert.ok((await annotationsOf(source))["keywake.dev/mirror-to"]));
  await operator.settled();
  await expect.untouched(before);
});

test("a mistake on the Certificate is a Warning there, and changes nothing", async () => {
  const { c, web, source, copy } = await given();
  await issue(admin, web, keyPair(1));
  const before = [await expect.data(copy, keyPair(1)), await admin.get(source)];
  await admin.annotate(web, native({ "mirror-to": null, "miror-to": c }));
  await expect.warning(web, "InvalidAnnotation", "did you mean keywake.dev/mirror-to?");
  await operator.settled();
  await expect.untouched(...before);
});

test("a wait on the Secret does not succeed while a mistake keeps the Certificate's annotations from it", async () => {
  const { b, c, web, source, copy } = await given();
  await issue(admin, web, keyPair(1));
  await expect.data(copy, keyPair(1));
  await admin.annotate(web, native({ "mirror-to": `${b}, ${c}`, "rollout-sok": "5s" }));
  const refused = await waitFor(operator, source);
  assert.equal(refused.status, 409, refused.text);
  assert.match(refused.text, /did you mean keywake.dev\/rollout-soak/);

  await admin.annotate(web, native({ "rollout-sok": null }));
  const landed = await waitFor(operator, source);
  assert.equal(landed.status, 200, landed.text);
  await admin.get(secret(c, "web-tls"));
});

test("Reflector's old keys share nothing until --compat includes reflector-certificates", async () => {
  const { web, source, copy } = await given(({ b }) =>
    reflector({
      "secret-reflection-allowed": "true",
      "secret-reflection-auto-enabled": "true",
      "secret-reflection-auto-namespaces": b,
    })
  );
  const issued = await issue(admin, web, keyPair(1));
  await expect.warning(web, "reflector-certificates", "--compat");
  await operator.settled();
  await expect.untouched(issued);
  await expect.absent(copy);

  await operator.kill();
  await operator.start({ compat: "reflector,reflector-certificates" });
  await expect.data(copy, keyPair(1));
  await admin.patch(web, { metadata: { annotations: null } });
  await expect.gone(copy);
  assert.deepEqual(await annotationsOf(source), issued.metadata.annotations);
});
