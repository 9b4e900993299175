import assert from "node:assert/strict";
import { killAfterWrite, leaderOf } from "../support/chaos/faults.ts";
import { withKeywake } from "../support/chaos/installation.ts";
import { Model, VALUE_MARK } from "../support/chaos/model.ts";
import { Source } from "../support/chaos/source.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually, native, secret } from "../support/mod.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { deployment, reads } from "../support/workloads.ts";

const PATIENCE = { timeout: 60_000 };

/**
 * Plays `round` again and again, and kills the leader after its first write, then after its second, and so on. A Secret
 * has copies in two namespaces with a consumer each and, if those are `staged`, in a third without one.
 */
async function sweep({ name, staged, leastWrites }, round) {
  const cluster = await startCluster();
  const { admin } = cluster;
  const { home, a, b, idle, prefix } = await admin.namespaces("home", "a", "b", "idle");
  const annotations = native({
    "mirror-to": [a, b, ...staged ? [idle] : []].join(),
    "rollout-batch": "1",
    "rollout-soak": "500ms",
    ...staged && { "rollout-copies": "staged", "on-failure": staged },
  });
  const db = secret(home, "db", { password: `${VALUE_MARK}-0` }, { annotations });
  const source = new Source(db, { key: "password", batch: 1, soak: 500, staged });
  await source.change(db.data, () => admin.create(db, { keep: true }));
  await source.copies.want([a, b, ...staged ? [idle] : []].map((namespace) => `${namespace}/db`));
  const model = Object.assign(new Model(admin, name), { sources: [source] });
  const setting = { model, seed: name, prefix, flags: { "restart-debounce": "0s" } };
  const rotate = (password) => source.change({ password }, () => admin.patch(db, { data: { password } }));

  let kills = 0;
  const waits = await withKeywake(cluster, setting, async (stage) => {
    const settled = async (value = source.value) => {
      await eventually(() => model.assertLanded(value), PATIENCE);
      await (await leaderOf(stage.replicas)).settled();
    };
    await (await leaderOf(stage.replicas)).settled();
    for (const namespace of [a, b]) {
      await model.deploy(deployment(namespace, "web", reads.key(db, "password")), {
        input: secret(namespace, "db"),
        source,
      });
    }
    await settled();
    // The last round is over before the write that would be fatal.
    for (;; kills++) {
      model.tell(`ROUND: kill after write ${kills + 1}`);
      const killer = await killAfterWrite(stage, kills + 1);
      const value = await round({ ...stage, source, rotate, fresh: `${VALUE_MARK}-${kills + 1}` });
      await eventually(async () => killer.struck || await settled(value));
      await killer.end();
      if (!killer.struck) break;
      await settled(value);
      model.oweNothing();
    }
  });
  assert.ok(kills >= leastWrites, `${name} took only ${kills} writes`);
  console.log(`${name}, ${kills} kills: every 200 was true: ${waits}`);
}

async function lands({ source, rotate, fresh, waits }) {
  await rotate(fresh);
  await waits.demandLanded(source, PATIENCE);
  return fresh;
}

async function isRolledBack({ source, rotate, fresh, waits }) {
  await rotate(`${fresh}-crashes`);
  await waits.demandRolledBack(source, PATIENCE);
  return source.values[0].value;
}

// Side by side, since a sweep mostly waits.
sideBySide("whichever write the leader is killed after", {
  // Two copies, two restarts and two freed slots.
  "a rotation lands, and every 200 is true": () => sweep({ name: "a rotation", leastWrites: 6 }, lands),
  // A third copy and the last good value too.
  "so does one with staged copies": () => sweep({ name: "a staged rotation", staged: "hold", leastWrites: 8 }, lands),
  // One copy and one restart, there and back.
  "a wrong value is rolled back, once": () =>
    sweep({ name: "a rollback", staged: "rollback", leastWrites: 4 }, isRolledBack),
});
