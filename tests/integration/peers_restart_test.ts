// The situations that Reloader tests itself in, on each kind of workload. Its flags have a file of their own.
import assert from "node:assert/strict";
import { installStandIn } from "../support/crds.ts";
import { differs } from "../support/differences.ts";
import { configMap, eventually, reloader, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { inLockstep } from "../support/side_by_side.ts";
import {
  BASELINE,
  cronJob,
  daemonSet,
  deployment,
  deploymentConfig,
  Fleet,
  job,
  reads,
  rollout,
  rolloutsOf,
  statefulSet,
} from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const CUSTOM_KINDS = [rollout, deploymentConfig];
const KINDS = [deployment, daemonSet, statefulSet, ...CUSTOM_KINDS];
Deno.test.beforeAll(() => Promise.all(CUSTOM_KINDS.map((build) => installStandIn(admin, build))));
const operator = useOperator(cluster, { "restart-debounce": "0s", "trigger-cronjobs": true });

/** `operator.settled()` does not cover custom kinds. A baseline on a new object shows that their watches are current. */
async function settle() {
  for (const build of CUSTOM_KINDS) {
    const marker = await admin.create(build("default", admin.prefix(), reads.all(secret("default", "absent"))));
    await eventually(async () => assert.ok((await admin.get(marker)).metadata.annotations[BASELINE]));
  }
  await operator.settled();
}

const AUTO = reloader({ auto: "true" });
const SEARCH = reloader({ search: "true" });
const PAUSE_PERIOD = "deployment.reloader.stakater.com/pause-period";
const prefixOf = ({ kind }) => kind.toLowerCase();
const autoFor = (object) => ({ [`${prefixOf(object)}.reloader.stakater.com/auto`]: "true" });
const listing = (object, list = object.metadata.name) => ({
  [`${prefixOf(object)}.reloader.stakater.com/reload`]: list,
});
const excluding = (object) => ({ [`${prefixOf(object)}s.exclude.reloader.stakater.com/reload`]: object.metadata.name });

const inSidecar = (use) => (pod) => use(pod, pod.containers[1] ??= { name: "sidecar", image: "sidecar:1" });
const projectedTogether = (...objects) => (pod, container) => {
  for (const object of objects) reads.projected(object)(pod, {});
  pod.volumes = [{ name: "all", projected: { sources: pod.volumes.flatMap(({ projected }) => projected.sources) } }];
  container.volumeMounts = [{ name: "all", mountPath: "/all" }];
};

const edit = (object) => () => admin.patch(object, { data: { level: crypto.randomUUID() } });
const restarts = (change) => ({ change, count: 1 });
const ignores = (change) => ({ change, count: 0 });

/**
 * A row is made of `app` and `extra`, two objects of one kind, and `other`, of the other kind. Its workloads have the
 * annotations `on` and, in the pod template, `onTemplate`. They read what `uses` says, or else all of the three.
 * `marks` are annotations of `app`. After each of `steps`, every workload has restarted once more, or has not.
 */
const ROWS = {
  "no annotation, even if the object has match": ({ app }) => ({
    marks: reloader({ match: "true" }),
    steps: [ignores(edit(app))],
  }),
  "auto: false": ({ app }) => ({ on: reloader({ auto: "false" }), steps: [ignores(edit(app))] }),
  "auto, with either kind": ({ app, other }) => ({ on: AUTO, steps: [restarts(edit(app)), restarts(edit(other))] }),
  "auto for one kind": ({ app, other }) => ({ on: autoFor(app), steps: [ignores(edit(other)), restarts(edit(app))] }),
  "a list, time after time": ({ app }) => ({ on: listing(app), steps: [restarts(edit(app)), restarts(edit(app))] }),
  "a list of two": ({ app, extra }) => ({
    on: listing(app, "app,extra"),
    steps: [restarts(edit(extra)), restarts(edit(app))],
  }),
  "a list for each kind": ({ app, other }) => ({
    on: { ...listing(app), ...listing(other) },
    steps: [restarts(edit(other)), restarts(edit(app))],
  }),
  "a pattern": ({ app, extra }) => ({ on: listing(app, "ap.*"), steps: [ignores(edit(extra)), restarts(edit(app))] }),
  "a pattern that does not parse": ({ app }) => ({
    on: listing(app, "app["),
    warns: "app[",
    steps: [ignores(edit(app))],
  }),
  "such a pattern beside a name": ({ app }) => ({
    on: listing(app, "x[,app"),
    warns: "x[",
    steps: [restarts(edit(app))],
  }),
  "auto, and a list of what is not read": ({ app, extra }) => ({
    on: { ...AUTO, ...listing(extra) },
    uses: reads.all(app),
    steps: [restarts(edit(app)), restarts(edit(extra))],
  }),
  "auto with an exclusion": ({ app, extra }) => ({
    on: { ...AUTO, ...excluding(extra) },
    steps: [ignores(edit(extra)), restarts(edit(app))],
  }),
  "a listed object that has ignore": ({ app }) => ({
    on: listing(app),
    marks: reloader({ ignore: "true" }),
    steps: [ignores(edit(app))],
  }),
  "search, with and without match": ({ app, extra }) => ({
    on: SEARCH,
    marks: reloader({ match: "true" }),
    steps: [ignores(edit(extra)), restarts(edit(app))],
  }),
  "changes of metadata alone": ({ app }) => ({
    on: listing(app),
    steps: [ignores(() => admin.label(app, { tier: "web" })), ignores(() => admin.annotate(app, { note: "x" }))],
  }),
  "an object that is emptied and filled": ({ app }) => ({
    on: AUTO,
    steps: [restarts(() => admin.patch(app, { data: null })), restarts(edit(app))],
  }),
  "a listed object that is created": ({ app }) => {
    const late = { ...app, metadata: { ...app.metadata, name: "late" } };
    return { on: listing(late), steps: [ignores(() => admin.create(late)), restarts(edit(late))] };
  },
  "a listed object that is deleted": ({ app }) => ({ on: listing(app), steps: [ignores(() => admin.delete(app))] }),
  "a key that is not read, under a list": ({ app }) => ({
    on: listing(app),
    uses: reads.key(app, "fixed"),
    steps: [restarts(edit(app))],
  }),
  "a key that is not read, under auto": ({ app }) => ({
    row: "A key changes that no pod reads",
    on: AUTO,
    uses: reads.key(app, "fixed"),
    steps: [ignores(edit(app))],
  }),

  "a list in the pod template": ({ app, other }) => ({
    onTemplate: listing(app),
    steps: [ignores(edit(other)), restarts(edit(app))],
  }),
  "auto in the pod template": ({ app }) => ({ onTemplate: AUTO, steps: [restarts(edit(app))] }),
  "search in the pod template": ({ app }) => ({
    onTemplate: SEARCH,
    marks: reloader({ match: "true" }),
    steps: [restarts(edit(app))],
  }),
  "a list in both places": ({ app }) => ({ on: listing(app), onTemplate: listing(app), steps: [restarts(edit(app))] }),
  // Reloader reads these two from the workload alone, and skips its tests that wish otherwise.
  "an exclusion in the pod template": ({ app }) => ({
    onTemplate: { ...AUTO, ...excluding(app) },
    steps: [restarts(edit(app))],
  }),
  "pause-period in the pod template": ({ app }) => ({
    onTemplate: { ...AUTO, [PAUSE_PERIOD]: "1h" },
    steps: [restarts(edit(app))],
  }),
};

/** Ways to read `app`. Each is tried under `auto`, which has to find it, and under a list. */
const READS = {
  "one variable": ({ app }) => reads.key(app, "level"),
  "a volume": ({ app }) => reads.volume(app),
  "a projected volume": ({ app }) => reads.projected(app),
  "a projected volume with both kinds": ({ app, other }) => projectedTogether(other, app),
  "an init container's variables": ({ app }) => reads.inInit(reads.all(app)),
  "an init container's volume": ({ app }) => reads.inInit(reads.volume(app)),
  "two containers": ({ app }) => [reads.all(app), inSidecar(reads.all(app))],
  "the second container alone": ({ app, extra }) => [reads.all(extra), inSidecar(reads.volume(app))],
};
for (const [way, uses] of Object.entries(READS)) {
  ROWS[`reading by ${way}`] = (objects) => ({
    variants: { auto: AUTO, list: listing(objects.app) },
    uses: uses(objects),
    steps: [restarts(edit(objects.app))],
  });
}

/**
 * Replaying the histories of hundreds of workloads at once breaks the connection. Only a Deployment needs it, since its
 * generation also counts changes to its annotations.
 */
async function rolloutCount(workload) {
  if (workload.kind === "Deployment") return (await rolloutsOf(admin, workload)).length;
  return (await admin.get(workload)).metadata.generation - 1;
}

const playing = (describe, make, makeOther) => async (settled) => {
  const { a } = await admin.namespaces("a");
  const data = { level: "info", fixed: "always" };
  const objects = { app: make(a, "app", data), extra: make(a, "extra", data), other: makeOther(a, "other", data) };
  const all = Object.values(objects);
  const {
    row,
    on = {},
    variants = { on },
    onTemplate,
    marks,
    uses = all.map((each) => reads.all(each)),
    warns,
    steps,
  } = describe(objects);
  if (row) differs("Reloader", row);
  objects.app.metadata.annotations = marks;
  await admin.createAll(all);
  const workloads = Object.entries(variants).flatMap(([variant, annotations]) =>
    KINDS.map((build) => build(a, `${variant}-${prefixOf(build())}`, uses, annotations, { onTemplate }))
  );
  const fleet = await Fleet.create(admin, { settled }, workloads);
  let total = 0;
  for (const { change, count } of steps) {
    await change();
    total += count;
    await settled();
    for (const workload of fleet.workloads) {
      await eventually(async () => assert.equal(await rolloutCount(workload), total, workload.metadata.name));
    }
  }
  if (warns) { for (const workload of fleet.workloads) await expect.warning(workload, warns); }
};

for (const [make, makeOther] of [[secret, configMap], [configMap, secret]]) {
  const scenarios = Object.entries(ROWS).map(([name, describe]) => [name, playing(describe, make, makeOther)]);
  inLockstep(`a ${make().kind} and each kind of workload`, settle, Object.fromEntries(scenarios));
}

async function withSources() {
  const { a } = await admin.namespaces("a");
  const sources = await admin.createAll([secret, configMap].map((make) => make(a, "app", { level: "info" })));
  return { a, sources, app: sources[1] };
}

/** A workload for each source, each way to opt in, and each way to read variables. */
const batchWorkloads = (build, a, sources) =>
  sources.flatMap((source) =>
    [AUTO, listing(source)].flatMap((on) => [reads.all(source), reads.key(source, "level")].map((uses) => [uses, on]))
  ).map(([uses, on], at) => build(a, `batch-${at}`, uses, on));

inLockstep("single kinds of workload", settle, {
  "a Job is never created again, however it opts in": async (settled) => {
    differs("Reloader", "A Job opts in");
    const { a, sources } = await withSources();
    const { workloads } = await Fleet.create(admin, { settled }, batchWorkloads(job, a, sources));
    for (const source of sources) await edit(source)();
    for (const workload of workloads) await expect.warning(workload, "JobNotRestarted");
    await settled();
    await expect.untouched(...workloads);
  },

  "with --trigger-cronjobs a CronJob starts one Job, however it opts in": async (settled) => {
    const { a, sources } = await withSources();
    const fleet = await Fleet.create(admin, { settled }, batchWorkloads(cronJob, a, sources));
    for (const source of sources) await edit(source)();
    for (const workload of fleet.workloads) await expect.event(workload, "JobStarted");
    await settled();
    const owners = (await admin.list("Job", { namespace: a })).flatMap(({ metadata }) => metadata.ownerReferences);
    assert.deepEqual(
      owners.map(({ kind, name, controller }) => [kind, name, controller]).sort(),
      fleet.workloads.map(({ metadata }) => ["CronJob", metadata.name, true]),
    );
  },

  "a Rollout gets a new template unless its strategy is restart": async (settled) => {
    const { a, app } = await withSources();
    const build = (strategy) =>
      rollout(a, `as-${strategy || "blank"}`, reads.all(app), {
        ...AUTO,
        ...reloader({ "rollout-strategy": strategy }),
      });
    const fleet = await Fleet.create(admin, { settled }, ["", "rollout"].map(build));
    await edit(app)();
    await fleet.expectRollouts(fleet.each(1));
    for (const workload of fleet.workloads) assert.equal((await admin.get(workload)).spec.restartAt, undefined);
  },

  "a restart adds one annotation, and neither Reloader's stamps nor a pause": async (settled) => {
    differs("Reloader", "The mark of a restart");
    const { a, app } = await withSources();
    const fleet = await Fleet.create(admin, { settled }, [deployment(a, "web", reads.all(app), listing(app))]);
    await edit(app)();
    await fleet.expectRollouts({ web: 1 });
    const { metadata, spec } = await admin.get(fleet.named("web"));
    assert.deepEqual(Object.keys(spec.template.metadata.annotations), ["keywake.dev/restarted-at"]);
    delete spec.template.metadata.annotations;
    assert.deepEqual(spec, fleet.named("web").spec);
    assert.deepEqual(Object.keys(metadata.annotations).sort(), [...Object.keys(listing(app)), BASELINE]);
  },

  "a large ConfigMap restarts for one changed byte, of text or of binary data": async (settled) => {
    const { a } = await admin.namespaces("a");
    const text = "x".repeat(500_000);
    const app = await admin.create(configMap(a, "app", { text: `${text}1` }, { binaryData: { logo: "AAE=" } }));
    const fleet = await Fleet.create(admin, { settled }, [deployment(a, "web", reads.volume(app), AUTO)]);
    await admin.patch(app, { data: { text: `${text}2` } });
    await fleet.expectRollouts({ web: 1 });
    await admin.patch(app, { binaryData: { logo: "AAI=" } });
    await fleet.expectRollouts({ web: 2 });
  },

  "workloads that come and go during a change cost the others nothing": async (settled) => {
    const { a, app } = await withSources();
    const build = (name) => deployment(a, name, reads.all(app), AUTO);
    const fleet = await Fleet.create(admin, { settled }, [build("web")]);
    const churn = Array.from({ length: 10 }, async (_, at) => admin.delete(await admin.create(build(`brief-${at}`))));
    await Promise.all([...churn, edit(app)()]);
    await fleet.expectRollouts({ web: 1 });
  },

  "a Secret restarts its readers though its type is never mirrored": async (settled) => {
    const { a } = await admin.namespaces("a");
    const annotations = { "kubernetes.io/service-account.name": "default" };
    const types = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token", "helm.sh/release.v1"];
    const sources = await admin.createAll(
      types.map((type, at) => secret(a, `s${at}`, { level: "info" }, { type, annotations })),
    );
    const readers = sources.map((source) => deployment(a, source.metadata.name, reads.all(source), AUTO));
    const fleet = await Fleet.create(admin, { settled }, readers);
    for (const source of sources) await edit(source)();
    await fleet.expectRollouts(fleet.each(1));
  },
});

test("--namespaces restarts in those alone, and in keywake's own only if it is among them", async () => {
  differs("Reloader", "The tool's own namespace, with a list of namespaces");
  const { listed, unlisted, own } = await admin.namespaces("listed", "unlisted", "own");
  const places = Object.entries({ listed, unlisted, own });
  const sources = await admin.createAll(places.map(([, namespace]) => configMap(namespace, "app", { level: "info" })));
  const workloads = await admin.createAll(
    places.map(([name, namespace]) => deployment(namespace, name, reads.all(sources[0]), AUTO)),
  );
  const fleet = new Fleet(admin, operator, workloads);
  for (const [namespaces, wanted] of [[listed, { listed: 1 }], [`${listed},${own}`, { listed: 2, own: 1 }]]) {
    await operator.kill();
    await operator.start({ namespaces, "system-namespace": own });
    await operator.settled();
    for (const source of sources) await edit(source)();
    await fleet.expectRollouts(wanted);
  }
  await operator.kill();
});
