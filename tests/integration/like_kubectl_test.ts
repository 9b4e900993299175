// What kubectl connects with, keywake connects with. Each case asks the real kubectl too.
import assert from "node:assert/strict";
import { logIn } from "../../src/cli/log_in.ts";
import { connect } from "../../src/kube/connect.ts";
import { NEW_KEY } from "../support/certificates.ts";
import { run } from "../support/command.ts";
import { startForwardProxy } from "../support/forward_proxy.ts";
import { afterThisTest, eventually, inRepository, KEYWAKE, test, useCluster } from "../support/mod.ts";
import { startIssuer } from "../support/oidc_issuer.ts";
import { kubeconfigOf, scratch } from "../support/scratch.ts";

const cluster = useCluster();
const port = () => Number(new URL(cluster.server).port);
const WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

let folder, issuer;
Deno.test.beforeAll(async () => {
  folder = scratch();
  issuer = await startIssuer();
  folder.write("issuer.crt", issuer.ca);
  Deno.writeTextFileSync(`${cluster.dir}/authentication.json`, JSON.stringify(issuer.authentication()));
  await cluster.restartApiServer();
  await eventually(() => kubectl(kubeconfig({}, { token: issuer.idToken("jo", 60) })));
});
Deno.test.afterAll(async () => {
  await issuer?.close();
  folder?.[Symbol.dispose]();
});

function kubeconfig(fields = {}, user = { token: cluster.token }) {
  const defaults = { server: cluster.server, "certificate-authority": `${cluster.dir}/ca.crt` };
  return folder.write(crypto.randomUUID(), kubeconfigOf({ ...defaults, ...fields }, user));
}

const NO_PROXIES = Object.fromEntries(
  ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((name) => [[name, ""], [name.toLowerCase(), ""]]),
);

function kubectl(path, env = {}) {
  const options = { env: { ...NO_PROXIES, KUBERC: "off", KUBECACHEDIR: `${folder.dir}/cache`, ...env } };
  return run(inRepository(".tools/bin/kubectl"), ["--kubeconfig", path, "get", "--raw", "/api"], options);
}

const keywake = (path, env = {}) => run(KEYWAKE, ["plan", "--kubeconfig", path], { env: { ...NO_PROXIES, ...env } });

async function open(path) {
  const connection = await connect({ kubeconfig: path });
  afterThisTest(() => connection.close());
  return await logIn(connection);
}

async function whoAmI(client) {
  return (await client.request({ method: "POST", path: WHO_AM_I, body: {} })).status.userInfo.username;
}

function oidc(config, user = {}) {
  const defaults = {
    "idp-issuer-url": issuer.url,
    "idp-certificate-authority-data": btoa(issuer.ca),
    "client-id": "x",
  };
  return kubeconfig({}, { "auth-provider": { name: "oidc", config: { ...defaults, ...config } }, ...user });
}

const expired = (client, user = "jo", seconds = 3600) => ({
  "id-token": issuer.idToken(user, -60),
  "refresh-token": issuer.refreshToken(user, client, seconds),
  "client-id": client,
  "client-secret": client === "public" ? undefined : "s+cret",
});

test("OIDC: a valid id-token is used without a refresh", async () => {
  const before = issuer.refreshes;
  const path = oidc({ ...expired("public"), "id-token": issuer.idToken("ann", 3600) });
  await kubectl(path);
  assert.equal(await whoAmI(await open(path)), "ann");
  assert.equal(issuer.refreshes, before);
});

for (const client of ["in-header", "in-form", "public"]) {
  test(`OIDC: an expired id-token is refreshed once, for the client "${client}"`, async () => {
    await kubectl(oidc(expired(client)));
    const before = issuer.refreshes;
    const connected = await open(oidc(expired(client)));
    assert.deepEqual(await Promise.all([whoAmI(connected), whoAmI(connected)]), ["jo", "jo"]);
    assert.equal(issuer.refreshes, before + 1);
  });
}

test("OIDC: each refresh uses the refresh-token that the last one gave", async () => {
  const before = issuer.refreshes;
  const client = await open(oidc({ ...expired("public", "jo", 9), "id-token": undefined }));
  while (issuer.refreshes < before + 3) assert.equal(await whoAmI(client), "jo");
});

test("OIDC: the bundle refreshes, with the issuer's CA in a file, and leaves the kubeconfig as it is", async () => {
  await cluster.kubectl("create", "clusterrolebinding", "root", "--clusterrole=cluster-admin", "--user=root");
  const files = { "idp-certificate-authority-data": undefined, "idp-certificate-authority": "issuer.crt" };
  const path = oidc({ ...expired("in-header", "root"), ...files });
  const before = Deno.readTextFileSync(path);
  await keywake(path);
  assert.equal(Deno.readTextFileSync(path), before);
});

for (
  const [fault, change, message] of [
    ["a revoked refresh-token", () => ({ "refresh-token": "s3cr3t" }), /refused \(invalid_grant\); log in again/],
    ["a wrong client-secret", () => ({ "client-secret": "s3cr3t" }), /refused \(invalid_client\)/],
    ["no refresh-token", () => ({ "refresh-token": undefined }), /no valid id-token and no refresh-token/],
    ["a wrong issuer", () => ({ "idp-issuer-url": `${issuer.url}/x` }), /no token endpoint \(404\)/],
    ["an untrusted issuer", () => ({ "idp-certificate-authority-data": btoa(cluster.ca) }), /UnknownIssuer/],
  ]
) {
  test(`OIDC: ${fault} is named, and no token is quoted`, async () => {
    const config = { ...expired("in-form"), ...change() };
    await assert.rejects(kubectl(oidc(config)));
    const error = await open(oidc(config)).catch((error) => error);
    assert.equal(error.name, "UserError");
    assert.match(error.message, message);
    for (const secret of ["s3cr3t", "s+cret", config["id-token"]]) assert.ok(!Deno.inspect(error).includes(secret));
  });
}

test("a client certificate still logs in beside an OIDC login that has lapsed", async () => {
  const user = { "client-certificate": `${cluster.dir}/admin.crt`, "client-key": `${cluster.dir}/admin.key` };
  assert.equal(await whoAmI(await open(oidc({}, user))), "admin");
});

for (
  const [form, build] of Object.entries({
    "a token beside a tokenFile that is gone": () => kubeconfig({}, { token: cluster.token, tokenFile: "gone" }),
    "a token-file, which is no field": () => kubeconfig({}, { token: cluster.token, "token-file": "gone" }),
    "a cluster without a name": () => {
      const config = JSON.parse(Deno.readTextFileSync(kubeconfig()));
      config.clusters[0].name = config.contexts[0].context.cluster = "";
      return folder.write("unnamed", config);
    },
  })
) {
  test(`connects with ${form}`, async () => {
    await kubectl(build());
    assert.equal(await whoAmI(await open(build())), "token-admin");
  });
}

/** A server whose certificate has CA:TRUE. `requests` lists the Authorization header of each request. */
async function serveAsCa({ signer = cluster.dir, extensions = [], days = "1" } = {}) {
  const openssl = (...args) => run("openssl", args, { cwd: folder.dir });
  folder.write("ext", ["basicConstraints=CA:TRUE", "subjectAltName=IP:127.0.0.1,DNS:api", ...extensions].join("\n"));
  await openssl("req", ...NEW_KEY, "-keyout", "key", "-subj", "/CN=server", "-out", "request");
  const ca = ["-CA", `${signer}/ca.crt`, "-CAkey", `${signer}/ca.key`, "-set_serial", "1"];
  const cert = await openssl("x509", "-req", "-in", "request", ...ca, "-extfile", "ext", "-days", days);
  const key = Deno.readTextFileSync(`${folder.dir}/key`);
  const requests = [];
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, cert, key, onListen() {} },
    ({ headers }) => Response.json(requests.push(headers.get("authorization"))),
  );
  afterThisTest(() => server.shutdown());
  return { server: `https://127.0.0.1:${server.addr.port}`, port: server.addr.port, requests };
}

for (const route of ["directly", "http", "socks5"]) {
  test(`a server certificate with CA:TRUE that the CA signed is accepted: ${route}`, async () => {
    const { server, port, requests } = await serveAsCa({
      extensions: ["extendedKeyUsage=serverAuth", "keyUsage=digitalSignature,keyCertSign"],
    });
    using proxy = await startForwardProxy(route, port);
    const fields = route === "directly" ? {} : { "proxy-url": `${route}://${proxy.address}` };
    await kubectl(kubeconfig({ server, ...fields }));
    await open(kubeconfig({ server, ...fields }));
    await open(kubeconfig({ server, ...fields, "tls-server-name": "api" }));
    assert.deepEqual(requests, Array(3).fill(`Bearer ${cluster.token}`));
  });
}

for (
  const [fault, options, fields, message] of [
    ["is signed by another CA of the same name", { signer: "." }, {}, /not signed by a trusted authority/],
    ["is for another name", {}, { "tls-server-name": "my-proxy" }, /for another name/],
    ["has expired", { days: "0" }, {}, /has expired/],
    ["is only for clients", { extensions: ["extendedKeyUsage=clientAuth"] }, {}, /not for servers/],
  ]
) {
  test(`a server certificate with CA:TRUE that ${fault} is sent nothing`, async () => {
    const twin = ["-subj", "/CN=keywake-throw-away-ca", "-keyout", "ca.key", "-out", "ca.crt"];
    await run("openssl", ["req", "-x509", ...NEW_KEY, ...twin], { cwd: folder.dir });
    const { server, requests } = await serveAsCa(options);
    const path = kubeconfig({ server, ...fields });
    await assert.rejects(kubectl(path), /x509/);
    await assert.rejects(open(path), { name: "UserError", message });
    assert.deepEqual(requests, []);
  });
}

for (
  const [client, fields] of Object.entries({ "Deno's client": {}, "node:https": { "tls-server-name": "kubernetes" } })
) {
  for (
    const [setting, proxied, variables, viaProxyUrl] of [
      ["HTTPS_PROXY", true, (proxy) => ({ HTTPS_PROXY: proxy })],
      ["ALL_PROXY", false, (proxy) => ({ ALL_PROXY: proxy })],
      ["NO_PROXY with its CIDR", false, (proxy) => ({ HTTPS_PROXY: proxy, NO_PROXY: "0.0.0.0/8" })],
      ["NO_PROXY with its port", false, (proxy) => ({ https_proxy: proxy, no_proxy: `0.0.0.0:${port()}` })],
      ["NO_PROXY with another port", true, (proxy) => ({ HTTPS_PROXY: proxy, NO_PROXY: "0.0.0.0:1" })],
      ["proxy-url in spite of NO_PROXY", true, () => ({ NO_PROXY: "0.0.0.0,*" }), true],
    ]
  ) {
    test(`${client}: ${setting} is ${proxied ? "proxied" : "direct"}`, async () => {
      using proxy = await startForwardProxy("http", port());
      const url = `http://${proxy.address}`;
      // This address reaches the API server on loopback, but is not exempt from proxies as loopback is.
      const path = kubeconfig({ ...fields, server: `https://0.0.0.0:${port()}`, "proxy-url": viaProxyUrl && url });
      for (const program of [kubectl, keywake]) {
        await program(path, variables(url));
        assert.equal(proxy.tunnels.splice(0).length > 0, proxied, program.name);
      }
    });
  }

  test(`${client}: a proxy that is down is named as the cause`, async () => {
    const proxy = await startForwardProxy("http", port());
    proxy[Symbol.dispose]();
    const path = kubeconfig({ ...fields, "proxy-url": `http://${proxy.address}` });
    await assert.rejects(kubectl(path), /refused/);
    await assert.rejects(open(path), /the proxy did not connect/);
  });
}
