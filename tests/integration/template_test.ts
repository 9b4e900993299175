import assert from "node:assert/strict";
import { useCrds } from "../support/crds.ts";
import { configMap, eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { brief, call, healthyFleet, pathOf, waitFor, withCopies } from "../support/rotation.ts";
import { expectReason, secretTemplate, urlTemplate } from "../support/templates.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "SecretTemplate");
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const DB = { username: "app", password: "s3cr3t/p@ss" };

async function withInputs() {
  const { a, b } = await admin.namespaces("a", "b");
  const db = await admin.create(secret(a, "db", DB));
  const settings = await admin.create(configMap(a, "settings", { host: "pg" }));
  const inputs = { db: { secret: "db" }, app: { configMap: "settings" } };
  return { a, b, db, settings, inputs, url: secret(a, "url") };
}

test("a target follows its inputs and its spec, is repaired, and goes with its template", async () => {
  const { a, b, db, settings, inputs, url } = await withInputs();
  const data = { URL: "postgres://{{ db.username | url }}:{{ db.password | url }}@{{ app.host }}" };
  const target = { labels: { team: "shop" }, annotations: native({ "mirror-to": b }) };
  const template = await admin.create(secretTemplate(a, "url", { inputs, data, target }));
  await expect.data(secret(b, "url"), { URL: "postgres://app:s3cr3t%2Fp%40ss@pg" });
  assert.equal((await expectReason(admin, template, "Rendered")).target, "Secret/url");

  await admin.patch(db, { data: { password: "{{ app.host }}" } });
  await admin.patch(settings, { data: { host: "other" } });
  const rendered = { URL: "postgres://app:%7B%7B%20app.host%20%7D%7D@other" };
  await expect.data(url, rendered);
  await admin.patch(url, { data: { URL: "edited", more: "x" }, metadata: { labels: { mine: "yes" } } });
  await expect.data(url, rendered);
  await admin.patch(template, { spec: { copy: ["db"], target: { labels: null } } });
  const copied = await expect.data(url, { ...rendered, username: "app", password: "{{ app.host }}" });
  assert.deepEqual(copied.metadata.labels, { mine: "yes" });
  await operator.settled();
  await operator.trigger();
  await operator.settled();
  await expect.untouched(copied);

  await admin.delete(url);
  await expect.data(url, copied.data);
  await admin.patch(template, { spec: { target: { name: "renamed", type: "kubernetes.io/basic-auth" } } });
  assert.equal((await expect.data(secret(a, "renamed"), copied.data)).type, "kubernetes.io/basic-auth");
  await expect.gone(url);
  await admin.delete(template);
  await expect.gone(secret(a, "renamed"));
});

test("a missing input or key and a bad template keep the last good target, fail a wait, and quote no value", async () => {
  const { a, db, settings, inputs, url } = await withInputs();
  const template = await admin.create(
    secretTemplate(a, "url", { inputs, data: { URL: "{{ app.host }}\n{{ db.password }}" } }),
  );
  const good = await expect.data(url, { URL: `pg\n${DB.password}` });
  const expectFault = async (reason, pattern, code = 409) => {
    assert.match((await expectReason(admin, template, reason)).message, pattern);
    await expect.warning(template, reason);
    const { status, body } = await waitFor(operator, db, `wait=${code === 409 ? 30 : 1}s`);
    assert.deepEqual([status, body.outstanding.some(({ name, kind }) => name === "url" && kind === "Secret")], [
      code,
      true,
    ]);
    await expect.untouched(good);
  };

  await admin.patch(db, { data: { password: null } });
  await expectFault(
    "InputKeyMissing",
    /spec.data\["URL"\], line 2, column 4: .* has no key "password".*last good target stays/,
  );
  await admin.delete(settings);
  await admin.patch(db, { data: { password: "s3cr3t-two" } });
  await expectFault("InputMissing", /ConfigMap .*settings, does not exist/, 504);
  await admin.create(configMap(a, "unrelated"));
  await admin.patch(template, { spec: { inputs: { app: null }, data: { URL: "{{ db[db.password] }}" } } });
  await expectFault("InvalidTemplate", /line 1, column 4: it reads a key that is not there/);
  // The target still holds what it got from db, though the spec no longer says so.
  await admin.patch(template, { spec: { inputs: { db: null, "9": { secret: "other" } } } });
  await expectFault("InvalidSpec", /a template cannot say "9"/);
  assert.doesNotMatch(
    JSON.stringify([operator.logs, await admin.events(template), await admin.get(template)]),
    /s3cr3t/,
  );
});

test("a name clash is left alone, and cycles are reported though no target was ever made", async () => {
  const { a, b, db } = await withInputs();
  const copying = (namespace, name, from, target?) =>
    admin.create(secretTemplate(namespace, name, { inputs: { in: { secret: from } }, copy: ["in"], target }));
  const mine = await admin.create(secret(a, "mine", { key: "value" }));
  const clashing = await copying(a, "mine", "db");
  await expectReason(admin, clashing, "NameClash");
  assert.match((await expectReason(admin, await copying(a, "db", "db"), "Cycle")).message, /set target.name/);
  const pair = [await copying(a, "one", "two"), await copying(a, "two", "one")];
  const across = [
    await copying(a, "there", "back", { annotations: native({ "mirror-to": b }) }),
    await copying(b, "back", "there", { annotations: native({ "mirror-to": a }) }),
  ];
  for (const template of pair) await expectReason(admin, template, "Cycle");
  await admin.patch(across[0], { spec: { inputs: { in: { secret: "db" } } } });
  await expect.data(secret(a, "back"), DB);
  await admin.patch(across[0], { spec: { inputs: { in: { secret: "back" } } } });
  await expectReason(admin, across[0], "Cycle");
  await admin.delete(clashing);
  await operator.settled();
  await expect.untouched(mine, db);
});

test("a Secret's key goes into a ConfigMap only by name, and a token is never read or made", async () => {
  const { a, inputs } = await withInputs();
  const spec = { inputs, copy: ["app"], data: { user: "{{ db.username }}" }, target: { kind: "configmap" } };
  const template = await admin.create(secretTemplate(a, "public", spec));
  assert.match((await expectReason(admin, template, "KeyNotRevealed")).message, /spec.inputs.db.reveal/);
  await expect.absent(configMap(a, "public"));
  await admin.patch(template, { spec: { inputs: { db: { reveal: ["username"] } }, data: { all: "{{ db | json }}" } } });
  await expect.data(configMap(a, "public"), { host: "pg", user: "app", all: '{"username":"app"}' });

  const type = "kubernetes.io/service-account-token";
  await expectReason(admin, await admin.create(urlTemplate(a, { target: { type } })), "InvalidSpec");
  await admin.create(secret(a, "release", { key: "s3cr3t" }, { type: "helm.sh/release.v1" }));
  const reading = secretTemplate(a, "chart", { inputs: { in: { secret: "release" } }, copy: ["in"] });
  await expectReason(admin, await admin.create(reading), "InputNotAllowed");
});

test("a target that was orphaned stays, and no longer counts as following", async () => {
  const { a, db, url } = await withInputs();
  const template = await admin.create(urlTemplate(a));
  await expectReason(admin, template, "Rendered");
  await operator.kill();
  await admin.patch(url, { metadata: { ownerReferences: null } });
  await admin.delete(template);
  await operator.start();
  await eventually(async () => assert.equal((await admin.get(url)).metadata.annotations, undefined));
  assert.equal((await waitFor(operator, db)).body.counts.Current, 1);
});

/** `db` in `a` has copies in `b` and `c`, where a template makes `url` of it and of `settings`. */
async function withTemplates(annotations = {}) {
  const world = await withCopies(cluster, { "rollout-soak": "0s", ...annotations });
  const { b, c } = world;
  const settings = [];
  for (const namespace of [b, c]) {
    settings.push(await admin.create(configMap(namespace, "settings", { host: "pg" })));
    const more = {
      inputs: { app: { configMap: "settings" } },
      data: { URL: "{{ db.password }}@db", HOST: "{{ app.host }}" },
    };
    await expectReason(admin, await admin.create(urlTemplate(namespace, more)), "Rendered");
  }
  const url = reads.key(secret("", "url"), "URL");
  const host = reads.key(secret("", "url"), "HOST");
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(b, "first", url),
    deployment(c, "second", url),
    deployment(c, "host", host),
  );
  return { ...world, fleet, settings };
}

test("a trace, a plan and a wait pass through templates, and history names only the input that changed", async () => {
  const { a, b, db, rotate, fleet, settings } = await withTemplates();
  const { object } = (await call(operator, "GET", `/v1/trace/${pathOf(db)}`)).body;
  const path = (node) => [`${node.kind} ${node.name}`, ...node.dependents[0] ? path(node.dependents[0]) : []];
  assert.deepEqual(path(object), ["Secret db", "Secret db", "SecretTemplate url", "Secret url", "Deployment first"]);

  assert.equal((await waitFor(operator, await rotate("s3cr3t-two"), "wait=60s&strict=true")).status, 200);
  await fleet.expectRollouts({ first: 1, second: 1 });
  const outcomes = async (source) =>
    (await call(operator, "GET", `/v1/history/${pathOf(source)}`)).body.rotations.map(({ outcome }) => outcome);
  await eventually(async () => assert.deepEqual(await outcomes(db), ["Landed"]));
  assert.deepEqual(await outcomes(settings[0]), []);

  await operator.kill();
  await rotate("s3cr3t-three");
  const { stdout } = await runPlan({ kubeconfig: cluster.kubeconfig, output: "json" });
  const planned = JSON.parse(stdout).changes.filter(({ namespace, action }) =>
    [a, b].includes(namespace) && action !== "record"
  );
  assert.deepEqual(planned.map(({ action, name }) => `${action} ${name}`), [
    "restart first",
    "update db",
    "update url",
  ]);
  assert.doesNotMatch(stdout, /s3cr3t/);
});

test("an input's hold and batch govern the readers of what is made from it, and no others", async () => {
  const { db, rotate, fleet, settings } = await withTemplates({ "hold": "true", "rollout-batch": "1" });
  await rotate("wrong-s3cr3t");
  await admin.patch(settings[1], { data: { host: "other" } });
  await fleet.expectRollouts({ host: 1 });
  assert.deepEqual(brief((await waitFor(operator, db)).body.outstanding), [
    "first Blocked Held",
    "second Blocked Held",
  ]);

  await admin.annotate(db, native({ hold: null }));
  const { status, body } = await waitFor(operator, db);
  assert.deepEqual([status, brief(body.outstanding)], [409, [
    "first Blocked RolloutStalled",
    "second Blocked RolloutStopped",
  ]]);
  await fleet.expectRollouts({ host: 1, first: 1 });
  assert.equal((await waitFor(operator, await rotate("s3cr3t-two"))).status, 200);
  await fleet.expectRollouts({ host: 1, first: 2, second: 1 });
});

test("an edit of a target whose input is a copy that has yet to return restarts nothing, and does not land", async () => {
  const { b } = await withCopies(cluster, {});
  const [url, template] = [secret(b, "url"), await admin.create(urlTemplate(b))];
  await expectReason(admin, template, "Rendered");
  const data = await admin.data(url);
  const fleet = await healthyFleet(admin, operator, deployment(b, "web", reads.all(url)));
  const spec = { hard: { secrets: "0" } };
  const quota = await admin.create({ kind: "ResourceQuota", metadata: { namespace: b, name: "none" }, spec });
  await admin.untilQuotaRefuses(secret(b, "probe"));
  await admin.delete(secret(b, "db"));
  await expectReason(admin, template, "InputMissing");

  await admin.patch(url, { data: { URL: "edited" } });
  const { status, body } = await waitFor(operator, url, "wait=2s");
  assert.notEqual(status, 200);
  assert.ok(brief(body.outstanding).includes("url Pending InputMissing"));
  await admin.delete(quota);
  await expect.data(url, data, { timeout: 60_000 });
  assert.equal((await waitFor(operator, url)).status, 200);
  await fleet.expectRollouts({});
});
