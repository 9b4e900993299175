import assert from "node:assert/strict";
import { run } from "../command.ts";

/** What the recorders and the upgrade tests have to agree on. */

/** The flags of the installation in cluster.yaml, before and after the upgrade. */
export const CLUSTER_FLAGS = { "leader-elect": true, "exclude-namespaces": "team-sandbox", "restart-debounce": "0s" };
export const CLUSTER_NAMESPACES = ["platform", "team-a", "team-b"];
export const DIALECTS = ["keywake", "reflector", "replicator"];

/** Stands for the gateway's address in topics.yaml. */
export const RECORDED_GATEWAY = "https://gateway.invalid";

export const BACKUP_NAMESPACE = "released-backups";
export const BACKUP_KINDS = ["Repository", "BackupConfiguration", "BackupSession", "RestoreSession"];
export const RESTIC_IMAGE = "localhost/restic:local";
/** Stands for the folder that holds the volumes in backups.yaml. */
export const RECORDED_VOLUMES = "/recorded-volumes";

/** A line for each file in a volume, with its type, owner, mode and target, and another with its checksum. */
export async function listFiles(folder) {
  const script = "find . -printf '%p %y %U:%G %m %l\\n'; find . -type f -exec sha256sum {} +";
  return (await run("sh", ["-c", script], { cwd: folder })).trim().split("\n").map((line) => line.trim()).sort();
}

/** Asserts that keywake has written nothing through this proxy but Leases and Events, and the objects are as given. */
export async function expectNoWrites({ expect }, proxy, operator, objects) {
  await operator.settled();
  assert.ok(proxy.requests.some(({ verb }) => verb === "watch"), "keywake does not use the proxy");
  const writes = proxy.requests.filter(({ write, resource }) => write && !["leases", "events"].includes(resource));
  assert.deepEqual(writes.map(({ method, path, body }) => `${method} ${path} ${body}`), []);
  await expect.untouched(...objects);
}
