import assert from "node:assert/strict";
import { messages, outcome } from "../../support/answers.ts";
import { PATIENCE } from "../../support/installed.ts";
import { eventually, native, secret } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { BASELINE } from "../../support/workloads.ts";
import { admin, given, lands, landsAfter, node, operator, staysAt } from "./scene.ts";

// On a quiet node: the order of what happens within one second shows only to watches that keep up.
const deleteButKeepPods = ({ kind, metadata: { namespace, name } }) =>
  node.kubectl("-n", namespace, "delete", kind, name, "--cascade=orphan");

/** Changes what an app's container reads, and returns its new pod, which waits to be admitted. */
async function repoint(app, reading, password) {
  const { spec } = app.manifest.spec.template;
  const containers = [{ ...spec.containers[0], envFrom: [], ...reading }];
  await admin.patch(app, { spec: { template: { spec: { containers } } } });
  return await app.podOn(password);
}

sideBySide("an old pod is waited for, whatever becomes of its workload", {
  async "that is created again under another name, and adopts its ReplicaSet"() {
    const { db, rotate, web } = await given({}, { web: { lingersOn: "one" } });
    const old = await web.podOn("one");
    await deleteButKeepPods(web);
    const shop = await admin.create({ ...web.manifest, metadata: { ...web.manifest.metadata, name: "shop" } });
    await eventually(async () => BASELINE in (await admin.get(shop)).metadata.annotations);
    await rotate("two");
    assert.match(messages(await staysAt(db, 504, "shop Pending OldPodTerminating")), new RegExp(old.metadata.name));
    await landsAfter(() => web.letGo(old), db, "two", web);
  },

  async "that is created again over its pod, after the rotation has gone on without it"() {
    const { db, rotate, store } = await given({ hold: "true" }, { store: { kind: "StatefulSet" } });
    await rotate("two");
    await staysAt(db, 409, "store Blocked Held");
    await deleteButKeepPods(store);
    await admin.annotate(db, native({ hold: null }));
    await admin.create(store.manifest);
    await lands(db, "two", store);
  },

  async "that is deleted before the wait begins"() {
    const { db, rotate, web } = await given({ hold: "true" }, { web: { lingersOn: "one" } });
    const old = await web.podOn("one");
    await rotate("two");
    await admin.delete(web);
    await eventually(async () => (await admin.get(old)).metadata.deletionTimestamp !== undefined);
    await staysAt(db, 504, "web Pending PodsRemain");
    await web.letGo(old);
    assert.deepEqual([outcome(await waitFor(operator, db)), await web.passwords()], [[200], []]);
  },

  async "that switches to another key"() {
    const { db, web } = await given({}, { web: { gated: true } });
    const env = (key) => [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "db", key } } }];
    await repoint(web, { env: env("PASSWORD") }, "one");
    await eventually(async () => (await web.runsOn("one")).spec.containers[0].envFrom === undefined, PATIENCE);
    await admin.patch(db, { data: { NEXT: "two" } });
    await lands(db, "one", web);
    await repoint(web, { env: env("NEXT") }, "two");
    await staysAt(db, 504, "web Pending RollingOut");
    await landsAfter(() => web.runsOn("two"), db, "two", web);
    assert.equal(await web.restarts(), 0);
  },

  async "that switches to another Secret, for a wait on either"() {
    const { db, rotate, web } = await given({}, { web: { gated: true } });
    const next = await admin.create(secret(db.metadata.namespace, "next", { PASSWORD: "two" }));
    await repoint(web, { envFrom: [{ secretRef: { name: "next" } }] }, "two");
    await rotate("revoked");
    await staysAt(db, 504, "web Pending PodsRemain");
    await staysAt(next, 504, "web Pending RollingOut");
    await landsAfter(() => web.runsOn("two"), next, "two", web);
    await lands(db, "two", web);
  },
});
