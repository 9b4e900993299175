import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { connect } from "node:tls";
import { webhookDefinitions } from "../../src/admission/configuration.ts";
import { makeCertificates } from "../support/certificates.ts";
import { useCrds } from "../support/crds.ts";
import { Hopeless } from "../support/eventually.ts";
import {
  configMap,
  eventually,
  KEYWAKE,
  native,
  ref,
  secret,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { account, entriesOf, pullExpectations, pullSecret, registry } from "../support/pull_secrets.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
useCrds(cluster, "Registry");

const OPTED_IN = native({ "inject-pull-secrets": "true" });

const annotated = (namespace, annotations, name = "db") =>
  secret(namespace, name, {}, { annotations: native(annotations) });
const pod = (namespace, spec = {}) => ({
  kind: "Pod",
  metadata: { namespace, generateName: "pod-" },
  spec: { containers: [{ name: "main", image: "x" }], ...spec },
});

/** A dry run of creating the object, with the API server's message, its warnings and the object as admitted. */
async function rehearse(object, apiVersion = "v1") {
  const collection = (await admin.path(object)).replace(/\/[^/]+$/, "");
  const response = await fetch(`${cluster.server}${collection}?dryRun=All`, {
    method: "POST",
    client: cluster.httpClient,
    headers: { authorization: `Bearer ${cluster.token}`, "content-type": "application/json" },
    body: JSON.stringify({ apiVersion, ...object }),
  });
  const body = await response.json();
  return { refusal: response.ok ? undefined : body.message, warnings: response.headers.get("warning"), body };
}

async function startReplica(system, flags = {}) {
  const operator = await startOperator(cluster, {
    "system-namespace": system,
    "admission-listen": "127.0.0.1:0",
    "admission-names": "127.0.0.1",
    ...flags,
  });
  const { admissionPort: port } = await operator.logged(({ message }) => message === "Listening");
  return Object.assign(operator, { port });
}

/** Registers the chart's webhooks for a replica, and returns once the API server calls both. */
async function register(system, { port }) {
  const configurations = [];
  for (const [type, definitions] of Object.entries(webhookDefinitions())) {
    configurations.push(
      await admin.create({
        kind: `${type === "mutating" ? "Mutating" : "Validating"}WebhookConfiguration`,
        metadata: { name: system, annotations: native({ "ca-from": `${system}/keywake-admission-tls` }) },
        webhooks: definitions.map(({ path, ...webhook }) => (
          { ...webhook, timeoutSeconds: 20, clientConfig: { url: `https://127.0.0.1:${port}${path}` } }
        )),
      }),
    );
  }
  const probe = await admin.namespace(`${system}-probe`, { labels: OPTED_IN });
  await admin.create(account(probe, "default"));
  await admin.create(pullSecret(probe, "hub", { "attach-to": "default" }));
  const bothAnswer = async () => {
    assert.match((await rehearse(annotated(probe, { hold: "maybe" }))).refusal, /neither true nor false/);
    // A Pod with an entry of its own inherits none from its ServiceAccount.
    const { body } = await rehearse(pod(probe, { imagePullSecrets: [{ name: "own" }] }));
    assert.deepEqual(entriesOf(body.spec), ["own", "hub"]);
  };
  await eventually(bothAnswer);
  return { configurations, probe, bothAnswer };
}

/** The certificate that a replica serves on a new connection. With a `ca`, one that it did not sign is an error. */
async function served({ port }, ca?) {
  const socket = connect({ host: "127.0.0.1", port, ca, rejectUnauthorized: ca !== undefined });
  await once(socket, "secureConnect");
  const { raw } = socket.getPeerCertificate();
  socket.destroy();
  return new X509Certificate(raw).fingerprint256;
}

const fingerprint = (pem) => new X509Certificate(pem).fingerprint256;

test("the validating webhook", async ({ step }) => {
  const { a, system } = await admin.namespaces("a", "system");
  await using operator = await startReplica(system);
  const earlier = await admin.create(annotated(a, { "mirror-to": "team-.*" }, "earlier"));
  const faulty = await admin.create(registry(a, "faulty", { server: "ftp://registry.example.com" }));
  await register(system, operator);

  await step("refuses a mistake in the words of the controller", async () => {
    const event = await expect.warning(earlier, "InvalidAnnotation");
    assert.ok((await rehearse(annotated(a, { "mirror-to": "team-.*" }))).refusal.endsWith(`: ${event.message}`));
    const { message } = await pullExpectations(admin).reason(faulty, "InvalidSpec");
    assert.ok((await rehearse(registry(a, "new", faulty.spec), faulty.apiVersion)).refusal.endsWith(`: ${message}`));
  });

  await step("covers every place of an annotation", async () => {
    const labels = { app: "web" };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod(a).spec } };
    const cases = [
      [configMap(a, "db", {}, { annotations: native({ "Mirror-To": "!b" }) }), /exclusions alone/],
      [pullSecret(a, "hub", { "attach-to": "a/b" }), /ServiceAccount name/],
      [{ kind: "Namespace", metadata: { name: "new", annotations: native({ "accept-from": "^a" }) } }, /not regular/],
      [
        { kind: "Deployment", metadata: { namespace: a, name: "web", annotations: native({ restart: "y?" }) }, spec },
        /true/,
      ],
    ];
    for (const [object, words] of cases) await assert.rejects(admin.create(object), words);
  });

  await step("admits an unknown key with a warning that names the nearest", async () => {
    const { refusal, warnings } = await rehearse(annotated(a, { "miror-to": "b" }));
    assert.equal(refusal, undefined);
    assert.match(warnings, /did you mean keywake.dev\/mirror-to\?/);
    assert.partialDeepStrictEqual(await rehearse(annotated(a, { "mirror-to": "b" })), {
      refusal: undefined,
      warnings: null,
    });
  });

  await step("lets an object with an old mistake be edited, but not gain another", async () => {
    await admin.annotate(earlier, { note: "mine" });
    await admin.patch(faulty, { spec: { secretName: "other" } });
    await assert.rejects(admin.annotate(earlier, native({ hold: "maybe" })), /neither true nor false/);
  });

  await step("is sent no other object, no copy and no rotation", async () => {
    const source = await admin.create(annotated(a, { "mirror-to": "default" }, "source"));
    await operator.settled();
    const reviews = async () => (await operator.metrics()).sum("admission_reviews_total");
    const before = await reviews();
    await admin.create(secret(a, "plain", { key: "value" }, { annotations: { note: "mine" } }));
    await admin.create(configMap(a, "plain"));
    await admin.label(faulty, { team: "a" });
    await admin.patch(source, { data: { key: "value" } });
    await expect.data(secret("default", "source"), { key: "value" });
    await admin.create(account(a, "default"));
    await eventually(() => admin.create(pod(a)));
    assert.equal(await reviews(), before);
  });
});

test("looking again at Registries, CA bundles and the certificate reads no Secret that is unchanged", async () => {
  const { a, system } = await admin.namespaces("a", "system");
  await using operator = await startReplica(system);
  await register(system, operator);
  await admin.create(secret(a, "login", { username: "robot", password: "one" }));
  const spec = { server: "registry.example.com", credentialsSecretRef: { name: "login" } };
  await pullExpectations(admin).reason(await admin.create(registry(a, "harbor", spec)), "Published");
  await operator.settled();
  const reads = async () => (await operator.metrics()).sum("api_requests_total", { verb: "get", resource: "secrets" });
  const before = await reads();
  assert.ok(before > 0);
  // Values linger for a second after their last use, which would hide a read.
  await pause(2100);
  await operator.trigger();
  await operator.settled();
  assert.equal(await reads(), before);
});

test("a Pod gets the pull Secret before its ServiceAccount, or even the copy, has it", async () => {
  const { prefix, a, system } = await admin.namespaces("a", "system");
  // While someone else holds the Lease, keywake answers the webhooks and writes nothing.
  await using leader = await startReplica(system, { "leader-elect": true });
  await using standby = await startReplica(system, { "leader-elect": true });
  const { probe } = await register(system, standby);
  await admin.create(pullSecret(a, "hub", { "mirror-to": `${prefix}-team-*`, "attach-to": "default" }));
  await standby.settled();
  leader.signal("SIGSTOP");

  const entriesIn = async (name, metadata, serviceAccountName = "default") => {
    await admin.create(account(await admin.namespace(name, metadata), serviceAccountName));
    return entriesOf((await admin.create(pod(name, { serviceAccountName }))).spec);
  };
  assert.deepEqual(await entriesIn(`${prefix}-team-1`, { labels: OPTED_IN }), ["hub"]);
  assert.deepEqual(await entriesIn(`${prefix}-team-2`, {}), []);
  assert.deepEqual(await entriesIn(`${prefix}-team-3`, { labels: OPTED_IN }, "other"), []);
  assert.deepEqual(
    await entriesIn(`${prefix}-team-4`, { labels: OPTED_IN, annotations: native({ "accept-from": "x" }) }),
    [],
  );
  assert.deepEqual(await entriesIn(`${prefix}-elsewhere`, { labels: OPTED_IN }), []);
  assert.deepEqual(entriesOf((await admin.create(pod(probe))).spec), ["hub"]);

  await Promise.all([leader.kill(), standby.kill()]);
  await admin.create(annotated(a, { hold: "maybe" }));
  await admin.create(pod(probe));
  await admin.delete(ref("Lease", system, "keywake"));
});

test("the certificate is renewed with no failed request, and every replica serves the new one", async () => {
  const { system } = await admin.namespaces("system");
  const flags = { "leader-elect": true, "admission-cert-lifetime": "24s" };
  await using leader = await startReplica(system, flags);
  await using standby = await startReplica(system, flags);
  const { configurations, bothAnswer } = await register(system, standby);
  const tls = secret(system, "keywake-admission-tls");
  const old = await admin.data(tls);

  // With failurePolicy Ignore, a failed request shows as an object that got through. The API server keeps its
  // connection, so the test also makes new ones, as another API server would.
  const nothingFails = async () => {
    await bothAnswer();
    const { webhooks } = await admin.get(configurations[0]);
    for (const replica of [leader, standby]) await served(replica, atob(webhooks[0].clientConfig.caBundle));
  };
  const renewed = await eventually(async () => {
    await nothingFails().catch((cause) => Promise.reject(new Hopeless("A request failed", { cause })));
    const data = await admin.data(tls);
    assert.notEqual(data["tls.crt"], old["tls.crt"]);
    for (const replica of [leader, standby]) assert.equal(await served(replica), fingerprint(data["tls.crt"]));
    return data;
  }, { timeout: 40_000 });
  const issuers = [old, renewed].map((data) => new X509Certificate(data["tls.crt"]).issuer);
  for (const configuration of configurations) {
    const { webhooks } = await admin.get(configuration);
    const bundle = atob(webhooks[0].clientConfig.caBundle).split(/(?=-----BEGIN)/);
    assert.deepEqual(bundle.map((pem) => new X509Certificate(pem).subject).slice(-2), issuers);
    // The API server keeps a connection for each URL, so another URL makes it check the new certificate.
    for (const { clientConfig } of webhooks) {
      clientConfig.url = clientConfig.url.replace(`:${standby.port}/`, `:${leader.port}/`);
    }
    await admin.patch(configuration, { webhooks });
  }
  await standby.stop();
  await eventually(bothAnswer);

  await admin.delete(tls);
  await eventually(async () => assert.equal(await served(leader), fingerprint((await admin.data(tls))["tls.crt"])));
  await eventually(bothAnswer);
  assert.equal(await leader.stop(), 0);
});

test("a certificate that keywake did not issue is served and left alone", async () => {
  const { system } = await admin.namespaces("system");
  const { ca, cert, key } = await makeCertificates();
  const theirs = await admin.create(
    secret(system, "keywake-admission-tls", { "ca.crt": ca, "tls.crt": cert, "tls.key": key }),
  );
  await using operator = await startReplica(system, { "exclude-namespaces": system });
  await register(system, operator);
  assert.equal(await served(operator), fingerprint(cert));
  await expect.untouched(theirs);
});

test("a plan lists a first certificate and the caBundle that follows from it, and leaves no note", async () => {
  const system = await admin.namespace(admin.prefix());
  const { path: _, ...webhook } = webhookDefinitions().validating[0];
  const configuration = await admin.create({
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: system, annotations: native({ "ca-from": `${system}/keywake-admission-tls` }) },
    webhooks: [{ ...webhook, clientConfig: { url: "https://127.0.0.1:1/" } }],
  });
  const flags = ["--controllers=serving-certificate,ca-bundle", "--admission-names=127.0.0.1", "--output=json"];
  const args = ["plan", ...flags, `--system-namespace=${system}`, `--kubeconfig=${cluster.kubeconfig}`];
  const { stdout } = await new Deno.Command(KEYWAKE, { args }).output();
  const { changes, notes } = JSON.parse(new TextDecoder().decode(stdout));
  const isOurs = ({ namespace, name }) => [namespace, name].includes(system);
  assert.deepEqual(changes.filter(isOurs).map(({ action, kind }) => `${action} ${kind}`), [
    "create Secret",
    "update ValidatingWebhookConfiguration",
  ]);
  assert.deepEqual(notes.filter(isOurs), []);
  assert.deepEqual(await admin.list("Secret", { namespace: system }), []);
  await expect.untouched(configuration);
  await admin.delete(configuration);
});
