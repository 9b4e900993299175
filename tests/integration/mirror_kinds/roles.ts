import assert from "node:assert/strict";
import { account, binding, contentOf, role } from "../../support/access.ts";
import { differs } from "../../support/differences.ts";
import { eventually, isAllowed, native, ref, reflector, rule, test } from "../../support/mod.ts";
import { brief, keywake, waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import {
  admin,
  expect,
  holds,
  HUB,
  INFRA,
  MORE,
  operator,
  OWN,
  PODS,
  REPLICATED,
  setRules,
  stands,
  to,
  UNLOCKED,
} from "./scene.ts";

sideBySide("Roles and bindings", {
  async "a copy is repaired, comes back, outlives its source for the grace, and goes"() {
    const { a, b, prefix } = await admin.namespaces("a", "b");
    const asReader = { ...native({ "mirror-as": "reader" }), ...UNLOCKED };
    const source = await admin.create(role(INFRA, prefix, PODS, { ...to(`${a}, ${b}`), ...asReader }));
    const copy = role(a, "reader");
    await holds(copy, PODS);
    await setRules(copy, MORE);
    await holds(copy, PODS);
    await admin.delete(copy);
    const { metadata: { uid } } = await holds(copy, PODS);
    await admin.annotate(source, to(a));
    await expect.gone(role(b, "reader"));
    await admin.delete(source);
    await stands(source, a, "Pending SourceDeleted");
    await admin.create(role(INFRA, prefix, MORE, { ...to(a), ...asReader }));
    assert.equal((await holds(copy, MORE)).metadata.uid, uid);
    await admin.delete(source);
    await expect.gone(copy);
  },

  async "a binding waits for its Role, and is replaced when its roleRef changes"() {
    differs("replicator", "A binding's Role is not there yet");
    differs("replicator", "A binding's `roleRef` changes");
    const { a, prefix } = await admin.namespaces("a");
    const reader = await admin.create(role(INFRA, prefix, PODS));
    const source = await admin.create(binding(INFRA, prefix, [`Role/${prefix}`, "ann"], to(a)));
    await stands(source, a, "Pending RoleMissing");
    assert.equal((await waitFor(operator, source, "wait=1s")).status, 504);
    await admin.annotate(reader, to(a));
    await holds(binding(a, prefix), [`Role/${prefix}`, "ann"]);
    await admin.delete(source);
    await admin.create(binding(INFRA, prefix, ["ClusterRole/view", "ann"], to(a)));
    const { code, out } = await keywake(
      operator.flags.kubeconfig,
      "wait",
      `rolebinding/${prefix}`,
      "-n",
      INFRA,
      "--mirror-kinds=all",
      `--source-namespaces=${INFRA}`,
      "--controllers=mirror",
    );
    assert.deepEqual([code, contentOf(await admin.get(binding(a, prefix)))], [0, ["ClusterRole/view", "ann"]], out);
  },

  async "a wait for new content is not ended by a label"() {
    const { a, prefix } = await admin.namespaces("a");
    const source = await admin.create(role(INFRA, prefix, PODS, to(a)));
    const after = `after=${source.metadata.resourceVersion}`;
    await admin.label(source, { touched: "yes" });
    assert.equal((await waitFor(operator, source, `wait=2s&${after}`)).status, 504);
    await setRules(source, MORE);
    assert.equal((await waitFor(operator, source, `wait=60s&${after}`)).status, 200);
    assert.deepEqual(contentOf(await admin.get(role(a, prefix))), MORE);
  },

  async "a pull target that keeps its rights after the pull is forbidden holds up the wait"() {
    const { a, prefix } = await admin.namespaces("a");
    const source = await admin.create(role(INFRA, prefix, PODS, native({ "allow-pull": a })));
    await holds(await admin.create(role(a, "mine", [], native({ "mirror-from": `${INFRA}/${prefix}` }))), PODS);
    await admin.patch(source, { metadata: { annotations: native({ "allow-pull": HUB }) }, rules: [] });
    const { status, body } = await waitFor(operator, source, "wait=30s");
    assert.deepEqual([status, ...brief(body.outstanding)], [409, "mine Blocked PullNotAllowed"]);
  },

  async "a chain carries only while every link is trusted"() {
    const { a, b, prefix } = await admin.namespaces("a", "b");
    await admin.create(role(INFRA, prefix, PODS, native({ "allow-pull": HUB })));
    await admin.create(role(HUB, prefix, [], to(b, { "mirror-from": `${INFRA}/${prefix}` })));
    await holds(role(b, prefix), PODS);
    await admin.create(role(a, "top", MORE, native({ "allow-pull": HUB })));
    const filled = { ...REPLICATED, ...to(b, { "mirror-from": `${a}/top` }) };
    const middle = await admin.create(role(HUB, `${prefix}-middle`, MORE, filled));
    assert.match(await stands(middle, b, "Blocked SourceNotTrusted"), new RegExp(`from namespace ${a}`));
    await expect.absent(role(b, middle.metadata.name));
  },

  async "a protected namespace gets a binding only if it names the source"() {
    const name = admin.prefix();
    const guarded = await admin.namespace(`kube-${name}`);
    const source = await admin.create(binding(INFRA, name, ["ClusterRole/edit", "ann"], to(`${guarded}, ${OWN}`)));
    for (const namespace of [guarded, OWN]) await stands(source, namespace, "Blocked ProtectedNamespace");
    await admin.annotate(ref("Namespace", guarded), native({ "accept-from": INFRA }));
    await holds(binding(guarded, name), ["ClusterRole/edit", "ann"]);
    await expect.absent(binding(OWN, name));
  },

  async "an annotation that makes no sense on the kind is named, and nothing is copied"() {
    const { a, prefix } = await admin.namespaces("a");
    for (
      const [source, message] of [
        [role(INFRA, prefix, PODS, to(a, { "mirror-keys": "x" })), /mirror-keys applies to a Secret.*not to a Role/],
        [account(INFRA, prefix, [], to(a, { "mirror-annotations": "*" })), /not to a ServiceAccount/],
        [binding(INFRA, prefix, ["ClusterRole/view"], to(a, { "rollout-batch": "1" })), /belongs on a Secret/],
      ]
    ) {
      await expect.warning(await admin.create(source), "InvalidAnnotation", message);
      await expect.absent(ref(source.kind, a, prefix));
    }
    const misspelt = role(INFRA, `${prefix}-misspelt`, PODS, { "replicator.v1.mittwald.com/replicate-to": a });
    await expect.warning(await admin.create(misspelt), "IgnoredAnnotation", "replicator.v1.mittwald.de/replicate-to");
  },
});

test("what keywake may not grant is Blocked with the fix, is not tried again, and follows a trigger", async () => {
  const { a, prefix } = await admin.namespaces("a");
  const logs = [rule("get", "pods/log")];
  const reflected = reflector({ "reflection-allowed": "true", "reflection-auto-enabled": "true" });
  const [reader, owner, lost] = await admin.createAll([
    role(INFRA, prefix, logs, to(a)),
    binding(INFRA, prefix, ["ClusterRole/cluster-admin", "ann"], to(a)),
    binding(INFRA, `${prefix}-lost`, ["ClusterRole/no-such", "ann"], to(a)),
    role(INFRA, `${prefix}-reflected`, PODS, reflected),
  ]);
  await expect.warning(reader, "RightsNotHeld", "rbac.mirroredRules", "pods/log");
  await expect.warning(owner, "RightsNotHeld", "rbac.bindClusterRoles");
  await expect.warning(lost, "RoleMissing", '"no-such" does not exist');
  const { status, body } = await waitFor(operator, owner, "wait=30s");
  assert.deepEqual([status, ...brief(body.outstanding)], [409, `${prefix} Blocked RightsNotHeld`]);
  await operator.settled();
  assert.deepEqual(operator.logs.filter(({ message }) => /trying again/.test(message) && message.includes(a)), []);
  await expect.absent(role(a, prefix), binding(a, prefix), role(a, `${prefix}-reflected`));

  await admin.create(role(a, "more", logs));
  await admin.create(binding(a, "more", ["Role/more", { kind: "ServiceAccount", namespace: OWN, name: "keywake" }]));
  await eventually(() => isAllowed(admin, `system:serviceaccount:${OWN}:keywake`, logs[0], a));
  await operator.trigger(reader);
  await holds(role(a, prefix), logs);
});
