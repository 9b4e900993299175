import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import { certificate, installCertificates, issue, keyPair } from "../support/cert_manager.ts";
import { Hopeless } from "../support/eventually.ts";
import { startKubelet } from "../support/kubelet.ts";
import {
  afterThisTest,
  eventually,
  native,
  rule,
  secret,
  serviceAccount,
  startProxy,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { brief, call, healthyFleet, keywake, pathOf, waitFor, withCopies } from "../support/rotation.ts";
import { cronJob, deployment, Fleet, reads, statefulSet } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "0s" });

const get = (path, options?) => call(operator, "GET", path, options);
const place = ({ kind, namespace, name }) => `${kind} ${namespace}/${name}`;
const outline = (node, indent = "") => [
  indent + [place(node), node.state, node.reason, node.advisory].filter((word) => word && word !== "Healthy").join(" "),
  ...node.dependents.flatMap((dependent) => outline(dependent, `${indent}  `)),
];

/** Checks a reply against the served OpenAPI document, which must also name every field that the reply has. */
async function documented(method, path, { status, body }) {
  const { text } = await get("/openapi.json", { token: "" });
  const close = (_key, value) => value?.type === "object" ? { ...value, additionalProperties: false } : value;
  const { paths, components } = JSON.parse(text, close);
  const { responses } = paths[path][method];
  const { schema } = (responses[status] ?? responses.default).content["application/json"];
  const ajv = new Ajv2020({ strict: false });
  assert.ok(ajv.validate({ ...schema, components }, body), `${path} ${status}: ${ajv.errorsText()}`);
  return { status, body };
}

test("one Secret is followed through every kind of dependent, to a 200, a 504 and a 409", async () => {
  await installCertificates(admin);
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const web = await admin.create(certificate(a, "web", native({ "mirror-to": b })));
  const tls = await issue(admin, web, keyPair("s3cr3t-1"));
  afterThisTest(() => admin.delete(tls));
  const copy = await expect.data(secret(b, "web-tls"), tls.data);
  await admin.annotate(copy, native({ "allow-pull": c }));
  const pulled = await admin.create(
    secret(c, "pulled", keyPair(0), { type: tls.type, annotations: native({ "mirror-from": `${b}/web-tls` }) }),
  );
  await expect.data(pulled, tls.data);
  const states = { "certificate-s3cr3t-slow": "starting", "certificate-s3cr3t-wrong": "crashing" };
  startKubelet(
    admin,
    [a, b, c],
    ([value], { metadata }) => metadata.namespace === c && states[value] || "ready",
  );
  const fleet = await healthyFleet(
    admin,
    operator,
    statefulSet(a, "near", reads.key(tls, "tls.crt")),
    deployment(b, "legacy", reads.all(copy), {}),
    deployment(c, "far", reads.key(pulled, "tls.crt")),
  );
  await admin.createAll([cronJob(b, "asks", reads.all(copy)), cronJob(b, "report", reads.all(copy), {})]);
  await operator.settled();
  const trace = async (object) =>
    (await documented("get", "/v1/trace/{kind}/{namespace}/{name}", await get(`/v1/trace/${pathOf(object)}`))).body;
  const wait = async (query?) =>
    await documented("post", "/v1/trigger/{kind}/{namespace}/{name}", await waitFor(operator, tls, query));

  assert.deepEqual(outline((await trace(web)).object), [
    `Certificate ${a}/web Current`,
    `  Secret ${a}/web-tls Current`,
    `    Secret ${b}/web-tls Current`,
    `      Deployment ${b}/legacy Pending NotOptedIn unmanaged`,
    `      CronJob ${b}/asks Current NextJob`,
    `      CronJob ${b}/report Current NextJob`,
    `      Secret ${c}/pulled Current`,
    `        Deployment ${c}/far Current`,
    `    StatefulSet ${a}/near Current`,
  ]);
  assert.deepEqual((await trace(fleet.named("far"))).sources.map(place), [
    `Secret ${c}/pulled`,
    `Secret ${b}/web-tls`,
    `Secret ${a}/web-tls`,
    `Certificate ${a}/web`,
  ]);

  await issue(admin, web, keyPair("s3cr3t-2"));
  const done = await wait();
  assert.deepEqual([done.status, done.body.counts], [200, { Current: 7, Pending: 0, Blocked: 0 }]);
  assert.deepEqual(await admin.data(pulled), keyPair("s3cr3t-2"));
  assert.deepEqual((await fleet.order()).sort(), ["far", "near"]);
  assert.deepEqual(brief(done.body.advisories), ["legacy Pending NotOptedIn"]);

  await issue(admin, web, keyPair("s3cr3t-slow"));
  await eventually(async () => {
    const { status, body } = await wait("wait=2s");
    if (status === 200) throw new Hopeless("A workload is not healthy, yet the answer is 200");
    assert.deepEqual([status, body.reason, brief(body.outstanding)], [504, "Timeout", ["far Pending RollingOut"]]);
  }, { timeout: 90_000 });

  // It is still rolling out the last value, which does not make it unhealthy before.
  await issue(admin, web, keyPair("s3cr3t-wrong"));
  const blocked = await wait();
  assert.deepEqual([blocked.status, brief(blocked.body.outstanding)[0]], [409, "far Blocked Crashing"]);
  assert.match(blocked.body.outstanding[0].message, /see its logs/);
  assert.deepEqual(brief(blocked.body.advisories), ["legacy Pending NotOptedIn"]);
  assert.equal((await trace(tls)).state, "Blocked");

  const { body: { items: [item] } } = await documented("get", "/v1/status", await get("/v1/status?fold=true"));
  assert.deepEqual([item.name, item.reason, place(item.source)], ["far", "Crashing", `Secret ${c}/pulled`]);
  const found = await documented("get", "/v1/search", await get("/v1/search?q=+WEB-tls"));
  assert.deepEqual(found.body.objects.map(place), [`Secret ${a}/web-tls`, `Secret ${b}/web-tls`]);
  const { body: described } = await documented(
    "get",
    "/v1/describe/{kind}/{namespace}/{name}",
    await get(`/v1/describe/${pathOf(tls)}`),
  );
  assert.deepEqual(described.source.copies.map(({ holds, count }) => [holds, count]), [["Present", 2]]);
  const { body: { rotations } } = await documented("get", "/v1/rotations", await get(`/v1/rotations?namespace=${a}`));
  assert.deepEqual(rotations.map(({ object }) => place(object)), [`Secret ${a}/web-tls`]);
  assert.deepEqual((await documented("get", "/v1/access", await get("/v1/access"))).body.verbs, ["trace", "trigger"]);
  assert.equal((await wait("")).status, 202);
  assert.equal((await wait("wait=soon")).status, 400);
});

test("a Secret that is missing has a trace if something needs it, and is a 404 otherwise", async () => {
  const { a } = await admin.namespaces("a");
  await Fleet.create(admin, operator, [deployment(a, "web", reads.all(secret(a, "gone")))]);
  assert.deepEqual(outline((await get(`/v1/trace/secret/${a}/gone`)).body.object), [
    `Secret ${a}/gone Pending Missing`,
    `  Deployment ${a}/web Blocked MissingSecret unhealthy`,
  ]);
  assert.equal((await get(`/v1/trace/secret/${a}/other`)).status, 404);
  assert.equal((await waitFor(operator, secret(a, "gone"))).status, 404);
});

test("a Kubernetes token traces what RBAC allows it, and the right to trace is not the right to trigger", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await admin.createAll([secret(a, "db"), secret(b, "db")]);
  const paths = [`trace/secret/${a}/db`, `trace/secret/${a}/absent`, `trace/secret/${b}/db`, "status", "search?q=db"];
  const traceSecrets = rule("trace", "secrets", "keywake.dev");
  for (
    const [rights, wanted] of [
      [{}, [403, 403, 403, 403, 403]],
      [{ rules: { [a]: [{ ...traceSecrets, resourceNames: ["db"] }] } }, [200, 403, 403, 403, 403]],
      [{ rules: { [a]: [rule("get", "secrets")] } }, [200, 404, 403, 403, 403]],
      [{ clusterRules: [traceSecrets] }, [200, 404, 200, 403, 403]],
      [{ clusterRules: [rule("trace", "*", "keywake.dev")] }, [200, 404, 200, 200, 200]],
    ]
  ) {
    const { token } = await serviceAccount(cluster, rights);
    const replies = await Promise.all(paths.map((path) => get(`/v1/${path}`, { token })));
    assert.deepEqual(replies.map(({ status }) => status), wanted);
    assert.equal((await waitFor(operator, secret(a, "db"), "wait=1m", { token })).status, 403);
  }
  for (const path of paths) assert.equal((await get(`/v1/${path}`, { token: "" })).status, 401);
});

test("trace, wait and status work from a kubeconfig alone, and write nothing", async () => {
  const { a, b, c, prefix, db, rotate, password } = await withCopies(cluster);
  await healthyFleet(admin, operator, deployment(b, "web", password), deployment(c, "legacy", password, {}));
  await using proxy = await startProxy(cluster);
  const run = (...args) => keywake(proxy.kubeconfig, ...args);

  await rotate("s3cr3t-two");
  const landed = await run("wait", "secret/db", "-n", a);
  assert.deepEqual([landed.code, landed.err], [0, ""]);
  assert.match(landed.out, /legacy {2}Left behind.*\n.*db has landed: 4 of 4 objects are current\n$/);

  for (const name of ["d", "e", "f"]) await admin.namespace(`${prefix}-${name}`);
  await admin.annotate(db, native({ "mirror-to": `${prefix}-*` }));
  await rotate("wrong-s3cr3t");
  const failed = await run("wait", "Secret", "db", "-n", a, "-o", "json");
  assert.equal(failed.err, "");
  assert.deepEqual([failed.code, brief(JSON.parse(failed.out).outstanding)], [1, ["web Blocked Crashing"]]);

  const [tree, json, status] = await Promise.all([
    run("trace", "secret/db", "-n", a),
    run("trace", "secret/db", "-n", a, "-o", "json"),
    run("status"),
  ]);
  assert.match(tree.out, new RegExp(`^└─ 5 × Secret db in ${b}, ${c}, ${prefix}-d, … {2}Current$`, "m"));
  assert.match(tree.out, /^ {3}├─ Deployment \S+\/web {2}Blocked {2}Crashing: /m);
  assert.deepEqual(JSON.parse(json.out), (await get(`/v1/trace/${pathOf(db)}`)).body);
  assert.match(status.out, /^Deployment \S+\/web {2}Blocked {2}Crashing: .*\n\d+ Current, 0 Pending, 1 Blocked\n$/);
  assert.deepEqual(proxy.requests.filter(({ write }) => write), []);
});

test("the commands say so when they may not read", async () => {
  const { a } = await withCopies(cluster);
  const nothing = await serviceAccount(cluster);
  const keyOnly = { "keywake-system": [rule("get", "secrets")] };
  const listing = await serviceAccount(cluster, { rules: keyOnly, clusterRules: [rule("list watch", "*", "*")] });
  await Promise.all([
    [nothing, ["status"], /needs to read Secrets in keywake-system, .* with --server URL/],
    [nothing, ["wait", "secret/db", "-n", a], /needs to read Secrets in keywake-system/],
    [listing, ["trace", "secret/db", "-n", a], /Cannot read the cluster: .*cannot get resource "secrets"/],
  ].map(async ([{ kubeconfig }, args, complaint]) => {
    const { code, out, err } = await keywake(kubeconfig, ...args);
    assert.deepEqual([code, out], [1, ""]);
    assert.match(err, /^keywake: .*\n$/);
    assert.match(err, complaint);
  }));
});
