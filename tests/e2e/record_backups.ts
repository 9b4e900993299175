// Run by scripts/record-release. It writes backups.yaml, snapshots.json and restic/ for the upgrade tests.
import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { backupSession, configuration, reaches, repository, restoreSession } from "../support/backups.ts";
import { run } from "../support/command.ts";
import { installCrds } from "../support/crds.ts";
import { eventually, secret, startOperator, test, useNode } from "../support/mod.ts";
import { etcdOf, skipToFirstRevision, writeDump } from "../support/releases/etcd_dump.ts";
import { recording, writeJson } from "../support/releases/fixtures.ts";
import {
  BACKUP_KINDS,
  BACKUP_NAMESPACE as namespace,
  listFiles,
  RECORDED_VOLUMES,
  RESTIC_IMAGE,
} from "../support/releases/scenes.ts";

const { folder } = recording();
const node = useNode();
const { admin } = node;

/** A claim on a new folder of the same name, which is returned. */
async function claimOn(name) {
  const [path, volumeName] = [`${node.dir}/${name}`, `${namespace}-${name}`];
  await Deno.mkdir(path);
  const both = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
  const size = { storage: "1Gi" };
  const spec = { ...both, capacity: size, hostPath: { path } };
  await admin.create({ kind: "PersistentVolume", metadata: { name: volumeName }, spec });
  const claim = { ...both, volumeName, resources: { requests: size } };
  const created = await admin.create({ kind: "PersistentVolumeClaim", metadata: { namespace, name }, spec: claim });
  await reaches(admin, created, "Bound");
  return path;
}

test("record a Repository with two snapshots, and a new password between them", async () => {
  await node.buildImage(RESTIC_IMAGE, { programs: ["restic"], Entrypoint: ["/usr/bin/restic"] });
  await installCrds(node, ...BACKUP_KINDS);
  await skipToFirstRevision(etcdOf(node));
  await admin.namespace(namespace);
  const [store, data] = await Promise.all(["repository", "data", "spare"].map(claimOn));
  await using operator = await startOperator(node, { "controllers": "backup", "restic-image": RESTIC_IMAGE });

  const password = await admin.create(secret(namespace, "restic", { RESTIC_PASSWORD: "first-password" }));
  // Nothing here falls due as the fixture ages: no check, no scheduled run, and retention by count.
  const main = await admin.create(repository(namespace, { pvc: { name: "repository" }, checkInterval: "0s" }));
  const target = { kind: "pvc", name: "data" };
  await admin.create(
    configuration(namespace, { target, schedule: "@daily", paused: true, retention: { keepLast: 2 } }),
  );

  const snapshots = {};
  const backUp = async (name, files) => {
    for (const [file, text] of Object.entries(files)) {
      await Deno.writeTextFile(`${data}/${file}`, text, { mode: 0o600 });
    }
    await run("chown", ["-hR", "999:999", data]);
    const { status } = await reaches(admin, await admin.create(backupSession(namespace, name)), "Succeeded", (done) => {
      assert.equal(done.status.retention.phase, "Succeeded");
    });
    snapshots[name] = { id: status.volumes[0].snapshot, files: await listFiles(data) };
  };
  await Deno.mkdir(`${data}/tables`);
  await Deno.symlink("tables/orders", `${data}/link`);
  await backUp("first", { "tables/orders": "one order\n", "notes": "in both snapshots\n" });
  const { metadata: { resourceVersion } } = await admin.patch(password, {
    data: { RESTIC_PASSWORD: "second-password" },
  });
  await reaches(admin, main, "Ready", ({ status }) => assert.ok(status.verified.endsWith(`/${resourceVersion}`)));
  await backUp("second", { "tables/orders": "two orders\n", "tables/users": "only in the second\n" });
  const restore = restoreSession(namespace, "earlier", { source: { name: "data" }, target: { name: "spare" } });
  await reaches(admin, await admin.create(restore), "Succeeded");

  await eventually(async () => {
    await operator.settled();
    assert.deepEqual(await admin.list("Job", { namespace }), []);
  }, { timeout: 120_000 });
  await operator.stop();
  await writeDump(admin, `${folder}/backups.yaml`, {
    namespaces: [namespace],
    kinds: ["PersistentVolume", "PersistentVolumeClaim", "Secret", ...BACKUP_KINDS],
    replace: { [node.dir]: RECORDED_VOLUMES },
  });
  writeJson(`${folder}/snapshots.json`, snapshots);
  rmSync(`${folder}/restic`, { recursive: true, force: true });
  cpSync(`${store}/restic`, `${folder}/restic`, { recursive: true });
});
