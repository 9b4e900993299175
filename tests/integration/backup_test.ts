import assert from "node:assert/strict";
import { applyRule, runAdvice } from "../support/advice.ts";
import { backupSession, configuration, reaches, repository, restoreSession, said } from "../support/backups.ts";
import { run } from "../support/command.ts";
import { useCrds } from "../support/crds.ts";
import { runMain } from "../support/in_process.ts";
import {
  eventually,
  inRepository,
  KEYWAKE,
  ref,
  rule,
  secret,
  serviceAccount,
  startOperator,
  startProxy,
  test,
  useCluster,
  writeKubeconfig,
} from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect, kubectl } = cluster;
useCrds(cluster, "Repository", "BackupConfiguration", "BackupSession", "RestoreSession");

const FLAGS = { controllers: "backup" };
const keywake = (...args) => run(KEYWAKE, [...args, `--kubeconfig=${cluster.kubeconfig}`]);

const jobFor = (namespace, task) =>
  eventually(async () => {
    const jobs = await admin.list("Job", { namespace });
    return jobs.find(({ metadata }) => metadata.name.includes(`-${task}-`)) ?? null;
  }, { timeout: 60_000 });

/** Stands in for the Job controller and the kubelet: the Job's pod ends with this termination message. */
async function endPod(namespace, task, message) {
  const job = await jobFor(namespace, task);
  const { metadata: { labels }, spec } = job.spec.template;
  const pod = await admin.create({ kind: "Pod", metadata: { namespace, name: job.metadata.name, labels }, spec });
  const exitCode = message.endsWith("reason=Done") ? 0 : 1;
  const state = { terminated: { exitCode, message } };
  const containerStatuses = [{ name: "restic", image: "restic", imageID: "", ready: false, restartCount: 0, state }];
  await admin.patch(pod, { status: { phase: exitCode ? "Failed" : "Succeeded", containerStatuses } }, STATUS);
  return job;
}

async function end(namespace, task, message) {
  await expect.gone(await endPod(namespace, task, message), { timeout: 60_000 });
}

const STATUS = { subresource: "status" };

/** A namespace with an open Repository and a BackupConfiguration for one claim. */
async function prepared({ labels = {}, repositorySpec = {}, spec = {} } = {}) {
  const namespace = await admin.namespace(admin.prefix(), { labels });
  await admin.create({ kind: "ServiceAccount", metadata: { namespace, name: "default" } });
  await admin.create(secret(namespace, "restic", { RESTIC_PASSWORD: "hunter2", AWS_ACCESS_KEY_ID: "AKIAHIDDEN" }));
  const claim = await admin.create({
    kind: "PersistentVolumeClaim",
    metadata: { namespace, name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  await admin.patch(claim, { status: { phase: "Bound" } }, STATUS);
  const url = `s3:https://store.example/${namespace}`;
  await admin.create(repository(namespace, { url, checkInterval: "0s", ...repositorySpec }));
  const made = await admin.create(configuration(namespace, { target: { kind: "pvc", name: "data" }, ...spec }));
  await end(namespace, "open", "id=abc\nreason=Done");
  await reaches(admin, made, "Ready");
  return namespace;
}

test("the API server refuses two locations, a new location and an edited session", async () => {
  await assert.rejects(admin.create(repository("default", {})), /either url or pvc/);
  await assert.rejects(admin.create(repository("default", { url: "s3:h/b", pvc: { name: "a" } })), /either url or pvc/);
  const made = await admin.create(repository("default", { url: "s3:h/b" }));
  await assert.rejects(admin.patch(made, { spec: { url: "s3:h/c" } }), /location cannot change/);
  await admin.patch(made, { spec: { resources: { limits: { cpu: 1, memory: "1Gi" } } } });
  const restore = await admin.create(restoreSession("default", "r", { target: { name: "a" } }));
  await assert.rejects(admin.patch(restore, { spec: { deleteExtraFiles: true } }), /cannot change/);
});

test("a cluster without backups has no pod watched, and a mistake in a spec gets a Warning with the fix", async () => {
  await using operator = await startOperator(cluster, FLAGS);
  assert.deepEqual((await operator.metrics()).select("watch_version", { resource: /pods|jobs/ }), []);
  const local = await admin.create(repository("default", { url: "/srv/restic" }));
  const target = { kind: "Deployment", name: "web" };
  const odd = await admin.create(configuration("default", { target, schedule: "every day" }));
  await expect.warning(local, "InvalidSpec", "use pvc");
  await expect.warning(odd, "InvalidSpec", "five fields");
  await expect.warning(await admin.create(restoreSession("default", "r", { target, before: "noon" })), "with a zone");
  await reaches(admin, odd, "Invalid");
  const metrics = await operator.metrics();
  assert.deepEqual([metrics.sum("backups_failing"), metrics.sum("backup_repositories_failing")], [1, 1]);
  assert.equal(metrics.sum("backup_problems", { backup_namespace: "default" }), 2);
});

test("only a trigger of the configuration starts a backup, on a standby too, and a wait is for that run", async () => {
  await using leader = await startOperator(cluster, { ...FLAGS, "leader-elect": true });
  await eventually(async () => (await leader.metrics()).sum("leader") === 1);
  await using standby = await startOperator(cluster, { ...FLAGS, "leader-elect": true });
  const namespace = await prepared();
  for (const operator of [leader, standby]) {
    for (const object of [undefined, secret(namespace, "restic"), ref("Repository", namespace, "main")]) {
      await operator.trigger(object);
    }
  }
  await leader.settled();
  assert.deepEqual(await admin.list("BackupSession", { namespace }), []);

  const path = `/v1/trigger/backupconfiguration/${namespace}/db`;
  const first = standby.request("POST", `${path}?wait=28s`);
  await jobFor(namespace, "backup");
  const queued = async (operator) => JSON.parse((await operator.request("POST", path)).text).run;
  const second = await queued(standby);
  assert.deepEqual(await queued(leader), second);
  const sharing = leader.request("POST", `${path}?wait=28s`);
  await eventually(() => leader.logs.filter(({ object }) => object?.startsWith("BackupConfiguration")).length === 2);
  await leader.settled();

  await end(namespace, "backup", "snapshot=aa\nreason=Done");
  assert.equal((await first).status, 200);
  await end(namespace, "backup", "error=AKIAHIDDEN is not known\nreason=ResticFailed");
  const { status, text } = await sharing;
  assert.deepEqual([status, JSON.parse(text).object], [409, second]);
  assert.match(text, /\[redacted\] is not known/);

  const failing = await reaches(admin, ref("BackupConfiguration", namespace, "db"), "Failing");
  await expect.warning(ref("BackupSession", namespace, second.name), "ResticFailed");
  const told = [failing, await admin.list("Event", { namespace }), await admin.list("Job", { namespace }), leader.logs];
  assert.doesNotMatch(JSON.stringify(told), /hunter2|AKIAHIDDEN/);
  const metrics = await leader.metrics();
  assert.deepEqual(["succeeded", "failed"].map((result) => metrics.sum("backup_sessions_total", { result })), [1, 1]);
  // A failed run is history, and a failing configuration holds up no rotation.
  assert.doesNotMatch((await leader.request("GET", "/v1/status")).text, /"kind":"BackupSession"/);
  assert.equal((await standby.request("POST", `/v1/trigger/secret/${namespace}/restic?wait=20s`)).status, 200);
  assert.equal(await leader.stop(), 0);
  assert.equal(await standby.stop(), 0);
});

test("missed runs give one backup, which the restricted level admits, and a Job deleted meanwhile fails it", async () => {
  await using operator = await startOperator(cluster, FLAGS);
  const namespace = await prepared({
    labels: { "pod-security.kubernetes.io/enforce": "restricted" },
    repositorySpec: { podSecurityContext: { runAsNonRoot: true, runAsUser: 999 } },
    spec: { schedule: "0 0 1 1 *" },
  });
  await operator.settled();
  const resting = await admin.list("Repository", { namespace });
  await operator.trigger();
  await operator.settled();
  await expect.untouched(...resting);

  await operator.kill();
  const long = "2020-06-01T00:00:00Z";
  const stale = { status: { lastScheduleTime: long, lastSuccessTime: long } };
  await admin.patch(ref("BackupConfiguration", namespace, "db"), stale, STATUS);
  const args = ["plan", "--controllers=backup", `--kubeconfig=${cluster.kubeconfig}`];
  const { stdout } = await new Deno.Command(KEYWAKE, { args }).output();
  assert.match(new TextDecoder().decode(stdout), /db-scheduled-/);
  await operator.start();
  const job = await jobFor(namespace, "backup");
  await operator.settled();
  assert.equal((await operator.metrics()).sum("backups_overdue"), 1);

  await operator.kill();
  await admin.request("DELETE", `${await admin.path(job)}?propagationPolicy=Background`);
  await operator.start();
  const [session, ...others] = await admin.list("BackupSession", { namespace });
  assert.match(said(await reaches(admin, session, "Failed")), /^JobDeleted/);
  assert.deepEqual(others, []);
  for (const task of ["unlock", "tidy"]) await end(namespace, task, "reason=Done");
});

test("a change of the password is pending in the Secret's trace until the old key is gone", async () => {
  await using _ = await startOperator(cluster, FLAGS);
  const namespace = await prepared({ labels: { "pod-security.kubernetes.io/enforce": "baseline" } });
  await admin.patch(secret(namespace, "restic"), { data: { RESTIC_PASSWORD: "hunter3" } });
  await end(namespace, "open", "id=abc\nreason=Done");
  const trace = await keywake("trace", "secret/restic", "-n", namespace);
  assert.match(trace, /Repository.*main.*Pending/s);
  await end(namespace, "retire", "reason=Done");
  await keywake("wait", "secret/restic", "-n", namespace);

  // The capabilities of a restore are within the baseline level too.
  const restore = await admin.create(restoreSession(namespace, "back", { target: { name: "data" } }));
  await end(namespace, "find", "series=2026-03-01T04:00:00.123456789Z aa good - - 1 1 - - -\nreason=Done");
  await end(namespace, "restore", "bytes=1\nreason=Done");
  await reaches(admin, restore, "Succeeded");
  await reaches(admin, await admin.create(backupSession(namespace, "after")), "Running");
});

test("the examples are valid", async () => {
  await using _ = await startOperator(cluster, FLAGS);
  await kubectl("apply", "-f", inRepository("examples/backups"));
  await kubectl("create", "-f", inRepository("examples/backups/on-request"));
  await jobFor("ledger", "open");
  await expect.warning(ref("BackupConfiguration", "ledger", "db"), "TargetNotFound");
  const [restore] = await admin.list("RestoreSession", { namespace: "ledger" });
  assert.match(said(await reaches(admin, restore, "Pending")), /^RepositoryNotReady/);
});

test("a session whose Job is refused holds the cause itself, while it waits and after its timeout", async () => {
  await using _ = await startOperator(cluster, FLAGS);
  const namespace = await prepared({ spec: { timeout: "4s" } });
  const hard = { "count/jobs.batch": "0" };
  const quota = await admin.create({ kind: "ResourceQuota", metadata: { namespace, name: "none" }, spec: { hard } });
  await admin.patch(quota, { status: { hard, used: hard } }, STATUS);
  await admin.untilQuotaRefuses({ kind: "Job", metadata: { namespace, name: "probe" }, spec: PROBE });
  const session = await admin.create(backupSession(namespace, "refused"));
  for (const phase of ["Pending", "Failed"]) {
    await eventually(async () => {
      const { status } = await admin.get(session);
      assert.equal(status.phase, phase);
      assert.match(status.conditions[0].message, /exceeded quota: none/);
    });
  }
});

const PROBE = { template: { spec: { restartPolicy: "Never", containers: [{ name: "probe", image: "probe" }] } } };

test("snapshots are listed alike from a kubeconfig and through --server, once the advice on rights is followed", async () => {
  await using proxy = await startProxy(cluster);
  const row = `row=2026-01-02T03:04:05Z ${"ab".repeat(32)} good claim other 3 2048 db - data`;
  // No kubelet serves the log.
  proxy.intercept(({ path }) => /-list-.*\/log$/.test(path), () => new Response(row));
  const through = ({ token }) => writeKubeconfig(cluster, { server: proxy.server, token });
  const own = await serviceAccount(cluster, {
    clusterRules: [
      rule("*", "*", "keywake.dev"),
      rule("*", "secrets pods persistentvolumeclaims serviceaccounts events namespaces"),
      ...["apps", "batch", "apiextensions.k8s.io", "authentication.k8s.io", "authorization.k8s.io"]
        .map((group) => rule("*", "*", group)),
    ],
  });
  await using operator = await startOperator(cluster, { ...FLAGS, kubeconfig: await through(own) });
  const namespace = await prepared();
  const list = (env) => runMain(env, "snapshots", "main", "-n", namespace);
  const [caller, user] = await Promise.all([serviceAccount(cluster), serviceAccount(cluster)]);
  const ways = [{ KEYWAKE_SERVER: operator.url, KEYWAKE_TOKEN: caller.token }, { KUBECONFIG: await through(user) }];

  await applyRule(cluster, (await list(ways[0])).err);
  const refusal = await eventually(async () => /keywake may not read logs.*/.exec((await list(ways[0])).err));
  await runAdvice(cluster, refusal[0]);
  await runAdvice(cluster, (await list(ways[1])).err);
  assert.deepEqual(await admin.list("Job", { namespace }), []);

  const ends = [];
  for (const env of ways) {
    const listed = eventually(async () => {
      const end = await list(env);
      return !/administrator/.test(end.err) && end;
    });
    const job = await endPod(namespace, "list", "snapshots=1\nreason=Done");
    const now = new Date().toISOString();
    const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
    await admin.patch(job, { status: { conditions, startTime: now, completionTime: now } }, STATUS);
    ends.push(await listed);
    await expect.gone(job);
  }
  assert.deepEqual(ends[0], ends[1]);
  assert.match(ends[0].out, /^abababab +2026-01-02T03:04:05Z +data +3 +2.0 KiB +by another Repository/m);
});
