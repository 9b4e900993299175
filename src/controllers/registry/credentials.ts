import { Buffer } from "node:buffer";
import type { StringMap } from "../../api/object.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { RegistrySpec } from "../../api/resources/registry.ts";
import { textIn, unusableKey } from "../../model/secret_text.ts";
import { type Condition, noted } from "../../runtime/result.ts";

export interface Credentials {
  username: string;
  password: string;
}

type Keys = NonNullable<RegistrySpec["credentialsSecretRef"]>;

/** Reads a login from a Secret's data, or says why there is none. */
export function readCredentials(
  secret: Ref,
  data: StringMap,
  keys: Keys,
): { credentials: Credentials; warnings: Condition[] } | Condition {
  const credentials = { username: "", password: "" };
  const warnings: Condition[] = [];
  for (const part of ["username", "password"] as const) {
    const key = keys[`${part}Key`];
    const read = textIn(secret, data, key, `credentialsSecretRef.${part}Key`);
    if ("state" in read) return read;
    if (part === "username" && read.text.includes(":")) {
      return unusableKey(secret, key, "holds a colon, which a registry takes for the end of the user name; remove it");
    }
    credentials[part] = read.text;
    const advice = "ends in a newline, which keywake leaves out; write it with echo -n";
    if (read.hadLineEnd) warnings.push(noted("TrailingNewline", `The key ${key} of ${describe(secret)} ${advice}`));
  }
  return { credentials, warnings };
}

export function basicAuth({ username, password }: Credentials): string {
  return Buffer.from(`${username}:${password}`).toString("base64");
}

/** The value of `.dockerconfigjson`, in base64. */
export function dockerConfig(serverKey: string, credentials: Credentials): string {
  const config = { auths: { [serverKey]: { ...credentials, auth: basicAuth(credentials) } } };
  return Buffer.from(JSON.stringify(config)).toString("base64");
}
