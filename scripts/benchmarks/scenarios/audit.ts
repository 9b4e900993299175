import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomFillSync, X509Certificate } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import * as v from "valibot";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { inCheckout, runScript } from "../run_script.ts";
import type { Measurement, Scenario } from "../scenario.ts";
import * as secrets from "../secrets.ts";
import { createTenants } from "../tenants.ts";

const MEMORY_LIMIT = 150;
const AuditSchema = v.object({ read: v.object({ secrets: v.number() }), findings: v.array(v.unknown()) });

/** Audits the cluster of `scale`, in which no keywake runs, after giving each tenant something to find. */
export const audit: Scenario = async ({ scaled }) => {
  const namespaces = secrets.tenants(scaled(5000));
  await using plane = await ControlPlane.start();
  await createTenants(plane, namespaces, secrets.randomData());
  await addFindings(plane, namespaces);
  return await measureAudit(await plane.writeKubeconfig(), 10 * namespaces.length);
};

/** A certificate of its own, a token that all have by hand, and a password that is younger than the pods. */
function addFindings(plane: ControlPlane, namespaces: string[]): Promise<void> {
  const token = secrets.randomData(32).password;
  return inParallel(namespaces, async (namespace) => {
    const patch = (name: string, data: unknown) =>
      plane.patch(`${secrets.secretsIn(namespace)}/${namespace.replace("tenant", "app")}-${name}`, { data });
    await patch("tls", { "tls.crt": distinctCertificate() });
    await patch("oauth", { token });
    await patch("settings", secrets.randomData());
  });
}

/** Nothing verifies a signature, so a certificate with a random one is as good as a new one. */
function distinctCertificate(): string {
  const der = Buffer.from(new X509Certificate(rootCertificates[0] ?? "").raw);
  randomFillSync(der, der.length - 16);
  return btoa(new X509Certificate(der).toString());
}

/** The command ends by itself, so its high-water mark is read until it does. Its output keeps it waiting to the last. */
async function measureAudit(kubeconfig: string, count: number): Promise<Measurement[]> {
  await runScript("scripts/bundle");
  const started = performance.now();
  const args = ["audit", "--kubeconfig", kubeconfig, "-o", "json"];
  const child = new Deno.Command(inCheckout("scripts/keywake"), { args, stdout: "piped" }).spawn();
  let [peak, running] = [NaN, true];
  const reply = new Response(child.stdout).json().finally(() => running = false);
  while (running) {
    const status = await Deno.readTextFile(`/proc/${child.pid}/status`).catch(() => "");
    peak = Number(status.match(/^VmHWM:\s*(\d+) kB/m)?.[1]) / 1024 || peak;
    await pause(5);
  }
  assert.ok((await child.status).success, "The audit failed");
  const { read, findings } = v.parse(AuditSchema, await reply);
  assert.ok(read.secrets >= count, "The audit has not read every Secret");
  const detail = `${findings.length} findings`;
  return [
    { what: `peak memory beside ${count} Secrets`, value: peak, unit: "MiB", limit: MEMORY_LIMIT, detail },
    { what: "its time", value: performance.now() - started, unit: "ms" },
  ];
}
