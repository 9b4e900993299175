import { randomBytes } from "node:crypto";
import { UserError } from "../errors.ts";
import { StaticTokens } from "../http/auth/static_tokens.ts";
import { KeyFiles } from "../http/key_files.ts";
import { expandHome } from "../text_file.ts";
import { type Environment, type Given, readFlags, readVariable } from "./flag.ts";
import { HTTP_FLAGS, SETTINGS_FLAGS, TOKEN_VARIABLE } from "./flags.ts";

/** `oneOffToken` is generated for this run, if stderr is a terminal and no token is set. */
export async function readHttpSetup(given: Given, env: Environment, onTerminal: boolean) {
  const { listen, tokenFile, tlsCertFile, tlsKeyFile, admissionListen } = readFlags(HTTP_FLAGS, given, env);
  if (Boolean(admissionListen) !== Boolean(readFlags(SETTINGS_FLAGS, given, env).admissionNames)) {
    const missing = admissionListen ? "--admission-names" : "--admission-listen";
    throw new UserError(`The admission webhooks need ${missing} too; give both or neither`);
  }
  if (Boolean(tlsCertFile) !== Boolean(tlsKeyFile)) {
    throw new UserError(`HTTPS needs ${tlsCertFile ? "--tls-key-file" : "--tls-cert-file"} too; give both or neither`);
  }
  const token = readVariable(env, TOKEN_VARIABLE) || undefined;
  const oneOffToken = onTerminal && !token && !tokenFile ? randomBytes(24).toString("hex") : undefined;
  const expand = (path: string) => expandHome(path, env.HOME);
  return {
    address: listen,
    admissionAddress: admissionListen,
    keyFiles: tlsCertFile && tlsKeyFile ? await KeyFiles.load(expand(tlsCertFile), expand(tlsKeyFile)) : undefined,
    staticTokens: await StaticTokens.load({ token: token ?? oneOffToken, tokenFile: tokenFile && expand(tokenFile) }),
    oneOffToken,
  };
}

export function triggerHint(url: string, token: string): string {
  const reachable = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
  return "\nNo token is set, so this one works until keywake exits. To reconcile everything now:\n\n" +
    `  curl -X POST -H 'Authorization: Bearer ${token}' ${reachable}/v1/trigger\n`;
}
