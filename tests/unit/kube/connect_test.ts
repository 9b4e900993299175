import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { connect } from "../../../src/kube/connect.ts";
import { findTarget } from "../../../src/kube/connect/find_target.ts";
import { LARGEST_FILE } from "../../../src/text_file.ts";
import { kubeconfigOf, scratch } from "../../support/scratch.ts";

const SECRET = "s3cr3t-value";
const PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
const POD = { KUBERNETES_SERVICE_HOST: "fd00::1", KUBERNETES_SERVICE_PORT: "443" };
const ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount";
const YAML = `current-context: 007
contexts:
- name: 007
  context: {cluster: c, user: u}
clusters:
- name: c
  cluster:
    server: https://one.example
    insecure-skip-tls-verify: True
users:
- name: broken-but-unused
  user: {exec: 3}
- name: u
  user:
    token: 0123
`;

const named = (name) => kubeconfigOf({ server: `https://${name}.example` }, { token: name }, name);
const serverOf = async (search) => (await findTarget(search)).cluster.server;

Deno.test("the flag wins over KUBECONFIG, that over ~/.kube/config, and that over the pod's account", async () => {
  using folder = scratch();
  folder.write(`${ACCOUNT}/namespace`, "operators\n");
  folder.write(".kube/config", named("home"));
  folder.write("flag", named("flag"));
  const home = { ...POD, HOME: folder.dir };
  const env = { ...home, KUBECONFIG: folder.write("env", named("env")) };
  assert.equal(await serverOf({ env, kubeconfig: "~/flag" }), "https://flag.example");
  assert.equal(await serverOf({ env }), "https://env.example");
  assert.equal(await serverOf({ env: { ...home, KUBECONFIG: "" } }), "https://home.example");

  const pod = await findTarget({ env: POD, root: folder.dir });
  assert.equal(pod.cluster.server, "https://[fd00::1]:443");
  assert.equal(pod.podNamespace, "operators");
});

Deno.test("with nothing to go by, it says so and guesses no address", async () => {
  using folder = scratch();
  await assert.rejects(findTarget({ env: { HOME: folder.dir } }), /Found no kubeconfig.*--kubeconfig/);
  await assert.rejects(findTarget({ env: { ...POD, KUBECONFIG: `${folder.dir}/x` } }), /KUBECONFIG: there is no such/);
  await assert.rejects(findTarget({ env: POD, context: "prod" }), /no kubeconfig to take the context "prod"/);
  await assert.rejects(findTarget({ env: POD, root: folder.dir }), /automountServiceAccountToken/);
  await assert.rejects(findTarget({ env: {}, kubeconfig: folder.dir }), /it is a folder/);
});

Deno.test("in KUBECONFIG the first file wins, missing ones are skipped, and paths follow their own file", async () => {
  using folder = scratch();
  const first = folder.write("a/config", { ...named("one"), users: null });
  const second = folder.write("b/config", {
    ...kubeconfigOf({ server: "https://shadowed.example" }, { tokenFile: "token" }, "one"),
    "current-context": "other",
  });
  const paths = [`${folder.dir}/absent`, "", folder.write("empty", ""), first, second, folder.write("c", named("two"))];
  const env = { KUBECONFIG: paths.join(":") };
  const { cluster, user } = await findTarget({ env });
  assert.equal(cluster.server, "https://one.example");
  assert.equal(user.tokenFile, `${folder.dir}/b/token`);
  assert.equal(await serverOf({ env, context: "two" }), "https://two.example");
  await assert.rejects(findTarget({ env, context: "twi" }), /no context "twi"; did you mean "two"\?/);
});

for (
  const [form, content] of Object.entries({
    "plain": YAML,
    "CRLF and a byte-order mark": `\uFEFF${YAML.replaceAll("\n", "\r\n")}`,
    "UTF-16, as PowerShell saves it": Buffer.from(`\uFEFF${YAML}`, "utf16le"),
    "document markers": `---\n${YAML}---\n`,
    "a token as block text": YAML.replace("0123", "|\n      0123"),
  })
) {
  Deno.test(`a kubeconfig is read: ${form}`, async () => {
    using folder = scratch();
    const { cluster, user } = await findTarget({ env: {}, kubeconfig: folder.write("config", content) });
    assert.deepEqual([cluster.server, cluster.skipTLSVerify, user.token], [
      "https://one.example",
      true,
      "0123",
    ]);
  });
}

const server = "https://one.example";
for (
  const [fault, content, message] of [
    ["bad YAML", `users:\n- user:\n    token: ${SECRET}\n   name: [`, /not valid YAML at line 4/],
    ["a YAML alias", `token: *${SECRET}`, /not valid YAML/],
    ["a token file given as the kubeconfig", SECRET, /its content must be a map/],
    ["no current context", { ...named("one"), "current-context": "" }, /choose one of "one" with --context/],
    ["a kubeconfig in base64", btoa(JSON.stringify(named(SECRET))), /encoded in base64/],
    ["an alias that contains itself", "users: &all [{ name: a, user: *all }]", /not valid YAML/],
    ["a redacted token", kubeconfigOf({ server }, { token: "REDACTED" }), /"token" was left out.*--raw/],
    ["a name given twice", { ...named("one"), users: [{ name: "one" }, { name: "one" }] }, /user "one".* twice/],
    [
      "an authority beside insecure-skip-tls-verify",
      kubeconfigOf({ server, "certificate-authority-data": PEM, "insecure-skip-tls-verify": true }, {}),
      /has both/,
    ],
    ["no server", kubeconfigOf({}, {}), /"server" is missing/],
    ["a bad server", kubeconfigOf({ server: `ftp://jo:${SECRET}@host` }, {}), /server is not a web address/],
    ["a bad proxy", kubeconfigOf({ server, "proxy-url": `jo:${SECRET}@host` }, {}), /proxy-url is not valid/],
    ["a token in a list", kubeconfigOf({ server }, { token: [SECRET] }), /"token" must be text/],
    ["a token on two lines", kubeconfigOf({ server }, { token: `${SECRET}\n${SECRET}` }), /a line break/],
    ["a missing token file", kubeconfigOf({ server }, { tokenFile: "gone" }), /token file ".*gone": there is no such/],
    ["a key that is not PEM", kubeconfigOf({ server }, { "client-key-data": SECRET }), /holds no private key/],
    [
      "a key in place of a path",
      kubeconfigOf({ server }, { "client-key": `-----BEGIN ${SECRET}` }),
      /in place of its path/,
    ],
    [
      "a certificate without a key",
      kubeconfigOf({ server }, { "client-certificate-data": btoa(PEM) }),
      /no client-key/,
    ],
    [
      "a legacy provider",
      kubeconfigOf({ server }, { "auth-provider": { name: "oidc", config: { "id-token": SECRET } } }),
      /legacy auth-provider "oidc".*kubelogin/,
    ],
  ]
) {
  Deno.test(`${fault} is one sentence that quotes no credential`, async () => {
    using folder = scratch();
    const error = await connect({ env: {}, kubeconfig: folder.write("config", content) }).catch((error) => error);
    assert.equal(error.name, "UserError");
    assert.match(error.message, message);
    assert.doesNotMatch(error.message, /\n/);
    assert.ok(!Deno.inspect(error).includes(SECRET));
  });
}

Deno.test("a server's path is kept, and plain HTTP is sent no credential", async () => {
  using folder = scratch();
  await using echo = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url, headers }) => Response.json([new URL(url).pathname, headers.get("authorization")]),
  );
  const config = kubeconfigOf({ server: `http://jo:${SECRET}@127.0.0.1:${echo.addr.port}/k8s/c-1/` }, {
    token: SECRET,
  });
  const connection = await connect({ env: {}, kubeconfig: folder.write("config", config) });
  const response = await connection.send("/api", { method: "GET", headers: {}, signal: AbortSignal.timeout(10_000) });
  assert.deepEqual(await response.json(), ["/k8s/c-1/api", null]);
  assert.ok(!connection.server.includes(SECRET));
  connection.close();
});

Deno.test("KUBECONFIG may keep its quotes, and the wrong separator is named", async () => {
  using folder = scratch();
  const path = folder.write("config", named("one"));
  for (const KUBECONFIG of [`"${path}"\r`, `"${folder.dir}/absent:${path}"`, `'~/absent':'~/config'`]) {
    assert.equal(await serverOf({ env: { KUBECONFIG, HOME: folder.dir } }), "https://one.example");
  }
  await assert.rejects(findTarget({ env: { KUBECONFIG: `${path};${path}` } }), /separate several with ":"/);
});

Deno.test("a kubeconfig's content, given in place of its path, is not repeated", async () => {
  const json = JSON.stringify(named(SECRET));
  for (const content of [YAML, json, btoa(json)]) {
    for (const search of [{ env: { KUBECONFIG: content } }, { env: {}, kubeconfig: content }]) {
      await assert.rejects(findTarget(search), /^UserError: Cannot read the kubeconfig[\w ]*: its content was[\w ;]+$/);
    }
  }
});

Deno.test("a file at the limit is read, and one without end is refused", async () => {
  using folder = scratch();
  const kubeconfig = folder.write("config", `${YAML}#`.padEnd(LARGEST_FILE, "x"));
  assert.equal(await serverOf({ env: {}, kubeconfig }), "https://one.example");
  await assert.rejects(findTarget({ env: {}, kubeconfig: "/dev/zero" }), /larger than 16 MiB/);
});

Deno.test("a plugin's extension keeps its numbers and booleans", async () => {
  using folder = scratch();
  const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { port: 1, on: true, id: "1" } }];
  const config = kubeconfigOf({ server, extensions }, { exec: { command: "login", provideClusterInfo: true } });
  const { cluster } = await findTarget({ env: {}, kubeconfig: folder.write("config", config) });
  assert.deepEqual(cluster.extensions, extensions);
});

Deno.test("a context may name a missing user only if its server is plain HTTP, as kubectl proxy is", async () => {
  using folder = scratch();
  const withoutUser = (server) => folder.write("config", { ...kubeconfigOf({ server }, {}), users: [] });
  assert.deepEqual((await findTarget({ env: {}, kubeconfig: withoutUser("http://one.example") })).user, {});
  await assert.rejects(findTarget({ env: {}, kubeconfig: withoutUser(server) }), /has no user "test"/);
});

Deno.test("kubectl hides no user name, so one that reads REDACTED is taken as it is", async () => {
  using folder = scratch();
  const kubeconfig = folder.write("config", kubeconfigOf({ server }, { username: "REDACTED", password: SECRET }));
  assert.equal((await findTarget({ env: {}, kubeconfig })).user.username, "REDACTED");
});
