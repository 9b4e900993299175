// The three pages on backups, block by block, at the restricted Pod Security level.
import assert from "node:assert/strict";
import { AwsClient } from "aws4fetch";
import { backupSession, reaches, repository, said } from "../support/backups.ts";
import { run } from "../support/command.ts";
import { guide } from "../support/guide.ts";
import { eventually, ref, secret, useNode } from "../support/mod.ts";
import { TOKEN } from "../support/operator.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { IMAGE, LOGIN, PATIENCE, useBackups } from "./backups.ts";
import { usePostgres } from "./postgres.ts";

const node = useNode();
const postgres = usePostgres(node);
const operator = useBackups(node);
const { admin, expect } = node;

const restricted = () =>
  admin.namespace(admin.prefix(), { labels: { "pod-security.kubernetes.io/enforce": "restricted" } });

function follow(page, namespace) {
  const replacements = [
    [/(?<=-n |namespace: |backups\/|backupconfiguration\/|--host )ledger/g, namespace],
    ["https://s3.example.com", `http://${node.address}:9000`],
    ...Object.entries({ RESTIC_PASSWORD: "long-password", ...LOGIN }).map((
      [name, value],
    ) => [`${name}=...`, `${name}=${value}`]),
    ["postgres:17", postgres.image],
    ["db.ledger", node.address],
  ];
  const KEYWAKE = operator.url.replace(/\/$/, "");
  return guide(
    page,
    node,
    replacements,
    () => ({ TOKEN, KEYWAKE, KEYWAKE_RESTIC_IMAGE: IMAGE, KEYWAKE_CONTROLLERS: "backup" }),
  );
}

/** Stands in for a provisioner: an empty volume that takes an fsGroup, for the next claim of this name. */
async function provide(namespace, claim) {
  const name = admin.prefix();
  const path = `${node.dir}/${name}`;
  await Deno.mkdir(path);
  const anywhere = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "Exists" }] };
  const spec = {
    capacity: { storage: "10Gi" },
    accessModes: ["ReadWriteOnce"],
    claimRef: { namespace, name: claim },
    local: { path },
    nodeAffinity: { required: { nodeSelectorTerms: [anywhere] } },
  };
  await admin.create({ kind: "PersistentVolume", metadata: { name }, spec }, { keep: true });
  return path;
}

const FILL = "cd /data && mkdir -m 700 tables && seq 9999 >tables/orders && echo a >notes";

const application = (namespace, script = "true") => ({
  kind: "StatefulSet",
  metadata: { namespace, name: "db" },
  spec: {
    selector: { matchLabels: { app: "db" } },
    template: {
      metadata: { labels: { app: "db" } },
      spec: {
        terminationGracePeriodSeconds: 0,
        securityContext: {
          runAsNonRoot: true,
          runAsUser: 999,
          runAsGroup: 999,
          fsGroup: 999,
          seccompProfile: { type: "RuntimeDefault" },
        },
        containers: [{
          name: "db",
          image: node.busybox,
          command: ["sh", "-c", `${script}; sleep inf`],
          volumeMounts: [{ name: "data", mountPath: "/data" }],
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
        }],
      },
    },
    volumeClaimTemplates: [{
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "10Gi" } } },
    }],
  },
});

const listing = (folder) => run("sh", ["-c", "find . -printf '%p %U:%G %m %s\\n' | sort"], { cwd: folder });

const holds = (object, type, expected) =>
  eventually(async () => {
    const text = said(await admin.get(object), type);
    assert.match(text, expected);
    return text;
  }, PATIENCE);

async function volumes() {
  const namespace = await restricted();
  const [backups, restores] = ["docs/backups.md", "docs/restores.md"].map((page) => follow(page, namespace));
  const [db, offsite] = [ref("BackupConfiguration", namespace, "db"), ref("Repository", namespace, "offsite")];
  const first = await provide(namespace, "data-db-0");
  await admin.create(application(namespace, FILL));
  await backups.step("create secret");
  await eventually(() => Deno.stat(`${first}/notes`), PATIENCE);
  await backups.step("kind: Repository");
  assert.match(
    await backups.step("curl"),
    new RegExp(`\\n[0-9a-f]{8}  \\S+Z  ${namespace}/data-db-0  2 +47.7 KiB  -\\n`),
  );
  assert.equal(await backups.step("passwordSecret"), "long-password");
  await holds(db, "RestoreProven", /^Proven/);
  await reaches(
    admin,
    offsite,
    "Ready",
    ({ status }) => assert.deepEqual([status.intact, status.checksPassed], [true, 1]),
  );

  await admin.delete(application(namespace));
  await expect.gone(ref("Pod", namespace, "db-0"), PATIENCE);
  const saved = await listing(first);
  await Deno.remove(`${first}/tables/orders`);
  await Deno.writeTextFile(`${first}/notes`, "b\n");
  await restores.step("name: undo");
  await restores.step("restoresession/undo");
  assert.deepEqual([(await Deno.stat(`${first}/tables/orders`)).size, await Deno.readTextFile(`${first}/notes`)], [
    48_888,
    "b\n",
  ]);

  await node.kubectl("-n", namespace, "delete", "--all", "keywake,secrets,pvc");
  const second = await provide(namespace, "data-db-0");
  const again = follow("docs/backups.md", namespace);
  await again.step("create secret");
  const stored = () => run("find", [`${node.dir}/minio/backups/${namespace}`, "-printf", "%p %T@\\n"]);
  const untouched = await stored();
  for (const text of ["readOnly: true", "keywake snapshots", "name: recover-0", "restoresession/recover-0"]) {
    await restores.step(text);
  }
  assert.deepEqual([await listing(second), await stored()], [saved, untouched]);
  await admin.create(application(namespace));
  for (const text of ['"readOnly":false', "accept-backups"]) await restores.step(text);
  assert.match(await restores.step("restic restore"), /Restored 3 files\/dirs/);

  // The volume is emptied before its first backup here, which runs as a ServiceAccount.
  await admin.create({ kind: "ServiceAccount", metadata: { namespace, name: "backup" } });
  await Deno.remove(`${second}/tables`, { recursive: true });
  await again.step("kind: Repository", [[/drill: .*/g, "serviceAccountName: backup"]]);
  await holds(db, "Ready", /^ServiceAccountNotAllowed/);
  await backups.step("backups-for");
  await reaches(admin, await admin.create(backupSession(namespace, "emptied")), "Succeeded");
  const [accepted] = /(?<=accept-shrink=)\S+/.exec(
    await holds(db, "RetentionApplied", /^Shrunk: data-db-0 had 2 file/),
  );
  await backups.step("accept-shrink", [[/(?<=accept-shrink=)\S+/g, accepted]]);
  await holds(db, "RetentionApplied", /^Succeeded: It removed/);
  for (const page of [backups, restores]) page.assertFinished();
}

/** Each transfer moves money between two tables, so that the sum holds only in a consistent copy. */
const LEDGER = `
  SET ROLE ledger;
  CREATE TABLE accounts AS SELECT id, 100 AS balance FROM generate_series(1, 20000) id;
  ALTER TABLE accounts ADD PRIMARY KEY (id);
  CREATE TABLE transfers (amount int);`;
const TRANSFERS = `DO $$ BEGIN FOR n IN 1..20000000 LOOP
  UPDATE accounts SET balance = balance - 1 WHERE id = n % 20000 + 1; INSERT INTO transfers VALUES (1); COMMIT;
  PERFORM pg_sleep(0.002);
END LOOP; END $$`;

async function database() {
  const namespace = await restricted();
  const [backups, dumps] = ["docs/backups.md", "docs/dumps.md"].map((page) => follow(page, namespace));
  const configured = ref("BackupConfiguration", namespace, "postgres");
  await postgres.createRole("ledger", "database-password");
  await postgres.sql("CREATE DATABASE ledger OWNER ledger");
  await postgres.sql(LEDGER, "ledger");
  const writer = postgres.sql(TRANSFERS, "ledger").catch(({ message }) => message);
  const transfers = async () => Number(await postgres.sql("SELECT count(*) FROM transfers", "ledger"));
  await admin.create(secret(namespace, "db-login", { password: "database-password" }));
  await backups.step("create secret");
  await backups.step("kind: Repository", [[/\n---[^]*/g, ""]]);
  await dumps.step("kind: BackupConfiguration");
  const before = await transfers();
  assert.match(await dumps.step("curl"), /BackupConfiguration.*postgres.*Current/);
  const age = (await operator.metrics()).sum("backup_proven_restore_age_seconds", { backup_namespace: namespace });
  assert.ok(age > 0 && age < 240, String(age));

  const after = await transfers();
  await postgres.sql("DROP DATABASE ledger WITH (FORCE)");
  assert.match(await writer, /terminating connection/);
  const failed = said(await reaches(admin, await admin.create(backupSession(namespace, "lost", "postgres")), "Failed"));
  const [, logs] = /^DumpFailed: .*exited with 1.*"kubectl (logs .*)"/.exec(failed);
  assert.match(await node.kubectl(...logs.split(" ")), /database "ledger" does not exist/);

  await postgres.sql("CREATE DATABASE ledger OWNER ledger");
  await provide(namespace, "restored");
  for (const text of ["kind: RestoreSession", "keywake wait", "kind: Job", "job/load"]) await dumps.step(text);
  const total = "SELECT (SELECT sum(balance) FROM accounts) + (SELECT sum(amount) FROM transfers)";
  assert.equal((await postgres.sql(total, "ledger")).trim(), "2000000");
  const restored = await transfers();
  assert.ok(before < restored && restored < after, `The dump was not taken amid writes: ${[before, restored, after]}`);
  dumps.assertFinished();

  await damageLargestPack(namespace);
  await admin.patch(configured, { spec: { drill: { schedule: "* * * * *" } } });
  await holds(configured, "RestoreProven", /^DrillFailed: .*Damaged: .*restic repair.*ciphertext verification failed/);
  await reaches(admin, ref("Repository", namespace, "offsite"), "Damaged");
  assert.equal(
    (await operator.metrics()).sum("backup_problems", { backup_namespace: namespace, problem: "unproven" }),
    1,
  );
  const told = [
    await admin.list("Event", { namespace }),
    await admin.list("BackupSession", { namespace }),
    operator.logs,
  ];
  assert.doesNotMatch(JSON.stringify(told), /(database|long)-password/);
}

/** Through S3, since MinIO would notice a change on its disk. */
async function damageLargestPack(namespace) {
  const s3 = new AwsClient({
    accessKeyId: LOGIN.AWS_ACCESS_KEY_ID,
    secretAccessKey: LOGIN.AWS_SECRET_ACCESS_KEY,
    service: "s3",
  });
  const bucket = `http://${node.address}:9000/backups`;
  const xml = await (await s3.fetch(`${bucket}?prefix=${namespace}/data/`)).text();
  const [[, key]] = [...xml.matchAll(/<Key>(.*?)<.*?<Size>(\d+)/g)].sort((a, b) => b[2] - a[2]);
  const bytes = await (await s3.fetch(`${bucket}/${key}`)).bytes();
  const body = bytes.map((byte, at) => at >= 1000 && at < 1004 ? ~byte : byte);
  assert.equal(await (await s3.fetch(`${bucket}/${key}`, { method: "PUT", body })).text(), "");
}

sideBySide("the guides to backups work as they are printed", {
  "a volume is backed up, drilled, restored, lost with its cluster, recovered and emptied": volumes,
  "PostgreSQL is dumped amid writes, destroyed and restored, and a drill catches a damaged pack": database,
  "a Job that Pod Security refuses says so": async () => {
    const namespace = await restricted();
    await admin.create(secret(namespace, "restic", { RESTIC_PASSWORD: "any" }));
    const asRoot = await admin.create(repository(namespace, { url: `s3:http://${node.address}:9000/backups/refused` }));
    await holds(asRoot, "Ready", /its pod is refused: .*violates PodSecurity "restricted/);
    await admin.delete(asRoot);
  },
});
