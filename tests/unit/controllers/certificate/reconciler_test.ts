import assert from "node:assert/strict";
import { CERTIFICATE } from "../../../../src/api/kinds/certificate.ts";
import { keyOf } from "../../../../src/api/ref.ts";
import { CertificateReconciler } from "../../../../src/controllers/certificate/reconciler.ts";
import { Store } from "../../../../src/runtime/cache/store.ts";
import { native } from "../../../support/objects.ts";

const GRACE = 1000;

function cache() {
  const store = new Store();
  return { store, epoch: 1, inScope: () => true, get: store.get.bind(store), refresh: () => Promise.resolve() };
}

Deno.test("the delete grace starts again when cert-manager's CRD returns", async () => {
  const [certificates, secrets] = [cache(), cache()];
  const reconciler = new CertificateReconciler({
    settings: { compat: new Set(), deleteGrace: GRACE },
    informers: { of: (kind) => kind === CERTIFICATE ? certificates : secrets },
  });
  const place = { namespace: "a", name: "tls" };
  const record = JSON.stringify({ v: 1, name: "web", annotations: ["keywake.dev/mirror-to"] });
  secrets.store.put({ metadata: { ...place, annotations: native({ "mirror-to": "b", "from-certificate": record }) } });
  const outcomeAt = async (now) => {
    performance.now = () => now;
    const { changes, requeueAfter } = await reconciler.observe(keyOf({ kind: "Secret", ...place }))
      .finally(() => delete performance.now);
    return changes[0]?.action ?? requeueAfter;
  };

  assert.deepEqual([await outcomeAt(0), await outcomeAt(400)], [GRACE, GRACE - 400]);
  certificates.epoch++;
  assert.deepEqual([await outcomeAt(5000), await outcomeAt(5000 + GRACE)], [GRACE, "release"]);
});
