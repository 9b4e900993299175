import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";

/** These are an identity in the cluster, or another tool's private state. */
const NEVER_MIRRORED = /^(kubernetes\.io\/service-account-token$|bootstrap\.kubernetes\.io\/token$|helm\.sh\/)/;

/** For each type, the sets of keys of which the API server demands one. */
const DEMANDED = new Map([
  ["kubernetes.io/tls", [["tls.crt", "tls.key"]]],
  ["kubernetes.io/dockerconfigjson", [[".dockerconfigjson"]]],
  ["kubernetes.io/dockercfg", [[".dockercfg"]]],
  ["kubernetes.io/ssh-auth", [["ssh-privatekey"]]],
  ["kubernetes.io/basic-auth", [["username"], ["password"]]],
]);

export function isNeverMirrored({ type }: Fingerprint): boolean {
  return NEVER_MIRRORED.test(type ?? "");
}

/** The source's type, or Opaque where the keys that the type demands are left out. */
export function typeFor(type: string | undefined, entries: Fingerprint["entries"]): string | undefined {
  const satisfied = DEMANDED.get(type ?? "")?.some((keys) => keys.every((key) => entries.has(key))) ?? true;
  return satisfied ? type : "Opaque";
}
