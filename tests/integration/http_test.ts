import assert from "node:assert/strict";
import {
  configMap,
  eventually,
  native,
  rule,
  secret,
  serviceAccount,
  spawnOperator,
  startOperator,
  startProxy,
  test,
  useCluster,
} from "../support/mod.ts";
import { scratch } from "../support/scratch.ts";

const cluster = useCluster();
const { admin, expect } = cluster;

const trigger = (operator, path, token?) => operator.request("POST", `/v1/trigger${path}`, { token });

/** The status of each trigger, by path. */
async function statuses(operator, token, wanted) {
  const found = {};
  for (const path of Object.keys(wanted)) found[path] = (await trigger(operator, path, token)).status;
  assert.deepEqual(found, wanted);
}

test("it is alive at once, and ready when its caches have synced", async () => {
  await using proxy = await startProxy(cluster);
  const lists = proxy.hold({ verb: "list", resource: "secrets" });
  await using operator = spawnOperator(cluster, { kubeconfig: proxy.kubeconfig });
  await operator.listening();
  assert.equal((await operator.request("GET", "/healthz", { token: "" })).status, 200);
  const { status, text } = await operator.request("GET", "/readyz", { token: "" });
  assert.equal(status, 503);
  assert.match(JSON.parse(text).error, /secret/i);
  lists.release();
  await operator.ready();
});

test("a trigger takes kubectl's spellings, and an unknown object is a 404", async () => {
  const { a, hidden } = await admin.namespaces("a", "hidden");
  await admin.createAll([secret(a, "db"), configMap(a, "app"), secret(hidden, "db")]);
  await using operator = await startOperator(cluster, { "exclude-namespaces": hidden });
  await statuses(operator, undefined, {
    "": 202,
    [`/secret/${a}/db`]: 202,
    [`/Secrets/${a}/db`]: 202,
    [`/cm/${a}/app`]: 202,
    [`/configmaps/${a}/app`]: 202,
    [`/cm/${a}/db`]: 404,
    [`/secret/${hidden}/db`]: 404,
    [`/pod/${a}/db`]: 404,
  });
});

test("a trigger reads afresh, so it finds a change that the watch missed", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await admin.create(secret(a, "db", { password: "one" }, { annotations: native({ "mirror-to": b }) }));
  await using proxy = await startProxy(cluster);
  await using operator = await startOperator(cluster, { kubeconfig: proxy.kubeconfig, "watch-timeout": "10m" });
  await expect.data(secret(b, "db"), { password: "one" });
  for (const [password, object] of [["two", source], ["three", undefined]]) {
    await eventually(() => proxy.watches({ resource: "secrets" }).length > 0);
    for (const watch of proxy.watches({ resource: "secrets" })) watch.mute();
    await admin.patch(source, { data: { password } });
    await operator.trigger(object);
    await expect.data(secret(b, "db"), { password });
  }
});

test("metrics all start with keywake_ and name no object", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await admin.create(secret(a, "tell-tale", { key: "value" }, { annotations: native({ "mirror-to": b }) }));
  await using operator = await startOperator(cluster);
  await expect.data(secret(b, "tell-tale"), { key: "value" });
  await trigger(operator, `/secret/${a}/tell-tale`);
  const { text } = await operator.metrics();
  assert.deepEqual(text.split("\n").filter((line) => !/^(# (HELP|TYPE) )?keywake_|^$/.test(line)), []);
  assert.doesNotMatch(text, new RegExp(`tell-tale|${a}|${b}`));
});

test("a Kubernetes token may trigger what RBAC allows it, and learns nothing about the rest", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await admin.createAll([secret(a, "db"), secret(a, "api"), secret(b, "db"), configMap(a, "db")]);
  await using operator = await startOperator(cluster);
  const paths = [`/secret/${a}/db`, `/secret/${a}/api`, `/secret/${a}/absent`, `/cm/${a}/db`, `/secret/${b}/db`, ""];
  const triggerSecrets = rule("trigger", "secrets", "keywake.dev");
  for (
    const [rights, wanted] of [
      [{}, [403, 403, 403, 403, 403, 403]],
      [{ rules: { [a]: [rule("get list watch", "secrets")] } }, [403, 403, 403, 403, 403, 403]],
      [{ rules: { [a]: [{ ...triggerSecrets, resourceNames: ["db"] }] } }, [202, 403, 403, 403, 403, 403]],
      [{ rules: { [a]: [triggerSecrets] } }, [202, 202, 404, 403, 403, 403]],
      [{ rules: { [a]: [rule("patch", "secrets")] } }, [202, 202, 404, 403, 403, 403]],
      [{ rules: { [a]: [rule("trigger", "*", "keywake.dev")] } }, [202, 202, 404, 202, 403, 403]],
      [{ clusterRules: [triggerSecrets] }, [202, 202, 404, 403, 202, 403]],
      [{ clusterRules: [rule("trigger", "*", "keywake.dev")] }, [202, 202, 404, 202, 202, 202]],
    ]
  ) {
    const { token } = await serviceAccount(cluster, rights);
    await statuses(operator, token, Object.fromEntries(paths.map((path, at) => [path, wanted[at]])));
  }
  await statuses(operator, cluster.token, { "": 202 });
  await statuses(operator, "unknown", { "": 401, [`/secret/${a}/absent`]: 401 });
  assert.ok(!JSON.stringify(operator.logs).includes(cluster.token));
});

test("a token for the audience keywake works, one for another does not, and a 403 gives the rule", async () => {
  const { a } = await admin.namespaces("a");
  await admin.create(secret(a, "db"));
  const { user } = await serviceAccount(cluster, { rules: { [a]: [rule("trigger", "secrets", "keywake.dev")] } });
  const path = `/api/v1/namespaces/default/serviceaccounts/${user.split(":").at(-1)}/token`;
  const tokenFor = async (name) => (await admin.request("POST", path, { spec: { audiences: [name] } })).status.token;
  await using operator = await startOperator(cluster);
  await statuses(operator, await tokenFor("keywake"), { [`/secret/${a}/db`]: 202 });
  await statuses(operator, await tokenFor("vault"), { [`/secret/${a}/db`]: 401 });
  const { error } = JSON.parse((await trigger(operator, `/cm/${a}/db`, await tokenFor("keywake"))).text);
  assert.match(error, /apiGroups: \[keywake.dev\], resources: \["configmaps"\], verbs: \[trigger\]/);
});

test("a Role is enough for the status of its namespace, which says nothing of the others", async () => {
  const { a, b, c, hidden } = await admin.namespaces("a", "b", "c", "hidden");
  const pull = (from) => ({ annotations: native({ "mirror-from": from }) });
  await admin.createAll([
    secret(a, "broken", {}, { annotations: native({ "mirror-to": c, "mirror-keys": "," }) }),
    secret(a, "fine", { key: "value" }, { annotations: native({ "mirror-to": c }) }),
    secret(a, "middle", {}, { annotations: native({ "mirror-from": `${a}/absent`, "allow-pull": b }) }),
    secret(b, "end", {}, pull(`${a}/middle`)),
    configMap(b, "app", {}, pull(`${a}/private`)),
  ]);
  await using operator = await startOperator(cluster, { "exclude-namespaces": hidden });
  await operator.settled();
  const status = async (namespace, token?) => {
    const { status, text } = await operator.request("GET", `/v1/status?namespace=${namespace}`, { token });
    return { status, text, ...JSON.parse(text) };
  };
  const [tracer, reader] = await Promise.all(
    [rule("trace", "*", "keywake.dev"), rule("get", "secrets")]
      .map((each) => serviceAccount(cluster, { rules: { [b]: [each] } })),
  );

  const own = await status(b.toUpperCase(), tracer.token);
  assert.deepEqual(own.items.map(({ name }) => name).sort(), ["app", "end"]);
  assert.equal(own.counts.Current, 0);
  assert.match(own.text, /private/);
  assert.doesNotMatch(own.text, /broken|fine/);
  const partial = await status(b, reader.token);
  assert.deepEqual(partial.counts, own.counts);
  assert.doesNotMatch(partial.text, /private/);

  for (const other of [a, "absent"]) assert.equal((await status(other, tracer.token)).status, 403);
  assert.equal((await operator.request("GET", "/v1/status", tracer)).status, 403);
  for (const other of [hidden, "absent"]) assert.equal((await status(other)).status, 404);
  for (const other of ["", "a,b", "*"]) assert.equal((await status(other)).status, 400);
});

test("under --namespaces only static tokens count", async () => {
  const { a } = await admin.namespaces("a");
  await using operator = await startOperator(cluster, { namespaces: a, "system-namespace": a });
  await operator.trigger();
  const { status, text } = await trigger(operator, "", cluster.token);
  assert.equal(status, 401);
  assert.match(text, /static tokens only/);
});

test("it serves HTTPS, with a token file that can be rotated", async () => {
  using folder = scratch();
  await using operator = spawnOperator(cluster, {
    "token-file": folder.write("token", "one\n"),
    "tls-cert-file": `${cluster.dir}/server.crt`,
    "tls-key-file": `${cluster.dir}/server.key`,
  });
  await operator.listening();
  assert.match(operator.url, /^https:\/\/127\.0\.0\.1:[1-9]/);
  const statusWith = async (token) => {
    const request = { method: "POST", client: cluster.httpClient, headers: { authorization: `Bearer ${token}` } };
    const response = await fetch(`${operator.url}/v1/trigger`, request);
    await response.body.cancel();
    return response.status;
  };
  await eventually(async () => assert.equal(await statusWith("one"), 202));
  folder.write("token", "two\n");
  assert.deepEqual([await statusWith("one"), await statusWith("two")], [401, 202]);
});
