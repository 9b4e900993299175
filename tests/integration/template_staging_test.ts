import assert from "node:assert/strict";
import { useCrds } from "../support/crds.ts";
import { startKubelet } from "../support/kubelet.ts";
import { configMap, eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { call, healthyFleet, pathOf, waitFor } from "../support/rotation.ts";
import { inPlace, ONE } from "../support/staging.ts";
import { expectReason, urlTemplate } from "../support/templates.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "SecretTemplate");
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const STAGED = { "rollout-copies": "staged", "rollout-soak": "0s" };
const URL = reads.key(secret("", "url"), "URL");

/** Each gives the annotations of `db`, and the templates that make `url` in `a` and `b` of it. */
const SHAPES = {
  "a template beside each staged copy": ({ a, b }, policy, more) => [
    { ...policy, "mirror-to": `${a},${b}` },
    [urlTemplate(a, more), urlTemplate(b, more)],
  ],
  "the copies of a template that reads a staged source": ({ home, a, b }, policy, more) => [
    policy,
    [urlTemplate(home, { ...more, target: { annotations: native({ "mirror-to": `${a},${b}` }) } })],
  ],
  "a template that stages its own copies": ({ home, a, b }, policy, more) => [
    {},
    [urlTemplate(home, { ...more, target: { annotations: native({ ...policy, "mirror-to": `${a},${b}` }) } })],
  ],
};
const [BESIDE, BELOW] = Object.values(SHAPES);

async function withShape(shape, policy = {}, { more = {}, prepare = () => {} } = {}) {
  const { prefix: _, ...namespaces } = await admin.namespaces("home", "a", "b");
  const { home, a, b } = namespaces;
  const [annotations, templates] = shape(namespaces, { ...STAGED, ...policy }, more);
  const db = await admin.create(secret(home, "db", { password: ONE }, { annotations: native(annotations) }));
  const prepared = await prepare(namespaces);
  for (const template of await admin.createAll(templates)) await expectReason(admin, template, "Rendered");
  for (const namespace of [a, b]) await eventually(() => admin.get(secret(namespace, "url")));
  startKubelet(admin, [a, b]);
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(a, "canary", URL, inPlace(1)),
    deployment(b, "last", URL, inPlace(2)),
  );
  const urlIn = async (namespace) => (await admin.data(secret(namespace, "url")))?.URL;
  return {
    ...{ ...namespaces, db, fleet, templates, prepared },
    rotate: (password) => admin.patch(db, { data: { password } }),
    async expectUrls(...wanted) {
      const check = async () => assert.deepEqual(await Promise.all([a, b].map(urlIn)), wanted);
      await eventually(check);
      await operator.settled();
      await check();
    },
  };
}

const expectHistory = (source, ...outcomes) =>
  eventually(async () => {
    const { rotations } = (await call(operator, "GET", `/v1/history/${pathOf(source)}`)).body;
    assert.deepEqual(rotations.map(({ outcome }) => outcome), outcomes);
  });

for (const [what, shape] of Object.entries(SHAPES)) {
  test(`${what}: a wrong value stops at the canary, is rolled back, and the next lands in turn`, async () => {
    const { home, b, db, rotate, fleet, expectUrls } = await withShape(shape);
    const staged = shape === BESIDE || shape === BELOW ? db : secret(home, "url");
    assert.equal((await waitFor(operator, await rotate("wrong-s3cr3t"))).status, 409);
    await expectUrls("wrong-s3cr3t@db", `${ONE}@db`);
    await admin.delete(secret(b, "url"));
    await expectUrls("wrong-s3cr3t@db", `${ONE}@db`);
    await operator.kill();
    await operator.start();
    await expectUrls("wrong-s3cr3t@db", `${ONE}@db`);

    await admin.annotate(staged, native({ "on-failure": "rollback" }));
    await expectHistory(staged, "RolledBack");
    await expectUrls(`${ONE}@db`, `${ONE}@db`);
    assert.equal((await waitFor(operator, db)).status, 409);

    await rotate("s3cr3t-two");
    await eventually(async () => assert.equal((await waitFor(operator, db, "wait=60s&strict=true")).status, 200));
    await expectUrls("s3cr3t-two@db", "s3cr3t-two@db");
    assert.deepEqual(await fleet.order(), ["canary", "canary", "canary", "last"]);
    await expectHistory(db, "Landed", staged === db ? "RolledBack" : "Superseded");
  });
}

test("a new value that a template cannot render stops before any pod, and the source is what to steer", async () => {
  const { a, db, fleet, expectUrls } = await withShape(BESIDE);
  const { status, body } = await waitFor(
    operator,
    await admin.patch(db, { data: { password: null, pasword: "s3cr3t-two" } }),
  );
  assert.equal(status, 409);
  assert.match(
    body.outstanding.find(({ name }) => name === "canary").message,
    /template fails on the new value.*no key "password"/,
  );
  await expectUrls(`${ONE}@db`, `${ONE}@db`);
  await fleet.expectRollouts({});
  const refused = await call(operator, "POST", `/v1/rollout/${pathOf(secret(a, "url"))}/promote`);
  assert.match(refused.body.error, /is made from a staged source; name that/);
});

test("an unstaged input reaches a held copy at once, and brings no staged value along", async () => {
  const more = { inputs: { app: { configMap: "settings" } }, data: { URL: "{{ db.password }}@{{ app.host }}" } };
  const prepare = ({ home }) => admin.create(configMap(home, "settings", { host: "pg" }));
  const { db, rotate, prepared: settings, expectUrls } = await withShape(BELOW, {}, { more, prepare });
  assert.equal((await waitFor(operator, await rotate("wrong-s3cr3t"))).status, 409);
  await admin.patch(settings, { data: { host: "other" } });
  await expectUrls("wrong-s3cr3t@other", `${ONE}@other`);
  await rotate("s3cr3t-two");
  await eventually(async () => assert.equal((await waitFor(operator, db)).status, 200));
  await expectUrls("s3cr3t-two@other", "s3cr3t-two@other");
});

test("of two staged inputs, one is rolled back and the other keeps its value", async () => {
  const more = { inputs: { api: { secret: "api" } }, data: { URL: "{{ db.password }}@{{ api.token }}" } };
  const prepare = ({ home }) => admin.create(secret(home, "api", { token: "one" }, { annotations: native(STAGED) }));
  const { db, rotate, prepared: api, expectUrls } = await withShape(BELOW, { "on-failure": "rollback" }, {
    more,
    prepare,
  });
  await rotate("wrong-s3cr3t");
  await expectHistory(db, "RolledBack");
  await admin.patch(api, { data: { token: "two" } });
  await expectUrls(`${ONE}@two`, `${ONE}@two`);
  await expectHistory(api, "Landed");

  await Promise.all([rotate("s3cr3t-two"), admin.patch(api, { data: { token: "three" } })]);
  await expectUrls("s3cr3t-two@three", "s3cr3t-two@three");
  for (const source of [db, api]) assert.equal((await waitFor(operator, source, "wait=60s&strict=true")).status, 200);
});

test("one tenant's broken template keeps a value from landing, but not from the others", async () => {
  const { db, rotate, templates, expectUrls, fleet } = await withShape(BESIDE);
  await admin.patch(templates[0], { spec: { data: { URL: "{{ db.password" } } });
  await expectReason(admin, templates[0], "InvalidTemplate");
  await rotate("s3cr3t-two");
  await expectUrls(`${ONE}@db`, "s3cr3t-two@db");
  assert.equal((await waitFor(operator, db)).status, 409);
  await fleet.expectRollouts({ last: 1 });
  const [{ outcome }] = (await call(operator, "GET", `/v1/history/${pathOf(db)}`)).body.rotations;
  assert.notEqual(outcome, "Landed");

  await admin.patch(templates[0], { spec: { data: { URL: "{{ db.password }}@db" } } });
  await eventually(async () => assert.equal((await waitFor(operator, db)).status, 200));
  await expect.data(secret(templates[0].metadata.namespace, "url"), { URL: "s3cr3t-two@db" });
  await expectHistory(db, "Landed");
});
