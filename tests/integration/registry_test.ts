import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { loadAll } from "js-yaml";
import { makeCertificates } from "../support/certificates.ts";
import { run } from "../support/command.ts";
import { useCrds } from "../support/crds.ts";
import {
  afterThisTest,
  eventually,
  inRepository,
  KEYWAKE,
  native,
  ref,
  secret,
  startOperator,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { startProxy } from "../support/proxy.ts";
import { account, pullExpectations, registry } from "../support/pull_secrets.ts";

const cluster = useCluster();
const { admin, expect, kubectl } = cluster;
const pulls = pullExpectations(admin);
useCrds(cluster, "Registry");
Deno.test.beforeAll(() => cluster.startControllerManager());
const operator = useOperator(cluster, { "delete-grace": "0s", "plain-http-registries": "127.0.0.1", concurrency: 2 });

const SPEC = { server: "registry.example.com", credentialsSecretRef: { name: "login" } };

async function keywake(...args) {
  const command = new Deno.Command(KEYWAKE, {
    args: args.includes("--kubeconfig") ? args : [...args, "--kubeconfig", cluster.kubeconfig],
  });
  const { stdout, stderr } = await command.output();
  return Buffer.concat([stdout, stderr]).toString();
}

/** The Registry "harbor" in `a`, whose spec may depend on the namespaces. */
async function declared(spec = (_) => ({}), password = "one") {
  const names = await admin.namespaces("a", "b");
  const login = await admin.create(secret(names.a, "login", { username: "robot", password }));
  const harbor = await admin.create(registry(names.a, "harbor", { ...SPEC, ...spec(names) }));
  return { ...names, login, harbor, pull: secret(names.a, "harbor"), copy: secret(names.b, "harbor") };
}

const spreading = ({ b }) => ({ namespaces: [b], serviceAccounts: ["default"] });

/** A registry with the Basic flow. `handle` may answer in its place. */
function basicRegistry(tls = {}) {
  const state = { password: "one", requests: 0, handle: undefined };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, ...tls, onListen() {} }, (request) => {
    state.requests++;
    const known = request.headers.get("authorization") === `Basic ${btoa(`robot:${state.password}`)}`;
    return state.handle?.() ??
      new Response("REPLY-TEXT", { status: known ? 200 : 401, headers: { "www-authenticate": 'Basic realm="x"' } });
  });
  afterThisTest(() => server.shutdown());
  return Object.assign(state, { host: `127.0.0.1:${server.addr.port}` });
}

test("the CRDs explain every field, outlive an uninstall, and give kubectl its columns and its wait", async () => {
  const undescribed = (schema, path) =>
    Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, field]) => [
      ...field.description || ["spec", "status"].includes(name) ? [] : [`${path}.${name}`],
      ...undescribed(field, `${path}.${name}`),
    ]);
  for (const crd of loadAll(await run(KEYWAKE, ["crds"]))) {
    const { metadata, spec } = crd;
    assert.deepEqual(undescribed(spec.versions[0].schema.openAPIV3Schema, spec.names.kind), []);
    assert.equal(metadata.annotations["helm.sh/resource-policy"], "keep");
    assert.match(metadata.annotations["argocd.argoproj.io/sync-options"], /Prune=false/);
  }
  const { a } = await declared();
  await kubectl("-n", a, "wait", "--for=condition=Ready", "registry/harbor");
  assert.match(await kubectl("-n", a, "get", "registries"), /harbor +Ready +Published +registry.example.com +harbor/);
});

test("the API server itself refuses what the schema can express", async () => {
  const cases = [
    [{ server: "" }, "spec.server"],
    [{ secretName: "Other/Name" }, "not a Secret's name"],
    [{ secretName: "login" }, "holds the credentials"],
    [{ namespaces: ["team-.*"] }, "neither a namespace name nor a glob"],
    [{ namespaces: ["!a"] }, "exclusions alone"],
    [{ serviceAccounts: ["ns/default"] }, "neither a ServiceAccount name"],
    [{ serviceAccounts: ["!default"] }, "exclusions alone"],
    [{ namespaceSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }, "need values"],
    [{ server: "*.example.com", verify: true }, "wildcard"],
  ];
  for (const [spec, words] of cases) {
    const refused = admin.create(registry("default", "bad", { ...SPEC, ...spec }));
    await assert.rejects(refused, ({ code, message }) => code === 422 && message.includes(words), words);
  }
});

test("a password reaches every copy and again after a change, with UIDs unchanged and nothing rolled", async () => {
  const password = `a:"b'\\ é🔑`;
  const { b, login, pull, copy } = await declared(spreading, password);
  const made = [await pulls.password(pull, password), await pulls.password(copy, password)];
  const auth = Buffer.from(`robot:${password}`).toString("base64");
  assert.equal(made[1].type, "kubernetes.io/dockerconfigjson");
  assert.deepEqual(JSON.parse(made[1].data[".dockerconfigjson"]), {
    auths: { "registry.example.com": { username: "robot", password, auth } },
  });
  await pulls.entries(account(b, "default"), "harbor");
  const labels = { app: "web" };
  const spec = { imagePullSecrets: [{ name: "harbor" }], containers: [{ name: "web", image: "web" }] };
  const web = await admin.create({
    kind: "Deployment",
    metadata: { namespace: b, name: "web", annotations: native({ restart: "true" }) },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  await operator.settled();

  await admin.patch(login, { data: { password: "two" } });
  for (const before of made) assert.equal((await pulls.password(before, "two")).metadata.uid, before.metadata.uid);
  await operator.settled();
  assert.deepEqual((await admin.get(web)).spec.template, web.spec.template);
  assert.ok(!JSON.stringify(operator.logs).includes(auth));
});

test("the pull Secret is repaired when it is edited, frozen or deleted, and keeps the annotations of others", async () => {
  const { b, pull } = await declared(spreading);
  await pulls.password(pull, "one");
  const data = { ".dockerconfigjson": "{}", extra: "key" };
  await admin.patch(pull, { data, metadata: { annotations: { ...native({ "mirror-to": null }), note: "mine" } } });
  const repaired = await pulls.password(pull, "one");
  assert.deepEqual(Object.keys(repaired.data), [".dockerconfigjson"]);
  assert.partialDeepStrictEqual(repaired.metadata.annotations, { ...native({ "mirror-to": b }), note: "mine" });
  await admin.patch(pull, { data, immutable: true });
  await pulls.password(pull, "one");
  await admin.delete(pull);
  await pulls.password(pull, "one");
});

test("a changed spec moves the Secret, and without credentials there is none", async () => {
  const { a, b, prefix, harbor, pull, copy } = await declared();
  await pulls.password(pull, "one");
  await admin.create(secret(a, "other", { user: "robot", token: "two" }));
  await admin.patch(harbor, {
    spec: {
      server: "HTTPS://Docker.io/",
      secretName: "hub",
      credentialsSecretRef: { name: "other", usernameKey: "user", passwordKey: "token" },
      namespaceSelector: { matchLabels: { prototype: prefix } },
    },
  });
  await pulls.password(secret(a, "hub"), "two");
  await expect.gone(pull);
  await operator.settled();
  await expect.absent(copy, secret(b, "hub"));
  await admin.label(ref("Namespace", b), { prototype: prefix });
  assert.match((await pulls.password(secret(b, "hub"), "two")).data[".dockerconfigjson"], /index.docker.io\/v1\//);

  await admin.patch(harbor, { spec: { credentialsSecretRef: null } });
  for (const namespace of [a, b]) await expect.gone(secret(namespace, "hub"));
  assert.partialDeepStrictEqual(await pulls.reason(harbor, "Public"), { phase: "Ready", ready: "True" });
});

test("a missing key or Secret, or a bad spec, shows in the status while the last good pull Secret stays", async () => {
  const { login, harbor, pull } = await declared();
  const good = await pulls.password(pull, "one");
  await admin.patch(login, { data: { password: null } });
  assert.match((await pulls.reason(harbor, "SecretKeyMissing")).message, /has no key "password".*last good/);
  await admin.delete(login);
  assert.equal((await pulls.reason(harbor, "SecretMissing")).ready, "False");
  await admin.patch(harbor, { spec: { server: "robot:hunter2@registry.example.com" } });
  assert.doesNotMatch((await pulls.reason(harbor, "InvalidSpec")).message, /hunter2/);
  await operator.settled();
  await expect.untouched(good);
});

test("a newline from echo is left out, with a Warning", async () => {
  const { harbor, pull } = await declared(undefined, "one\r\n");
  await pulls.password(pull, "one");
  await expect.warning(harbor, "TrailingNewline", "echo -n");
});

test("someone else's Secret of that name is left alone until it is gone", async () => {
  const { a } = await admin.namespaces("a");
  const theirs = await admin.create(secret(a, "harbor", { mine: "yes" }));
  await admin.create(secret(a, "login", { username: "robot", password: "one" }));
  const harbor = await admin.create(registry(a, "harbor", SPEC));
  await pulls.reason(harbor, "NameClash");
  await expect.untouched(theirs);
  await admin.delete(theirs);
  await pulls.password(theirs, "one");
});

test("a login Secret with the Registry's own name is never taken for its pull Secret", async () => {
  const { a } = await admin.namespaces("a");
  const harbor = await admin.create(registry(a, "harbor", { ...SPEC, credentialsSecretRef: { name: "harbor" } }));
  const { apiVersion, kind, metadata: { name, uid } } = harbor;
  const login = secret(a, "harbor", { username: "robot", password: "one" });
  login.metadata.ownerReferences = [{ apiVersion, kind, name, uid }];
  const theirs = await admin.create(login);
  const { message } = await pulls.reason(harbor, "NameClash");
  assert.match(message, /set secretName/);
  assert.doesNotMatch(message, /delete/);
  await expect.untouched(theirs);
});

for (const down of [false, true]) {
  test(`deleting a Registry${down ? " while keywake is down" : ""} removes its Secrets and entries alone`, async () => {
    const { a, b, harbor, pull, copy } = await declared(({ b }) => ({ namespaces: [b], serviceAccounts: ["ci-*"] }));
    const accounts = await admin.createAll([account(a, "ci-1", "mine"), account(b, "ci-2", "mine")]);
    for (const each of accounts) await pulls.entries(each, "mine", "harbor");
    assert.equal((await admin.get(harbor)).metadata.finalizers, undefined);

    if (down) await operator.kill();
    await admin.delete(harbor);
    await expect.gone(pull);
    if (down) await operator.start();
    await expect.gone(copy);
    for (const each of accounts) await pulls.entries(each, "mine");
    assert.equal((await admin.get(accounts[0])).metadata.annotations, undefined);
  });
}

test("a Secret that was orphaned on purpose stays, and a new Registry of that name takes it back", async () => {
  await using proxy = await startProxy(cluster);
  await operator.kill();
  await operator.start({ kubeconfig: proxy.kubeconfig });
  afterThisTest(() => operator.kill());
  const { a, harbor, pull } = await declared();
  const { metadata: { uid } } = await pulls.password(pull, "one");
  await operator.settled();

  // keywake sees the Secret lose its owner before it hears that the Registry is going.
  for (const watch of proxy.watches({ resource: "registries" })) watch.mute();
  const since = proxy.record();
  await kubectl("-n", a, "delete", "registry/harbor", "--cascade=orphan");
  await eventually(() => since({ name: "harbor" }).some(({ write, resource }) => write || resource === "registries"));
  for (const watch of proxy.watches({ resource: "registries" })) watch.end();
  await operator.settled();
  assert.deepEqual(since({ write: true, name: "harbor" }), []);

  const again = await admin.create(registry(a, "harbor", SPEC));
  await pulls.reason(harbor, "Published");
  const { metadata } = await admin.get(pull);
  assert.deepEqual([metadata.uid, metadata.ownerReferences[0].uid], [uid, again.metadata.uid]);
});

test("under verify a refused password changes nothing and is not repeated, until a trigger asks", async () => {
  const mock = basicRegistry();
  const { a, login, harbor, pull, copy } = await declared((names) => ({
    ...spreading(names),
    server: mock.host,
    verify: true,
  }));
  const good = [await pulls.password(pull, "one"), await pulls.password(copy, "one")];
  await pulls.reason(harbor, "Verified");

  await admin.patch(login, { data: { password: "two" } });
  const status = await pulls.reason(harbor, "LoginRefused");
  assert.match(status.message, /HTTP 401/);
  const { requests } = mock;
  await operator.kill();
  await operator.start();
  await operator.settled();
  assert.equal(mock.requests, requests);
  await expect.untouched(...good);
  assert.doesNotMatch(JSON.stringify([status, await admin.events(harbor)]), /REPLY-TEXT/);

  const wait = () => operator.request("POST", `/v1/trigger/secret/${a}/login?wait=25s`);
  assert.equal((await wait()).status, 409);
  mock.password = "two";
  assert.equal((await wait()).status, 200);
  assert.match((await admin.data(copy))[".dockerconfigjson"], /"two"/);
});

test("a trigger logs in again, so a revoked password fails the wait, on a standby too", async () => {
  const mock = basicRegistry();
  const { a, harbor, pull } = await declared(() => ({ server: mock.host, verify: true }));
  const good = await pulls.password(pull, "one");
  await pulls.reason(harbor, "Verified");
  await operator.kill();
  const flags = { "plain-http-registries": "127.0.0.1", "leader-elect": true };
  await using leader = await startOperator(cluster, flags);
  await leader.settled();
  await using standby = await startOperator(cluster, flags);

  for (const replica of [leader, standby]) {
    const wait = () => replica.request("POST", `/v1/trigger/registry/${a}/harbor?wait=25s`);
    mock.password = "revoked";
    const { status, text } = await wait();
    assert.equal(status, 409, text);
    assert.match(text, /LoginRefused/);
    mock.password = "one";
    assert.equal((await wait()).status, 200);
  }
  await expect.untouched(good);
  // A killed leader would keep the Lease from the next test's operator.
  await standby.stop();
  await leader.stop();
});

test("an outage is told apart from a refusal, and is retried until it ends", async () => {
  const mock = basicRegistry();
  mock.handle = () => new Response("REPLY-TEXT", { status: 503 });
  const { harbor, pull } = await declared(() => ({ server: `http://${mock.host}/`, verify: true }));
  const { phase, message } = await pulls.reason(harbor, "Unreachable");
  assert.deepEqual([phase, message], ["Pending", `${mock.host} answered HTTP 503; keywake keeps trying`]);
  await expect.absent(pull);
  mock.handle = undefined;
  await pulls.password(pull, "one");
});

test("registries that hang hold up no other, nor keywake's exit", async () => {
  const mock = basicRegistry();
  const { promise: released, resolve } = Promise.withResolvers();
  mock.handle = () => released.then(() => new Response());
  afterThisTest(resolve);
  const spec = { server: `http://${mock.host}`, verify: true };
  const hanging = await admin.createAll(["x", "y", "z"].map((name) => registry("default", name, spec)));
  await eventually(() => mock.requests === 3);
  await pulls.password((await declared()).pull, "one");
  assert.equal(await operator.stop(), 0);
  for (const each of hanging) await pulls.reason(each, "Verifying");
});

test("verify needs a trusted certificate, takes a CA from a Secret, and keeps to HTTPS on other hosts", async () => {
  const { ca, cert, key } = await makeCertificates();
  const mock = basicRegistry({ cert, key });
  const { a, harbor, pull } = await declared(() => ({ server: `https://${mock.host}`, verify: true }));
  assert.match((await pulls.reason(harbor, "Unreachable")).message, /not trusted.*caSecretRef/);
  await admin.create(secret(a, "ca", { "ca.crt": ca }));
  await admin.patch(harbor, { spec: { caSecretRef: { name: "ca" } } });
  await pulls.password(pull, "one");

  const plain = basicRegistry();
  const unlisted = plain.host.replace("127.0.0.1", "localhost");
  await admin.patch(harbor, { spec: { server: `http://${unlisted}` } });
  assert.match((await pulls.reason(harbor, "LoginNotAllowed")).message, /--plain-http-registries/);
  await admin.patch(harbor, { spec: { server: unlisted } });
  assert.match((await pulls.reason(harbor, "Unreachable")).message, /does not speak HTTPS/);
  assert.equal(plain.requests, 0);
});

test("plan and trace follow the credentials through to the ServiceAccounts", async () => {
  await operator.kill();
  const { a, b, pull } = await declared(spreading);
  await eventually(() => admin.get(account(b, "default")));
  // Only the planned Secret starts the cache of ServiceAccounts, and the plan has to wait for that.
  await using proxy = await startProxy(cluster);
  proxy.delay({ verb: "list", resource: "serviceaccounts" }, 500);
  const plan = await keywake("plan", "--kubeconfig", proxy.kubeconfig);
  for (
    const line of [
      `Secret ${a}/harbor: from Registry ${a}/harbor`,
      `ServiceAccount ${b}/default: adds the pull Secret harbor`,
    ]
  ) {
    assert.ok(plan.includes(line), plan);
  }
  await expect.absent(pull);

  await operator.start();
  assert.equal((await operator.request("POST", `/v1/trigger/registry/${a}/harbor?wait=25s`)).status, 200);
  const trace = await keywake("trace", "secret/login", "-n", a);
  const path = [`Registry ${a}/harbor`, `Secret ${a}/harbor`, `Secret ${b}/harbor`, `ServiceAccount ${b}/default`];
  assert.match(trace, new RegExp(path.map((each) => `${each} +Current`).join("[^]*")));
});

test("the examples work", async () => {
  await kubectl("apply", "-f", inRepository("examples/registry"));
  await pulls.password(secret("apps-web", "harbor"), "first-password");
  await pulls.entries(account("apps-web", "default"), "harbor");
  await pulls.entries(account("apps-web", "builder"), "by-hand");
});
