import { Buffer } from "node:buffer";
import { messageOf, UserError } from "../../errors.ts";
import { getLogger } from "../../log.ts";
import { readTextFile } from "../../text_file.ts";
import { until } from "../../time.ts";
import type { Target } from "./client_node.ts";
import { bearer, type ClientCertificate, type Credential, type CredentialSource } from "./credential.ts";
import { runExecPlugin } from "./exec_plugin.ts";
import { oidcSource } from "./oidc.ts";
import { readPem } from "./pem.ts";

const log = getLogger("login");

/** As in kubectl. A kubelet renews a pod's token well over a minute before it expires. */
const REREAD_FILES_AFTER = 60_000;
/** Every request waits for a renewal, so a silent OIDC issuer must not hold up a certificate for long. */
const OPTIONAL_REFRESH_WAIT = 3000;

type User = Target["user"];

/** Chooses among a user's credentials in kubectl's order. `signal` ends a plugin or a refresh that is running. */
export function credentialSource({ cluster, user }: Target, signal: AbortSignal): CredentialSource {
  const { exec, "auth-provider": provider } = user;
  const stored = storedCredential(user);
  if (user.token || user.tokenFile || user.username) return stored;
  const oidc = provider?.name === "oidc" ? oidcSource(provider.config, signal) : undefined;
  if (user.certData || user.certFile) {
    // The certificate may be meant for a proxy in front of the API server, or be enough by itself.
    const idToken = () => oidc && until(oidc(), AbortSignal.timeout(OPTIONAL_REFRESH_WAIT)).catch(() => ({}));
    return async () => ({ ...await stored(), ...await idToken() });
  }
  if (exec) return () => runExecPlugin(exec, cluster, { signal });
  if (oidc || !provider) return oidc ?? stored;
  throw new UserError(
    `The kubeconfig logs in with the legacy auth-provider "${provider.name}", which keywake does not ` +
      "support; switch to its exec plugin (kubelogin for azure, gke-gcloud-auth-plugin for gcp)",
  );
}

export function impersonationHeaders(user: User): [string, string][] {
  const headers = [["impersonate-user", user.impersonateUser], ["impersonate-uid", user["as-uid"]]];
  for (const group of user["as-groups"] ?? []) headers.push(["impersonate-group", group]);
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    for (const value of values) headers.push([`impersonate-extra-${encodeURIComponent(key)}`, value]);
  }
  // A header holds bytes, which the API server reads as UTF-8.
  return headers.flatMap(([name, value]) => name && value ? [[name, Buffer.from(value).toString("latin1")]] : []);
}

function storedCredential(user: User): CredentialSource {
  let last: Omit<Credential, "staleAt"> | undefined;
  let fault: string | undefined;
  return async () => {
    try {
      last = { authorization: await readAuthorization(user), certificate: await readCertificate(user) };
      fault = undefined;
    } catch (error) {
      // A file that is being replaced can be absent or empty for a moment.
      if (!last) throw error;
      const reason = messageOf(error);
      if (reason !== fault) log.warn("Keeping the last credential that could be read", { reason });
      fault = reason;
    }
    return { ...last, staleAt: Date.now() + REREAD_FILES_AFTER };
  };
}

async function readAuthorization({ tokenFile, token, username, password }: User): Promise<string | undefined> {
  if (tokenFile) {
    // As in kubectl, an inline token stands in for a file that cannot be read.
    const text = await readTextFile(tokenFile, "the token file").catch((error) => token ?? Promise.reject(error));
    return bearer(text, `The token file "${tokenFile}"`);
  }
  if (token) return bearer(token, "The kubeconfig's token");
  return username && `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
}

async function readCertificate({ certData, certFile, keyData, keyFile }: User): Promise<ClientCertificate | undefined> {
  const cert = await readPem("client-certificate", certData, certFile);
  const key = await readPem("client-key", keyData, keyFile);
  if (cert && key) return { cert, key };
  if (!cert && !key) return undefined;
  throw new UserError(
    `The kubeconfig's user has no ${cert ? "client-key" : "client-certificate"}; it needs both or neither`,
  );
}
