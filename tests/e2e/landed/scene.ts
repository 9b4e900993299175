// The node, the operator and the set-up that the modules of this folder share.
import assert from "node:assert/strict";
import { withoutLanding } from "../../support/answers.ts";
import { PATIENCE } from "../../support/installed.ts";
import { eventually, native, secret, useNode, useOperator } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { ServiceApp } from "../service_app.ts";

export const node = useNode();
export const { admin, expect } = node;
export const SYSTEM = `${node.stem}-system`;
export const operator = useOperator(node, { "system-namespace": SYSTEM });

export const ONE_BY_ONE = { "rollout-batch": "1", "rollout-soak": "0s" };

/** A Secret with the password "one" in a namespace of its own, and an app that runs on it for each entry of `options`. */
export async function given(annotations, options) {
  const { shop } = await admin.namespaces("shop");
  const db = await admin.create(secret(shop, "db", { PASSWORD: "one" }, { annotations: native(annotations) }));
  const apps = Object.entries(options).map(([name, own], order) => new ServiceApp(node, shop, name, { order, ...own }));
  await Promise.all(apps.map((app) => app.create("one")));
  return {
    db,
    rotate: (PASSWORD) => admin.patch(db, { data: { PASSWORD } }),
    ...Object.fromEntries(apps.map((app) => [app.metadata.name, app])),
  };
}

/** Expects a strict 200, and that at that moment every pod of these apps holds the password. */
export async function lands(db, password, ...apps) {
  const reply = await eventually(async () => {
    const reply = await waitFor(operator, db, "wait=110s&strict=true");
    assert.notEqual(reply.status, 504, reply.text);
    return reply;
  }, PATIENCE);
  assert.equal(reply.status, 200, reply.text);
  const held = await Promise.all(apps.map((app) => app.passwords()));
  assert.deepEqual([...new Set(held.flat())], [password], "It has landed, while a pod holds another value");
}

/** The same for a wait that is open all through `steps`, so that it has every chance to answer too early. */
export const landsAfter = (steps, ...expected) => Promise.all([lands(...expected), steps()]);

export const staysAt = (db, ...wanted) => withoutLanding(operator, db, wanted);
export const restarts = (...apps) => Promise.all(apps.map((app) => app.restarts()));
export const secondsSince = (time, until = Date.now()) => (until - Date.parse(time)) / 1000;
export const startOf = (pod) => pod.status.containerStatuses[0].state.running.startedAt;

const ctr = (...args) => node.enter("ctr", "-n", "k8s.io", "images", ...args);

/** An app on an image that the node has lost since, so that its next pod fails to pull. `restore` brings it back. */
export async function withLostImage(annotations) {
  const image = `localhost/${admin.prefix()}:local`;
  const restore = () => ctr("tag", node.busybox, image);
  await restore();
  const scene = await given(annotations, { web: { image } });
  await ctr("rm", image);
  return { ...scene, restore };
}
