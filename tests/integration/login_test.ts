import assert from "node:assert/strict";
import { logIn } from "../../src/cli/log_in.ts";
import { connect } from "../../src/kube/connect.ts";
import { makeSelfSigned, NEW_KEY } from "../support/certificates.ts";
import { run } from "../support/command.ts";
import { startForwardProxy } from "../support/forward_proxy.ts";
import {
  afterThisTest,
  eventually,
  inRepository,
  KEYWAKE,
  serviceAccount,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { startRelay } from "../support/relay.ts";
import { kubeconfigOf, scratch } from "../support/scratch.ts";

const cluster = useCluster();
const port = () => Number(new URL(cluster.server).port);
const read = (name) => Deno.readTextFileSync(`${cluster.dir}/${name}`);

/** The two ways of sending requests, each with the setting that selects it. */
const TRANSPORTS = { "Deno's client": {}, "node:https": { "tls-server-name": "kubernetes" } };

function files() {
  const folder = scratch();
  afterThisTest(() => folder[Symbol.dispose]());
  return folder;
}

function kubeconfig(clusterFields = {}, user = { token: cluster.token }, folder = files()) {
  const defaults = { server: cluster.server, "certificate-authority": `${cluster.dir}/ca.crt` };
  return folder.write("config", kubeconfigOf({ ...defaults, ...clusterFields }, user));
}

async function open(search) {
  const connection = await connect(typeof search === "string" ? { kubeconfig: search } : search);
  afterThisTest(() => connection.close());
  return connection;
}

function get(connection, path, signal = AbortSignal.timeout(20_000)) {
  return connection.send(path, { method: "GET", headers: {}, signal });
}

async function identity(connection) {
  const response = await connection.send("/apis/authentication.k8s.io/v1/selfsubjectreviews", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: "{}",
    signal: AbortSignal.timeout(20_000),
  });
  const reply = await response.json();
  return response.ok ? reply.status.userInfo : { username: response.status };
}

const whoAmI = async (connection) => (await identity(connection)).username;

const ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount";

/** Mounts a service account below the folder, and returns what a pod would search. */
function pod(folder, token) {
  folder.write(`${ACCOUNT}/ca.crt`, cluster.ca);
  folder.write(`${ACCOUNT}/namespace`, "operators");
  folder.write(`${ACCOUNT}/token`, token);
  return { env: { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(port()) }, root: folder.dir };
}

/** A plugin that prints the file `status`, and counts its runs. */
function plugin(folder, status) {
  const issue = (status) => folder.write("status", { kind: "ExecCredential", status });
  folder.script("bin/plugin", `echo >>"${folder.dir}/runs"; cat "${issue(status)}"`);
  return { exec: { command: "./bin/plugin" }, issue, runs: () => Deno.readTextFileSync(`${folder.dir}/runs`).length };
}

for (const [transport, fields] of Object.entries(TRANSPORTS)) {
  test(`${transport}: logs in with a token or a client certificate`, async () => {
    assert.equal(await whoAmI(await open(kubeconfig(fields))), "token-admin");
    const inline = { "client-certificate-data": btoa(read("admin.crt")), "client-key-data": btoa(read("admin.key")) };
    assert.equal(await whoAmI(await open(kubeconfig(fields, inline))), "admin");
  });

  test(`${transport}: acts as the user and groups that the kubeconfig impersonates`, async () => {
    const user = { token: cluster.token, as: "jo", "as-groups": ["dev", "ops"], "as-user-extra": { "a/b": ["c"] } };
    assert.deepEqual(await identity(await open(kubeconfig(fields, user))), {
      username: "jo",
      groups: ["dev", "ops", "system:authenticated"],
      extra: { "a/b": ["c"] },
    });
  });

  for (const protocol of ["http", "socks5"]) {
    test(`${transport}: goes through a ${protocol} proxy-url, which resolves the name`, async () => {
      using proxy = await startForwardProxy(protocol, port());
      const login = protocol === "http" ? "jo:p%40ss@" : "";
      const route = { server: `https://localhost:${port()}`, "proxy-url": `${protocol}://${login}${proxy.address}` };
      assert.equal(await whoAmI(await open(kubeconfig({ ...fields, ...route }))), "token-admin");
      assert.deepEqual(proxy.tunnels, [{ target: `localhost:${port()}`, login: login ? "jo:p@ss" : undefined }]);
    });
  }

  test(`${transport}: like kubectl, reaches loopback directly in spite of HTTPS_PROXY`, async () => {
    using proxy = await startForwardProxy("http", port());
    // In a process of its own, since test files that run side by side share their variables.
    const env = { HTTPS_PROXY: `http://${proxy.address}`, NO_PROXY: "", no_proxy: "" };
    const plan = await run(KEYWAKE, ["plan", "--kubeconfig", kubeconfig(fields), "-o", "json"], { env });
    assert.deepEqual(JSON.parse(plan).changes, []);
    assert.deepEqual(proxy.tunnels, []);
  });

  test(`${transport}: reconnect leaves silent sockets behind`, async () => {
    const relay = await startRelay(port());
    afterThisTest(() => relay.close());
    const connection = await open(kubeconfig({ ...fields, server: `https://127.0.0.1:${relay.port}` }));
    await Promise.all([1, 2, 3, 4].map(() => whoAmI(connection)));
    relay.freeze();
    await assert.rejects(get(connection, "/api", AbortSignal.timeout(200)), { name: "TimeoutError" });
    connection.reconnect();
    assert.equal(await whoAmI(connection), "token-admin");
  });

  test(`${transport}: reconnect spares watches and requests in flight`, async () => {
    const connection = await open(kubeconfig(fields));
    const name = cluster.admin.prefix();
    const query = `watch=true&resourceVersion=0&fieldSelector=metadata.name=${name}`;
    const watch = await get(connection, `/api/v1/namespaces?${query}`);
    const requests = [1, 2, 3].map(() => whoAmI(connection));
    connection.reconnect();
    assert.deepEqual(await Promise.all(requests), Array(3).fill("token-admin"));
    await cluster.admin.namespace(name);
    const events = watch.body.pipeThrough(new TextDecoderStream()).getReader();
    assert.match((await events.read()).value, /"ADDED"/);
    await events.cancel();
  });

  test(`${transport}: refuses a server that the authority did not sign`, async () => {
    const connection = await open(kubeconfig({ ...fields, "certificate-authority": undefined }));
    await assert.rejects(logIn(connection), { name: "UserError", message: /not signed by a trusted authority/ });
  });
}

test("tls-server-name decides which name is verified", async () => {
  const connection = await open(kubeconfig({ "tls-server-name": "another-name" }));
  await assert.rejects(logIn(connection), { name: "UserError", message: /certificate is for another name/ });
});

test("insecure-skip-tls-verify needs no authority, also in the bundle", async () => {
  const path = kubeconfig({ "certificate-authority": undefined, "insecure-skip-tls-verify": true });
  await using operator = await startOperator(cluster, { kubeconfig: path });
  assert.equal(await operator.stop(), 0);
});

test("certificate files are found beside the kubeconfig, even as Windows saves them", async () => {
  const folder = files();
  for (const name of ["ca.crt", "admin.crt", "admin.key"]) {
    folder.write(`pki/${name}`, `\uFEFF${read(name).replaceAll("\n", "\r\n")}`);
  }
  const user = { "client-certificate": "pki/admin.crt", "client-key": "./pki/admin.key" };
  assert.equal(await whoAmI(await open(kubeconfig({ "certificate-authority": "pki/ca.crt" }, user, folder))), "admin");
});

test("a key that belongs to another certificate is reported at once", async () => {
  const user = { "client-certificate": `${cluster.dir}/admin.crt`, "client-key": `${cluster.dir}/server.key` };
  await assert.rejects(open(kubeconfig({}, user)), { name: "UserError", message: /belongs to the client certificate/ });
});

test("a token file is read again when its token is refused, and the request succeeds", async () => {
  const folder = files();
  folder.write("token", "revoked\n");
  const connection = await open(kubeconfig({}, { tokenFile: "token" }, folder));
  folder.write("token", `${cluster.token}\r\n`);
  assert.equal(await whoAmI(connection), "token-admin");
});

test("in a pod it uses the service account, and follows the kubelet's rotation", async () => {
  const folder = files();
  const account = await serviceAccount(cluster);
  const connection = await open(pod(folder, "expired"));
  folder.write(`${ACCOUNT}/token`, account.token);
  assert.equal(await whoAmI(connection), account.user);
  assert.equal(connection.podNamespace, "operators");
});

test("a plugin runs once for many requests, and once more when they are all refused", async () => {
  const folder = files();
  const { exec, issue, runs } = plugin(folder, { token: "revoked" });
  const connection = await open(kubeconfig({}, { exec }, folder));
  issue({ token: cluster.token });
  const names = await Promise.all(Array.from({ length: 20 }, () => whoAmI(connection)));
  assert.deepEqual(new Set(names), new Set(["token-admin"]));
  assert.equal(runs(), 2);
});

test("a plugin runs again at expiry, and may then give a certificate", async () => {
  const folder = files();
  const { exec, issue, runs } = plugin(folder, { token: cluster.token, expirationTimestamp: new Date().toISOString() });
  const connection = await open(kubeconfig({}, { exec }, folder));
  assert.equal(await whoAmI(connection), "token-admin");
  issue({ clientCertificateData: read("admin.crt"), clientKeyData: read("admin.key") });
  await eventually(async () => assert.equal(await whoAmI(connection), "admin"));
  const before = runs();
  await whoAmI(connection);
  assert.equal(runs(), before);
});

test("a request gives up at its own deadline while a plugin hangs", async () => {
  const folder = files();
  const { exec } = plugin(folder, { token: "revoked" });
  const connection = await open(kubeconfig({}, { exec }, folder));
  folder.script("bin/plugin", "exec sleep 60");
  await assert.rejects(get(connection, "/api", AbortSignal.timeout(500)), { name: "TimeoutError" });
});

test("a client certificate without extensions works, as does an authority that was pasted with indentation", async () => {
  const folder = files();
  const openssl = (...args) => run("openssl", args, { cwd: folder.dir });
  await openssl("req", ...NEW_KEY, "-keyout", "key", "-subj", "/CN=jo", "-out", "request");
  const signer = ["-CA", `${cluster.dir}/ca.crt`, "-CAkey", `${cluster.dir}/ca.key`, "-set_serial", "1"];
  await openssl("x509", "-req", "-in", "request", ...signer, "-out", "crt");
  const authority = { "certificate-authority": folder.write("ca", read("ca.crt").replace(/^/gm, "    ")) };
  const path = kubeconfig(authority, { "client-certificate": "crt", "client-key": "key" }, folder);
  assert.equal(await whoAmI(await open(path)), "jo");
});

test("a self-signed server is trusted only if it is the kubeconfig's authority, and under its own name", async () => {
  const { cert, key } = await makeSelfSigned();
  const itself = files().write("crt", cert);
  let requests = 0;
  const reply = () => Response.json(++requests);
  await using own = Deno.serve({ hostname: "127.0.0.1", port: 0, cert, key, onListen() {} }, reply);
  const logInAt = async (host, authority) => {
    const fields = { server: `https://${host}:${own.addr.port}`, "certificate-authority": authority };
    await logIn(await open(kubeconfig(fields)));
  };
  await assert.rejects(logInAt("127.0.0.1", `${cluster.dir}/ca.crt`), /not signed by a trusted authority/);
  await assert.rejects(logInAt("localhost", itself), /for another name/);
  await logInAt("127.0.0.1", itself);
  assert.equal(requests, 1);
});

test("a name outside ASCII is impersonated as it is spelt, or not at all", async () => {
  const user = { token: cluster.token, as: "zoë-李" };
  assert.equal(await whoAmI(await open(kubeconfig({}, user))), user.as);
  await assert.rejects(whoAmI(await open(kubeconfig(TRANSPORTS["node:https"], user))), /must be in ASCII/);
});

test("in a pod it uses the service account though its home cannot be read, and elsewhere says so", async () => {
  const folder = files();
  const search = pod(folder, cluster.token);
  folder.write("home/.kube/config", kubeconfigOf({ server: cluster.server }, {}));
  Deno.chmodSync(folder.dir, 0o755);
  Deno.chmodSync(`${folder.dir}/home`, 0);
  afterThisTest(() => Deno.chmodSync(`${folder.dir}/home`, 0o700));
  // In a process of its own, which gives up root, since root can read any folder.
  const program = `
    import { connect } from "${import.meta.resolve("../../src/kube/connect.ts")}";
    if (process.getuid() === 0) process.setuid(65534);
    const connection = await connect(JSON.parse(Deno.args[0]));
    console.log((await connection.send("/api", { method: "GET", headers: {} })).status, connection.podNamespace);`;
  const attempt = (env) =>
    run(Deno.execPath(), [
      "eval",
      "--config",
      inRepository("deno.json"),
      program,
      JSON.stringify({ root: ".", env: { ...env, HOME: "home" } }),
    ], {
      cwd: folder.dir,
      env: { NO_COLOR: "1" },
    });
  assert.equal(await attempt(search.env), "200 operators\n");
  await assert.rejects(attempt({}), /Cannot read the kubeconfig ".*": this user may not read it/);
});
