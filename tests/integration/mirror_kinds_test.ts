// Roles, RoleBindings and ServiceAccounts. keywake runs with the chart's flags, and with the chart's rights alone.
import assert from "node:assert/strict";
import { account, binding, contentOf, namespaceAdmin, role, tokenOf } from "../support/access.ts";
import { differs } from "../support/differences.ts";
import { render } from "../support/helm.ts";
import {
  eventually,
  isAllowed,
  native,
  ref,
  reflector,
  replicator,
  rule,
  secret,
  startOperator,
  test,
  useCluster,
  useOperator,
  writeKubeconfig,
} from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { startProxy } from "../support/proxy.ts";
import { brief, call, keywake, pathOf, waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";

const [INFRA, HUB, OWN] = ["infra", "hub", "keywake-system"];
const PODS = [rule("get list", "pods")];
const MORE = [...PODS, rule("get", "configmaps")];
/** keywake holds this, and a namespace's admin does not. */
const QUOTAS = [rule("patch", "resourcequotas")];
/** With no namespace, a subject is the account in the binding's own. */
const LOCAL = { kind: "ServiceAccount", name: "tenant" };
/** For scenarios that fill a Role many times, and need not wait for its lock at each. */
const UNLOCKED = native({ "allow-bindings": "*" });
const REPLICATED = replicator({ "replicated-at": "2026-01-01T00:00:00Z", "replicated-from-version": "1" });

const VALUES = {
  settings: {
    mirrorKinds: ["roles", "rolebindings", "serviceaccounts"],
    // The glob lets every test's namespaces push Secrets, and must not let them do more.
    sourceNamespaces: [INFRA, HUB, "t*"],
    deleteGrace: "2s",
    restartDebounce: "0s",
  },
  rbac: { bindClusterRoles: ["view", "edit"], mirroredRules: QUOTAS },
};

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
let flags;

/** Gives a release its rights, and returns its flags. */
async function install(values, { release = "keywake", server = cluster.server } = {}) {
  const objects = await render(values, { release });
  await admin.createAll(objects.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));
  const { containers: [{ args }], serviceAccountName } =
    objects.find(({ kind }) => kind === "Deployment").spec.template.spec;
  const token = await tokenOf(admin, account(OWN, serviceAccountName));
  return {
    ...Object.fromEntries(args.slice(1).map((flag) => flag.slice(2).split("="))),
    kubeconfig: await writeKubeconfig(cluster, { server, token }),
    listen: "127.0.0.1:0",
  };
}

Deno.test.beforeAll(async () => {
  for (const name of [INFRA, HUB, OWN]) await admin.namespace(name);
  flags = await install(VALUES);
});
const operator = useOperator(cluster, () => flags);

/** Waits until the object holds this, and returns it. */
const holds = (object, content) =>
  eventually(async () => {
    const found = await admin.get(object);
    assert.deepEqual(contentOf(found), content, pathOf(object));
    return found;
  });

const set = (object, { kind: _kind, metadata: _metadata, ...fields }, client = admin) => client.patch(object, fields);
const setRules = (object, rules, client?) => set(object, role("", "", rules), client);
const setEntries = (object, names) => set(object, account("", "", names));
const to = (namespaces, more = {}) => native({ "mirror-to": namespaces, ...more });
const recordOf = (object, name) => JSON.parse(object.metadata.annotations?.[`keywake.dev/${name}`] ?? "{}");

/** Waits until the trace of a source gives its dependent in this namespace a state and reason, and returns the message. */
const stands = (source, namespace, wanted) =>
  eventually(async () => {
    const { body } = await call(operator, "GET", `/v1/trace/${pathOf(source)}`);
    const found = body.object.dependents.filter((each) => each.namespace === namespace);
    assert.deepEqual(found.map(({ state, reason }) => [state, reason].filter(Boolean).join(" ")), [wanted]);
    return found[0].message ?? "";
  });

/** The record that keywake would have written on a copy, as anyone can write it. */
const forged = (source, at) =>
  native({ mirrored: JSON.stringify({ v: 1, role: "copy", source, at, dialect: "keywake", onDelete: "delete" }) });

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
      flags.kubeconfig,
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

sideBySide("ServiceAccounts", {
  async "only pull Secrets are copied, and an account that someone has made their own is not deleted"() {
    const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
    const identity = { "eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/admin" };
    const unrelated = await admin.create(account(c, prefix, ["own"]));
    const source = await admin.create({
      ...account(INFRA, prefix, ["regcred"], { ...to(`${a}, ${b}, ${c}`), ...identity }),
      secrets: [{ name: "token" }],
      automountServiceAccountToken: true,
    });
    const { metadata, secrets, automountServiceAccountToken } = await holds(account(a, prefix), ["regcred"]);
    assert.deepEqual([Object.keys(metadata.annotations), secrets, automountServiceAccountToken], [
      ["keywake.dev/mirrored"],
      undefined,
      undefined,
    ]);
    await stands(source, c, "Blocked NameClash");
    await admin.annotate(await holds(account(b, prefix), ["regcred"]), identity);
    await admin.annotate(source, to(""));
    await expect.gone(account(a, prefix));
    assert.deepEqual((await holds(account(b, prefix), [])).metadata.annotations, identity);
    await expect.untouched(unrelated);
  },

  async "a push merges into each default account, keeps the user's entries, and never deletes it"() {
    differs("replicator", "A ServiceAccount's pull Secrets");
    const { a, b } = await admin.namespaces("a", "b");
    const [source, mine, bare] = await Promise.all([INFRA, a, b].map((each) => holds(account(each, "default"), [])));
    await setEntries(mine, ["own", "both"]);
    await setEntries(source, ["regcred", "both"]);
    await admin.annotate(source, replicator({ "replicate-to": `${a},${b}` }));
    await holds(mine, ["own", "both", "regcred"]);
    await holds(bare, ["regcred", "both"]);
    await setEntries(mine, ["own", "both", "later"]);
    await holds(mine, ["own", "both", "later", "regcred"]);
    await admin.annotate(source, replicator({ "replicate-to": null }));
    await holds(mine, ["own", "both", "later"]);
    const { metadata } = await holds(bare, []);
    assert.deepEqual([metadata.uid, metadata.annotations, metadata.labels], [bare.metadata.uid, undefined, undefined]);
  },

  ...Object.fromEntries(
    ["mirror", "attach"].flatMap((first) =>
      ["mirror", "attach"].map((
        leaver,
      ) => [`an entry that both want, ${first} first, stays when ${leaver} stops`, async () => {
        const { a, prefix } = await admin.namespaces("a");
        const source = await admin.create(account(INFRA, prefix, [], to(a)));
        const copy = await holds(account(a, prefix), []);
        const login = await admin.create(
          secret(a, "regcred", { ".dockerconfigjson": "{}" }, { type: "kubernetes.io/dockerconfigjson" }),
        );
        const wants = async (who, on) => {
          if (who === "mirror") await setEntries(source, on ? ["regcred"] : []);
          else await admin.annotate(login, native({ "attach-to": on ? prefix : null }));
          await eventually(async () => {
            const found = await admin.get(copy);
            const recorded = who === "mirror" ? recordOf(found, "mirrored").keys : recordOf(found, "attached").secrets;
            assert.deepEqual(recorded ?? [], on ? ["regcred"] : []);
          });
        };
        const other = (who) => who === "mirror" ? "attach" : "mirror";
        await wants(first, true);
        await wants(other(first), true);
        await wants(leaver, false);
        await wants(other(leaver), false);
        // One write for each step, and no moment without the entry in between.
        assert.deepEqual((await admin.history(copy)).map(contentOf), [[], ["regcred"], ["regcred"], ["regcred"], []]);
      }])
    ),
  ),
});

test("a Secret's trace ends at the account that lists it, and has none of that account's copies", async () => {
  const { a, prefix } = await admin.namespaces("a");
  const attached = { type: "kubernetes.io/dockerconfigjson", annotations: native({ "attach-to": prefix }) };
  const login = await admin.create(secret(INFRA, prefix, { ".dockerconfigjson": "{}" }, attached));
  await admin.create(account(INFRA, prefix, [], to(a)));
  await holds(account(a, prefix), [prefix]);
  const { body } = await call(operator, "GET", `/v1/trace/${pathOf(login)}`);
  assert.deepEqual(body.object.dependents.map(({ namespace, dependents }) => [namespace, dependents]), [[INFRA, []]]);
});

/** Runs an attempt as the admin of `a`, and returns the rights that this user has gained by it, there or elsewhere. */
async function gainedBy(attempt) {
  const { a, b, prefix } = await admin.namespaces("a", "b");
  const tenant = await namespaceAdmin(cluster, a);
  const before = await tenant.rights(a, b, INFRA, OWN);
  await attempt({ ...tenant, a, b, name: prefix });
  // The authoriser has a cache of its own. Once it knows a later Role and binding, it knows all that came before.
  await admin.create(role(b, "marker", PODS));
  await admin.create(binding(b, "marker", ["Role/marker", prefix]));
  await eventually(() => isAllowed(admin, prefix, PODS[0], b));
  return [...(await tenant.rights(a, b, INFRA, OWN)).difference(before)].map((right) => right.replace(a, "a").trim());
}

const gainsNothing = (attempt) => async () => assert.deepEqual(await gainedBy(attempt), []);

sideBySide("a namespace's admin gains no right", {
  "by pushing": gainsNothing(async ({ client, subject, b }) => {
    const a = subject.namespace;
    for (const pushing of [to("*"), replicator({ "replicate-to": b })]) {
      const name = admin.prefix();
      await client.create(role(a, name, [rule("get", "secrets")], pushing));
      const sources = [
        role(a, name),
        await client.create(binding(a, name, ["ClusterRole/edit", subject], pushing)),
        await client.create(account(a, name, ["mine"], pushing)),
      ];
      for (const source of sources) {
        await expect.warning(source, "SourceNotTrusted");
        await expect.absent(ref(source.kind, b, name));
      }
    }
  }),

  "by pulling from an untrusted namespace, or without leave": gainsNothing(async ({ client, subject, a, b, name }) => {
    await admin.createAll([
      role(b, name, QUOTAS, native({ "allow-pull": "*", "allow-bindings": "*" })),
      role(INFRA, name, QUOTAS),
    ]);
    for (const [from, reason] of [[b, "SourceNotTrusted"], [INFRA, "PullNotAllowed"]]) {
      await client.create(role(a, from, []));
      await client.create(binding(a, from, [`Role/${from}`, subject]));
      await expect.warning(await client.annotate(role(a, from), native({ "mirror-from": `${from}/${name}` })), reason);
    }
  }),

  "by binding itself to a pull target before it is filled": gainsNothing(async ({ client, subject, a, name }) => {
    const source = await admin.create(role(INFRA, name, QUOTAS, native({ "allow-pull": "*" })));
    await client.create(role(a, "mine", []));
    await client.create(binding(a, "mine", ["Role/mine", subject], forged(`${INFRA}/${name}`, `${a}/other`)));
    await client.annotate(role(a, "mine"), native({ "mirror-from": `${INFRA}/${name}` }));
    await stands(source, a, "Blocked ForeignBinding");
  }),

  ...Object.fromEntries(
    Object.entries({
      "keywake's record": (a, name) => [forged(`${INFRA}/${name}`, `${a}/${name}`)],
      "replicator's marks": () => [REPLICATED],
      "keywake's label": () => [{}, { labels: native({ mirror: "copy" }) }],
    }).map((
      [what, marks],
    ) => [
      `by forging ${what} on a Role that it is bound to`,
      gainsNothing(async ({ client, subject, a, name }) => {
        await client.create(role(a, name, []));
        await client.create(binding(a, "mine", [`Role/${name}`, subject]));
        const source = await admin.create(role(INFRA, name, QUOTAS, to(a)));
        await stands(source, a, "Blocked NameClash");
        const [annotations, metadata] = marks(a, name);
        await client.patch(role(a, name), { metadata: { annotations, ...metadata } });
        await stands(source, a, "Blocked ForeignBinding");
        // The binding outlasts the Role, and waits for the copy.
        await client.delete(role(a, name));
        await operator.trigger(source);
        await stands(source, a, "Blocked ForeignBinding");
        await expect.absent(role(a, name));
      }),
    ]),
  ),

  "by forging the record on a binding with itself among the subjects": gainsNothing(
    async ({ client, subject, a, name }) => {
      await client.create(role(a, name, []));
      await client.create(binding(a, name, [`Role/${name}`, subject, "ann"]));
      await client.delete(role(a, name));
      const source = await admin.create(role(INFRA, name, QUOTAS, to(a)));
      await admin.create(binding(INFRA, name, [`Role/${name}`, "ann"], to(a)));
      await stands(source, a, "Blocked ForeignBinding");
      await client.create(role(a, name, []));
      await client.annotate(binding(a, name), forged(`${INFRA}/${name}`, `${a}/${name}`));
      await holds(binding(a, name), [`Role/${name}`, "ann"]);
      await client.delete(role(a, name));
      await holds(role(a, name), QUOTAS);
    },
  ),

  "by pulling a stronger Role under a pushed binding": gainsNothing(async ({ client, a, name }) => {
    const strong = await admin.create(role(INFRA, `${name}-strong`, QUOTAS, native({ "allow-pull": "*" })));
    await admin.create(role(INFRA, name, PODS));
    await client.create(role(a, name, PODS));
    await admin.create(binding(INFRA, name, [`Role/${name}`, LOCAL], to(a)));
    await holds(binding(a, name), [`Role/${name}`, "tenant"]);
    await client.annotate(role(a, name), native({ "mirror-from": `${INFRA}/${name}-strong` }));
    await stands(strong, a, "Blocked ForeignBinding");
  }),

  "by having a stronger Role in place when the binding comes": gainsNothing(async ({ client, a, name }) => {
    await admin.create(role(INFRA, `${name}-strong`, QUOTAS, native({ "allow-pull": "*" })));
    await holds(await client.create(role(a, name, [], native({ "mirror-from": `${INFRA}/${name}-strong` }))), QUOTAS);
    await admin.create(role(INFRA, name, PODS));
    await stands(await admin.create(binding(INFRA, name, [`Role/${name}`, LOCAL], to(a))), a, "Blocked RoleDiffers");
  }),

  "by pulling subjects into a binding to another role": gainsNothing(async ({ client, a, name }) => {
    await client.create(role(a, name, []));
    await client.create(binding(a, "mine", [`Role/${name}`], native({ "mirror-from": `${INFRA}/${name}` })));
    await admin.patch(role(a, name), { rules: QUOTAS });
    const source = await admin.create(binding(INFRA, name, ["ClusterRole/view", LOCAL], native({ "allow-pull": a })));
    await stands(source, a, "Blocked RoleRefDiffers");
  }),

  "by holding a withdrawn binding with a finalizer": gainsNothing(async ({ client, a, name }) => {
    await admin.create(role(INFRA, name, QUOTAS, to(a)));
    const source = await admin.create(binding(INFRA, name, [`Role/${name}`, LOCAL], to(a)));
    const copy = await holds(binding(a, name), [`Role/${name}`, "tenant"]);
    await client.patch(copy, { metadata: { finalizers: ["example.com/hold"] } });
    await admin.annotate(source, to(""));
    await holds(copy, [`Role/${name}`]);
  }),

  "nor has its default account deleted, by a forged record": gainsNothing(async ({ client, a, b, name }) => {
    const mine = await holds(account(a, "default"), []);
    await admin.create(account(INFRA, name, []));
    await client.annotate(mine, forged(`${INFRA}/${name}`, `${a}/default`));
    await eventually(async () =>
      assert.partialDeepStrictEqual({ annotations: undefined, ...(await admin.get(mine)).metadata }, {
        uid: mine.metadata.uid,
        annotations: undefined,
      })
    );
    const other = await client.create(role(a, "other", PODS, forged(`${b}/gone`, `${a}/other`)));
    await stands(role(b, "gone"), a, "Blocked SourceNotTrusted");
    await expect.untouched(other);
  }),

  async "until the source allows its bindings; meanwhile rights that leave the source still go"() {
    differs("replicator", "A namespace binds a mirrored Role itself");
    const gained = await gainedBy(async ({ client, subject, a, name }) => {
      const source = await admin.create(role(INFRA, name, MORE, to(a)));
      await holds(role(a, name), MORE);
      await eventually(() => client.create(binding(a, "mine", [`Role/${name}`, subject])));
      const wider = [rule("get", "pods"), ...QUOTAS];
      await setRules(source, wider);
      await holds(role(a, name), [rule("get", "pods")]);
      await expect.warning(source, "ForeignBinding", "RoleBinding mine", `add ${a} to keywake.dev/allow-bindings`);
      assert.equal((await waitFor(operator, source, "wait=30s")).status, 409);
      await admin.annotate(source, native({ "allow-bindings": a }));
      await holds(role(a, name), wider);
    });
    assert.deepEqual(gained, ["a patch resourcequotas."]);
  },
});

test("with rights in some namespaces only, it copies each kind, and an admin who races it gains nothing", async () => {
  const { a, b, c, d, outside, prefix } = await admin.namespaces("a", "b", "c", "d", "outside");
  await operator.kill();
  await using proxy = await startProxy(cluster);
  const values = { ...VALUES, namespaces: [INFRA, a, b, c, d], controllers: { workload: false } };
  const [narrow, ...tenants] = await Promise.all([
    install(values, { release: "narrow", server: proxy.server }).then((flags) => startOperator(cluster, flags)),
    ...[a, b, c].map((namespace) => namespaceAdmin(cluster, namespace)),
  ]);
  const isWrite = (namespace, content) => (request) =>
    request.write && request.resource === "roles" && request.namespace === namespace && !request.query.dryRun &&
    content.test(request.body);
  const holdWrite = (namespace, content) => proxy.hold(isWrite(namespace, content), { times: 1 });
  const reached = (held) => eventually(() => held.hits === 1);
  const bind = ({ client, subject }, name, to = prefix) =>
    client.create(binding(subject.namespace, name, [`Role/${to}`, subject]));

  // The admin of a empties a copy. Those of b and c make a Role of that name, bind it, and delete it.
  await admin.create(role(a, prefix, [], REPLICATED));
  await admin.create(binding(a, prefix, [`Role/${prefix}`, "ann"], REPLICATED));
  const [fillA, firstB, firstC, fillC] = [[a, /quotas/], [b, /./], [c, /./], [c, /quotas/]]
    .map(([namespace, content]) => holdWrite(namespace, content));
  const everywhere = to(`${a}, ${b}, ${c}, ${d}, ${outside}`);
  await admin.createAll([
    binding(INFRA, prefix, [`Role/${prefix}`, "ann"], to(`${a}, ${d}, ${outside}`)),
    account(INFRA, prefix, ["regcred"], everywhere),
  ]);
  const source = await admin.create(role(INFRA, prefix, QUOTAS, everywhere));
  async function slipIn(tenant, held) {
    const own = role(tenant.subject.namespace, prefix, []);
    await reached(held);
    await tenant.client.create(own);
    const mine = await eventually(() => bind(tenant, "mine"));
    await tenant.client.delete(own);
    held.release();
    return mine;
  }
  const [inA, inB, inC] = tenants;
  await Promise.all([
    (async () => {
      await reached(fillA);
      await assert.rejects(bind(inA, "mine"), /not currently held/, "The Role can be bound just before it is filled");
      const joined = set(binding(a, prefix), { subjects: [inA.subject] }, inA.client);
      await assert.rejects(joined, /not currently held/, "A mirrored binding can get further subjects");
      const { status, body } = await waitFor(narrow, source, "wait=0s");
      assert.notEqual(status, 200, JSON.stringify(body));
      // To empty it again works, but then the write that is on its way does not.
      await setRules(role(a, prefix), [], inA.client);
      await eventually(() => bind(inA, "mine"));
      fillA.release();
    })(),
    slipIn(inB, firstB),
    (async () => {
      // Whoever is bound to the Role holds its lock, and can keep that in a Role of their own.
      await reached(firstC);
      for (const watch of proxy.watches({ resource: /^role/, namespace: c })) watch.mute();
      const look = proxy.hold({ verb: "list", resource: "rolebindings", namespace: c });
      const mine = await slipIn(inC, firstC);
      const { rules } = await eventually(async () => await admin.get(role(c, prefix)) ?? false);
      await eventually(() => inC.client.create(role(c, "kept", rules)));
      await eventually(() => bind(inC, "kept", "kept"));
      await inC.client.delete(mine);
      look.release();
      await reached(fillC);
      await assert.rejects(bind(inC, "mine"), /not currently held/, "A lock that was kept still opens the Role");
      fillC.release();
    })(),
  ]);
  await holds(role(c, prefix), QUOTAS);
  await holds(account(d, prefix), ["regcred"]);
  await eventually(() => isAllowed(admin, "ann", QUOTAS[0], d));
  await eventually(async () => {
    const { body } = await call(narrow, "GET", `/v1/trace/${pathOf(source)}`);
    const refused = body.object.dependents.filter(({ reason }) => reason === "ForeignBinding");
    assert.deepEqual(refused.map(({ namespace }) => namespace), [a, b]);
  });
  for (const namespace of [a, b]) await holds(role(namespace, prefix), []);
  for (const { user, subject } of tenants) assert.ok(!await isAllowed(admin, user, QUOTAS[0], subject.namespace));
  await expect.absent(role(outside, prefix), binding(outside, prefix), account(outside, prefix));
  assert.equal(proxy.requests.filter(isWrite(d, /./)).length, 2);
  assert.ok(proxy.requests.filter(isWrite(b, /./)).length <= 2, "A Blocked Role is written again and again");
});
