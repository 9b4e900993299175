import assert from "node:assert/strict";
import { said } from "../../../support/backups.ts";
import { MINUTE, ready } from "./model.ts";

const STATEFUL = { target: { kind: "StatefulSet", name: "db" } };
const sessions = (model) => model.all("BackupSession").map(({ status }) => status.phase);

function statefulSet(model, spec) {
  const volumeClaimTemplates = [{ metadata: { name: "data" } }];
  model.put({ kind: "StatefulSet", metadata: { name: "db" }, spec: { volumeClaimTemplates, ...spec } });
  return model;
}

Deno.test("a target stands for its present claims, those of every replica included", () => {
  const model = ready(STATEFUL);
  assert.match(model.state("BackupConfiguration", "db"), /^Blocked TargetNotFound/);
  const claims = () => model.settle().get("BackupConfiguration", "db").status.claims;
  for (const name of ["data-db-7", "data-db-1-0", "data-db-x"]) model.claim(name);
  const template = { spec: { volumes: [{ name: "s", persistentVolumeClaim: { claimName: "shared" } }] } };
  statefulSet(model, { replicas: 2, ordinals: { start: 3 }, template });
  assert.deepEqual(claims(), ["data-db-3", "data-db-4", "data-db-7", "shared"]);
  statefulSet(model, { replicas: 2 ** 31 - 1 });
  assert.match(model.settle().state("BackupConfiguration", "db"), /^Blocked TooManyVolumes/);
  for (const kind of ["Deployment", "DaemonSet", "DeploymentConfig"]) {
    model.patch("BackupConfiguration", "db", { spec: { target: { kind: kind.toLowerCase() } } });
    model.put({ kind, metadata: { name: "db" } });
    assert.match(model.settle().state("BackupConfiguration", "db"), /^Blocked NoVolumes/);
    model.patch(kind, "db", { spec: { template } });
    assert.deepEqual(claims(), ["shared"]);
  }
});

Deno.test("after downtime one missed backup runs, runs never overlap, and a pause stops only the schedule", () => {
  const model = ready({ schedule: "*/10 * * * *" });
  assert.deepEqual(sessions(model.settle(9 * MINUTE)), []);
  assert.deepEqual(sessions(model.settle(300 * MINUTE)), ["Running"]);
  model.pod(model.job("backup"), { phase: "Running" });
  assert.deepEqual(sessions(model.settle(30 * MINUTE).backUp()), ["Running", "Pending"]);
  assert.deepEqual(sessions(model.drain()), ["Succeeded", "Succeeded", "Succeeded"]);
  model.patch("BackupConfiguration", "db", { spec: { paused: true } });
  assert.equal(sessions(model.settle(60 * MINUTE)).length, 3);
  assert.deepEqual(model.backUp("by-hand").tasks, ["backup"]);
});

Deno.test("a kill after any write starts neither a second session nor a second Job", () => {
  const model = ready({ schedule: "@hourly" });
  model.now += 60 * MINUTE;
  let backups = 0;
  while (model.step(1) > 0) {
    for (const job of model.jobs) backups += Number(model.finish(job) && job.task === "backup");
  }
  assert.deepEqual([sessions(model), backups], [["Succeeded"], 1]);
});

Deno.test("historyLimit removes keywake's own old sessions, and the last success is remembered", () => {
  const model = ready({ schedule: "@hourly", historyLimit: 1 }).backUp("by-hand").drain().settle(60 * MINUTE).drain();
  const { lastSuccessTime } = model.get("BackupConfiguration", "db").status;
  for (const _ of [1, 2]) model.settle(60 * MINUTE).end("backup", { reason: "Unreadable" });
  assert.deepEqual(sessions(model), ["Succeeded", "Failed"]);
  const configuration = () => model.get("BackupConfiguration", "db");
  assert.deepEqual([configuration().status.phase, configuration().status.lastSuccessTime], [
    "Failing",
    lastSuccessTime,
  ]);
  assert.match(said(configuration(), "Overdue"), /^OnTime/);
  model.settle(300 * MINUTE);
  assert.match(said(configuration(), "Overdue"), /^Overdue/);
});

Deno.test("a Job reads the data beside its user, with a deadline, no token and no password", () => {
  const model = ready({ timeout: "1h", resources: { limits: { memory: "1Gi" } } });
  const tolerations = [{ key: "dedicated", operator: "Exists" }];
  model.user("data", { tolerations });
  const { pod, spec } = model.password("s3cr3t").drain().backUp().job("backup");
  const [{ volumeMounts, resources }] = pod.containers;
  const [term] = pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
  assert.deepEqual([term.matchFields[0].values, pod.tolerations], [["n1"], tolerations]);
  assert.deepEqual([spec.activeDeadlineSeconds, spec.backoffLimit, pod.automountServiceAccountToken], [3600, 0, false]);
  assert.deepEqual([volumeMounts.at(-1), resources], [
    { name: "data", mountPath: "/data", readOnly: true },
    { limits: { memory: "1Gi" } },
  ]);
  assert.doesNotMatch(JSON.stringify([spec, model.repository]), new RegExp(`s3cr3t|${btoa("s3cr3t")}`));
});

Deno.test("every way in which a Job can end badly fails the session, and says which", () => {
  const waiting = { name: "restic", image: "restic", state: { waiting: { reason: "ImagePullBackOff" } } };
  const killed = { reason: undefined };
  const cases = [
    [(model, job) => model.delete(job), /^Failed JobDeleted/],
    [(model) => model.claim("data"), /^Failed ClaimDeleted/],
    [(model, job) => model.finish(job, killed), /^Failed JobKilled/],
    [(model, job) => model.finish(job, killed, { reason: "OOMKilled" }), /^Failed OutOfMemory/],
    [(model, job) => model.finish(job, { reason: "WrongPassword" }), /^Failed WrongPassword/],
    [(model, job) => model.finish(job, { reason: "ForeignSnapshots" }), /annotate .* keywake.dev\/accept-backups=uid/],
    [(model, job) => model.pod(job, { phase: "Running" }) && model.settle(360 * MINUTE), /^Failed TimedOut/],
    [(model) => model.settle(10 * MINUTE), /^Failed CannotStart: .*no pod/],
    [
      (model, job) => {
        model.pod(job, { phase: "Pending", containerStatuses: [waiting] });
        assert.match(model.settle().state("BackupSession", "run"), /^Running Starting: .*cannot pull/);
        model.settle(10 * MINUTE);
      },
      /^Failed CannotStart: .*cannot pull/,
    ],
  ];
  for (const [happen, expected] of cases) {
    const model = ready({ retention: { keepLast: 1 } }).backUp();
    const job = model.job("backup");
    happen(model, job);
    assert.match(model.settle().state("BackupSession", "run"), expected);
    assert.deepEqual([model.get("BackupSession", "run").status.retention, model.get("Job", job.name)], [
      undefined,
      undefined,
    ]);
  }
});

Deno.test("a session that cannot run fails within a minute, and says why", () => {
  const cases = [
    [(model) => model.delete(model.get("BackupConfiguration", "db")), "ConfigurationNotFound"],
    [(model) => model.patch("BackupConfiguration", "db", { spec: { repository: "missing" } }), "RepositoryNotFound"],
    [(model) => model.delete(model.get("Secret", "restic")), "SecretMissing"],
    [(model) => model.patch("PersistentVolumeClaim", "data", { status: { phase: "Pending" } }), "VolumeNotFound"],
    [(model) => model.claim("data", { volumeMode: "Block" }), "BlockVolume"],
    [(model) => model.claim("data", { accessModes: ["ReadWriteOncePod"] }) && model.user("data"), "VolumeInUse"],
  ];
  for (const [happen, reason] of cases) {
    const model = ready();
    happen(model);
    assert.match(model.backUp().settle(MINUTE).state("BackupSession", "run"), new RegExp(`^Failed ${reason}`));
  }
});

Deno.test("retention waits for the backups, and covers only the volumes that succeeded", () => {
  const model = statefulSet(ready({ ...STATEFUL, retention: { keepLast: 0, keepDaily: 7 } }), { replicas: 5 });
  for (const ordinal of [0, 1, 2, 3, 4]) model.claim(`data-db-${ordinal}`);
  assert.equal(model.backUp().jobs.length, 4);
  model.end("backup", { files: 2, bytes: 10, seconds: 61.2 });
  for (const _ of [1, 2, 3, 4]) model.end("backup", { reason: "ForeignSnapshots" });
  assert.deepEqual(model.job("tidy").args.slice(1), [
    "a/db",
    "5a5a5a5a5a",
    "--keep-daily=7",
    "--prune",
  ]);
  const { phase, volumes, retention } = model.end("tidy", { removed: 2 }).get("BackupSession", "run").status;
  const commands = model.state("BackupConfiguration", "db").match(/(?<=annotate --overwrite pvc )\S+/g);
  assert.deepEqual(commands, ["data-db-1", "data-db-2", "data-db-3", "data-db-4"]);
  assert.deepEqual([phase, retention, volumes[0]], [
    "Failed",
    { phase: "Succeeded", removed: 2 },
    {
      claim: "data-db-0",
      phase: "Succeeded",
      snapshot: "5a5a5a5a5a",
      files: 2,
      bytes: 10,
      duration: "1m1s",
      retains: ["5a5a5a5a5a"],
    },
  ]);
});

Deno.test("an acceptance counts only on the claim whose UID it names", () => {
  for (const [own, accepted] of [[true, "yes"], [false, "no"]]) {
    const model = ready();
    const uid = own ? model.get("PersistentVolumeClaim", "data").metadata.uid : "true";
    model.patch("PersistentVolumeClaim", "data", { metadata: { annotations: { "keywake.dev/accept-backups": uid } } });
    assert.equal(model.backUp().job("backup").args[4], accepted);
  }
});

Deno.test("a Job that has read a new claim under the old one's UID, unseen by keywake, is not trusted", () => {
  for (const [startedAfter, expected] of [[MINUTE, /^Failed ClaimDeleted/], [-MINUTE, /^Succeeded/]]) {
    const model = ready({ retention: { keepLast: 1 } }).backUp();
    const job = model.job("backup");
    model.now += 2 * MINUTE;
    model.claim("data");
    model.end("backup", {}, { startedAt: new Date(model.now + startedAfter).toISOString() });
    assert.match(model.state("BackupSession", "run"), expected);
    const { distrusted, args } = model.job("tidy");
    assert.deepEqual([distrusted, args[2] !== ""], startedAfter > 0 ? [job.name, false] : ["", true]);
  }
});

Deno.test("a scheduled run that fails for a passing cause is tried again ever more slowly, for its failed volumes alone", () => {
  const model = statefulSet(ready({ ...STATEFUL, schedule: "@daily", historyLimit: 1 }), { replicas: 2 });
  for (const ordinal of [0, 1]) model.claim(`data-db-${ordinal}`);
  model.settle(24 * 60 * MINUTE).end("backup");
  const waits = [];
  while (model.tasks.includes("backup")) {
    assert.deepEqual(model.jobs.filter(({ task }) => task === "backup").map(({ args }) => args[0]), ["a/data-db-1"]);
    const failed = model.end("backup", { reason: "Unreachable" }).now;
    const { nextRetryTime } = model.drain().get("BackupConfiguration", "db").status;
    if (nextRetryTime === undefined) break;
    waits.push((Date.parse(nextRetryTime) - failed) / MINUTE);
    assert.deepEqual(model.settle(Date.parse(nextRetryTime) - model.now - 1).tasks, []);
    model.settle(1);
  }
  assert.deepEqual(waits, [1, 2, 4, 8, 16, 32, 60, 60, 60, 60]);
});

Deno.test("a run is not tried again if it was asked for, cannot mend by itself, is paused, or another has succeeded", () => {
  const scheduled = (reason) => ready({ schedule: "@daily" }).settle(24 * 60 * MINUTE).end("backup", { reason });
  const paused = scheduled("Unreachable");
  paused.patch("BackupConfiguration", "db", { spec: { paused: true } });
  const cases = [
    [scheduled(undefined), ["backup"]],
    [ready({ schedule: "@daily" }).backUp().end("backup", { reason: "Unreachable" }), []],
    [scheduled("Unreadable"), []],
    [scheduled("Unreachable").backUp(), []],
    [paused, []],
  ];
  for (const [model, tasks] of cases) assert.deepEqual(model.drain().settle(5 * MINUTE).tasks, tasks);
});

Deno.test("the retention of an emptied volume waits, says how to accept that, and then runs", () => {
  const last = "2026-02-28T03:00:00.123456789Z 40 9000";
  const model = ready({ retention: { keepLast: 1 } }).backUp().end("backup", { last, files: 1, bytes: 12 }).drain();
  const told = said(model.get("BackupConfiguration", "db"), "RetentionApplied");
  const [, key, value] = /^Shrunk: data had 40 file.*annotate --overwrite pvc data (\S+)=(\S+)$/.exec(told);
  const { phase, retention } = model.get("BackupSession", "run").status;
  assert.deepEqual([phase, retention.phase, value], ["Succeeded", "Pending", "2026-02-28T03:00:00.124Z"]);
  for (const wrong of ["true", "2026-02-27T00:00:00Z"]) {
    assert.deepEqual(model.annotate("PersistentVolumeClaim", "data", { [key]: wrong }).tasks, []);
  }
  assert.equal(model.annotate("PersistentVolumeClaim", "data", { [key]: value }).job("tidy").args[2], "5a5a5a5a5a");
  assert.equal(model.drain().backUp("next").job("backup").args[5], "2026-02-28T03:00:00.124000000Z");
});

Deno.test("another cluster's snapshots are told of: as kept while it is silent, and as a writer once it is not", () => {
  const model = ready({ retention: { keepLast: 1 } });
  const told = (name, time) => {
    model.backUp(name).end("backup", { series: `${time} 0f0f0f0f good theirs elsewhere 1 1 - - -` });
    assert.equal(model.job("tidy").args[2], "5a5a5a5a5a");
    model.end("tidy", { writer: `${time} elsewhere a/data` });
    return `${said(model.get("BackupConfiguration", "db"), "OtherSnapshots")} ${
      said(model.get("Repository", "main"), "Shared")
    }`;
  };
  assert.match(told("first", "2026-02-28T00:00:00Z"), /^EarlierSnapshotsKept: .*keep-earlier-snapshots- undefined/);
  assert.match(told("second", "2026-03-01T00:00:32Z"), /^AnotherWriter: .* AnotherWriter: .*Repository elsewhere/);
  assert.equal(model.conditions.filter(({ reason, warn }) => reason === "AnotherWriter" && warn).length, 2);
  assert.doesNotMatch(JSON.stringify(model.settle(36 * 24 * 60 * MINUTE).conditions), /AnotherWriter/);
});

const LOGIN = { name: "PGPASSWORD", valueFrom: { secretKeyRef: { name: "login", key: "password" } } };
const DUMP = { target: undefined, dump: { image: "postgres", command: ["pg_dump", "$(DB)"], env: [LOGIN] } };

function withLogin(model) {
  const managedFields = [{ time: new Date(model.now).toISOString(), fieldsV1: { "f:data": {} } }];
  model.put({ kind: "Secret", metadata: { name: "login", managedFields }, data: {} });
  return model.settle(1000);
}

Deno.test("a dump's command gets its own login and none of the store's, and holds up that Secret's wait while it runs", () => {
  const model = ready(DUMP).settle(MINUTE);
  assert.match(model.state("BackupConfiguration", "db"), /^Blocked SecretMissing: Secret login/);
  const job = withLogin(model).backUp().job("backup");
  const [restic, { command, env, envFrom, volumeMounts }] = job.pod.containers;
  assert.deepEqual([command.slice(-2), env, envFrom, volumeMounts.map(({ name }) => name)], [
    ["pg_dump", "$(DB)"],
    [LOGIN],
    undefined,
    ["pipe"],
  ]);
  assert.deepEqual([job.args[0], restic.env.some(({ name }) => name === LOGIN.name)], ["a/dump/db", false]);

  const link = () => model.settle().conditions.find(({ source }) => source?.name === "login").state;
  model.pod(job, { phase: "Running" });
  assert.equal(link(), "Current");
  withLogin(model);
  assert.equal(link(), "Pending");
  model.finish(job, {}, { command: { terminated: { exitCode: 0 } } });
  assert.deepEqual([link(), model.state("BackupSession", "run")], [
    "Current",
    "Succeeded Succeeded: Backed up dump/db",
  ]);
});

Deno.test("a dump whose command cannot start fails without waiting for its timeout, and a failed one's log is kept a day", () => {
  const restic = { name: "restic", state: { running: {} } };
  const cases = [
    [{ waiting: { reason: "ImagePullBackOff" } }, "Pending", 10, /^Failed CannotStart: .*cannot pull/],
    [{ terminated: { exitCode: 128, reason: "StartError" } }, "Running", 0, /^Failed CannotStart: .*image has sh/],
    [{ terminated: { exitCode: 137 } }, "Running", 1, /^Failed DumpFailed: .*was killed/],
  ];
  for (const [state, phase, minutes, expected] of cases) {
    const model = withLogin(ready(DUMP)).backUp();
    model.pod(model.job("backup"), { phase, containerStatuses: [{ name: "command", state }, restic] });
    assert.match(model.settle(minutes * MINUTE).state("BackupSession", "run"), expected);
  }
  const model = withLogin(ready(DUMP)).backUp();
  const { name } = model.job("backup");
  const command = { terminated: { exitCode: 1, finishedAt: new Date(model.now).toISOString() } };
  model.end("backup", { reason: "ResticFailed", error: "command failed: exit status 1" }, { command });
  assert.match(
    model.state("BackupSession", "run"),
    new RegExp(`^Failed DumpFailed: .*logs -n a job/${name} -c command`),
  );
  assert.deepEqual([23, 1].map((hours) => !!model.settle(hours * 60 * MINUTE).get("Job", name)), [true, false]);
});

Deno.test("a Job takes each pod setting from its own spec or the Repository's, and a ServiceAccount only with consent", () => {
  const shared = { nodeSelector: { pool: "backup" }, priorityClassName: "low", imagePullSecrets: [{ name: "pull" }] };
  const own = { serviceAccountName: "cloud", podLabels: { team: "a" }, tolerations: [{ key: "own" }] };
  const model = ready(own, { ...shared, podLabels: { team: "other" } });
  model.user("data", { tolerations: [{ key: "user's" }] });
  const refusal = (annotations) => {
    model.put({ kind: "ServiceAccount", metadata: { name: "cloud", annotations } });
    return model.backUp().settle(MINUTE).state("BackupSession", "run");
  };
  assert.match(model.settle(MINUTE).state("BackupConfiguration", "db"), /^Blocked ServiceAccountNotFound/);
  assert.match(refusal({}), /^Failed ServiceAccountNotAllowed: .*serviceaccount cloud 'keywake.dev\/backups-for=main'/);
  assert.match(refusal({ "keywake.dev/backups-for": "true" }), /^Failed ServiceAccountNotAllowed/);
  assert.match(refusal({ "keywake.dev/backups-for": "other, Main\r\n" }), /^Running/);
  const { pod, spec } = model.job("backup");
  assert.partialDeepStrictEqual(pod, { ...shared, serviceAccountName: "cloud", automountServiceAccountToken: false });
  assert.deepEqual([spec.template.metadata.labels.team, pod.tolerations], ["a", [{ key: "user's" }, { key: "own" }]]);
  assert.deepEqual(ready({}, { serviceAccountName: "cloud" }).repository.tasksStarted, undefined);
});
