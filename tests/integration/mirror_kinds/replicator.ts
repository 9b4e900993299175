import assert from "node:assert/strict";
import { account, binding, role } from "../../support/access.ts";
import { differs } from "../../support/differences.ts";
import { eventually, isAllowed, replicator, test } from "../../support/mod.ts";
import { runPlan } from "../../support/plan.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import {
  admin,
  cluster,
  expect,
  holds,
  INFRA,
  MORE,
  operator,
  PODS,
  recordOf,
  REPLICATED,
  setEntries,
  setRules,
  UNLOCKED,
} from "./scene.ts";

test("plan names the flags, then shows replicator's copies adopted in place, and run does that", async () => {
  differs("replicator", "Roles, RoleBindings and ServiceAccounts");
  const { a, b, prefix } = await admin.namespaces("a", "b");
  await operator.kill();
  const [pushing, name] = [replicator({ "replicate-to": a }), `${prefix}-app`];
  const allowing = replicator({ "replication-allowed": "true", "replication-allowed-namespaces": b });
  await admin.createAll([
    role(INFRA, name, PODS, { ...pushing, ...allowing }),
    binding(INFRA, name, [`Role/${name}`, "ann"], pushing),
    account(INFRA, name, ["regcred"], pushing),
  ]);
  const copies = await admin.createAll([
    role(a, name, PODS, REPLICATED),
    binding(a, name, [`Role/${name}`, "ann", "left"], REPLICATED),
    account(a, name, ["regcred"], REPLICATED),
    role(b, "pulled", PODS, { ...REPLICATED, ...replicator({ "replicate-from": `${INFRA}/${name}` }) }),
  ]);
  const plan = (more) => runPlan({ kubeconfig: cluster.kubeconfig, controllers: "mirror", output: "json", ...more });
  const [without, unlimited, planned] = await Promise.all([
    plan({}),
    plan({ "mirror-kinds": "roles", "source-namespaces": "*" }),
    plan({ "mirror-kinds": "all", "source-namespaces": INFRA }),
  ]);
  const { changes, notes, flags: needed } = JSON.parse(without.stdout);
  assert.deepEqual(changes, []);
  assert.deepEqual(needed, [
    "--mirror-kinds=rolebindings,roles,serviceaccounts",
    "--source-namespaces=*,<trusted namespaces>",
  ]);
  assert.deepEqual(notes.map(({ reason, namespace, flags }) => `${reason} ${namespace} ${flags.join(" ")}`), [
    `FlagNeeded ${INFRA} --mirror-kinds=roles --source-namespaces=*,<trusted namespaces>`,
    `FlagNeeded ${b} --mirror-kinds=roles --source-namespaces=*,<trusted namespaces>`,
    `FlagNeeded ${INFRA} --mirror-kinds=rolebindings --source-namespaces=*,<trusted namespaces>`,
    `FlagNeeded ${INFRA} --mirror-kinds=serviceaccounts --source-namespaces=*,<trusted namespaces>`,
  ]);
  assert.match(notes[0].message, /trusts infra with keywake's own rights.*any tenant.*who may push Secrets/);
  assert.equal(unlimited.code, 1);
  assert.match(unlimited.stderr, /needs --source-namespaces/);
  assert.partialDeepStrictEqual(JSON.parse(planned.stdout), { notes: [] });
  assert.deepEqual(
    JSON.parse(planned.stdout).changes.map((each) => `${each.action} ${each.kind} ${each.detail.split("; ")[1]}`),
    [
      "adopt Role metadata only",
      "update Role metadata only",
      "adopt RoleBinding sets subjects",
      "adopt ServiceAccount metadata only",
    ],
  );
  await expect.untouched(...copies);

  await operator.start();
  await operator.settled();
  await holds(copies[1], [`Role/${name}`, "ann"]);
  for (const copy of copies) {
    const adopted = await admin.get(copy);
    assert.deepEqual([adopted.metadata.uid, recordOf(adopted, "mirrored").source], [
      copy.metadata.uid,
      `${INFRA}/${name}`,
    ]);
  }
  await setEntries(account(INFRA, name), ["newer"]);
  await holds(copies[2], ["newer"]);
});

sideBySide("replicator's annotations", {
  async "a Role is pulled from one in its own namespace"() {
    const allowing = replicator({ "replication-allowed": "true", "replication-allowed-namespaces": INFRA });
    await admin.create(role(INFRA, "offered", PODS, allowing));
    await holds(
      await admin.create(role(INFRA, "asking", [], replicator({ "replicate-from": `${INFRA}/offered` }))),
      PODS,
    );
  },

  async "a Role is pushed, and the removal of its only rule follows"() {
    const { a, prefix } = await admin.namespaces("a");
    const source = await admin.create(
      role(INFRA, prefix, PODS, replicator({ "replicate-to": a }), { labels: { tier: "app" } }),
    );
    assert.equal((await holds(role(a, prefix), PODS)).metadata.labels.tier, "app");
    await setRules(source, []);
    await holds(role(a, prefix), []);
  },

  async "a namespace that comes later gets the Role and its binding, and then the Role's changes"() {
    const name = admin.prefix();
    const later = `${name}-later`;
    const source = await admin.create(
      role(INFRA, name, PODS, { ...replicator({ "replicate-to": later }), ...UNLOCKED }),
    );
    await admin.create(
      binding(INFRA, name, [`Role/${name}`, "ann"], replicator({ "replicate-to-matching": `team=${name}` })),
    );
    await admin.namespace(later, { labels: { team: name } });
    await eventually(() => isAllowed(admin, "ann", PODS[0], later));
    await setRules(source, MORE);
    await holds(role(later, name), MORE);
    await setRules(source, []);
    await holds(role(later, name), []);
  },

  async "pull targets of each kind are filled, and emptied once their source has stayed deleted"() {
    const { a, prefix } = await admin.namespaces("a");
    const allowing = replicator({ "replication-allowed": "true", "replication-allowed-namespaces": a });
    const pulling = replicator({ "replicate-from": `${INFRA}/${prefix}` });
    const sources = await admin.createAll([
      role(INFRA, prefix, PODS, { ...allowing, ...UNLOCKED }),
      binding(INFRA, prefix, ["ClusterRole/view", "ann"], allowing),
      account(INFRA, prefix, ["regcred"], allowing),
    ]);
    const targets = await admin.createAll([
      role(a, "mine", [], pulling),
      binding(a, "mine", ["ClusterRole/view"], pulling),
      account(a, "mine", ["own"], pulling),
    ]);
    const allHold = (...contents) => Promise.all(targets.map((each, at) => holds(each, contents[at])));
    await allHold(PODS, ["ClusterRole/view", "ann"], ["own", "regcred"]);
    for (const source of sources) await admin.delete(source);
    await allHold([], ["ClusterRole/view"], ["own"]);
    await admin.create(role(INFRA, prefix, MORE, { ...allowing, ...UNLOCKED }));
    await holds(targets[0], MORE);
  },
});
