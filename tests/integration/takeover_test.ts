import assert from "node:assert/strict";
import { certificate, installCertificates, issue, keyPair } from "../support/cert_manager.ts";
import {
  configMap,
  eventually,
  native,
  reflector,
  reloader,
  replicator,
  rule,
  secret,
  serviceAccount,
  startOperator,
  test,
  useCluster,
  useProxy,
} from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { deployment, Fleet, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);

const ONE = { password: "first-value" };
const TWO = { password: "second-value" };
const STALE = { password: "stale-value" };
const AUTO = reloader({ auto: "true" });

/** Flags under which keywake watches the whole cluster, but leaves other tests' leftovers alone. */
const within = (prefix) => ({
  "kubeconfig": proxy.kubeconfig,
  "exclude-namespaces": `*, !${prefix}-*, !default, !keywake-system`,
  "restart-debounce": "0s",
  "delete-grace": "0s",
});

const place = ({ kind, metadata: { namespace, name } }) => `${kind} ${namespace}/${name}`;
const isWork = ({ write, resource, query }) => write && !query.dryRun && !/events|leases|namespaces/.test(resource);

/** What each old tool leaves for a source in a: the copy that it pushed to b, and the object that pulls in c. */
const OLD_TOOLS = {
  Reflector({ a, b, c }, version) {
    const written = { "reflected-version": version, "reflected-at": "2025-03-04T05:06:07.1234567+00:00" };
    return {
      source: reflector({
        "reflection-allowed": "true",
        "reflection-allowed-namespaces": `${b},${c}`,
        "reflection-auto-enabled": "true",
        "reflection-auto-namespaces": b,
      }),
      pushed: reflector({ ...written, "reflects": `${a}/db`, "auto-reflects": "True" }),
      pulling: reflector({ ...written, "reflects": `${a}/db` }),
    };
  },
  replicator({ a, b, c }, version) {
    const written = {
      "replicated-from-version": version,
      "replicated-keys": "password",
      "replicated-at": "2025-03-04T05:06:07Z",
    };
    return {
      source: replicator({ "replicate-to": b, "replication-allowed": "true", "replication-allowed-namespaces": c }),
      pushed: replicator(written),
      pulling: replicator({ ...written, "replicate-from": `${a}/db` }),
    };
  },
};

async function leftBy(tool, make, names, copied = ONE) {
  const { a, b, c } = names;
  const source = await admin.create(make(a, "db", ONE, { annotations: OLD_TOOLS[tool](names).source }));
  const { pushed, pulling } = OLD_TOOLS[tool](names, source.metadata.resourceVersion);
  const copies = [make(b, "db", copied, { annotations: pushed }), make(c, "mine", copied, { annotations: pulling })];
  return { source, copies: await admin.createAll(copies) };
}

/** Consumers as Reloader leaves them: never reloaded, or stamped by either of its strategies. */
function consumersOf(data, suffix = "") {
  const { namespace, name } = data.metadata;
  const hash = "f83e99e324ba68ccc373a58ef1eb42f8ab88646a";
  const type = data.kind.toUpperCase();
  const variable = (_pod, container) =>
    container.env = [{ name: `STAKATER_${name.toUpperCase()}_${type}`, value: hash }];
  const onTemplate = reloader({ "last-reloaded-from": JSON.stringify({ type, name, namespace, hash }) });
  const listing = { [`${data.kind.toLowerCase()}.reloader.stakater.com/reload`]: name };
  return [
    deployment(namespace, `unstamped${suffix}`, reads.all(data), AUTO),
    deployment(namespace, `variable${suffix}`, [reads.volume(data), variable], AUTO),
    deployment(namespace, `annotated${suffix}`, reads.key(data, "password"), listing, { onTemplate }),
  ];
}

for (const tool of Object.keys(OLD_TOOLS)) {
  test(`taking over from ${tool} and Reloader moves no UID, value or pod, and the next rotation flows`, async () => {
    const names = await admin.namespaces("a", "b", "c");
    const left = [await leftBy(tool, secret, names), await leftBy(tool, configMap, names)];
    const [sources, copies] = [left.map(({ source }) => source), left.flatMap(({ copies }) => copies)];
    const workloads = await admin.createAll(copies.flatMap((copy, at) => consumersOf(copy, `-${at}`)));

    const requests = proxy.record();
    await using operator = await startOperator(cluster, within(names.prefix));
    const fleet = new Fleet(admin, operator, workloads);
    await operator.settled();
    await fleet.expectRollouts({});
    await expect.untouched(...sources);
    for (const copy of copies) {
      const { metadata, data } = await admin.get(copy);
      assert.deepEqual([metadata.uid, data], [copy.metadata.uid, ONE]);
    }
    const writes = requests(isWork).filter(({ namespace }) => namespace !== "keywake-system");
    assert.equal(writes.length, copies.length + workloads.length);
    for (const { verb, body } of writes) {
      assert.deepEqual([verb, Object.keys(JSON.parse(body))], ["patch", ["metadata"]]);
    }

    for (const source of sources) await admin.patch(source, { data: TWO });
    for (const copy of copies) assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
    await fleet.expectRollouts(fleet.each(1));
  });

  test(`a copy that ${tool} left stale is repaired after the baselines, so its consumers restart once`, async () => {
    const names = await admin.namespaces("a", "b", "c");
    const { source, copies } = await leftBy(tool, secret, names, STALE);
    const stale = copies.flatMap((copy, at) => consumersOf(copy, `-${at}`));
    const workloads = await admin.createAll([...stale, ...consumersOf(source)]);

    // Given the time, a mirror controller that did not wait would be done before the first baseline.
    proxy.delay({ resource: "deployments", verb: /list|patch/ }, 300);
    await using operator = await startOperator(cluster, { ...within(names.prefix), concurrency: 2 });
    for (const copy of copies) await expect.data(copy, ONE);
    await new Fleet(admin, operator, workloads).expectRollouts(
      Object.fromEntries(stale.map(({ metadata }) => [metadata.name, 1])),
    );
  });
}

test("plan writes nothing, shows no value, and predicts exactly the writes that run then makes", async () => {
  const names = await admin.namespaces("a", "b", "c", "d");
  const { prefix, a, b, c, d } = names;
  const reflected = await leftBy("Reflector", secret, names, STALE);
  const replicated = await leftBy("replicator", configMap, names);
  const { pushed } = OLD_TOOLS.Reflector(names, "1");
  await installCertificates(admin);
  await issue(admin, await admin.create(certificate(a, "web", native({ "mirror-to": d }))), keyPair(1));
  await admin.createAll([
    secret(d, "db", STALE, { annotations: pushed }),
    secret(d, "orphan", STALE, { annotations: { ...pushed, ...reflector({ reflects: `${a}/orphan` }) } }),
    secret(a, "typed", ONE, { annotations: OLD_TOOLS.Reflector(names).source, type: "example.com/login" }),
    secret(b, "typed", ONE, { annotations: { ...pushed, ...reflector({ reflects: `${a}/typed` }) } }),
    secret(a, "new", TWO, { annotations: replicator({ "replicate-to": `${b},${c}` }) }),
    secret(c, "new", STALE),
    deployment(b, "stale", reads.all(reflected.copies[0]), AUTO),
    deployment(b, "right", reads.all(replicated.copies[0]), AUTO),
    deployment(c, "paused", reads.all(reflected.copies[1]), {
      ...AUTO,
      "deployment.reloader.stakater.com/pause-period": "2s",
    }),
  ]);
  await admin.delete(secret("keywake-system", "keywake-hmac-key"));

  const planning = proxy.record();
  const [text, json] = await Promise.all([runPlan(within(prefix)), runPlan({ ...within(prefix), output: "json" })]);
  assert.deepEqual([text.code, text.stderr, json.code, json.stderr], [2, "", 2, ""]);
  assert.deepEqual(planning({ write: true }), []);
  for (const value of [ONE, TWO, STALE, keyPair(1)].flatMap(Object.values)) {
    for (const form of [value, btoa(value)]) assert.ok(!(text.stdout + json.stdout).includes(form), form);
  }
  assert.ok(text.stdout.includes(`+ Secret ${b}/new: from Secret ${a}/new; sets password`), text.stdout);
  assert.match(text.stdout, new RegExp(`Clashes \\(1\\)\n  ! Secret ${c}/new exists.*${a}/new`));

  const planned = JSON.parse(json.stdout).changes;
  assert.deepEqual(
    planned.map(({ action, kind, namespace, name }) => `${action} ${kind} ${namespace}/${name}`).sort(),
    [
      `adopt ConfigMap ${b}/db`,
      `adopt Secret ${b}/db`,
      "create Secret keywake-system/keywake-hmac-key",
      `create Secret ${b}/new`,
      `create Secret ${d}/web-tls`,
      `delete Secret ${d}/db`,
      `delete Secret ${d}/orphan`,
      `record Deployment ${b}/right`,
      `record Deployment ${b}/stale`,
      `record Deployment ${c}/paused`,
      `replace Secret ${b}/typed`,
      `restart Deployment ${b}/stale`,
      `restart Deployment ${c}/paused`,
      `update ConfigMap ${c}/mine`,
      `update Secret ${a}/web-tls`,
      `update Secret ${c}/mine`,
    ],
  );

  const verbs = { create: ["create"], delete: ["delete"], replace: ["delete", "create"], restart: ["restart"] };
  const predicted = planned.flatMap(({ action, kind, namespace, name }) =>
    (verbs[action] ?? ["patch"]).map((verb) => `${verb} ${kind.toLowerCase()}s ${namespace}/${name}`)
  ).sort();
  const running = proxy.record();
  const made = () =>
    running(isWork).filter(({ body }) => !body.includes("keywake.dev/rotation")).map(
      ({ verb, resource, namespace, name, body }) => {
        const { metadata, spec } = JSON.parse(body);
        return `${spec?.template ? "restart" : verb} ${resource} ${namespace}/${name ?? metadata.name}`;
      },
    ).sort();
  await using operator = await startOperator(cluster, within(prefix));
  await eventually(() => assert.deepEqual(made(), predicted), { timeout: 60_000 });
  await operator.settled();
  assert.deepEqual(made(), predicted);

  const again = await runPlan(within(prefix));
  assert.equal(again.code, 0);
  assert.match(again.stdout, /^Clashes \(1\)$[^]*^Nothing to do\.$/m);
});

test("plan lists every restart of a staged rotation, and none that is held", async () => {
  const names = await admin.namespaces("a", "b", "c");
  const staged = await leftBy("replicator", secret, names, STALE);
  const held = await leftBy("replicator", configMap, names, STALE);
  await admin.annotate(staged.source, native({ "rollout-batch": "1" }));
  await admin.annotate(held.source, native({ hold: "true" }));
  const consumers = await admin.createAll(consumersOf(staged.copies[0]));
  await admin.create(deployment(names.b, "held", reads.all(held.copies[0]), AUTO));

  const { changes, notes } = JSON.parse((await runPlan({ ...within(names.prefix), output: "json" })).stdout);
  assert.deepEqual(
    changes.filter(({ action }) => action === "restart").map(({ name }) => name),
    consumers.map(({ metadata }) => metadata.name).sort(),
  );
  assert.deepEqual(notes.map(({ name, reason }) => [name, reason]), [["held", "Held"]]);
});

test("plan names what is invalid, unsupported or different, and exits 0 if it would write nothing", async () => {
  const { prefix, a, b, c } = await admin.namespaces("a", "b", "c");
  await installCertificates(admin);
  const asking = (kind, fields = {}) => ({
    kind,
    metadata: { namespace: a, name: "shared", annotations: replicator({ "replicate-to": b }) },
    ...fields,
  });
  const { source, pushed } = OLD_TOOLS.Reflector({ a, b, c }, "1");
  const expected = [
    [
      "InvalidAnnotation",
      secret(a, "db", ONE, { annotations: { ...source, ...reflector({ "reflection-auto-namespaces": "*-db" }) } }),
    ],
    ["InvalidAnnotation", deployment(a, "typo", [], native({ restrat: "true" }))],
    ["BehavesDifferently", secret(a, "branches", ONE, { annotations: replicator({ "replicate-to": "x|y" }) })],
    ["IgnoredAnnotation", secret(a, "appliance", ONE, { annotations: reflector({ "reflection-forti-enabled": "1" }) })],
    ["IgnoredAnnotation", certificate(a, "old", reflector({ "secret-reflection-allowed": "true" }))],
    ["PullNotAllowed", configMap(b, "reader", ONE, { annotations: replicator({ "replicate-from": `${a}/open` }) })],
    ["UnknownSource", secret(b, "orphan", ONE, { annotations: OLD_TOOLS.replicator({}, "1").pushed })],
    ["Unsupported", { kind: "Role", metadata: { namespace: a, name: "reflected", annotations: source } }],
    ["FlagNeeded", asking("Role")],
    ["FlagNeeded", asking("RoleBinding", { roleRef: { kind: "Role", name: "shared" } })],
    ["FlagNeeded", asking("ServiceAccount")],
  ];
  await admin.createAll([
    configMap(a, "open", ONE),
    secret(b, "db", STALE, { annotations: pushed }),
    ...expected.map(([, object]) => object),
  ]);

  const { code, stdout } = await runPlan({ ...within(prefix), output: "json" });
  const { changes, notes } = JSON.parse(stdout);
  assert.deepEqual([code, changes], [0, []]);
  assert.deepEqual(
    notes.map(({ reason, kind, ...metadata }) => `${reason} ${place({ kind, metadata })}`).sort(),
    expected.map(([reason, object]) => `${reason} ${place(object)}`).sort(),
  );
});

test("plan exits 1 and says so when it may not read Secrets, and only reading is enough", async () => {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": b }) }));
  await admin.create(secret(b, "orphan", ONE, {
    annotations: reflector({ "reflects": `${a}/orphan`, "auto-reflects": "True" }),
  }));
  const planAs = async (...clusterRules) => {
    const { kubeconfig } = await serviceAccount(cluster, { clusterRules });
    return await runPlan({ ...within(prefix), kubeconfig, controllers: "mirror" });
  };
  const rest = rule("get list", "configmaps namespaces");
  const [none, namesOnly, unlisted, unconfirmed, reader] = await Promise.all([
    planAs(rest),
    planAs(rule("list", "secrets"), rest),
    planAs(rule("get", "secrets"), rest),
    planAs(rule("get list", "secrets configmaps"), rule("list", "namespaces")),
    planAs(rule("get list", "secrets"), rest),
  ]);
  for (const { code, stdout, stderr } of [none, namesOnly, unlisted]) {
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /^keywake: .*needs to read secrets.*you may not.*\n$/i);
    assert.doesNotMatch(stderr, /curl/);
  }
  assert.deepEqual([unconfirmed.code, unconfirmed.stdout], [1, ""]);
  assert.match(unconfirmed.stderr, /^keywake: .*cannot get resource "namespaces".*\n$/);
  assert.equal(reader.code, 2, reader.stderr);
  assert.match(reader.stdout, /may not list roles/);
});
