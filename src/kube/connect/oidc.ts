// client-node's OpenIDConnectAuth cannot refresh a token: it sends no client-secret, and its discovery call throws.
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { messageOf, UserError } from "../../errors.ts";
import { getLogger } from "../../log.ts";
import { bearer, type CredentialSource } from "./credential.ts";
import { openPool } from "./open_pool.ts";
import { readPem } from "./pem.ts";

const log = getLogger("login");

const DEADLINE = 30_000;
/** As in kubectl, an id-token is refreshed this long before it expires. */
const MARGIN = 10_000;
const PROVIDER = `The kubeconfig's legacy auth-provider "oidc"`;

const ClaimsSchema = v.pipe(v.string(), v.parseJson(), v.object({ exp: v.union([v.number(), v.string()]) }));
const DiscoverySchema = v.object({ token_endpoint: v.pipe(v.string(), v.url()) });
const TokensSchema = v.object({ id_token: v.string(), refresh_token: v.nullish(v.string()) });
/** Only the code is quoted: an issuer's description may repeat the token. */
const RefusalSchema = v.object({ error: v.pipe(v.string(), v.regex(/^[a-z_]{1,30}$/)) });

type Config = Record<string, string | undefined>;

/** Refreshed tokens stay in memory, because keywake may not write the kubeconfig. */
export function oidcSource(config: Config, signal: AbortSignal): CredentialSource {
  let { "id-token": idToken = "", "refresh-token": refreshToken } = config;
  return async () => {
    if (staleAt(idToken) <= Date.now()) {
      const tokens = await refresh(config, refreshToken, AbortSignal.any([signal, AbortSignal.timeout(DEADLINE)]));
      idToken = tokens.id_token;
      if (refreshToken === config["refresh-token"] && (tokens.refresh_token || refreshToken) !== refreshToken) {
        log.warn("The OIDC issuer replaced the refresh-token, which keywake cannot save; kubectl may need a new login");
      }
      refreshToken = tokens.refresh_token || refreshToken;
    }
    return { authorization: bearer(idToken, "The OIDC id-token"), staleAt: staleAt(idToken) };
  };
}

function staleAt(idToken: string): number {
  const claims = v.safeParse(ClaimsSchema, Buffer.from(idToken.split(".")[1] ?? "", "base64url").toString());
  return claims.success ? Number(claims.output.exp) * 1000 - MARGIN || 0 : 0;
}

async function refresh(config: Config, refreshToken: string | undefined, signal: AbortSignal) {
  const { "idp-issuer-url": issuer = "", "client-id": id, "client-secret": secret } = config;
  if (!refreshToken || !id || !URL.canParse(issuer)) {
    const missing = !refreshToken ? "refresh-token" : !id ? "client-id" : "idp-issuer-url";
    throw new UserError(`${PROVIDER} has no valid id-token and no ${missing}; log in again, or switch to kubelogin`);
  }
  const field = "idp-certificate-authority";
  const ca = await readPem(field, config[`${field}-data`], config[field]);
  const failure = (cause: string) => new UserError(`${PROVIDER} cannot refresh its id-token: ${cause}`);

  const call = async (url: string, form?: Record<string, string>, ...headers: [string, string][]) => {
    const { origin, pathname, search } = new URL(url);
    const pool = openPool({ server: origin, ca });
    const request = { method: form ? "POST" : "GET", body: form && String(new URLSearchParams(form)), signal };
    if (form) headers.push(["content-type", "application/x-www-form-urlencoded"]);
    try {
      const response = await pool.fetch(pathname + search, request, headers);
      return { ok: response.ok, status: response.status, body: await response.json().catch(() => undefined) };
    } catch (error) {
      const cause = messageOf(error instanceof Error && error.cause || error);
      throw failure(`${origin} cannot be reached (${cause}); check idp-issuer-url and ${field}`);
    } finally {
      pool.close();
    }
  };

  const { status, body } = await call(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (!v.is(DiscoverySchema, body)) {
    throw failure(`the issuer names no token endpoint (${status}); check idp-issuer-url`);
  }
  // Issuers differ in where they expect the client's credentials. kubectl tries the header, then the form.
  const grant = { grant_type: "refresh_token", refresh_token: refreshToken };
  const basic = `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret ?? "")}`)}`;
  let reply = await call(body.token_endpoint, grant, ["authorization", basic]);
  if (!reply.ok) {
    reply = await call(body.token_endpoint, { ...grant, client_id: id, ...secret && { client_secret: secret } });
  }
  if (v.is(TokensSchema, reply.body)) return reply.body;
  if (reply.ok) throw failure(`the issuer sent no id_token; log in again with the scope "openid"`);
  throw failure(
    `the issuer refused (${v.is(RefusalSchema, reply.body) ? reply.body.error : reply.status}); log in again`,
  );
}
