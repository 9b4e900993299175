// The reading and rollout commands, from a kubeconfig and through --server.
import assert from "node:assert/strict";
import { load } from "js-yaml";
import { MOST_WAITERS } from "../../src/http/waiters.ts";
import { applyRule, runAdvice } from "../support/advice.ts";
import { useCrds } from "../support/crds.ts";
import { runMain, startWatch } from "../support/in_process.ts";
import {
  eventually,
  KEYWAKE,
  native,
  rule,
  secret,
  serviceAccount,
  startProxy,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { TOKEN } from "../support/operator.ts";
import { startRelay } from "../support/relay.ts";
import { rotatingSecret } from "../support/rotating.ts";
import { healthyFleet, withCopies } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { withStagedSource } from "../support/staging.ts";
import { expectReason } from "../support/templates.ts";
import { deployment } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "RotatingSecret");
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "0s" });

const byKubeconfig = ({ kubeconfig } = cluster) => ({
  KUBECONFIG: kubeconfig,
  KEYWAKE_RESTART_DEBOUNCE: "0s",
  KEYWAKE_DELETE_GRACE: "0s",
});
const byServer = (token = TOKEN, url = operator.url) => ({ KEYWAKE_SERVER: url, KEYWAKE_TOKEN: token });
const keywake = (env, line) => runMain(env, ...line.split(" "));

/** Expects both ways to end alike, and returns that end. Only durations may differ, since time passes between them. */
async function bothWays(line, env = {}) {
  const ends = await Promise.all([byKubeconfig(), byServer()].map((way) => keywake({ ...way, ...env }, line)));
  const timeless = (end) => ({ ...end, out: end.out.replace(/(?<=durationSeconds"?: )\d+|\b(\d+m)?\d+[ms] +/g, "") });
  assert.deepEqual(timeless(ends[1]), timeless(ends[0]), line);
  assert.doesNotMatch(ends[0].out + ends[0].err, /s3cr3t/);
  return ends[0];
}

/** The command has to fail, and to succeed once its advice is followed. Returns the error. */
async function followAdvice(env, line, follow) {
  const { code, out, err } = await keywake(env, line);
  assert.deepEqual([code, out], [1, ""], line);
  await follow(cluster, err);
  await eventually(async () => assert.equal((await keywake(env, line)).err, ""));
  return err;
}

test("each command prints the same from a kubeconfig and through --server", async () => {
  const { home, a, idle, rotate, expectHistory } = await withStagedSource(cluster, operator);
  const db = `secret/db -n ${home}`;
  assert.match((await bothWays(`wait ${db}`)).out, /has landed/);
  await rotate("wrong");
  await expectHistory("Stalled");
  await admin.create(secret(idle, "odd", {}, { annotations: native({ "mirror-to": a, "rollout-batch": "many" }) }));
  const spec = { containers: [{ name: "app", image: "app:1", envFrom: [{ secretRef: { name: "db" } }] }] };
  await admin.create({ kind: "Pod", metadata: { namespace: home, name: "bare" }, spec });
  await operator.settled();
  const [pod] = await admin.list("Pod", { namespace: a, labelSelector: "app=neighbour" });

  for (
    const [line, code, printed, env] of [
      [`trace ${db}`, 0, /canary {2}Blocked {2}RolloutStalled/],
      [`-n ${home} -o=wide trace secret db`, 0, /Pod neighbour-/],
      [`trace po/${pod.metadata.name} --namespace=${a}`, 0, /^Deployment \S+\/neighbour /m],
      [`trace pod/bare -n ${home}`, 1, /belongs to no workload .* trace secret\/db/],
      [`wait pod/bare -n ${home}`, 1, /wait for the source/],
      [`trace pod/absent -n ${home}`, 1, /Pod \S+ does not exist/],
      [`trace secert/db -n ${home}`, 1, /did you mean "secret"/],
      ["status", 0, /canary {2}Blocked/, { KEYWAKE_NAMESPACE: "default" }],
      [`status -n ${a} -owide`, 0, new RegExp(`canary {2}Blocked[^]* Blocked in ${a}$`)],
      ["status -n absent", 1, /namespace absent does not exist/],
      [`history ${db} -o wide`, 0, /CAUSE[^]*Stalled .*crashes/],
      [`rollout -n ${home} status secret/db -ojson`, 0, /"outcome": "Stalled"/],
      [`wait ${db} -o json`, 1, /"status": "blocked"/],
      [`wait secret/absent -n ${home}`, 1, /does not exist.*check -n/],
      [`rollout retry ${db}`, 1, /was not rolled back/],
      [`plan -n ${idle}`, 2, /Update \(1\)[^]*rollout-batch/],
      ["plan -n absent", 1, /namespace absent does not exist/],
    ]
  ) {
    const end = await bothWays(line, env);
    assert.match(end.out + end.err, printed);
    assert.equal(end.code, code, line);
  }
  const [yaml, json] = await Promise.all(["yaml", "json"].map((as) => keywake(byServer(), `trace ${db} -o ${as}`)));
  assert.deepEqual(load(yaml.out), JSON.parse(json.out));
  assert.doesNotMatch((await keywake(byServer(), `plan -n ${home}`)).out, /rollout-batch/);

  assert.equal(JSON.parse((await keywake(byServer(), `rollout abort ${db} -o json`)).out).changed, true);
  await expectHistory("RolledBack");
  assert.match((await bothWays(`rollout abort ${db} -o json`)).out, /"changed": false/);
});

test("a plan inside the operator writes nothing, and leaves its metrics and its log alone", async () => {
  const { a, password, rotate } = await withCopies(cluster);
  const paused = native({ "restart": "true", "restart-window": "0 0 29 2 * for 1m" });
  const fleet = await healthyFleet(admin, operator, deployment(a, "web", password, paused));
  await rotate("s3cr3t-two");
  await operator.settled();
  const counted = async () =>
    (await operator.metrics()).text.match(/^keywake_(restarts_total|reconciles_total.*"mirror").*/gm);
  const [before, logged] = [await counted(), operator.logs.length];
  assert.equal((await keywake(byServer(), "plan")).code, 2);
  assert.deepEqual(await counted(), before);
  assert.deepEqual(operator.logs.slice(logged).filter(({ message }) => message.includes(a)), []);
  await fleet.expectRollouts({});
});

test("those who may only trace get half of the places for waits, and a stream that is dropped frees its own", async () => {
  const { a } = await admin.namespaces("a");
  const { token } = await serviceAccount(cluster, { rules: { [a]: [rule("get", "secrets")] } });
  const path = `/v1/wait/secret/${a}/absent?after=1&timeout=1h&stream=true`;
  const open = (token) => fetch(operator.url + path, { headers: { authorization: `Bearer ${token}` } });
  const streams = await Promise.all(Array.from({ length: MOST_WAITERS / 2 }, () => open(TOKEN)));
  assert.equal((await operator.request("GET", path, { token })).status, 429);
  streams.push(await open(TOKEN));
  assert.ok(streams.every(({ status }) => status === 202));
  await Promise.all(streams.map(({ body }) => body.cancel()));
  await eventually(async () => assert.match((await operator.metrics()).text, /^keywake_waiting_triggers 0$/m));
});

/** A healthy Deployment `web` in `b` on a copy of `a/db`. Its pods do not start on the value "s3cr3t-slow". */
async function withReader() {
  const scene = await withCopies(cluster, {}, ([value]) => value === "s3cr3t-slow" ? "starting" : "ready");
  const web = await admin.create(deployment(scene.b, "web", scene.password));
  const db = `secret/db -n ${scene.a}`;
  await eventually(async () => assert.match((await keywake(byServer(), `trace ${db}`)).out, /web {2}Current/));
  return { ...scene, web, db };
}

const lastFrame = (watch, pattern) =>
  eventually(() => assert.match(watch.frames.at(-1) ?? watch.err, pattern), { timeout: 60_000 });

sideBySide("rights, cut waits and watches", {
  async "the rule in a 403 works, and gives no more than it says"() {
    const { a, b, db } = await withReader();
    const [pod] = await admin.list("Pod", { namespace: b });
    const tenant = byServer((await serviceAccount(cluster)).token);
    assert.match((await keywake(tenant, "status")).err, /add -n NAMESPACE/);
    for (
      const line of [
        `wait ${db}`,
        `status -n ${a}`,
        `trace pod/${pod.metadata.name} -n ${b}`,
        `rollout promote ${db}`,
        "plan -n default",
      ]
    ) {
      await followAdvice(tenant, line, applyRule);
    }
    const podsOnly = await serviceAccount(cluster, { rules: { [b]: [rule("get", "pods")] } });
    const { err } = await keywake(byServer(podsOnly.token), `trace pod/${pod.metadata.name} -n ${b}`);
    assert.match(err, /may not trace Deployment/);
    // The kubeconfig's own token will do on loopback.
    const viaKubeconfig = { KEYWAKE_SERVER: operator.url, KUBECONFIG: podsOnly.kubeconfig };
    assert.equal((await keywake(viaKubeconfig, `trace pod/${pod.metadata.name} -n ${b}`)).err, err);
  },

  async "from a kubeconfig, a tenant is pointed to --server, and the kubectl commands work"() {
    const { a } = await admin.namespaces("a");
    await expectReason(admin, await admin.create(rotatingSecret(a, "db")), "Published");
    const tenant = byKubeconfig(await serviceAccount(cluster, { rules: { [a]: [rule("get", "secrets")] } }));
    assert.match(await followAdvice(tenant, `status -n ${a}`, runAdvice), /needs to read Secrets.* --server URL/);
    assert.doesNotMatch(await followAdvice(tenant, `rotate db -n ${a}`, runAdvice), /lets you read Secrets/);
  },

  async "a namespace is not all Current while the source of its copy is behind"() {
    const { a, b, c } = await admin.namespaces("a", "b", "c");
    const [top, , end] = await admin.createAll([
      secret(a, "db", { key: "one" }, { annotations: native({ "allow-pull": b }) }),
      secret(b, "db", {}, { annotations: native({ "mirror-from": `${a}/db`, "allow-pull": c }) }),
      secret(c, "db", {}, { annotations: native({ "mirror-from": `${b}/db` }) }),
    ]);
    await expect.data(end, { key: "one" });
    await admin.annotate(top, native({ "allow-pull": a }));
    await eventually(async () => assert.match((await keywake(byServer(), `status -n ${c}`)).out, /WaitingUpstream/));
  },

  async "a workload with an unproven pod is not Current in a status"() {
    const { b, web, rotate, db } = await withReader();
    await admin.annotate(web, native({ restart: "false" }));
    await eventually(async () => !("keywake.dev/baseline" in (await admin.get(web)).metadata.annotations));
    await rotate("s3cr3t-two");
    await keywake(byServer(), `wait ${db}`);
    await admin.annotate(web, native({ restart: "true" }));
    await eventually(async () =>
      assert.match((await keywake(byServer(), `status -n ${b}`)).out, /web {2}Unproven .*\n1 Current, 0 Pending/)
    );
  },

  async "a wait starts no rotation, and rotate takes the right to trigger"() {
    const { a } = await admin.namespaces("a");
    await expectReason(admin, await admin.create(rotatingSecret(a, "db")), "Published");
    const first = await admin.get(secret(a, "db"));
    const caller = byServer(
      (await serviceAccount(cluster, { rules: { [a]: [rule("trace", "*", "keywake.dev")] } })).token,
    );
    assert.equal((await keywake(caller, `wait rotatingsecret/db -n ${a}`)).code, 0);
    await expect.untouched(first);
    await followAdvice(caller, `rotate db -n ${a} --wait`, applyRule);
    assert.notDeepEqual(await admin.data(first), first.data);
    assert.match(
      (await bothWays(`wait rotatingsecret/db -n ${a}`)).out,
      /No hook has revoked the value that rotation 2/,
    );
    assert.match((await keywake(caller, `rotate db -n ${a} --abort`)).err, /may not steer the rollout of/);
    assert.match((await bothWays(`rotate db -n ${a} --abort`)).err, /nothing to abort/);
  },

  ...Object.fromEntries([
    ["goes on", ({ rotate }) => rotate("s3cr3t-two"), 0, /has landed/],
    [
      "does not forget a workload that opts out meanwhile",
      ({ web }) => admin.annotate(web, native({ restart: "false" })),
      1,
      /web {2}Blocked {2}OutOfSight/,
    ],
  ].map(([name, meanwhile, code, printed]) => [`a wait that is cut ${name}`, async () => {
    const scene = await withReader();
    const relay = await startRelay(Number(new URL(operator.url).port));
    try {
      await scene.rotate("s3cr3t-slow");
      const bars = [];
      const env = byServer(TOKEN, `http://127.0.0.1:${relay.port}`);
      const waiting = runMain({ ...env, showProgress: (bar) => bars.push(bar) }, "wait", ...scene.db.split(" "));
      await eventually(() => bars.some((bar) => bar.includes("/web: ")));
      relay.refuse();
      await meanwhile(scene);
      await eventually(async () => assert.match((await keywake(byServer(), `trace ${scene.db}`)).out, / 0 Pending/));
      relay.thaw();
      const end = await waiting;
      assert.match(end.out + end.err, printed);
      assert.equal(end.code, code);
    } finally {
      relay.close();
    }
  }])),

  async "a watch prints each change once, and marks what it cannot renew, both ways"() {
    const { db, rotate } = await withReader();
    await using proxy = await startProxy(cluster);
    const relay = await startRelay(Number(new URL(operator.url).port));
    const ways = [byKubeconfig(proxy), byServer(TOKEN, `http://127.0.0.1:${relay.port}`)];
    const watches = ways.map((env) => startWatch(env, "trace", ...db.split(" ")));
    const allShow = (pattern) => Promise.all(watches.map((watch) => lastFrame(watch, pattern)));
    try {
      await allShow(/^--- \d.*Z\n[^]*web {2}Current[^]* 0 Blocked\n$/);
      for (const each of [proxy, relay]) each.refuse();
      await allShow(/Out of date: /);
      await rotate("s3cr3t-slow");
      for (const each of [proxy, relay]) each.thaw();
      await allShow(/web {2}Pending[^]* 0 Blocked\n$/);
      for (const { frames } of watches) {
        const bodies = frames.map((frame) => frame.replace(/.*\n/, ""));
        assert.ok(bodies.every((body, at) => body !== bodies[at - 1]), frames.join(""));
      }
    } finally {
      for (const each of [proxy, relay]) each.thaw();
      for (const watch of watches) watch.closePipe();
      await rotate("s3cr3t-two");
      assert.deepEqual(await Promise.all(watches.map(({ ended }) => ended)), [0, 0]);
      relay.close();
    }
  },

  async "a watch's process ends on Ctrl-C, and on a closed pipe"() {
    const { a } = await admin.namespaces("a");
    const args = ["status", "-n", a, "-w", "-ojson"];
    const [interrupted, piped] = [0, 1].map(() =>
      new Deno.Command(KEYWAKE, { args, env: byServer(), stdin: "null", stdout: "piped" }).spawn()
    );
    const readers = [interrupted, piped].map(({ stdout }) => stdout.getReader());
    for (const reader of readers) assert.ok(new TextDecoder().decode((await reader.read()).value).includes(`"${a}"`));
    interrupted.kill("SIGINT");
    assert.equal((await interrupted.status).signal, "SIGINT");
    await Promise.all(readers.map((reader) => reader.cancel()));
    await admin.create(secret(a, "db", {}, { annotations: native({ "mirror-from": `${a}/absent` }) }));
    assert.equal((await piped.status).code, 0);
  },
});
