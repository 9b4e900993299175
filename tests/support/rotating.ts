import assert from "node:assert/strict";
import { eventually } from "./eventually.ts";
import { startKubelet } from "./kubelet.ts";
import { native, secret } from "./objects.ts";
import { healthyFleet } from "./rotation.ts";
import { inPlace } from "./staging.ts";
import { expectReason } from "./templates.ts";
import { cronJob, deployment, reads } from "./workloads.ts";

export const rotatingSecret = (namespace, name, spec = {}) => (
  { kind: "RotatingSecret", metadata: { namespace, name }, spec: { generate: { password: {} }, ...spec } }
);

export const hook = (namespace, name, annotations = native({ "hook-for": "db" }), spec = { suspend: true }) =>
  cronJob(namespace, name, [], annotations, spec);

export const HOOKS = { create: { cronJob: "create" }, revoke: { cronJob: "revoke" } };

/** Stands in for a database, and for the kubelet of its hooks and of the pods that log in to it. */
class Database {
  /** The password of each user that may log in. */
  users = new Map();
  /** `create app_a` and the like, in the order in which hooks succeeded. */
  calls = [];
  /** Every password that it was told. */
  passwords = [];
  /** The hooks that fail, and `login` for pods that crash on any password but the first. */
  broken = new Set();
  #started = new Map();
  #inUse = [];

  constructor(private admin, private namespaces) {
    this.kubelet = startKubelet(admin, namespaces, (values, pod) => this.#start(values, pod));
  }

  accepts(password) {
    return [...this.users.values()].includes(password);
  }

  assertNoLoginFailed() {
    assert.deepEqual(this.#inUse, [], "A password was withdrawn from these pods");
  }

  async #start(values, pod) {
    const env = Object.fromEntries(
      (pod.spec.containers[0].env ?? []).filter(({ valueFrom }) => valueFrom).map(({ name }, at) => [name, values[at]]),
    );
    const hook = pod.spec.containers[0].env?.find(({ name }) => name === "KEYWAKE_HOOK")?.value;
    if (values.includes(undefined)) return "unconfigured";
    if (hook === undefined) {
      const [password] = values[0].split("@");
      if (!this.accepts(password) || (this.broken.has("login") && password !== this.passwords[0])) return "crashing";
      this.#started.set(pod.metadata.uid, password);
      return "ready";
    }
    if (this.broken.has(hook)) return "failed";
    const user = hook === "create" ? env.NEXT_USERNAME : env.PREVIOUS_USERNAME;
    const withdrawn = this.users.get(user);
    if (hook === "create") this.users.set(user, env.NEXT_PASSWORD);
    else this.users.delete(user);
    if (hook === "create" && !this.passwords.includes(env.NEXT_PASSWORD)) this.passwords.push(env.NEXT_PASSWORD);
    this.calls.push(`${hook} ${user}`);
    for (const namespace of withdrawn && !this.accepts(withdrawn) ? this.namespaces : []) {
      const pods = await this.admin.list("Pod", { namespace });
      this.#inUse.push(
        ...pods.filter(({ metadata, status }) =>
          status.phase === "Running" && this.#started.get(metadata.uid) === withdrawn
        ).map(({ metadata }) => metadata.name),
      );
    }
    return "succeeded";
  }
}

/** A RotatingSecret `db` in `home` with hooks and two users, which `canary` in `a` and `last` in `b` log in with. */
export async function withRotation({ admin, expect }, operator, { annotations = {}, ...spec } = {}) {
  const { prefix: _, ...namespaces } = await admin.namespaces("home", "a", "b");
  const { home, a, b } = namespaces;
  const database = new Database(admin, [home, a, b]);
  const hooks = await admin.createAll([hook(home, "create"), hook(home, "revoke")]);
  const target = {
    annotations: native({ "mirror-to": `${a},${b}`, "rollout-batch": "1", "rollout-soak": "0s", ...annotations }),
  };
  const alternate = { username: ["app_a", "app_b"] };
  const resource = await admin.create(rotatingSecret(home, "db", { alternate, hooks: HOOKS, target, ...spec }));
  await expectReason(admin, resource, "Published");
  const db = await admin.get(secret(home, "db"));
  for (const namespace of [a, b]) await expect.data(secret(namespace, "db"), db.data);
  const password = reads.key(db, "password");
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(a, "canary", password, inPlace(1)),
    deployment(b, "last", password, inPlace(2)),
  );
  return {
    ...{ ...namespaces, database, hooks, resource, db, password, fleet },
    store: secret(home, "keywake-store-db"),
    expectReason: (reason) => expectReason(admin, resource, reason),
    expectPhase: (phase) => eventually(async () => assert.equal((await admin.get(resource)).status.phase, phase)),
  };
}
