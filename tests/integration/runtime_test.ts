// What no controller of the executable can show yet, shown by a stand-in controller in this process.
import assert from "node:assert/strict";
import { ObjectSchema } from "../../src/api/object.ts";
import { Client } from "../../src/kube/client.ts";
import { connect } from "../../src/kube/connect.ts";
import { ServerApi } from "../../src/kube/server_api.ts";
import { Manager } from "../../src/runtime/manager.ts";
import { NOTHING } from "../../src/runtime/result.ts";
import { LeaderLease } from "../../src/runtime/leader/lease.ts";
import { afterThisTest, eventually, ref, test, useCluster, useProxy } from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);

async function openClient(deadline?) {
  const connection = await connect({ kubeconfig: proxy.kubeconfig, env: {} });
  afterThisTest(() => connection.close());
  return new Client(connection, deadline);
}

/** Runs controllers that all watch the optional kind Widget of `group`; a key is a Widget's name. */
async function runControllers(group, evaluators) {
  const kind = { kind: "Widget", group, plural: "widgets", namespaced: true, schema: ObjectSchema };
  const controllers = Object.entries(evaluators).map(([name, evaluate]) => ({
    name,
    load: ({ informers }) => ({
      watches: [{ informer: informers.of(kind), required: true, keys: ({ metadata }) => [metadata.name] }],
      observe: evaluate,
      decide: () => NOTHING,
    }),
  }));
  const settings = { controllers: Object.keys(evaluators), concurrency: 4, watchTimeout: 30_000 };
  const manager = new Manager({ api: new ServerApi(await openClient()), settings, controllers });
  afterThisTest(() => manager.stop());
  manager.lead(new LeaderLease(manager.clock));
  await manager.start();
  await eventually(() => manager.syncing.length === 0);
  return manager;
}

const version = (name, storage) => ({ name, storage, served: true, schema: { openAPIV3Schema: { type: "object" } } });

function defineWidgets(group, versionName) {
  return admin.create({
    ...ref("CustomResourceDefinition", `widgets.${group}`),
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [version(versionName, true)],
    },
  });
}

const createWidget = (apiVersion, name) =>
  eventually(() => admin.create({ ...ref("Widget", "default", name), apiVersion }, { keep: true }));

const watched = () => proxy.watches({ resource: "widgets" }).map(({ request }) => request.path.split("?")[0]);

test("a controller sleeps until its kind is served, follows the preferred version, and stops when the kind goes", async () => {
  const group = `${admin.prefix()}.example.com`;
  const seen = new Set();
  const { controllers: [controller] } = await runControllers(group, { widget: (key) => void seen.add(key) });
  assert.equal(controller.working, false);

  const definition = await defineWidgets(group, "v1beta1");
  await createWidget(`${group}/v1beta1`, "first");
  await eventually(() => seen.has("first"));

  await admin.patch(definition, { spec: { versions: [version("v1beta1", true), version("v1", false)] } });
  await eventually(() => assert.deepEqual(watched(), [`/apis/${group}/v1/widgets`]));
  await createWidget(`${group}/v1`, "second");
  await eventually(() => seen.has("second"));

  await admin.delete(definition);
  await expect.gone(definition);
  await eventually(() => assert.deepEqual([controller.working, watched()], [false, []]));
});

test("controllers share one watch, and an exception fails one key of one controller, which is retried", async () => {
  const group = `${admin.prefix()}.example.com`;
  await defineWidgets(group, "v1");
  for (const name of ["bad", "good"]) await createWidget(`${group}/v1`, name);
  const runs = { faulty: [], sound: [] };
  await runControllers(group, {
    faulty(key) {
      runs.faulty.push(key);
      if (key === "bad") throw new Error("a bug");
    },
    sound: (key) => void runs.sound.push(key),
  });

  await eventually(() => runs.faulty.filter((key) => key === "bad").length >= 3);
  assert.deepEqual(runs.faulty.filter((key) => key === "good"), ["good"]);
  assert.deepEqual(runs.sound.sort(), ["bad", "good"]);
  await eventually(() => assert.equal(watched().length, 1));
});

test("a request that gets no answer fails at its deadline, and the next one takes a new connection", async () => {
  const client = await openClient(1500);
  const ask = () => client.request({ method: "GET", path: "/version" });
  await Promise.all([ask(), ask(), ask()]);
  proxy.freeze();

  await assert.rejects(ask(), /silent/);
  assert.equal((await ask()).major, "1");
});
