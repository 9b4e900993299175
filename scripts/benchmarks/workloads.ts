import assert from "node:assert/strict";
import * as v from "valibot";
import type { Request } from "./audit_log.ts";
import type { Contender } from "./contender.ts";
import type { ControlPlane } from "./control_plane.ts";
import { NAME, SOURCE_NAMESPACE } from "./secrets.ts";

export const deploymentsIn = (namespace: string): string => `/apis/apps/v1/namespaces/${namespace}/deployments`;
export const DEPLOYMENTS = deploymentsIn(SOURCE_NAMESPACE);
export const STAMP = "keywake.dev/restarted-at";

const DeploymentListSchema = v.object({ items: v.array(v.object({ spec: v.object({ template: v.unknown() }) })) });

export const appNames = (count: number): string[] => Array.from({ length: count }, (_, index) => `app-${index}`);
export const isAboutDeployment = ({ objectRef }: Request): boolean => objectRef.resource === "deployments";

/** A pod template of everyday size, which reads the benchmark's Secret. */
export function templateOf(name: string) {
  const labels = { "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop", "tier": "backend" };
  const container = {
    name: "app",
    image: `registry.example/shop/${name}:1.0.0`,
    env: [
      { name: "PASSWORD", valueFrom: { secretKeyRef: { name: NAME, key: "password" } } },
      ...Array.from({ length: 10 }, (_, index) => ({ name: `SETTING_${index}`, value: `value-${index}` })),
    ],
    ports: [{ containerPort: 8080 }],
    resources: { requests: { cpu: "100m", memory: "128Mi" } },
    readinessProbe: { httpGet: { path: "/ready", port: 8080 } },
  };
  return { metadata: { labels }, spec: { containers: [container] } };
}

export function deploymentOf(name: string, replicas = 1, reader?: Contender) {
  const template = templateOf(name);
  return {
    metadata: { name, annotations: { "keywake.dev/restart": "true", ...reader?.annotations?.workload } },
    spec: { replicas, selector: { matchLabels: template.metadata.labels }, template },
  };
}

/** The audit log shows that Deployments were written. A restart is a change to the pod template, whichever it is. */
export async function assertRestartedBy<T>(plane: ControlPlane, work: () => Promise<T>): Promise<T> {
  const templates = async () =>
    (await plane.get(DEPLOYMENTS, DeploymentListSchema)).items.map(({ spec }) => JSON.stringify(spec.template));
  const before = new Set(await templates());
  const result = await work();
  assert.ok(!(await templates()).some((template) => before.has(template)), "Some Deployments were not restarted");
  return result;
}
