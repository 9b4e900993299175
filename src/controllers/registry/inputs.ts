import { createHash } from "node:crypto";
import { certificatesIn, toPem } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { parseServer } from "../../api/registry_server.ts";
import type { Registry, RegistrySpec } from "../../api/resources/registry.ts";
import { missingKey, missingSecret, unusableKey } from "../../model/secret_text.ts";
import type { Applier, Condition } from "../../runtime/result.ts";
import { type Credentials, dockerConfig, readCredentials } from "./credentials.ts";

/** A Secret that a Registry names, and that may not exist. */
export interface Source {
  ref: Ref;
  object: KubeObject | undefined;
}

/** What a Registry's Secrets hold. */
export interface Inputs {
  credentials?: Credentials;
  /** The value of `.dockerconfigjson` for these credentials. */
  config?: string;
  ca?: string;
  warnings: Condition[];
  obstacle?: Condition;
}

export function sourcesOf({ metadata: { namespace }, spec }: Registry): Ref[] {
  const names = [spec?.credentialsSecretRef?.name, spec?.verify ? spec.caSecretRef?.name : undefined];
  return [...new Set(names)].flatMap((name) => name ? { kind: SECRET.kind, namespace, name } : []);
}

/** Hashes the Secrets' versions, not their values: a reader of the status could test guesses against a value's hash. */
export function versionOf(spec: RegistrySpec, sources: Source[]): string {
  const versions = sources.map(({ object }) => [object?.metadata.uid, object?.metadata.resourceVersion]);
  const text = JSON.stringify([parseServer(spec.server), spec.credentialsSecretRef, spec.caSecretRef, versions]);
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

export async function readInputs(
  spec: RegistrySpec,
  sources: Source[],
  reader: Pick<Applier, "values">,
): Promise<Inputs> {
  const inputs: Inputs = { warnings: [] };
  for (const { ref, object } of sources) {
    if (object === undefined) return { warnings: [], obstacle: missingSecret(ref) };
    const { data } = await reader.values(SECRET, object);
    if (ref.name === spec.credentialsSecretRef?.name) {
      const read = readCredentials(ref, data, spec.credentialsSecretRef);
      if ("state" in read) return { warnings: [], obstacle: read };
      Object.assign(inputs, read, { config: dockerConfig(parseServer(spec.server).key, read.credentials) });
    }
    if (spec.verify && ref.name === spec.caSecretRef?.name) {
      const { key } = spec.caSecretRef;
      if (!Object.hasOwn(data, key)) return { ...inputs, obstacle: missingKey(ref, data, key, "caSecretRef.key") };
      inputs.ca = toPem(certificatesIn(data[key]));
      if (inputs.ca !== "") continue;
      return { ...inputs, obstacle: unusableKey(ref, key, "holds no certificate; put the CA there in PEM form") };
    }
  }
  return inputs;
}
