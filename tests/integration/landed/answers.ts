import assert from "node:assert/strict";
import { onceSynced, waitByCommand } from "../../support/answers.ts";
import { run } from "../../support/command.ts";
import { eventually, native, startOperator, test } from "../../support/mod.ts";
import { KEYWAKE } from "../../support/paths.ts";
import { call, pathOf, waitFor } from "../../support/rotation.ts";
import { deployment } from "../../support/workloads.ts";
import { admin, cluster, FLAGS, leader, leads, ONE_BY_ONE, staysAt, withSource } from "./scene.ts";

test("the leader, a standby, a restarted leader and the command line give one answer", async () => {
  await using standby = await startOperator(cluster, FLAGS);
  const [failed, soaking, soaked] = await Promise.all(
    [{}, { ...ONE_BY_ONE, "rollout-soak": "10m" }, { ...ONE_BY_ONE, "rollout-soak": "6s" }].map(async (annotations) => {
      const source = await withSource(annotations);
      const fleet = await source.healthy(deployment(source.a, "web", source.password));
      await source.rotate("s3cr3t-two");
      await eventually(async () => assert.deepEqual(await fleet.order(), ["web"]));
      await fleet.rolledOut();
      return { ...source, web: fleet.named("web") };
    }),
  );
  await failed.lands("s3cr3t-two");
  await failed.kubelet.mark(failed.web, "crashing");
  await soaked.lands("s3cr3t-two");

  // The waits are shorter than the soak that is over, so nobody can have counted it again.
  const byReplica = (replica) => (db) => waitFor(replica, db, "wait=4s");
  const byCommand = (db) => waitByCommand(cluster, db, "--timeout", "4s");
  const answersFrom = (ask) => Promise.all([failed, soaking, soaked].map(({ db }) => onceSynced(() => ask(db))));
  const wanted = [["web Blocked Crashing"], ["web Pending Soaking"], []]
    .map((outstanding) => ({ outstanding, advisories: [] }));
  const answers = await Promise.all([byReplica(leader), byReplica(standby), byCommand].map(answersFrom));
  assert.deepEqual(answers, [wanted, wanted, wanted]);

  await standby.stop();
  await leader.stop();
  await leader.start();
  await leads();
  assert.deepEqual(await answersFrom(byReplica(leader)), wanted);
});

test("a trace lists the pods that are not proven, on request, over HTTP and on the command line", async () => {
  const { a, db, password, rotate, healthy, lands } = await withSource({ hold: "true" });
  await healthy(deployment(a, "web", password, undefined, { replicas: 2 }));
  const podsIn = ({ object }) => object.dependents[0].pods;
  const overHttp = async (query) => podsIn((await call(leader, "GET", `/v1/trace/${pathOf(db)}${query}`)).body);
  const byCommand = (...flags) =>
    run(KEYWAKE, ["trace", "secret/db", "-n", a, "--kubeconfig", cluster.kubeconfig, ...flags]);
  assert.equal(await overHttp("?pods=true"), undefined);

  const before = Date.now();
  await rotate("s3cr3t-two");
  await staysAt(db, 409, "web Blocked Held");
  const names = (await admin.list("Pod", { namespace: a })).map(({ metadata }) => metadata.name).sort();
  const pods = await overHttp("?pods=true");
  assert.deepEqual(pods.map(({ name }) => name).sort(), names);
  for (const { reason, terminating, since } of pods) {
    assert.deepEqual([reason, terminating], ["OtherValue", false]);
    assert.ok(before - 1000 <= Date.parse(since) && Date.parse(since) <= Date.now(), since);
  }
  assert.equal(await overHttp(""), undefined);
  assert.deepEqual(podsIn(JSON.parse(await byCommand("--pods", "-o", "json"))), pods);
  assert.match(await byCommand("--pods"), new RegExp(`Pod ${names[0]} +On another value since `));

  await admin.annotate(db, native({ hold: null }));
  await lands("s3cr3t-two");
  await eventually(async () => assert.equal(await overHttp("?pods=true"), undefined));
});
