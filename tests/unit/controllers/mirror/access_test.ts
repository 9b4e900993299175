import assert from "node:assert/strict";
import { readSettings, requireTrustedSources } from "../../../../src/cli/settings.ts";
import { LOCK_TIME } from "../../../../src/model/mirror/access/lock.ts";
import { ApiError } from "../../../../src/kube/errors.ts";
import { binding, role } from "../../../support/access.ts";
import { rule } from "../../../support/kubeconfig.ts";
import { loadMirror, TO_B } from "../../../support/mirrors.ts";

const SOURCE = role("a", "reader", [rule("get", "pods")], TO_B);
const ON = { sourceNamespaces: "a", mirrorKinds: ["roles"] };

Deno.test("--mirror-kinds needs a source namespace by name", () => {
  const check = (given) => () => requireTrustedSources(readSettings(given, {})());
  for (const sourceNamespaces of [undefined, "*", "*, !tenant", "infra-*", "infra, !inf*"]) {
    assert.throws(check({ mirrorKinds: "Roles", sourceNamespaces }), /needs --source-namespaces/);
  }
  for (const given of [{}, { mirrorKinds: "none" }, { mirrorKinds: "all", sourceNamespaces: "*, Infra" }]) {
    assert.doesNotThrow(check(given));
  }
});

Deno.test("without the flag, none of the three kinds is cached", async () => {
  const { informers } = await loadMirror([SOURCE]);
  assert.deepEqual(["Role", "RoleBinding", "ServiceAccount"].filter((kind) => informers.named(kind)), []);
});

Deno.test("a binding that the watch has yet to deliver keeps a Role from being created", async () => {
  const { advance, server } = await loadMirror([SOURCE], ON);
  assert.deepEqual((await advance("Role/b/reader")).changes.map(({ action }) => action), ["create"]);
  const late = binding("b", "mine", ["Role/reader", "ann"], {}, { uid: "late", resourceVersion: "99" });
  server.set("RoleBinding/b/mine", late);
  const { changes, conditions } = await advance("Role/b/reader");
  assert.deepEqual([changes, conditions.map(({ reason }) => reason)], [[], ["ForeignBinding"]]);
});

Deno.test("a refusal for lack of rights is an answer, and that of a quota or a policy is retried", async () => {
  const { changes: [{ whenRefused }] } = await (await loadMirror([SOURCE], ON)).advance("Role/b/reader");
  const answer = (message) => whenRefused(new ApiError(403, "Forbidden", `roles "reader" is forbidden: ${message}`));
  const [{ state, message }, ...others] = answer('User "keywake" cannot create resource "roles"').conditions;
  assert.deepEqual([state, others], ["Blocked", []]);
  assert.match(message, /let it create, patch and delete roles/);
  assert.equal(answer("exceeded quota: count"), undefined);
});

const KEY = "Role/b/reader";
const MINE = binding("b", "mine", ["Role/reader", "ann"]);

/** The mirror controller once it has locked the copy. `step` makes its next change, and returns the copy's rules. */
async function locked() {
  const mirror = await loadMirror([SOURCE], ON);
  async function step() {
    for (const change of (await mirror.advance(KEY)).changes) await mirror.apply(change);
    return mirror.server.get(KEY).rules.map(({ resources, resourceNames }) => `${resources} ${resourceNames}`.trim());
  }
  const lock = await step();
  assert.match(lock.join(), /^rolelocks [-\w]+$/);
  await step();
  return { ...mirror, step, lock };
}

Deno.test("a Role is filled once it has been locked for a while, and is Pending for all until then", async () => {
  const { step, lock, clock, advance, evaluate } = await locked();
  await clock.advance(LOCK_TIME - 1);
  assert.deepEqual(await step(), lock);
  const [leader, query] = [await advance(KEY), await evaluate(KEY)];
  assert.deepEqual([leader.requeueAfter, leader.conditions[0].state], [1, "Pending"]);
  assert.deepEqual(query.conditions, leader.conditions);
  await clock.advance(1);
  assert.deepEqual(await step(), ["pods"]);
});

Deno.test("a lock that may have got out is replaced, and so is an earlier leader's", async () => {
  const leaks = {
    "a binding came and went": ({ put, remove }) => [put(MINE), remove(MINE)],
    "another Role has it": ({ server }) =>
      server.set("Role/b/kept", role("b", "kept", server.get(KEY).rules, {}, { uid: "kept", resourceVersion: "99" })),
  };
  for (const [name, leak] of Object.entries(leaks)) {
    const mirror = await locked();
    await mirror.clock.advance(LOCK_TIME);
    leak(mirror);
    const next = await mirror.step();
    assert.match(next.join(), /^rolelocks [-\w]+$/, name);
    assert.notDeepEqual(next, mirror.lock, name);
  }
  const { server, lock } = await locked();
  const { changes: [{ writes }] } = await (await loadMirror([SOURCE, server.get(KEY)], ON)).advance(KEY);
  const [{ dryRun }, { patch: { rules: [{ resources, resourceNames }] } }] = await writes({ dryRun: false });
  assert.deepEqual([dryRun, resources], [true, ["rolelocks"]]);
  assert.notEqual(`rolelocks ${resourceNames}`, lock[0]);
});

Deno.test("a locked Role that turns out to have a foreign binding is unlocked, and then left alone", async () => {
  const { step, put, advance } = await locked();
  put(MINE);
  assert.deepEqual(await step(), []);
  const { changes, conditions } = await advance(KEY);
  assert.deepEqual([changes, conditions.map(({ reason }) => reason)], [[], ["ForeignBinding"]]);
});

Deno.test("a plan writes the final rules at once, as does a source that allows bindings", async () => {
  const { changes: [planned] } = await (await loadMirror([SOURCE], ON)).advance(KEY);
  const open = role("a", "reader", SOURCE.rules, { ...TO_B, "keywake.dev/allow-bindings": "b" });
  const { changes: [allowed] } = await (await loadMirror([open], ON)).advance(KEY);
  for (const writes of [await planned.writes({ dryRun: true }), allowed.writes]) {
    assert.partialDeepStrictEqual(writes, [{ verb: "create", body: { rules: SOURCE.rules } }]);
    assert.equal(writes.length, 1);
  }
});
