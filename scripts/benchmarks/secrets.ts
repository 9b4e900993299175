import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as v from "valibot";
import type { Request } from "./audit_log.ts";
import type { Contender } from "./contender.ts";
import type { ControlPlane } from "./control_plane.ts";

export const SOURCE_NAMESPACE = "platform";
export const NAME = "database";

const Strings = v.optional(v.record(v.string(), v.string()));
const SecretListSchema = v.object({
  items: v.array(v.object({
    metadata: v.object({
      namespace: v.string(),
      name: v.string(),
      resourceVersion: v.string(),
      labels: Strings,
      annotations: Strings,
    }),
    data: Strings,
  })),
});

export type Data = Record<string, string>;

export const secretsIn = (namespace: string): string => `/api/v1/namespaces/${namespace}/secrets`;
export const secretIn = (namespace: string): string => `${secretsIn(namespace)}/${NAME}`;
export const randomData = (bytes = 1024): Data => ({ password: randomBytes(bytes).toString("base64") });
export const tenants = (count: number): string[] => Array.from({ length: count }, (_, index) => `tenant-${index}`);

export function isAboutCopy({ objectRef }: Request): boolean {
  return objectRef.resource === "secrets" && objectRef.namespace?.startsWith("tenant-") === true;
}

export function createSource(plane: ControlPlane, data: Data, reader?: Contender): Promise<void> {
  const annotations = { "keywake.dev/mirror-to": "tenant-*", ...reader?.annotations?.source };
  return plane.create(secretsIn(SOURCE_NAMESPACE), { metadata: { name: NAME, annotations }, data });
}

/** Creates the namespaces and a source for all of them, and waits for a running operator to make the copies. */
export async function mirrorTo(
  plane: ControlPlane,
  namespaces: string[],
  data: Data,
  reader?: Contender,
): Promise<void> {
  await plane.createNamespaces([SOURCE_NAMESPACE, ...namespaces]);
  // A peer that is still busy with the new namespaces may collide with itself over a copy, and not try again.
  await plane.record().silence();
  const recording = plane.record();
  await createSource(plane, data, reader);
  await recording.written(namespaces.length, isAboutCopy);
  await recording.silence();
}

/** The source and its copies. */
export async function listMirrored(plane: ControlPlane): Promise<v.InferOutput<typeof SecretListSchema>["items"]> {
  return (await plane.get(`/api/v1/secrets?fieldSelector=metadata.name=${NAME}`, SecretListSchema)).items;
}

/** The audit log shows that writes happened, not what they wrote. */
export async function assertMirrored(plane: ControlPlane, copies: number, data: Data): Promise<void> {
  const current = (await listMirrored(plane)).filter((secret) => secret.data?.password === data.password);
  assert.equal(current.length, copies + 1, "Some copies do not hold the source's value");
}
