// Reloader's flags, alerts and published options, with its own test scenarios for them.
import assert from "node:assert/strict";
import { messages, outcome, traced, waitByCommand, withoutLanding } from "../support/answers.ts";
import { differs } from "../support/differences.ts";
import { startEndpoint } from "../support/endpoint.ts";
import { Hopeless, nextSecond } from "../support/eventually.ts";
import { startKubelet } from "../support/kubelet.ts";
import {
  configMap,
  eventually,
  native,
  ref,
  reloader,
  rule,
  secret,
  serviceAccount,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { brief, healthyFleet, waitFor, withCopies } from "../support/rotation.ts";
import { BASELINE, cronJob, deployment, Fleet, job, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;

const FLAGS = { "restart-debounce": "0s", controllers: "mirror,workload,notification" };
const AUTO = reloader({ auto: "true" });
const listing = (kind, list) => ({ [`${kind}.reloader.stakater.com/reload`]: list });
/** For the cases that count rollouts, and need no pod. */
const IDLE = { replicas: 0 };

const start = (flags, env?) => startOperator(cluster, { ...FLAGS, ...flags }, { env });
const set = (source, password) => admin.patch(source, { data: { password } });
const baselineOf = async (workload) => (await admin.get(workload)).metadata.annotations[BASELINE];

async function restart(operator, flags?) {
  await operator.settled();
  await operator.kill();
  await operator.start(flags);
}

/** As `withCopies`, whose copies need an operator that runs, with flags that name its namespaces. */
async function chainWith(flagsFor) {
  const operator = await start({});
  const chain = await withCopies(cluster);
  await operator.kill();
  await operator.start(flagsFor(chain));
  return { ...chain, operator };
}

test("the namespace flags narrow restarts and not copies, and a namespace that joins is not caught up", async () => {
  const { a, b, c, db, rotate, password, operator } = await chainWith(({ c }) => (
    { "namespace-selector": '"reload:on"', "namespaces-to-ignore": c, "enable-ha": true, "leader-elect": true }
  ));
  await operator.logged(/Ignoring --enable-ha/);
  const select = (namespace, reload) => admin.label(ref("Namespace", namespace), { reload });
  for (const namespace of [a, c]) await select(namespace, "on");
  const named = [[a, "selected"], [b, "unlabelled"], [c, "ignored"]];
  const fleet = await healthyFleet(admin, operator, ...named.map((at) => deployment(...at, password, AUTO)));
  // A workload from the second of a change may have been created after it, over older pods, and would be restarted.
  await nextSecond();
  await rotate("s3cr3t-two");
  const { status, body } = await waitFor(operator, db);
  assert.deepEqual([status, ...brief(body.advisories).sort()], [
    200,
    "ignored Pending NotOptedIn",
    "unlabelled Pending NotOptedIn",
  ]);
  assert.match(JSON.stringify(body.advisories), /--namespace-selector reload=on.*--namespaces-to-ignore/);
  for (const namespace of [b, c]) await expect.data(secret(namespace, "db"), { password: "s3cr3t-two" });
  await fleet.expectRollouts({ selected: 1 });
  // The command has the flags from the Lease.
  const strict = await waitByCommand(cluster, db, "--strict");
  assert.deepEqual(brief(strict.body.outstanding).sort(), [
    "ignored Blocked NotOptedIn",
    "unlabelled Blocked NotOptedIn",
  ]);

  await select(b, "on");
  await select(a, null);
  await eventually(async () =>
    await baselineOf(fleet.named("unlabelled")) !== undefined && !await baselineOf(fleet.named("selected"))
  );
  await fleet.expectRollouts({ selected: 1 });
  assert.ok(outcome(await waitFor(operator, db, "wait=20s&strict=true")).includes("unlabelled Blocked Unproven"));
  await rotate("s3cr3t-three");
  await fleet.expectRollouts({ selected: 1, unlabelled: 1 });
  assert.equal((await waitFor(operator, db)).status, 200);

  await operator.stop();
  // Later commands would take their flags from it.
  await admin.delete({ apiVersion: "coordination.k8s.io/v1", ...ref("Lease", "keywake-system", "keywake") });
  await operator.start();
  await eventually(async () => await baselineOf(fleet.named("ignored")) !== undefined);
  await fleet.expectRollouts({ selected: 1, unlabelled: 1 });
});

test("no wait succeeds, and no baseline goes, while keywake may not read the labels that its selector needs", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const rights = [
    rule("get list watch create patch delete", "secrets configmaps events pods services persistentvolumeclaims"),
    ...["apps", "batch", "coordination.k8s.io"].map((group) => rule("get list watch patch", "*", group)),
  ];
  const { kubeconfig } = await serviceAccount(cluster, {
    clusterRules: rights,
    rules: { [b]: [rule("get", "namespaces")] },
  });
  const operator = await start({ controllers: "workload" });
  const db = await admin.create(secret(a, "db", { password: "one" }));
  const fleet = await Fleet.create(admin, operator, [deployment(a, "web", reads.all(db), AUTO, IDLE)]);
  for (const namespaces of [undefined, `${a},${b}`]) {
    await operator.kill();
    await operator.spawn({ kubeconfig, namespaces, "namespace-selector": "reload" }).listening();
    await eventually(async () => {
      const reply = await waitFor(operator, db, "wait=5s");
      if (reply.status === 200) throw new Hopeless(reply.text);
      assert.match(messages(reply), /read namespaces|read that Namespace/);
    });
    assert.ok(await baselineOf(fleet.named("web")));
  }
});

test("the flags that leave out objects or kinds, with --auto-reload-all and KUBERNETES_NAMESPACE", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const operator = await start({ "auto-reload-all": true, "trigger-cronjobs": true }, {
    KUBERNETES_NAMESPACE: a,
    RELOADER_NAMESPACE: a,
  });
  await operator.kill();
  const narrowed = {
    "resources-to-ignore": "Secrets",
    "resource-label-selector": "reload:*",
    "ignored-workload-types": "jobs,cronjobs",
  };
  await operator.start(narrowed);
  const data = { password: "one" };
  const labels = { reload: "any" };
  const sources = await admin.createAll([
    secret(a, "db", data, { labels }),
    configMap(a, "labelled", data, { labels }),
    configMap(a, "plain", data),
    configMap(b, "labelled", data, { labels }),
  ]);
  const [db, labelled, plain] = sources;
  const fleet = await Fleet.create(admin, operator, [
    ...[db, labelled, plain].map((source) => deployment(a, source.metadata.name, reads.all(source), {}, IDLE)),
    deployment(a, "naming", [], listing("secret", "db"), IDLE),
    deployment(a, "opted-out", reads.all(labelled), reloader({ auto: "false" }), IDLE),
    deployment(b, "elsewhere", reads.all(labelled), AUTO, IDLE),
  ]);
  const [, once] = await admin.createAll([
    cronJob(a, "cron", reads.all(labelled), AUTO),
    job(a, "once", [], AUTO, { suspend: true }),
  ]);
  await operator.settled();
  for (const source of sources) await set(source, "two");
  await fleet.expectRollouts({ labelled: 1 });
  assert.deepEqual([(await admin.list("Job", { namespace: a })).length, await admin.warnings(once)], [1, []]);
  const cases = [[db, /--resources-to-ignore/, "db", "naming"], [plain, /--resource-label-selector reload/, "plain"]];
  for (const [source, flag, ...names] of cases) {
    const reply = await waitFor(operator, source, "wait=20s&strict=true");
    assert.deepEqual(outcome(reply), [409, ...names.map((name) => `${name} Blocked NotOptedIn`)]);
    assert.match(reply.text, flag);
  }

  await admin.label(plain, labels);
  await admin.label(labelled, { reload: null });
  await restart(operator, { "resources-to-ignore": "configmaps" });
  await fleet.expectRollouts({ labelled: 1 });
  for (const source of sources) await set(source, "three");
  await fleet.expectRollouts({ labelled: 1, db: 1, naming: 1 });
});

test("a label that goes for a moment does not cancel a restart that is held", async () => {
  const { a } = await admin.namespaces("a");
  const operator = await start({ "resource-label-selector": "reload" });
  startKubelet(admin, a);
  const metadata = { labels: { reload: "on" }, annotations: native({ hold: "true" }) };
  const db = await admin.create(secret(a, "db", { password: "one" }, metadata));
  const fleet = await healthyFleet(admin, operator, deployment(a, "web", reads.all(db), AUTO));
  await set(db, "two");
  await traced(operator, db, ["web Blocked Held"]);
  await admin.label(db, { reload: null });
  await traced(operator, db, ["web Pending NotOptedIn"]);
  await operator.settled();
  await admin.label(db, metadata.labels);
  await admin.annotate(db, native({ hold: null }));
  await fleet.expectRollouts({ web: 1 });
  assert.deepEqual(outcome(await waitFor(operator, db, "wait=60s&strict=true")), [200]);
});

test("--reload-on-create and --reload-on-delete count from when they are on, and spare pods that could not start", async () => {
  differs("Reloader", "`--reload-on-delete`, for an object that the pods need");
  differs("Reloader", "A deleted object returns, under `--reload-on-delete`");
  const { a } = await admin.namespaces("a");
  const operator = await start({});
  const data = { password: "one" };
  const [early, gone, app, db, vital] = await admin.createAll([
    ...["early", "gone", "app"].map((name) => configMap(a, name, data)),
    ...["db", "vital"].map((name) => secret(a, name, data)),
  ]);
  const workloads = {
    "configmap": [[], listing("configmap", "app, gone, new, before")],
    "secret": [[], listing("secret", "db, new")],
    "pattern": [[], listing("configmap", "ne.*")],
    "optional": [reads.all(db, { optional: true }), AUTO],
    "required": [[reads.all(vital), reads.all(db, { optional: true })], AUTO],
  };
  const fleet = await Fleet.create(
    admin,
    operator,
    Object.entries(workloads).map(([name, rest]) => deployment(a, name, ...rest, IDLE)),
  );
  await admin.delete(gone);
  await admin.create(configMap(a, "before", data));
  await restart(operator, { "reload-on-create": true, "reload-on-delete": true });
  await admin.annotate(fleet.named("pattern"), listing("configmap", `ne.*, ${early.metadata.name}.*`));
  await fleet.expectRollouts({});

  await admin.createAll([configMap(a, "new", data), secret(a, "new", data)]);
  await fleet.expectRollouts({ configmap: 1, secret: 1, pattern: 1 });
  for (const source of [vital, app, db]) await admin.delete(source);
  await fleet.expectRollouts({ configmap: 2, secret: 2, pattern: 1, optional: 1 });
  await expect.warning(fleet.named("required"), "RestartWithheld", "Secret vital was deleted");
  await expect.event(fleet.named("optional"), "Restarted", "Secret db was deleted");

  // The pods that started without it need it back, whatever the flags are by then.
  await restart(operator);
  await fleet.expectRollouts({ configmap: 2, secret: 2, pattern: 1, optional: 1 });
  await admin.create(secret(a, "db", data));
  await fleet.expectRollouts({ configmap: 2, secret: 3, pattern: 1, optional: 2 });
});

test("renamed keys replace the standard ones, and stray keys get a Warning and a note", async () => {
  const { a } = await admin.namespaces("a");
  const roles = ["auto", "secret", "secret-exclude", "auto-search", "search-match", "ignore"];
  const renames = Object.fromEntries(roles.map((role) => [`${role}-annotation`, `x.io/${role}`]));
  const operator = await start(renames);
  const [db, muted] = await admin.createAll([
    secret(a, "db", { password: "one" }, {
      annotations: { "x.io/search-match": "true", ...reloader({ ignore: "true" }) },
    }),
    secret(a, "muted", { password: "one" }, { annotations: { "x.io/ignore": "true" } }),
  ]);
  const workloads = {
    "auto": [db, { "x.io/auto": "true" }],
    "list": [muted, { "x.io/secret": "d.*" }],
    "search": [db, { "x.io/auto-search": "true" }],
    "excluded": [db, { "x.io/auto": "true", "x.io/secret-exclude": "db" }],
    "muted": [muted, { "x.io/auto": "true" }],
    "standard": [db, AUTO],
    "no-kind": [db, reloader({ reload: "db" })],
  };
  const fleet = await Fleet.create(
    admin,
    operator,
    Object.entries(workloads).map(([name, [source, keys]]) => deployment(a, name, reads.all(source), keys, IDLE)),
  );
  for (const source of [db, muted]) await set(source, "two");
  await fleet.expectRollouts({ auto: 1, list: 1, search: 1 });
  await expect.warning(fleet.named("standard"), "IgnoredAnnotation", "--auto-annotation renames it", "x.io/auto");
  await expect.warning(fleet.named("no-kind"), "x.io/secret or configmap.reloader.stakater.com/reload");
  await expect.warning(db, "x.io/ignore");
  const strict = outcome(await waitFor(operator, db, "wait=20s&strict=true"));
  assert.ok(strict.includes("no-kind Blocked NotOptedIn"), strict.join());

  const { stdout } = await runPlan({
    kubeconfig: cluster.kubeconfig,
    output: "json",
    "log-level": "info",
    "enable-ha": true,
    ...renames,
  });
  const notes = JSON.parse(stdout).notes.filter(({ namespace }) => namespace === a);
  assert.deepEqual(brief(notes), ["no-kind", "standard", "db"].map((name) => `${name} Current IgnoredAnnotation`));
});

test("an alert goes out for each restart, through its proxy, and outlasts a dead endpoint and a kill", async () => {
  differs("Reloader", "An alert cannot be sent");
  const { a } = await admin.namespaces("a");
  const [chat, proxy] = [startEndpoint(), startEndpoint()];
  proxy.answer = () => new Response("", { status: 500 });
  const operator = await start({}, {
    ...{ ALERT_ON_RELOAD: "true", ALERT_WEBHOOK_URL: chat.url, ALERT_ADDITIONAL_INFO: "eu-1" },
    ALERT_WEBHOOK_PROXY: new URL(proxy.url).origin,
  });
  const db = await admin.create(secret(a, "db", { password: "one" }));
  const fleet = await Fleet.create(admin, operator, [deployment(a, "web", reads.all(db), AUTO, IDLE)]);
  await set(db, "two");
  await expect.warning(configMap("keywake-system", "keywake-notifications"), "reloader.alert", "500");
  assert.doesNotMatch(JSON.stringify(operator.logs), /t0ken/);
  await operator.kill();

  const tries = proxy.posts.length;
  proxy.answer = () => new Response("ok");
  await operator.start();
  const { url, text } = (await proxy.received(tries + 1)).at(-1);
  assert.deepEqual([url, text], [
    chat.url,
    `eu-1 : keywake has restarted Deployment ${a}/web. Secret ${a}/db changed.`,
  ]);
  await set(db, "three");
  await proxy.received(tries + 2);
  await fleet.expectRollouts({ web: 2 });
  assert.equal(new Set(proxy.posts.map(({ headers }) => headers["webhook-id"])).size, 2);
  assert.deepEqual([proxy.posts.length, chat.posts.length], [tries + 2, 0]);
});

test("--webhook-url posts a change once in place of restarts, and a wait ends only when the pods prove it", async () => {
  differs("Reloader", "`--webhook-url`");
  const hook = startEndpoint();
  hook.answer = () => new Response("", { status: 503 });
  const flags = { "webhook-url": hook.url };
  const { a, db, rotate, password, operator } = await chainWith(() => flags);
  const fleet = await healthyFleet(
    admin,
    operator,
    ...["api", "web"].map((name) => deployment(a, name, password, AUTO)),
  );
  await rotate("s3cr3t-two");
  await eventually(() => hook.posts.length > 0);
  await operator.kill();
  const tries = hook.posts.length;
  hook.answer = () => new Response("ok");
  await operator.start(flags);
  const { timestamp: _, workloads, ...body } = (await hook.received(tries + 1)).at(-1).body;
  assert.deepEqual(body, {
    webhook: "update successful",
    kind: "secret",
    namespace: a,
    resourceName: "db",
    resourceType: "secret",
  });
  assert.deepEqual(workloads.map(({ name }) => name).sort(), ["api", "web"]);
  await withoutLanding(operator, db, [504, "api Pending Observing", "web Pending Observing"]);
  await fleet.expectRollouts({});

  for (const pod of await admin.list("Pod", { namespace: a })) await admin.delete(pod);
  assert.equal((await waitFor(operator, db, "wait=60s&strict=true")).status, 200);
  await rotate("s3cr3t-three");
  await hook.received(tries + 2);
  // Without the flag, keywake makes the restart that the receiver has left undone.
  await restart(operator);
  await fleet.expectRollouts({ api: 1, web: 1 });
  assert.equal(hook.posts.length, tries + 2);
  assert.doesNotMatch(JSON.stringify(await admin.list("ConfigMap", { namespace: "keywake-system" })), /t0ken/);
});

test("plan takes flags from the ConfigMap of a Reloader that serves the cluster, and from no tenant's", async () => {
  const { tenant } = await admin.namespaces("tenant");
  const { user } = await serviceAccount(cluster, { clusterRules: [rule("patch", "deployments", "apps")] });
  const publish = (namespace, serviceAccountName, options) =>
    admin.createAll([
      deployment(namespace, "reloader", (pod) => pod.serviceAccountName = serviceAccountName, {}, IDLE),
      configMap(namespace, "reloader-meta-info", {
        deploymentInfo: '{"name":"reloader"}',
        reloaderOptions: JSON.stringify(options),
      }),
    ]);
  await publish("default", user.split(":").at(-1), {
    ...{ reloaderAutoAnnotation: "x.io/auto", autoSearchAnnotation: "reloader.stakater.com/search" },
    ...{ reloadOnCreate: true, namespaceSelectors: ["a:b"], resourcesToIgnore: null },
    webhookUrl: "https://ci.example.com/t0ken",
  });
  await publish(tenant, "default", { autoReloadAll: true });
  const notes = async (flags) => {
    const { stdout, stderr } = await runPlan({
      kubeconfig: cluster.kubeconfig,
      output: "json",
      ...flags,
    });
    assert.doesNotMatch(stdout + stderr, /t0ken/);
    return JSON.parse(stdout).notes.filter(({ name }) => name === "reloader-meta-info")
      .map(({ namespace, reason, flags = [] }) => [namespace, reason, ...flags].join(" "));
  };
  assert.deepEqual(await notes({ "reload-on-create": true }), [
    ...["--auto-annotation=x.io/auto", "--namespace-selector=a=b", "--webhook-url=URL"].map((flag) =>
      `default FlagNeeded ${flag}`
    ),
    `${tenant} NotChecked`,
  ]);
  assert.deepEqual(await notes({ "reloader-namespace": tenant }), [`${tenant} FlagNeeded --auto-reload-all=true`]);
});
