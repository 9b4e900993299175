import assert from "node:assert/strict";
import { eventually } from "./eventually.ts";
import { startKubelet } from "./kubelet.ts";
import { native, secret } from "./objects.ts";
import { call, healthyFleet, pathOf } from "./rotation.ts";
import { deployment, reads } from "./workloads.ts";

export const ONE = "s3cr3t-one";
export const inPlace = (order, more = {}) => native({ "restart": "true", "rollout-order": `${order}`, ...more });

/**
 * A staged Secret `db` in `home`, with copies in `a`, `b` and `idle`. `canary` and `neighbour` read the one in `a`, and
 * `last` the one in `b`, which goes between them. Pods crash on a value that starts with "wrong".
 */
export async function withStagedSource({ admin, expect }, operator, annotations = {}, decide?) {
  const { prefix, ...namespaces } = await admin.namespaces("home", "a", "b", "idle");
  const { home, a, b, idle } = namespaces;
  const staged = native({
    "mirror-to": `${prefix}-*`,
    "rollout-copies": "staged",
    "rollout-soak": "0s",
    ...annotations,
  });
  const db = await admin.create(secret(home, "db", { password: ONE }, { annotations: staged }));
  for (const namespace of [a, b, idle]) await expect.data(secret(namespace, "db"), db.data);
  const kubelet = startKubelet(admin, Object.values(namespaces), decide);
  const password = reads.key(db, "password");
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(a, "canary", password, inPlace(1)),
    deployment(b, "last", password, inPlace(2)),
    deployment(a, "neighbour", password, inPlace(3)),
  );
  const passwordIn = async (namespace) => (await admin.data(secret(namespace, "db")))?.password;
  return {
    ...namespaces,
    ...{ prefix, db, kubelet, fleet, password, passwordIn },
    lastGood: secret(home, "keywake-last-good-db"),
    rotate: (value) => admin.patch(db, { data: { password: value } }),

    /** Waits until the copies in `a`, `b` and `idle` hold these, and checks that the operator leaves it at that. */
    async expectCopies(...values) {
      const check = async () => assert.deepEqual(await Promise.all([a, b, idle].map(passwordIn)), values);
      await eventually(check);
      await operator.settled();
      await check();
    },

    steer: (verb, options?) => call(operator, "POST", `/v1/rollout/${pathOf(db)}/${verb}`, options),

    /** Waits for these outcomes, newest first, and returns the rotations. */
    expectHistory: (...outcomes) =>
      eventually(async () => {
        const { rotations } = (await call(operator, "GET", `/v1/history/${pathOf(db)}`)).body;
        assert.deepEqual(rotations.map(({ outcome }) => outcome), outcomes);
        return rotations;
      }),
  };
}

/** A window that is open for a minute each day, and next in about twelve hours. */
export function closedWindow() {
  const opens = new Date(Date.now() + 12 * 3600_000);
  opens.setUTCMinutes(0, 0, 0);
  return { window: `0 ${opens.getUTCHours()} * * * for 1m`, opens: opens.toISOString().replace(":00.000", "") };
}
