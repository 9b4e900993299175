import assert from "node:assert/strict";
import { account, binding, namespaceAdmin, role } from "../../support/access.ts";
import { differs } from "../../support/differences.ts";
import { eventually, isAllowed, native, ref, replicator, rule, startOperator, test } from "../../support/mod.ts";
import { startProxy } from "../../support/proxy.ts";
import { call, pathOf, waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import {
  admin,
  cluster,
  expect,
  forged,
  holds,
  INFRA,
  install,
  LOCAL,
  MORE,
  operator,
  OWN,
  PODS,
  QUOTAS,
  REPLICATED,
  set,
  setRules,
  stands,
  to,
  VALUES,
} from "./scene.ts";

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
