import assert from "node:assert/strict";
import { dropUnread } from "../../../../src/api/annotations/unread.ts";
import { RELOADER_KEYS } from "../../../../src/api/dialects/reloader_options.ts";
import { transform } from "../../../../src/api/kind.ts";
import { ROLE } from "../../../../src/api/kinds/access.ts";
import { CONFIG_MAP, NAMESPACE, SECRET, SERVICE_ACCOUNT } from "../../../../src/api/kinds/core.ts";
import { DEPLOYMENT } from "../../../../src/api/kinds/workloads.ts";
import { native, reflector, replicator } from "../../../support/objects.ts";

const FOREIGN = { "example.com/notes": "text" };

function cached(kind, metadata, fields = {}, settings = {}) {
  const object = transform(kind, { metadata: { name: "a", uid: "1", resourceVersion: "1", ...metadata }, ...fields });
  dropUnread(kind, object, settings);
  return object;
}

Deno.test("a foreign annotation is cached only where it may be copied, or lost when its object is created anew", () => {
  for (
    const [kind, annotations, isKept, more] of [
      [SECRET, {}, false],
      [CONFIG_MAP, native({ "mirror-to": "*", "allow-pull": "*", "rollout-batch": "1" }), false],
      [SECRET, reflector({ "reflection-allowed": "true" }), false],
      [SECRET, { "cert-manager.io/certificate-name": "web" }, false],
      [SERVICE_ACCOUNT, {}, false],
      [NAMESPACE, native({ "accept-from": "a" }), false],
      [DEPLOYMENT, native({ baseline: "{}" }), false],
      [SECRET, { "Keywake.dev/Mirror-Annotations": "*" }, true],
      [ROLE, native({ "mirror-annotations": "*" }), true],
      [CONFIG_MAP, { "kubed.appscode.com/sync": "" }, true],
      [SECRET, native({ "mirror-from": "a/db" }), true],
      [SERVICE_ACCOUNT, native({ mirrored: "{}" }), true],
      [SECRET, reflector({ reflects: "a/db" }), true],
      [SECRET, replicator({ "replicated-from-version": "1" }), true],
      [SECRET, {}, true, { labels: native({ mirror: "copy" }) }],
      [SECRET, {}, true, { ownerReferences: [{ apiVersion: "keywake.dev/v1alpha1", kind: "K", name: "a", uid: "2" }] }],
    ]
  ) {
    const { metadata } = cached(kind, { annotations: { ...annotations, ...FOREIGN }, ...more });
    assert.deepEqual(metadata.annotations, { ...annotations, ...isKept && FOREIGN });
  }
});

Deno.test("a Secret's labels are cached only if it is mirrored or made by keywake, or a flag selects by them", () => {
  for (
    const [annotations, own, isKept, settings] of [
      [FOREIGN, { "app.kubernetes.io/managed-by": "Helm" }, false],
      [{}, { "app.kubernetes.io/managed-by": "keywake" }, true],
      [{}, { "secrets-store.csi.k8s.io/managed": "true" }, true],
      [{}, native({ store: "v1" }), true],
      [replicator({ "replicate-to": "b" }), {}, true],
      [{}, {}, true, { resourceLabelSelector: {} }],
    ]
  ) {
    const labels = { team: "shop", ...own };
    assert.deepEqual(cached(SECRET, { annotations, labels }, {}, settings).metadata.labels, isKept ? labels : {});
  }
});

Deno.test("a workload and its pod template keep Reloader's keys, renamed or misspelt", () => {
  const read = { "reloader.stakater.com/auto": "true", "reloder.stakater.com/auto": "true", "Acme.io/auto": "true" };
  const metadata = { annotations: { ...read, ...FOREIGN } };
  const reloaderKeys = { ...RELOADER_KEYS, autoAnnotation: "acme.io/auto" };
  const workload = cached(DEPLOYMENT, metadata, { spec: { template: { metadata } } }, { reloaderKeys });
  assert.deepEqual([workload.metadata.annotations, workload.template.annotations], [read, read]);
});
