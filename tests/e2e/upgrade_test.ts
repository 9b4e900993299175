import assert from "node:assert/strict";
import { cpSync, readdirSync } from "node:fs";
import { backupSession, reaches, restoreSession } from "../support/backups.ts";
import { installCrds } from "../support/crds.ts";
import { afterThisTest, startOperator, test, useNode } from "../support/mod.ts";
import { etcdOf, readDump, restoreWithNewVersions } from "../support/releases/etcd_dump.ts";
import { readJson, releases } from "../support/releases/fixtures.ts";
import {
  BACKUP_KINDS,
  BACKUP_NAMESPACE as namespace,
  listFiles,
  RECORDED_VOLUMES,
  RESTIC_IMAGE,
} from "../support/releases/scenes.ts";

const node = useNode();
const { admin, expect } = node;

Deno.test.beforeAll(async () => {
  await node.buildImage(RESTIC_IMAGE, { programs: ["restic"], Entrypoint: ["/usr/bin/restic"] });
  await installCrds(node, ...BACKUP_KINDS);
});

async function succeeds(session, also?) {
  return await reaches(admin, await admin.create(session), "Succeeded", also);
}

for (const { name: release, folder } of releases()) {
  test(`the snapshots of ${release} restore, and the next backup continues their series`, async () => {
    const volumes = await Deno.makeTempDir({ dir: node.dir });
    for (const name of ["repository", "data", "spare"]) await Deno.mkdir(`${volumes}/${name}`);
    cpSync(`${folder}/restic`, `${volumes}/repository/restic`, { recursive: true });
    const dumped = readDump(`${folder}/backups.yaml`, { [RECORDED_VOLUMES]: volumes });
    const objects = await restoreWithNewVersions(etcdOf(node), dumped);
    // The next release's objects have the same names.
    afterThisTest(async () => {
      const outermost = objects.filter(({ metadata }) => metadata.namespace === undefined);
      for (const object of outermost) await admin.delete(object);
      for (const object of outermost) await expect.gone(object, { timeout: 90_000 });
    });
    await using _ = await startOperator(node, { "controllers": "backup", "restic-image": RESTIC_IMAGE });

    const { first, second } = readJson(`${folder}/snapshots.json`);
    const source = { name: "data" };
    await Promise.all([
      succeeds(restoreSession(namespace, "by-id", { source, target: { name: "spare" }, snapshot: first.id })),
      succeeds(restoreSession(namespace, "latest", { target: source })),
    ]);
    assert.deepEqual(await listFiles(`${volumes}/spare`), first.files);
    assert.deepEqual(await listFiles(`${volumes}/data`), second.files);

    // Retention keeps two, so it has to count the release's snapshots as this volume's.
    const { status } = await succeeds(backupSession(namespace, "third"), ({ status }) => {
      assert.notEqual(status.retention.phase, "Pending");
    });
    const inRepository = (part) => readdirSync(`${volumes}/repository/restic/${part}`).sort();
    assert.deepEqual(inRepository("snapshots"), [second.id, status.volumes[0].snapshot].sort());
    assert.deepEqual(inRepository("keys"), readdirSync(`${folder}/restic/keys`).sort());
    const { passwordSecret } = objects.find(({ kind }) => kind === "Repository").status;
    await expect.untouched(objects.find(({ metadata }) => metadata.name === passwordSecret));
  });
}
