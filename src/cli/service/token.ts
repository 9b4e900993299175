// Which token goes to --server.
import { isIPv4 } from "node:net";
import { messageOf, UserError } from "../../errors.ts";
import { EmptyTokenFile, readTokens } from "../../http/auth/static_tokens.ts";
import { bearer, type CredentialSource } from "../../kube/connect/credential.ts";
import { findTarget } from "../../kube/connect/find_target.ts";
import { credentialSource, impersonationHeaders } from "../../kube/connect/login.ts";
import { expandHome, isMissingFile, isNameTooLong } from "../../text_file.ts";
import { type Environment, type Given, readFlags, readVariable } from "../flag.ts";
import { CONNECTION_FLAGS, TOKEN_VARIABLE } from "../flags.ts";
import { SERVER_FLAGS } from "../server_flags.ts";

export const OWN_TOKEN = `put a token in ${TOKEN_VARIABLE} or --token-file, such as one from ` +
  '"kubectl -n NAMESPACE create token SERVICEACCOUNT --audience keywake"';

/** A projected token is renewed in its file, so a watch reads that again. */
const REREAD_AFTER = 60_000;

/** --token-file, else the variable, else the kubeconfig's token or login plugin. */
export async function tokenSource(
  server: string,
  given: Given,
  env: Environment,
): Promise<(closing: AbortSignal) => CredentialSource> {
  const { tokenFile } = readFlags(SERVER_FLAGS, given, env);
  const variable = readVariable(env, TOKEN_VARIABLE);
  if (tokenFile !== undefined) return () => () => fromFile(expandHome(tokenFile, env.HOME));
  if (variable) {
    return () => () => Promise.resolve({ authorization: bearer(variable, TOKEN_VARIABLE), staleAt: Infinity });
  }

  // The kubeconfig's token is valid at the API server too, so it is never sent in clear text.
  if (!isPrivate(new URL(server))) {
    throw new UserError(`The kubeconfig's token is not sent over plain HTTP; use https, or ${OWN_TOKEN}`);
  }
  const target = await findTarget({ ...readFlags(CONNECTION_FLAGS, given, env), env }).catch((error) => {
    throw new UserError(`--server needs a token; ${OWN_TOKEN}. ${messageOf(error)}`);
  });
  if (impersonationHeaders(target.user).length > 0) {
    throw new UserError(`The kubeconfig impersonates a user, and keywake would see only the real one; ${OWN_TOKEN}`);
  }
  return (closing) => {
    const source = credentialSource(target, closing);
    return async () => {
      const { authorization, staleAt } = await source();
      if (authorization?.startsWith("Bearer ")) return { authorization, staleAt };
      throw new UserError(`The kubeconfig's user has no token, and keywake takes no client certificate; ${OWN_TOKEN}`);
    };
  };
}

function isPrivate({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || ["localhost", "[::1]"].includes(hostname) ||
    (isIPv4(hostname) && hostname.startsWith("127."));
}

async function fromFile(path: string): ReturnType<CredentialSource> {
  const [first] = await readTokens(path).catch((error) => {
    if (error instanceof EmptyTokenFile) throw new UserError(`"${path}" holds no token; ${OWN_TOKEN}`);
    // The usual error quotes the path, which may be the token itself.
    if (!isMissingFile(error) && !isNameTooLong(error)) throw error;
    throw new UserError(`--token-file names no file that exists; give a path, or put the token in ${TOKEN_VARIABLE}`);
  });
  return { authorization: `Bearer ${first}`, staleAt: Date.now() + REREAD_AFTER };
}
