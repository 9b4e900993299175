/** For each Secret type, the sets of data keys of which the API server requires one. */
const REQUIRED_KEYS = new Map([
  ["kubernetes.io/tls", [["tls.crt", "tls.key"]]],
  ["kubernetes.io/dockerconfigjson", [[".dockerconfigjson"]]],
  ["kubernetes.io/dockercfg", [[".dockercfg"]]],
  ["kubernetes.io/ssh-auth", [["ssh-privatekey"]]],
  ["kubernetes.io/basic-auth", [["username"], ["password"]]],
]);

/** The keys without which the API server would refuse a Secret of this type. */
export function keysLackingFor(type: string | undefined, keys: { has(key: string): boolean }): string[] {
  const lacking = REQUIRED_KEYS.get(type ?? "")?.map((set) => set.filter((key) => !keys.has(key))) ?? [];
  return lacking.some(({ length }) => length === 0) ? [] : lacking[0] ?? [];
}
