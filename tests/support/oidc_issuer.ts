import { Buffer } from "node:buffer";
import { generateKeyPairSync, sign } from "node:crypto";
import { makeCertificates } from "./certificates.ts";
import { KUBERNETES } from "./kinds.ts";

/** The clients that the issuer knows, each with its own way to prove who it is. */
const CLIENTS = {
  "in-header": (header) => header === `Basic ${btoa("in-header:s%2Bcret")}`,
  "in-form": (header, form) => !header && form.get("client_secret") === "s+cret",
  "public": (header, form) => !header && !form.has("client_secret"),
};

/** An OpenID Connect issuer on loopback. Like Dex, it accepts each refresh token once and then issues another. */
export async function startIssuer() {
  const { ca, cert, key } = await makeCertificates();
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const grants = new Map();
  const issuer = {
    ca,
    refreshes: 0,
    idToken(user, seconds) {
      const claims = { iss: issuer.url, aud: "kubernetes", sub: user, exp: Math.floor(Date.now() / 1000) + seconds };
      const signed = [{ alg: "RS256" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
      return [...signed, sign("sha256", Buffer.from(signed.join(".")), privateKey).toString("base64url")].join(".");
    },
    /** Its id-tokens last for `seconds`. */
    refreshToken(user, client, seconds = 3600) {
      const token = crypto.randomUUID();
      grants.set(token, [user, client, seconds]);
      return token;
    },
    /** For kube-apiserver's --authentication-config. */
    authentication: () => ({
      apiVersion: `apiserver.config.k8s.io/${KUBERNETES === "1.29" ? "v1alpha1" : "v1beta1"}`,
      kind: "AuthenticationConfiguration",
      jwt: [{
        issuer: { url: issuer.url, audiences: ["kubernetes"], certificateAuthority: ca },
        claimMappings: { username: { claim: "sub", prefix: "" } },
      }],
    }),
    close: () => server.shutdown(),
  };

  async function refresh(request) {
    const form = new URLSearchParams(await request.text());
    const token = form.get("refresh_token");
    if (form.get("grant_type") !== "refresh_token" || !grants.has(token)) {
      return Response.json({ error: "invalid_grant", error_description: `${token} is unknown` }, { status: 400 });
    }
    const [user, client, seconds] = grants.get(token);
    if (!CLIENTS[client](request.headers.get("authorization"), form)) {
      return Response.json({ error: "invalid_client" }, { status: 401 });
    }
    grants.delete(token);
    issuer.refreshes++;
    const refresh_token = issuer.refreshToken(user, client, seconds);
    return Response.json({ access_token: "unused", id_token: issuer.idToken(user, seconds), refresh_token });
  }

  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, cert, key, onListen() {} }, (request) => {
    const { url } = issuer;
    if (request.url === `${url}/token`) return refresh(request);
    if (request.url === `${url}/keys`) return Response.json({ keys: [publicKey.export({ format: "jwk" })] });
    if (request.url !== `${url}/.well-known/openid-configuration`) return new Response(null, { status: 404 });
    return Response.json({ issuer: url, jwks_uri: `${url}/keys`, token_endpoint: `${url}/token` });
  });
  issuer.url = `https://127.0.0.1:${server.addr.port}/realm`;
  return issuer;
}
