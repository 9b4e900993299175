import assert from "node:assert/strict";
import { secret, test } from "../../support/mod.ts";
import { ServiceApp } from "../service_app.ts";
import { admin, lands, node, restarts } from "./scene.ts";

/** One `kubectl apply` of these objects, in this order. */
async function apply(...items) {
  const file = await Deno.makeTempFile({ dir: node.dir, suffix: ".json" });
  await Deno.writeTextFile(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await node.kubectl("apply", "--validate=false", "-f", file);
}

const secretManifest = (namespace, PASSWORD) => ({
  apiVersion: "v1",
  ...secret(namespace, "db"),
  stringData: { PASSWORD },
});

test("one kubectl apply gives no needless restart", async (context) => {
  const { shop } = await admin.namespaces("shop");
  const db = secret(shop, "db");
  const apps = ["before", "after"].map((name) => new ServiceApp(node, shop, name));
  const runOn = async (password) => {
    await Promise.all(apps.map((app) => app.runsOn(password)));
    await lands(db, password, ...apps);
    assert.deepEqual(await restarts(...apps), [0, 0]);
  };

  await context.step("when it creates a Secret and Deployments, in either order", async () => {
    await apply(apps[0].manifest, secretManifest(shop, "one"), apps[1].manifest);
    await runOn("one");
  });

  await context.step("when it changes a Secret and then their templates", async () => {
    for (const { manifest } of apps) manifest.spec.template.metadata.annotations = { release: "next" };
    await apply(secretManifest(shop, "two"), ...apps.map(({ manifest }) => manifest));
    await runOn("two");
  });
});
