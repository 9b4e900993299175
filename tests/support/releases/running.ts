import assert from "node:assert/strict";
import { backupSession, configuration, reaches, repository } from "../backups.ts";
import { apiVersionOf } from "../kinds.ts";
import { markRolledOut } from "../kubelet.ts";
import { configMap, eventually, native, secret, startOperator, startProxy } from "../mod.ts";
import { registry } from "../pull_secrets.ts";
import { conditionOf } from "../topics.ts";
import { BASELINE, deployment, reads, rolloutsOf } from "../workloads.ts";

const IMAGE = "localhost/named-by-the-variable";
const ANNOTATED_KINDS = ["Secret", "ConfigMap", "Deployment", "Certificate", "Namespace", "ServiceAccount"];
const DIALECTS = ["reflector.v1.k8s.emberstack.com/", "replicator.v1.mittwald.de/"];
/** A reply names only so many unknown annotations, which must not pass for known ones. */
const KEYS_IN_A_REVIEW = 15;

/** The part of the contract that only a running keywake shows. It gets work that gives every metric a sample. */
export async function observeRunning(cluster, { program, crds, annotationNames }) {
  const { admin } = cluster;
  for (const crd of crds) await admin.apply(crd, { force: true });
  for (const crd of crds) await eventually(() => admin.list(crd.spec.names.kind));
  await using refuser = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("", { status: 401 }),
  );
  const { port } = refuser.addr;
  const { a, db, web, verified, session } = await createWork(admin, port);
  const json = async (...args) => {
    const command = new Deno.Command(program, { args: [...args, "-o", "json", "--kubeconfig", cluster.kubeconfig] });
    const { stdout, stderr } = await command.output();
    assert.ok(stdout.length > 0, new TextDecoder().decode(stderr));
    return JSON.parse(new TextDecoder().decode(stdout));
  };
  const plan = await json("plan");

  await using proxy = await startProxy(cluster);
  proxy.fail({ verb: "create", resource: "secrets", namespace: web.metadata.namespace }, 500, { times: 1 });
  await using operator = await startOperator(cluster, {
    "kubeconfig": proxy.kubeconfig,
    "leader-elect": true,
    "restart-debounce": "0s",
    "plain-http-registries": "127.0.0.1",
    "admission-listen": "127.0.0.1:0",
    "admission-names": "127.0.0.1",
  }, { program, env: { KEYWAKE_RESTIC_IMAGE: IMAGE } });
  await eventually(async () => assert.match((await admin.get(web)).metadata.annotations[BASELINE], /"digest":"\S/));
  await operator.settled();
  const restarts = (await rolloutsOf(admin, web)).length;
  await admin.patch(db, { data: { password: "two" } });
  await eventually(async () => (await rolloutsOf(admin, web)).length > restarts);
  await markRolledOut(admin, web);
  await reaches(admin, session, "Failed");
  const refused = await Promise.all(verified.map((each) => reaches(admin, each, "Blocked")));
  await eventually(async () => (await admin.list("ObjectStore"))[0].status?.phase === "Failed");
  const [job] = await eventually(async () => {
    const jobs = await admin.list("Job", { namespace: a });
    return jobs.length > 0 && jobs;
  });
  await operator.settled();

  const listening = await operator.logged(({ message }) => message === "Listening");
  using webhooks = await connectToWebhooks(admin, listening.admissionPort);
  const annotations = await knownAnnotations(webhooks, annotationNames);
  const { paths, components } = JSON.parse((await operator.request("GET", "/openapi.json")).text);
  const status = await json("status");
  return {
    operations: await servedOperations(operator, paths),
    schemas: components.schemas,
    otherRoutes: [
      ...(await operator.request("GET", "/")).status === 200 ? ["GET /"] : [],
      ...await webhooks.review("inject", "Pod", {}) ? ["POST /inject on the admission port"] : [],
      ...await webhooks.review("validate", "Secret", {}) ? ["POST /validate on the admission port"] : [],
    ],
    outputs: {
      "log": listening,
      "plan -o json": plan,
      "status -o json": status,
      "trace -o json": await json("trace", "secret/db", "-n", web.metadata.namespace),
      // It ends once it finds the clash. One that runs out before it has read the cluster lists no advisory.
      "wait -o json": await json("wait", "secret/db", "-n", a, "--timeout", "2m"),
    },
    variables: job.spec.template.spec.containers[0].image === IMAGE ? ["KEYWAKE_RESTIC_IMAGE"] : [],
    // The source builds these from pieces, so no scan finds them.
    reasons: [...refused.map((each) => conditionOf(each).reason), ...status.items.map(({ reason }) => reason)]
      .filter((reason) => /^(Login|Missing)./.test(reason)),
    metrics: metricLines(await operator.metrics()),
    annotations,
  };
}

/** `port` is that of a server which refuses every login. */
async function createWork(admin, port) {
  const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
  const annotations = native({ "mirror-to": `${b}, ${c}` });
  const db = await admin.create(secret(a, "db", { password: "one" }, { annotations }));
  const login = { username: "robot", password: "one", accessKey: "robot", secretKey: "one", RESTIC_PASSWORD: "one" };
  await admin.createAll([
    secret(a, "login", login),
    secret(c, "db", { clash: "with the copy" }),
    deployment(a, "not-opted-in", reads.all(db), {}),
    deployment(a, "no-secret", reads.all(secret(a, "absent"))),
    deployment(a, "no-config-map", reads.all(configMap(a, "absent"))),
    repository(a, { url: `rest:http://127.0.0.1:${port}/main`, secretRef: { name: "login" } }),
    repository(a, { url: `rest:http://127.0.0.1:${port}/other`, secretRef: { name: "db" } }, "no-password"),
    configuration(a, { repository: "no-password", target: { kind: "Deployment", name: "not-opted-in" } }),
    {
      kind: "ObjectStore",
      metadata: { name: prefix },
      spec: {
        endpoint: `http://127.0.0.1:${port}`,
        credentialsSecretRef: { namespace: a, name: "login" },
        allowedNamespaces: [a],
      },
    },
  ]);
  const verifying = (name, host) =>
    registry(a, name, { server: `http://${host}:${port}`, credentialsSecretRef: { name: "login" }, verify: true });
  return {
    a,
    db,
    web: await admin.create(deployment(b, "web", reads.all(db))),
    verified: await admin.createAll([verifying("refused", "127.0.0.1"), verifying("no-plain-http", "localhost")]),
    session: await admin.create(backupSession(a, "fails")),
  };
}

/** The operations of the OpenAPI document that the server has a route for. */
async function servedOperations(operator, paths) {
  const served = [];
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const sample = path.replace("{kind}", "secret").replace(/\{\w+\}/g, "absent");
      const { status, text } = await operator.request(method.toUpperCase(), sample);
      const routed = status !== 405 && (status !== 404 || text.includes('"NotFound"'));
      if (routed) served.push({ ...operation, route: `${method.toUpperCase()} ${path}` });
    }
  }
  return served;
}

async function connectToWebhooks(admin, port) {
  const { "ca.crt": ca } = await eventually(() => admin.data(secret("keywake-system", "keywake-admission-tls")));
  const client = Deno.createHttpClient({ caCerts: [ca] });
  /** The webhook's response, or undefined if there is no such webhook. */
  const review = async (webhook, kind, annotations) => {
    const group = kind === "Certificate" ? "cert-manager.io" : apiVersionOf(kind).replace(/\/?v1$/, "");
    const { spec } = deployment("default", "probe");
    const object = {
      metadata: { namespace: "default", name: "probe", annotations },
      spec: { ...spec, secretName: "tls" },
    };
    const body = JSON.stringify({ request: { uid: "probe", kind: { group, kind }, namespace: "default", object } });
    const reply = await fetch(`https://127.0.0.1:${port}/${webhook}`, { method: "POST", client, body });
    const text = await reply.text();
    return reply.ok ? JSON.parse(text).response : undefined;
  };
  await eventually(() => review("validate", "Secret", {}));
  return { review, [Symbol.dispose]: () => client.close() };
}

/** The validating webhook warns of each annotation that keywake does not know, or not on that kind. */
async function knownAnnotations(webhooks, names) {
  const accepted = async (kind, keys, objection) => {
    const passed = [];
    for (let from = 0; from < keys.length; from += KEYS_IN_A_REVIEW) {
      const asked = [keys[0].replace(/\/.*/, "/no-such-annotation"), ...keys.slice(from, from + KEYS_IN_A_REVIEW)];
      const response = await webhooks.review("validate", kind, Object.fromEntries(asked.map((key) => [key, "x"])));
      const passes = (key) => !response.warnings?.some((each) => each.startsWith(`${key} `) && objection.test(each));
      assert.ok(!passes(asked[0]), `The webhook lets ${asked[0]} pass on a ${kind}, so its silence proves nothing`);
      passed.push(...asked.filter(passes));
    }
    return passed;
  };
  const under = (prefix) => names.map((name) => prefix + name);
  const own = await accepted("Secret", under("keywake.dev/"), /is not a keywake annotation/);
  const lines = [...own];
  for (const kind of ANNOTATED_KINDS) {
    const here = await accepted(kind, own, /is not a keywake annotation|belongs on a/);
    lines.push(...here.map((key) => `${key} on a ${kind}`));
  }
  for (const prefix of DIALECTS) lines.push(...await accepted("Secret", under(prefix), /has no effect here/));
  return lines;
}

function metricLines({ text, samples }) {
  const types = [...text.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => `${name}: ${type}`);
  return [
    ...types,
    ...samples.flatMap(({ name, labels }) => Object.keys(labels).map((key) => `keywake_${name}{${key}}`)),
  ];
}
