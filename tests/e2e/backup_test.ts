import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { backupSession, configuration, reaches, repository, restoreSession, said } from "../support/backups.ts";
import { run } from "../support/command.ts";
import { locate } from "../support/image.ts";
import { eventually, ref, secret, test, useNode } from "../support/mod.ts";
import { LOGIN, PATIENCE, useBackups } from "./backups.ts";

const CLAIMS = ["data-db-0", "data-db-1"];

const node = useNode();
const { admin, expect } = node;
const operator = useBackups(node);
let stores, minio;

Deno.test.beforeAll(async () => {
  const { s3, pvc } = await admin.namespaces("s3", "pvc");
  const url = `s3:http://${node.address}:9000/backups/${s3}`;
  const folder = await claimOn(pvc, "repository");
  stores = [
    minio = { namespace: s3, location: url, spec: { url } },
    { namespace: pvc, location: `${folder}/restic`, spec: { pvc: { name: "repository" } } },
  ];
  await Promise.all(stores.map(deploy));
});

async function volume() {
  const name = admin.prefix();
  const path = `${node.dir}/${name}`;
  await Deno.mkdir(path);
  const spec = { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path } };
  await admin.create({ kind: "PersistentVolume", metadata: { name }, spec: { ...spec, storageClassName: name } }, KEEP);
  return { path, spec: { volumeName: name, storageClassName: name } };
}

const KEEP = { keep: true };

/** A claim on a new, empty folder, which is returned. */
async function claimOn(namespace, name) {
  const { path, spec } = await volume();
  const size = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const claim = { kind: "PersistentVolumeClaim", metadata: { namespace, name }, spec: { ...spec, ...size } };
  await admin.create(claim, KEEP);
  await reaches(admin, claim, "Bound");
  return path;
}

const statefulSet = (namespace) => ({
  kind: "StatefulSet",
  metadata: { namespace, name: "db" },
  spec: {
    replicas: 2,
    podManagementPolicy: "Parallel",
    selector: { matchLabels: { app: "db" } },
    template: {
      metadata: { labels: { app: "db" } },
      spec: {
        terminationGracePeriodSeconds: 0,
        containers: [{
          name: "db",
          image: node.busybox,
          command: ["sleep", "inf"],
          volumeMounts: [{ name: "data", mountPath: "/data" }],
        }],
      },
    },
    volumeClaimTemplates: [{
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    }],
  },
});

/** A StatefulSet with private data, and an order to back it up at the next full minute. */
async function deploy(store) {
  const { namespace, spec } = store;
  store.folders = await Promise.all(CLAIMS.map((name) => claimOn(namespace, name)));
  for (const folder of store.folders) {
    await Deno.mkdir(`${folder}/tables`);
    await Deno.writeFile(`${folder}/tables/one`, randomBytes(2 ** 20), { mode: 0o600 });
    await Deno.symlink("tables/one", `${folder}/link`);
    await run("chown", ["-hR", "999:999", folder]);
    await Deno.chmod(folder, 0o700);
    // As an SELinux label is, this is beyond a Job's capabilities to set.
    await run("setfattr", ["-n", "security.example", "-v", "label", `${folder}/tables/one`]);
  }
  store.checksums = await Promise.all(store.folders.map(checksum));
  // As `echo | base64` leaves it.
  await admin.create(secret(namespace, "restic", { RESTIC_PASSWORD: "first-password\n", ...LOGIN }));
  await admin.create(statefulSet(namespace));
  await eventually(() => admin.create(repository(namespace, spec)));
  const schedule = `${new Date(Date.now() + 65_000).getUTCMinutes()} * * * *`;
  const target = { kind: "StatefulSet", name: "db" };
  await admin.create(configuration(namespace, { target, schedule, retention: { keepLast: 2 } }));
}

/** Covers contents, links, owners and modes, those of the folder itself too. */
function checksum(folder) {
  const script = "find . -printf '%p %y %U:%G %m %l\\n' | sort; find . -type f | sort | xargs -r sha256sum";
  return run("sh", ["-c", script], { cwd: folder });
}

/** Plain restic, as on a laptop. */
async function restic({ location }, args, password = "first-password") {
  const env = { ...LOGIN, RESTIC_REPOSITORY: location, RESTIC_PASSWORD: password };
  return await run(await locate("restic"), ["--no-cache", "--no-lock", ...args], { env, clearEnv: true });
}

const snapshots = async (store, host, password?) =>
  JSON.parse(await restic(store, ["snapshots", "--json", "--host", host], password)).map(({ id }) => id);
const ends = async (session, phase) => reaches(admin, await admin.create(session), phase);
const onBoth = (steps) => Promise.all(stores.map(steps));
const repositoryOf = ({ namespace }) => ref("Repository", namespace, "main");

function podRunning(namespace, purpose) {
  return eventually(async () => {
    const pods = await admin.list("Pod", { namespace, labelSelector: "keywake.dev/restic-job" });
    return pods.find(({ metadata, status }) => metadata.name.includes(purpose) && status.phase === "Running") ?? null;
  }, PATIENCE);
}

test("an unreadable file and a killed Job fail the backup, and cost neither the good snapshot nor retention", async () => {
  const { namespace } = minio;
  const folder = await claimOn(namespace, "files");
  await Deno.writeTextFile(`${folder}/readable`, "kept");
  await admin.create(configuration(namespace, {
    target: { kind: "pvc", name: "files" },
    retention: { keepLast: 1 },
    podSecurityContext: { runAsUser: 1000, runAsNonRoot: true },
    // The kubelet would expand this, were it not escaped.
    exclude: ["$(RESTIC_PASSWORD)"],
  }, "files"));
  const host = `${namespace}/files`;
  const good = await ends(backupSession(namespace, "good", "files"), "Succeeded");

  await Deno.writeTextFile(`${folder}/private`, "", { mode: 0o600 });
  const partial = await ends(backupSession(namespace, "partial", "files"), "Failed");
  assert.match(said(partial), /^Unreadable: files: User 1000 .*runAsUser.*\/data\/private: permission denied/);
  assert.equal(partial.status.retention, undefined);

  await Deno.remove(`${folder}/private`);
  await Deno.writeTextFile(`${folder}/large`, "");
  await Deno.truncate(`${folder}/large`, 2 ** 38);
  const killed = await admin.create(backupSession(namespace, "killed", "files"));
  const pod = await eventually(async () => {
    const { metadata, spec } = await podRunning(namespace, "files-backup");
    for (const id of (await restic(minio, ["list", "locks"])).split("\n").filter(Boolean)) {
      const lock = JSON.parse(await restic(minio, ["cat", "lock", id]));
      if (lock.hostname === spec.hostname) return { name: metadata.name, pid: lock.pid };
    }
    return null;
  }, PATIENCE);
  // The container may end before kubectl has its answer.
  await node.kubectl("-n", namespace, "exec", pod.name, "--", "kill", "-9", String(pod.pid)).catch(() => {});
  assert.match(said(await reaches(admin, killed, "Failed")), /^JobKilled: .*exit code 137/);
  await Deno.remove(`${folder}/large`);
  assert.ok((await snapshots(minio, host)).includes(good.status.volumes[0].snapshot));

  // Retention needs the repository to itself, so the dead lock has to be gone.
  const next = await admin.create(backupSession(namespace, "next", "files"));
  const { status } = await reaches(admin, next, "Succeeded", ({ status }) => {
    assert.notEqual(status.retention.phase, "Pending");
  });
  assert.deepEqual(status.retention, { phase: "Succeeded", removed: 1 });
  const [{ id, excludes }, ...others] = JSON.parse(await restic(minio, ["snapshots", "--json", "--host", host]));
  assert.deepEqual([id, excludes.at(-1), others], [status.volumes[0].snapshot, "/data/**/$(RESTIC_PASSWORD)", []]);
});

test("a StatefulSet's volumes are backed up on schedule, and plain restic reads them", () =>
  onBoth(async (store) => {
    const { namespace, folders } = store;
    const scheduled = await eventually(async () => {
      const sessions = await admin.list("BackupSession", { namespace });
      return sessions.find(({ spec }) => spec.configuration === "db") ?? null;
    }, PATIENCE);
    const { status: { volumes } } = await reaches(admin, scheduled, "Succeeded");
    assert.deepEqual(volumes.map(({ claim, files, bytes }) => [claim, files, bytes]), [
      ["data-db-0", 1, 2 ** 20],
      ["data-db-1", 1, 2 ** 20],
    ]);
    store.first = volumes[0].snapshot;
    await reaches(admin, repositoryOf(store), "Ready", ({ status }) => {
      assert.ok(status.intact && status.lastBackup && status.snapshots >= 2 && status.size > 2 ** 21);
    });

    const laptop = await Deno.makeTempDir({ dir: node.dir });
    await restic(store, ["restore", "latest", "--host", `${namespace}/data-db-1`, "--target", laptop]);
    assert.equal(await checksum(`${laptop}/data`), await checksum(folders[1]));
    const pods = await admin.list("Pod", { namespace, labelSelector: "app=db" });
    assert.deepEqual(pods.map(({ status }) => status.containerStatuses[0].restartCount), [0, 0]);
    const refused = await ends(restoreSession(namespace, "in-use", { target: { name: "data-db-0" } }), "Failed");
    assert.match(said(refused), /^VolumeInUse: Pod db-0/);
  }));

test("a rotation survives the death of keywake at each step, and the old password is refused after it", async () => {
  await onBoth(({ namespace }) =>
    admin.patch(secret(namespace, "restic"), { data: { RESTIC_PASSWORD: "second-password" } })
  );
  for (const step of ["open", "retire"]) {
    const jobs = async ({ namespace }) =>
      (await admin.list("Job", { namespace })).filter(({ metadata }) => metadata.name.startsWith(`main-${step}`));
    await eventually(async () => (await onBoth(jobs)).flat().length > 0, PATIENCE);
    await operator.kill();
    await eventually(async () => (await onBoth(jobs)).flat().every(({ status }) => status.succeeded), PATIENCE);
    await onBoth(async (store) => {
      const { status } = await admin.get(repositoryOf(store));
      const kept = await admin.data(secret(store.namespace, status.passwordSecret));
      await restic(store, ["cat", "config"], kept.RESTIC_PASSWORD);
    });
    await operator.start();
  }
  await onBoth(async (store) => {
    const { namespace } = store;
    await reaches(admin, repositoryOf(store), "Ready");
    // The trace comes from keywake's cache, which can be behind the status that this test has read.
    await eventually(async () => {
      const { text } = await operator.request("GET", `/v1/trace/secret/${namespace}/restic`);
      const [{ kind, state }] = JSON.parse(text).object.dependents;
      assert.deepEqual([kind, state], ["Repository", "Current"], text);
    }, PATIENCE);
    await assert.rejects(restic(store, ["snapshots"], "first-password"), /wrong password/);
  });
});

test("after everything is lost, empty volumes are not backed up, and old snapshots restore with the new password", () =>
  onBoth(async (store) => {
    const { namespace, spec, checksums } = store;
    const { status: { passwordSecret } } = await admin.get(repositoryOf(store));
    const claims = CLAIMS.map((name) => ref("PersistentVolumeClaim", namespace, name));
    const lost = [ref("BackupConfiguration", namespace, "db"), repositoryOf(store), secret(namespace, passwordSecret)];
    await node.kubectl("-n", namespace, "delete", "--all", "backupsessions,restoresessions");
    for (const object of [...lost, statefulSet(namespace), ...claims]) await admin.delete(object);
    for (const claim of claims) await expect.gone(claim, PATIENCE);
    for (const folder of store.folders) await Deno.remove(folder, { recursive: true });

    const fresh = await claimOn(namespace, "data-db-0");
    await admin.create(repository(namespace, spec), KEEP);
    await admin.create(configuration(namespace, { target: { kind: "pvc", name: "data-db-0" } }));
    const early = await ends(backupSession(namespace, "too-early"), "Failed");
    assert.match(said(early), new RegExp(`^ForeignSnapshots: .*${store.first.slice(0, 8)}.*accept-backups`));

    const created = await volume();
    await Promise.all([
      ends(restoreSession(namespace, "zero", { target: { name: "data-db-0" }, snapshot: store.first }), "Succeeded"),
      ends(
        restoreSession(namespace, "one", { target: { name: "data-db-1", create: { size: "1Gi", ...created.spec } } }),
        "Succeeded",
      ),
    ]);
    assert.deepEqual([await checksum(fresh), await checksum(created.path)], checksums);
    assert.equal((await admin.get(claims[1])).metadata.ownerReferences, undefined);

    const { status, text } = await operator.request("POST", `/v1/trigger/backupconfiguration/${namespace}/db`);
    assert.equal(status, 202, text);
    await reaches(admin, ref("BackupSession", namespace, JSON.parse(text).run.name), "Succeeded");
  }));

test("a restore says why it failed: a wrong password, no snapshot, or a volume that its user cannot make its own", async () => {
  const { namespace, spec } = minio;
  await admin.create(secret(namespace, "wrong", { RESTIC_PASSWORD: "first-password", ...LOGIN }));
  const wrong = await admin.create(repository(namespace, { ...spec, secretRef: { name: "wrong" } }, "wrong"));
  const target = { name: "files" };
  const asUser = async (name, mode) => {
    await Deno.chmod(await claimOn(namespace, name), mode);
    const podSecurityContext = { runAsUser: 999, runAsGroup: 999 };
    const from = { source: { name: "data-db-1" }, target: { name }, podSecurityContext };
    return await ends(restoreSession(namespace, name, from), "Failed");
  };
  const [open, closed, lockedOut, none] = await Promise.all([
    asUser("open", 0o777),
    asUser("closed", 0o755),
    ends(restoreSession(namespace, "locked-out", { repository: "wrong", target }), "Failed"),
    ends(restoreSession(namespace, "none", { target, source: { name: "never-backed-up" } }), "Failed"),
  ]);
  assert.match(said(await reaches(admin, wrong, "Blocked")), /^WrongPassword/);
  assert.match(said(lockedOut), /^WrongPassword/);
  assert.match(said(none), /^NoSnapshot/);
  assert.match(
    said(open),
    /^OtherOwners: .*root has owner 0:0 and mode 777, not owner 999:999 and mode 700\. User 999/,
  );
  assert.match(said(closed), /user 999 may not write there; set podSecurityContext.fsGroup/);
  assert.doesNotMatch(JSON.stringify([operator.logs, await admin.list("Event", { namespace })]), /-password\b|-key\b/);
});
