import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import { configMap, eventually, native, secret, startProxy, test, useCluster, useOperator } from "../support/mod.ts";
import { cronJob, deployment, Fleet, job, reads, rolloutsOf } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const AUTO = { "reloader.stakater.com/auto": "true" };
const SEARCH = { "reloader.stakater.com/search": "true" };
const MATCH = { "reloader.stakater.com/match": "true" };
const PAUSE_PERIOD = "deployment.reloader.stakater.com/pause-period";
const reload = (list) => ({ "secret.reloader.stakater.com/reload": list });

const given = (...workloads) => Fleet.create(admin, operator, workloads);
const set = (source, password) => admin.patch(source, { data: { password } });

async function withSecret(annotations?) {
  const { a } = await admin.namespaces("a");
  return { a, db: await admin.create(secret(a, "db", { password: "one", user: "app" }, { annotations })) };
}

async function restartWith(flags) {
  await operator.kill();
  await operator.start(flags);
}

test("Reloader's decision rules hold for a Secret and a ConfigMap of one name", async () => {
  const { a, db } = await withSecret();
  const app = await admin.create(configMap(a, "db", { password: "one" }));
  const both = [reads.all(db), reads.all(app)];
  const off = { "reloader.stakater.com/auto": "false" };
  // What follows which: the Secret, the ConfigMap, both or neither.
  const cases = {
    "auto": ["sc", both, AUTO],
    "go-bool": ["sc", both, { "reloader.stakater.com/auto": "1" }],
    "auto-unread": ["", [], AUTO],
    "auto-other-key": ["", reads.key(db, "user"), AUTO],
    "unmounted": ["", reads.volume(db, { mounted: false }), AUTO],
    "second-volume": ["s", [reads.volume(db, { mounted: false }), reads.volume(db)], AUTO],
    "secret-auto": ["s", both, { "secret.reloader.stakater.com/auto": "true" }],
    "configmap-auto": ["c", both, { ...off, "configmap.reloader.stakater.com/auto": "true" }],
    "list": ["s", [], { ...off, ...reload("other, db") }],
    "pattern": ["c", [], { "configmap.reloader.stakater.com/reload": "d.*" }],
    "star": ["s", [], reload("*")],
    "anchored": ["", [], reload("d")],
    "bad-entry": ["s", [], reload("(, db")],
    "excluded": ["c", both, { ...AUTO, ...reload("db"), "secrets.exclude.reloader.stakater.com/reload": "x, db" }],
    "literal-exclude": ["sc", both, { ...AUTO, "configmaps.exclude.reloader.stakater.com/reload": "d.*" }],
    "search-unmatched": ["", both, SEARCH],
    "template": ["sc", both, {}, AUTO],
    "never-merged": ["", both, off, AUTO],
    "chosen-per-kind": ["c", both, reload("other"), AUTO],
    "native-veto": ["", both, { ...AUTO, ...reload("db"), ...native({ restart: "false" }) }],
  };
  const fleet = await given(
    ...Object.entries(cases).map(([name, [, uses, annotations, onTemplate]]) =>
      deployment(a, name, uses, annotations, { onTemplate })
    ),
  );
  const wanted = {};
  for (const [letter, source] of [["s", db], ["c", app]]) {
    await set(source, "two");
    for (const [name, [follows]] of Object.entries(cases)) {
      if (follows.includes(letter)) wanted[name] = (wanted[name] ?? 0) + 1;
    }
    await fleet.expectRollouts(wanted);
  }
});

test("ignore silences an object, and neither its removal nor a first creation restarts", async () => {
  const { a, db } = await withSecret({ "reloader.stakater.com/ignore": "true" });
  const late = secret(a, "late", { password: "one" });
  const fleet = await given(
    deployment(a, "auto", [reads.all(db), reads.all(late, { optional: true })], AUTO),
    deployment(a, "list", [], reload("db, late")),
  );
  await set(db, "two");
  await admin.create(late);
  await operator.settled();
  await admin.annotate(db, { "reloader.stakater.com/ignore": null });
  await operator.settled();
  await fleet.expectRollouts({});
  await set(late, "two");
  await fleet.expectRollouts(fleet.each(1));
});

test("search follows a copy that was given its source's match annotation", async () => {
  const { b } = await admin.namespaces("b");
  const { db } = await withSecret({
    ...MATCH,
    ...native({ "mirror-to": b, "mirror-annotations": Object.keys(MATCH)[0] }),
  });
  await expect.data(secret(b, "db"), db.data);
  const fleet = await given(deployment(b, "web", reads.all(db), SEARCH), deployment(b, "unread", [], SEARCH));
  await set(db, "two");
  await fleet.expectRollouts({ web: 1 });
});

test("a restart leaves Reloader's stamps alone", async () => {
  const { a, db } = await withSecret();
  const stamp = (_pod, container) => container.env = [{ name: "STAKATER_DB_SECRET", value: "0".repeat(40) }];
  const onTemplate = { "reloader.stakater.com/last-reloaded-from": "{}" };
  const fleet = await given(deployment(a, "web", [reads.all(db), stamp], AUTO, { onTemplate }));
  await set(db, "two");
  await fleet.expectRollouts({ web: 1 });
  const { template } = (await admin.get(fleet.named("web"))).spec;
  delete template.metadata.annotations["keywake.dev/restarted-at"];
  assert.deepEqual(template, fleet.named("web").spec.template);
});

test("pause-period delays one restart across a kill, and spec.paused is never written", async () => {
  differs("Reloader", "`pause-period`");
  const { a, db } = await withSecret();
  const fleet = await given(
    deployment(a, "delayed", reads.all(db), { ...AUTO, [PAUSE_PERIOD]: "4s" }),
    deployment(a, "by-user", reads.all(db), { ...AUTO, [PAUSE_PERIOD]: "1s" }, { paused: true }),
    deployment(a, "not-opted-in", reads.all(db), { [PAUSE_PERIOD]: "1s" }),
  );
  const changedAt = Date.now();
  await set(db, "two");
  await set(db, "three");
  await operator.settled();
  await restartWith({});
  await fleet.expectRollouts({ "delayed": 1, "by-user": 1 });
  const [{ spec }] = await rolloutsOf(admin, fleet.named("delayed"));
  assert.ok(Date.parse(spec.template.metadata.annotations["keywake.dev/restarted-at"]) >= changedAt + 3000);
  assert.ok((await admin.history(fleet.named("delayed"))).every(({ spec }) => !spec.paused));
  assert.ok((await admin.history(fleet.named("by-user"))).every(({ spec }) => spec.paused));
});

test("a pause that Reloader began is finished", async () => {
  const { a, db } = await withSecret();
  const PAUSED_AT = "deployment.reloader.stakater.com/paused-at";
  const pausedFor = (name, period) =>
    deployment(a, name, reads.all(db), { ...AUTO, [PAUSE_PERIOD]: period, [PAUSED_AT]: new Date().toISOString() }, {
      paused: true,
    });
  const fleet = await given(pausedFor("short", "1s"), pausedFor("long", "1h"));
  await eventually(async () => {
    const { metadata, spec } = await admin.get(fleet.named("short"));
    assert.deepEqual([spec.paused, metadata.annotations[PAUSED_AT]], [undefined, undefined]);
  });
  assert.ok((await admin.get(fleet.named("long"))).spec.paused);
  await fleet.expectRollouts({});
});

test("a bad pause-period is a Warning, and holds up no other workload", async () => {
  differs("Reloader", "`pause-period` is not a duration");
  const { a, db } = await withSecret();
  const fleet = await given(
    deployment(a, "bad", reads.all(db), { ...AUTO, [PAUSE_PERIOD]: "soon" }),
    deployment(a, "good", reads.all(db), AUTO),
  );
  await set(db, "two");
  await expect.warning(fleet.named("bad"), "pause-period", '"soon"');
  await eventually(async () => (await fleet.order()).includes("good"));
  await admin.annotate(fleet.named("bad"), { [PAUSE_PERIOD]: null });
  await fleet.expectRollouts(fleet.each(1));
});

test("a Job gets a Warning and stays, and no CronJob runs without --trigger-cronjobs", async () => {
  differs("Reloader", "A CronJob opts in");
  const { a, db } = await withSecret();
  const fleet = await given(job(a, "migrate", reads.all(db), AUTO), cronJob(a, "report", reads.all(db), AUTO));
  await set(db, "two");
  await expect.warning(fleet.named("migrate"), /Job/);
  await expect.event(fleet.named("report"), "--trigger-cronjobs");
  await fleet.expectRollouts({});
  const jobs = await admin.list("Job", { namespace: a });
  assert.deepEqual(jobs.map(({ metadata }) => metadata.uid), [fleet.named("migrate").metadata.uid]);
});

test("with --trigger-cronjobs, only a CronJob that asks for it starts one Job per change", async () => {
  const { a, db } = await withSecret();
  const flags = { "trigger-cronjobs": true, "restart-all": true };
  await restartWith(flags);
  const silent = await admin.create(job(a, "silent", reads.all(db), {}));
  const longest = "n".repeat(52);
  await given(
    cronJob(a, "unannotated", reads.all(db), {}),
    cronJob(a, "hook", reads.all(db), AUTO, { suspend: true }),
    cronJob(a, longest, reads.all(db)),
  );
  const expectJobs = async (count) => {
    const check = async () => {
      const jobs = await admin.list("Job", { namespace: a });
      const owners = jobs.flatMap(({ metadata }) => metadata.ownerReferences ?? []).map(({ name }) => name);
      assert.deepEqual(owners.sort(), [...Array(count).fill("hook"), ...Array(count).fill(longest)]);
      return jobs;
    };
    await eventually(check);
    await operator.settled();
    return check();
  };
  await expectJobs(0);
  await set(db, "two");
  const [started] = await expectJobs(1);
  assert.equal(started.metadata.annotations["cronjob.kubernetes.io/instantiate"], "manual");
  assert.deepEqual(started.spec.template.spec.containers[0].envFrom, [{ secretRef: { name: "db" } }]);

  // A kill between creating the Job and moving the baseline must not give a second Job.
  await using proxy = await startProxy(cluster);
  await restartWith({ ...flags, kubeconfig: proxy.kubeconfig });
  const refused = proxy.fail({ verb: "patch", resource: "cronjobs" }, 503);
  await set(db, "one");
  await eventually(() => refused.hits >= 2);
  await restartWith(flags);
  await expectJobs(2);
  await set(db, "two");
  await expectJobs(3);
  await expect.untouched(silent);
  await operator.kill();
});

test("without reloader in --compat its annotations do nothing", async () => {
  const { a, db } = await withSecret();
  await restartWith({ compat: "reflector,replicator" });
  const fleet = await given(deployment(a, "foreign", reads.all(db), AUTO), deployment(a, "own", reads.all(db)));
  await set(db, "two");
  await fleet.expectRollouts({ own: 1 });
  await expect.untouched(fleet.named("foreign"));
  await operator.kill();
});
