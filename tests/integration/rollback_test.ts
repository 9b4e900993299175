import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { outcome } from "../support/answers.ts";
import { crashOnWrongValue } from "../support/kubelet.ts";
import {
  eventually,
  KEYWAKE,
  native,
  rule,
  secret,
  serviceAccount,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { call, healthyFleet, keywake, pathOf, waitFor } from "../support/rotation.ts";
import { closedWindow, inPlace, ONE, withStagedSource } from "../support/staging.ts";
import { deployment } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const ROLLBACK = { "on-failure": "rollback" };
const staged = (annotations?, decide?) => withStagedSource(cluster, operator, annotations, decide);
const command = ({ metadata: { namespace } }, ...args) =>
  keywake(cluster.kubeconfig, ...args, "secret/db", "-n", namespace);

test("a value that fails is rolled back in the copies that moved, and not tried again until it changes", async () => {
  const fussy = ([value], pod) => value === "not-for-last" && pod.metadata.labels.app === "last" ? "crashing" : "ready";
  const { db, fleet, rotate, expectCopies, expectHistory } = await staged(ROLLBACK, fussy);
  const source = await rotate("not-for-last");
  const { status, body } = await waitFor(operator, db);
  assert.equal(status, 409);
  assert.match(body.error, /was rolled back.*Deployment \S+\/last.*keywake rollout retry/);
  await expectCopies(ONE, ONE, ONE);
  assert.deepEqual(await fleet.order(), ["canary", "last", "last", "canary"]);
  await fleet.rolledOut();
  assert.equal((await expectHistory("RolledBack"))[0].workload.name, "last");

  await operator.kill();
  await operator.start();
  await operator.trigger(db);
  await fleet.expectRollouts({ canary: 2, last: 2 });
  await expect.untouched(source);
  assert.equal((await command(db, "wait")).code, 1);
  assert.match((await command(db, "rollout", "status")).out, /rotation 1 {2}RolledBack.*\nStaged copies: 3 held back/);

  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  await expectHistory("Landed", "RolledBack");
  assert.match((await command(db, "history")).out, /\n1 .* admin +password .* RolledBack +Deployment \S+\/last/);
});

test("retry tries the rejected value once more, from the canary", async () => {
  let isAccepted = false;
  const { db, fleet, rotate, steer, expectHistory } = await staged(
    ROLLBACK,
    (values) => isAccepted ? "ready" : crashOnWrongValue(values),
  );
  assert.equal((await steer("retry")).body.reason, "NotRolledBack");
  await rotate("wrong");
  await expectHistory("RolledBack");
  assert.equal((await steer("retry")).status, 202);
  await expectHistory("RolledBack", "RolledBack");
  await fleet.expectRollouts({ canary: 4 });

  isAccepted = true;
  assert.equal((await command(db, "rollout", "retry")).code, 0);
  assert.equal((await waitFor(operator, db)).status, 200);
  assert.equal((await expectHistory("Landed", "RolledBack", "RolledBack"))[0].retriedBy, "the command line");
});

test("if the old value no longer works either, keywake stops and says so", async () => {
  let isRevoked = false;
  const { db, fleet, rotate, expectCopies, expectHistory } = await staged(
    ROLLBACK,
    () => isRevoked ? "crashing" : "ready",
  );
  isRevoked = true;
  await rotate("wrong");
  await expect.warning(db, /^RollbackFailed/, "canary");
  const { status, body } = await waitFor(operator, db);
  assert.deepEqual([status, /last good value has not helped/.test(body.error)], [409, true]);
  await expectCopies(ONE, ONE, ONE);
  await fleet.expectRollouts({ canary: 2 });
  await expectHistory("Stalled");

  isRevoked = false;
  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
});

test("a reader of the source itself is not restarted on a rejected value, nor does it hold up the rollback", async () => {
  const fussy = ([value], pod) => value === "two" && pod.metadata.labels.app === "direct" ? "crashing" : "ready";
  const { home, password, fleet, rotate, expectCopies, expectHistory } = await staged(ROLLBACK, fussy);
  const direct = await healthyFleet(
    admin,
    operator,
    deployment(home, "direct", password, inPlace(2)),
    deployment(home, "spared", password, inPlace(9)),
  );
  await rotate("two");
  await expectHistory("RolledBack");
  await expectCopies(ONE, ONE, ONE);
  await fleet.expectRollouts({ canary: 2, last: 2 });
  await direct.expectRollouts({ direct: 1 });
});

test("abort rolls a held rotation back, and undo asks before it writes the source as its user", async () => {
  const { db, home, fleet, rotate, steer, expectCopies, expectHistory } = await staged();
  assert.equal((await steer("abort")).body.reason, "NothingToAbort");
  const source = await rotate("wrong");
  await expectHistory("Stalled");
  assert.equal((await command(db, "rollout", "abort")).code, 0);
  await expectHistory("RolledBack");
  await expectCopies(ONE, ONE, ONE);
  assert.equal((await steer("abort")).body.changed, false);

  const args = ["rollout", "undo", "secret/db", "-n", home, "--kubeconfig", cluster.kubeconfig];
  for (const input of ["", "n\n"]) {
    const { status, stderr } = spawnSync(KEYWAKE, args, { input, encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, /sets password.*Go on\?.*Nothing was written/s);
  }
  await expect.untouched(source);
  execFileSync(KEYWAKE, args, { input: "Yes\r\n", stdio: "pipe" });
  await expect.data(db, { password: ONE });
  assert.equal((await waitFor(operator, db)).status, 200);
  assert.equal((await expectHistory("Landed", "RolledBack"))[0].manager, "keywake-undo");
  await fleet.expectRollouts({ canary: 2 });
  assert.match((await command(db, "rollout", "undo", "--yes")).err, /is its last good one/);
});

test("promote sends a value everywhere at once, past a hold and a rollback, and drops the old one", async () => {
  const { db, lastGood, fleet, rotate, steer, expectCopies, expectHistory } = await staged({
    hold: "true",
    "rollout-soak": "1h",
  });
  assert.equal((await steer("promote")).body.changed, false);
  await rotate("s3cr3t-two");
  await steer("abort");
  await expectHistory("RolledBack");
  assert.equal((await steer("promote")).body.changed, true);
  assert.equal((await waitFor(operator, db)).status, 200);
  await expectCopies("s3cr3t-two", "s3cr3t-two", "s3cr3t-two");
  await expect.data(lastGood, { password: "s3cr3t-two" });
  await fleet.expectRollouts(fleet.each(1));

  await rotate("s3cr3t-three");
  await expect.warning(db, /^Held/);
  await expectCopies("s3cr3t-two", "s3cr3t-two", "s3cr3t-two");
});

test("a rollback without staged copies is a mistake, and so is steering a copy", async () => {
  const { db, a, steer } = await staged();
  for (const path of [`history/secret/${a}/db`, `history/deploy/${a}/canary`]) {
    const { status, body } = await call(operator, "GET", `/v1/${path}`);
    assert.deepEqual([status, body.reason], [400, "NotASource"]);
  }
  assert.equal((await call(operator, "POST", `/v1/rollout/secret/${a}/nothing/promote`)).status, 404);
  await admin.annotate(db, native({ "rollout-copies": null, ...ROLLBACK }));
  await expect.warning(db, /^InvalidAnnotation/, "add keywake.dev/rollout-copies: staged");
  assert.equal((await steer("abort")).body.reason, "NothingToAbort");
  await admin.annotate(db, native({ "on-failure": null }));
  assert.equal((await steer("abort")).body.reason, "NotStaged");
});

test("steering takes patch on the source or the verb rollout, and the right to trigger gains nothing", async () => {
  const { home } = await admin.namespaces("home");
  const db = await admin.create(secret(home, "db", { password: ONE }));
  for (
    const [granted, steers, reads] of [
      [rule("trigger", "secrets", "keywake.dev"), false, false],
      [rule("trace", "secrets", "keywake.dev"), false, true],
      [rule("get update", "secrets"), false, true],
      [rule("rollout", "secrets", "keywake.dev"), true, false],
      [rule("patch", "secrets"), true, false],
    ]
  ) {
    const { token } = await serviceAccount(cluster, { rules: { [home]: [granted] } });
    const isAllowed = async (method, path) => (await call(operator, method, path, { token })).status !== 403;
    for (const verb of ["promote", "abort", "retry"]) {
      assert.equal(await isAllowed("POST", `/v1/rollout/${pathOf(db)}/${verb}`), steers, `${granted.verbs} ${verb}`);
    }
    assert.equal(await isAllowed("GET", `/v1/history/${pathOf(db)}`), reads, `${granted.verbs}`);
  }
});

test("a rollback passes a hold and a closed window", async () => {
  const { db, fleet, rotate, steer, expectHistory } = await staged();
  await rotate("wrong");
  await expectHistory("Stalled");
  await admin.annotate(db, native({ "hold": "true", "restart-window": closedWindow().window }));
  await steer("abort");
  await expectHistory("RolledBack");
  await fleet.expectRollouts({ canary: 2 });
});

test("neither a later crash nor a moment without the annotations reopens a rollback", async () => {
  const { db, fleet, kubelet, rotate, expectHistory } = await staged({ ...ROLLBACK, "rollout-timeout": "3s" });
  await rotate("wrong");
  const [{ began, durationSeconds }] = await expectHistory("RolledBack");
  const { annotations } = db.metadata;
  await admin.annotate(db, Object.fromEntries(Object.keys(annotations).map((key) => [key, null])));
  await expect.warning(db, /^SourceStripped/);
  await operator.settled();
  await admin.annotate(db, annotations);
  await fleet.expectRollouts({ canary: 2 });

  await eventually(() => Date.now() > Date.parse(began) + (durationSeconds + 4) * 1000);
  await kubelet.mark(fleet.named("canary"), "crashing");
  // The wait outlasts the time after which a fault counts as a stall.
  assert.match(
    (await waitFor(operator, db, "wait=4s&after=" + (await admin.get(db)).metadata.resourceVersion)).text,
    /NoNewContent/,
  );
  await expectHistory("RolledBack");
});

test("a wait for one copy, or some namespaces, is not over while the value can still be rolled back", async () => {
  const slow = ([value], pod) => value === "two" && pod.metadata.labels.app === "last" ? "starting" : "ready";
  const { db, a, fleet, kubelet, rotate, expectCopies } = await staged(ROLLBACK, slow);
  await admin.delete(fleet.named("neighbour"));
  await rotate("two");
  await expectCopies("two", "two", ONE);
  const narrow = [[secret(a, "db"), ""], [fleet.named("canary"), ""], [db, `&namespaces=${a}`]];
  const ask = (time) => Promise.all(narrow.map(([ref, more]) => waitFor(operator, ref, `wait=${time}${more}`)));
  for (const reply of await ask("3s")) assert.deepEqual(outcome(reply), [504, "db Pending OnTrial"]);
  await kubelet.mark(fleet.named("last"), "ready");
  assert.deepEqual((await ask("60s")).map(outcome), [[200], [200], [200]]);
});

test("after a rollback, a wait for one copy says that its source was rolled back", async () => {
  const { a, rotate, expectHistory } = await staged(ROLLBACK);
  await rotate("wrong");
  await expectHistory("RolledBack");
  const [status, ...items] = outcome(await waitFor(operator, secret(a, "db"), "wait=60s"));
  assert.equal(status, 409);
  assert.deepEqual(items.filter((item) => /^db Pending/.test(item)), ["db Pending RolledBack"]);
});

test("a misspelt annotation loses neither the last good value nor the rejection", async () => {
  const { db, fleet, rotate, steer, expectCopies, expectHistory } = await staged();
  await rotate("wrong");
  await expectHistory("Stalled");
  await steer("abort");
  assert.equal((await expectHistory("RolledBack"))[0].workload.name, "canary");
  await admin.annotate(db, native({ "rollout-copies": null, "rollout-copy": "staged" }));
  await expect.warning(db, /^InvalidAnnotation/, /did you mean .*rollout-copies/);
  await operator.settled();
  await admin.annotate(db, native({ "rollout-copies": "staged", "rollout-copy": null }));
  await expectCopies(ONE, ONE, ONE);
  await fleet.expectRollouts({ canary: 2 });
  await expectHistory("RolledBack");
});

test("a rollback that waits for a paused workload says so, and does not blame the last good value", async () => {
  const { db, fleet, rotate, steer, expectCopies } = await staged({ "rollout-soak": "1h" });
  await rotate("s3cr3t-two");
  await fleet.expectRollouts({ canary: 1 });
  await fleet.rolledOut();
  await admin.patch(fleet.named("canary"), { spec: { paused: true } });
  await steer("abort");
  await expectCopies(ONE, ONE, ONE);
  await expect.warning(db, /^RollbackStalled/, "canary", "paused");
});
