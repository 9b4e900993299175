import assert from "node:assert/strict";
import { killAfterWrite, leaderOf } from "../support/chaos/faults.ts";
import { withKeywake } from "../support/chaos/installation.ts";
import { Model, VALUE_MARK } from "../support/chaos/model.ts";
import { Source } from "../support/chaos/source.ts";
import { eventually, native, secret, test, useCluster } from "../support/mod.ts";
import { deployment, reads } from "../support/workloads.ts";

const PATIENCE = { timeout: 60_000 };

const cluster = useCluster();
const { admin } = cluster;

test("a rotation lands, and every 200 is true, whichever write the leader is killed after", async () => {
  const { home, a, b, prefix } = await admin.namespaces("home", "a", "b");
  const annotations = native({ "mirror-to": `${a},${b}`, "rollout-batch": "1", "rollout-soak": "500ms" });
  const db = secret(home, "db", { password: `${VALUE_MARK}-0` }, { annotations });
  const source = new Source(db, { key: "password", batch: 1, soak: 500 });
  await source.change(db.data, () => admin.create(db));
  const model = new Model(admin, "sweep");
  const setting = { model, seed: "sweep", prefix, sources: [source], flags: { "restart-debounce": "0s" } };

  let kills = 0;
  const waits = await withKeywake(cluster, setting, async (stage) => {
    const settled = async () => {
      await eventually(() => model.assertLanded(), PATIENCE);
      await (await leaderOf(stage.replicas)).settled();
    };
    for (const namespace of [a, b]) {
      await model.deploy(deployment(namespace, "web", reads.key(db, "password")), secret(namespace, "db"), source);
    }
    await settled();
    // Each round is one rotation. The last is over before the write that would be fatal.
    for (;; kills++) {
      model.tell(`ROUND: kill after write ${kills + 1}`);
      const killer = await killAfterWrite(stage, kills + 1);
      const data = { password: `${VALUE_MARK}-${kills + 1}` };
      await source.change(data, () => admin.patch(db, { data }));
      await stage.waits.demandLanded(source, PATIENCE);
      await eventually(async () => killer.struck || await settled());
      await killer.end();
      if (!killer.struck) break;
      await settled();
      model.oweNothing();
    }
  });
  assert.ok(kills >= 6, `Two copies, two restarts and two freed slots took only ${kills} writes`);
  console.log(`${kills} kills: every 200 was true: ${waits}`);
});
