import assert from "node:assert/strict";
import { CERTIFICATE } from "../../../../src/api/kinds/certificate.ts";
import { certificate } from "../../../../src/controllers/cert_manager/controller.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { native, secret } from "../../../support/objects.ts";

const GRACE = 1000;
const KEY = "Secret/a/tls";
const record = JSON.stringify({ v: 1, name: "web", annotations: ["keywake.dev/mirror-to"] });

function orphaned() {
  const annotations = {
    "cert-manager.io/certificate-name": "web",
    ...native({ "mirror-to": "b", "from-certificate": record }),
  };
  return loadReconciler(certificate, {
    objects: [secret("a", "tls", {}, { annotations })],
    settings: { deleteGrace: GRACE },
  });
}

Deno.test("the delete grace starts again when cert-manager's CRD returns", async () => {
  const { advance, clock, informers } = await orphaned();
  const resultAfter = async (milliseconds) => {
    await clock.advance(milliseconds);
    const { changes, requeueAfter } = await advance(KEY);
    return changes[0]?.action ?? requeueAfter;
  };

  assert.deepEqual([await resultAfter(0), await resultAfter(400)], [GRACE, GRACE - 400]);
  informers.of(CERTIFICATE).serve(null);
  informers.of(CERTIFICATE).serve("v1");
  assert.deepEqual([await resultAfter(4600), await resultAfter(GRACE)], [GRACE, "release"]);
});

Deno.test("a Secret keeps its annotations if a live read finds the Certificate that the cache lacks", async () => {
  const { advance, clock, server } = await orphaned();
  await advance(KEY);
  await clock.advance(GRACE);
  const metadata = {
    namespace: "a",
    name: "web",
    uid: "web",
    resourceVersion: "9",
    annotations: native({ "mirror-to": "b" }),
  };
  server.set("Certificate/a/web", { kind: "Certificate", metadata, spec: { secretName: "tls" } });
  assert.deepEqual((await advance(KEY)).changes.map(({ action }) => action), ["update"]);
});

Deno.test("the delete grace starts again if the Certificate came back while live reads failed", async () => {
  const { advance, clock, server, put, remove } = await orphaned();
  await advance(KEY);
  await clock.advance(GRACE - 1);
  const metadata = { namespace: "a", name: "web", annotations: native({ "mirror-to": "c" }) };
  const returned = { kind: "Certificate", metadata, spec: { secretName: "tls" } };
  put(returned);
  server.get = () => Promise.reject(new Error("no answer"));
  await assert.rejects(advance(KEY), /no answer/);
  delete server.get;
  remove(returned);
  assert.equal((await advance(KEY)).requeueAfter, GRACE);
});
