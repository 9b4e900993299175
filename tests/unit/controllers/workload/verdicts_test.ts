// Sequences of events that take exact timing or long waits, and what a wait answers after them.
import assert from "node:assert/strict";
import { native, secret } from "../../../support/objects.ts";
import { timestamp } from "../../../support/pod_model.ts";
import { deployment, FOLLOW_ALL, reads } from "../../../support/workloads.ts";
import { DB, HEALTHY, STUCK, writtenBy } from "./fixtures.ts";
import { World } from "./world.ts";

const SOAK = 30_000;
const HOUR = 3600_000;
const STAGED = native({ "rollout-batch": "1" });
const inPlace = (order, more?) => ({ ...native({ "restart": "true", "rollout-order": `${order}` }), ...more });
const key = (name) => reads.key(DB, name);
const restarted = ({ restarts }) => restarts.map((detail) => detail.split(":")[0]);

for (const age of ["new", "older than the pods"]) {
  Deno.test(`a Secret of another name, which is ${age}, has landed once the pods read it and are healthy`, async () => {
    const world = await World.create({ started: false });
    if (age !== "new") world.write({ password: "two" }, "next");
    await world.roll("web-1");
    if (age === "new") world.write({ password: "two" }, "next");
    await world.run(3000);
    const { template } = deployment("a", "web", reads.all(secret("a", "next"))).spec;
    world.patch("web", { spec: { template }, status: { replicas: 2 } });
    await world.run();
    assert.deepEqual(await world.wait("next"), ["waiting", "web RollingOut"]);
    world.remove("web-1");
    world.start("web-2");
    world.crash("web-2");
    await world.run();
    assert.deepEqual(await world.wait("next"), ["blocked", "web Crashing"]);
    await world.roll("web-3");
    assert.deepEqual([await world.wait("next"), world.restarts], [["done"], []]);
  });
}

Deno.test("a deploy that brings the new value needs no restart, though keywake looks only after its pod has started", async () => {
  const world = await World.create();
  world.write({ password: "two" });
  await world.pass(2000);
  world.patch("web", { spec: { template: { metadata: { annotations: { release: "2" } } } } });
  world.start("web-2");
  await world.run();
  world.remove("web-1");
  await world.run(HOUR);
  assert.deepEqual([await world.wait(), world.restarts], [["done"], []]);
});

Deno.test("a first value has not landed while the pod that waited for it crashes, and later crashes are its own", async () => {
  const world = await World.create({ data: null, started: false });
  world.onPod("web-1");
  world.patch("web", { status: { availableReplicas: 0 } });
  await world.run(5000);
  world.write({ password: "typo" });
  await world.run();
  world.start("web-1");
  world.crash("web-1");
  await world.run();
  assert.deepEqual(await world.wait(), ["blocked", "web Crashing"]);
  await world.roll("web-2");
  world.crash("web-2");
  await world.run();
  assert.deepEqual([await world.wait(), world.restarts], [["done"], []]);
});

for (
  const [how, before, after] of [
    ["unhealthy before", (world) => world.crash("web-1")],
    ["paused", ...[true, false].map((paused) => (world) => world.patch("web", { spec: { paused } }))],
  ]
) {
  for (const fails of [false, true]) {
    Deno.test(`a consumer that was ${how} soaks all the same, and ${fails ? "can fail" : "lands"}`, async () => {
      const world = await World.create({ annotations: STAGED });
      before(world);
      await world.run(10_000);
      world.write({ password: "two" });
      await world.run();
      after?.(world);
      await world.roll("web-2");
      assert.deepEqual(await world.wait(), ["waiting", "web Soaking"]);
      if (fails) world.crash("web-2");
      await world.run(SOAK);
      assert.deepEqual(await world.wait(), fails ? ["blocked", "web RolloutStalled"] : ["done"]);
    });
  }
}

for (const manager of ["ci", "keywake"]) {
  Deno.test(`a pod that started on a withdrawn value is restarted by a later leader, if ${manager} wrote it`, async () => {
    const world = await World.create({ manager, annotations: native({ hold: "true" }) });
    world.write({ password: "withdrawn" });
    await world.run(3000);
    world.stop();
    await world.roll("web-2");
    world.annotations = {};
    await world.pass(3000);
    world.write({ password: "one" });
    assert.deepEqual(await world.wait(), ["waiting", "web RestartDue"]);
    await world.lead();
    await world.roll("web-3");
    assert.deepEqual([await world.wait(), restarted(world)], [["done"], ["web"]]);
  });
}

Deno.test("after a write that no leader has seen, an older pod is outstanding until one has, and then old history", async () => {
  const world = await World.create();
  world.stop();
  await world.pass(3000);
  world.write({ password: "one" });
  assert.deepEqual(await world.wait(), ["waiting", "web Unproven"]);
  await world.lead();
  await world.run();
  const { links: [{ advisory }] } = await world.trace();
  assert.deepEqual([await world.wait(), advisory, world.restarts], [["done"], "unproven", []]);
});

Deno.test("a new value reaches one batch, though deploys have put more workloads into slots", async () => {
  const apps = { first: [reads.all(DB), inPlace(1)], second: [reads.all(DB), inPlace(2)] };
  const world = await World.create({ apps, annotations: STAGED });
  world.write({ password: "two" });
  await world.roll("first-2");
  world.patch("second", { spec: { template: { metadata: { annotations: { release: "2" } } } } });
  await world.roll("second-2");
  assert.deepEqual(await world.wait(), ["waiting", "first Soaking", "second Soaking"]);
  world.write({ password: "three" });
  await world.run();
  assert.deepEqual(restarted(world), ["first", "first"]);
  await world.roll("first-3");
  await world.run(SOAK);
  assert.deepEqual(restarted(world), ["first", "first", "second"]);
});

for (
  const [change, uses, ...writes] of [
    ["a changed key", key("password"), { password: "two", user: "a" }],
    ["a removed key", reads.all(DB), { user: "a" }],
    ["a change that another has followed", key("password"), { password: "two", user: "a" }, {
      password: "two",
      user: "b",
    }],
  ]
) {
  Deno.test(`a workload that loses its baseline while it waits is restarted in its turn, for ${change}`, async () => {
    const apps = { canary: [reads.all(DB), inPlace(1)], rest: [uses, inPlace(2)] };
    const world = await World.create({ apps, data: { password: "one", user: "a" }, annotations: STAGED });
    for (const data of writes) {
      world.write(data);
      await world.run(3000);
    }
    world.stop();
    world.deploy("rest", ...apps.rest);
    await world.pass(3000);
    await world.lead();
    await world.roll("canary-2");
    assert.deepEqual(await world.wait(), ["waiting", "canary Soaking", "rest WaitingForSlot"]);
    await world.run(SOAK);
    assert.deepEqual(await world.wait(), ["waiting", "rest RollingOut"]);
    await world.roll("rest-2");
    await world.run(SOAK);
    assert.deepEqual([await world.wait(), restarted(world).filter((name) => name === "rest")], [["done"], ["rest"]]);
  });
}

Deno.test("a workload that is created again in mid-rotation waits for its old pod, and has to prove the value", async () => {
  const world = await World.create({ annotations: native({ hold: "true" }) });
  world.write({ password: "typo" });
  await world.run(3000);
  world.remove("web");
  world.patch("web-1", { metadata: { deletionTimestamp: timestamp(world.now + 30_000) } });
  await world.run();
  world.deploy("web", reads.all(DB));
  world.start("web-2");
  assert.deepEqual(await world.wait(), ["waiting", "web OldPodTerminating"]);
  world.remove("web-1");
  world.crash("web-2");
  await world.run();
  assert.deepEqual(await world.wait(), ["blocked", "web ValueUnproven"]);
});

Deno.test("an old pod that is terminating is waited for, though its last report has no container running", async () => {
  const world = await World.create();
  world.write({ password: "two" });
  await world.run(3000);
  world.onPod("web-1", (pod) => pod.crash(world.now));
  world.patch("web-1", { metadata: { deletionTimestamp: timestamp(world.now + 30_000) } });
  world.start("web-2");
  await world.run();
  assert.deepEqual(await world.wait(), ["waiting", "web OldPodTerminating"]);
  world.remove("web-1");
  await world.run();
  assert.deepEqual(await world.wait(), ["done"]);
});

for (const [value, outcome, restarts] of [["two", ["waiting", "web RollingOut"], ["web"]], ["one", ["done"], []]]) {
  Deno.test(`a pod that is adopted after its workload got a baseline earns a restart only for a rotation (${value})`, async () => {
    const world = await World.create({ annotations: native({ hold: "true" }) });
    const orphan = world.pods.get("web-1");
    world.write({ password: value });
    await world.run(3000);
    world.remove("web");
    world.remove("web-1");
    world.annotations = {};
    world.write({ password: value });
    await world.run(30_000);
    world.deploy("web", reads.all(DB));
    await world.run();
    world.pods.set("web-1", orphan);
    world.onPod("web-1");
    await world.run();
    assert.deepEqual([await world.wait(), restarted(world)], [outcome, restarts]);
    await world.roll("web-2");
    assert.deepEqual([await world.wait(), restarted(world)], [["done"], restarts]);
  });
}

Deno.test("a workload that owed a restart when the key was lost is Unproven, and outstanding until it has new pods", async () => {
  const world = await World.create({ annotations: native({ hold: "true" }) });
  world.write({ password: "two" });
  await world.run(3000);
  world.stop();
  world.replaceKey();
  await world.lead();
  await world.run();
  assert.deepEqual([await world.wait(), world.restarts], [["blocked", "web Unproven"], []]);
  await world.roll("web-2");
  assert.deepEqual(await world.wait(), ["done"]);
});

for (
  const [how, ...writes] of [
    ["together", { host: "b", password: "two" }],
    ["one after the other", { host: "a", password: "two" }, { host: "b", password: "two" }],
  ]
) {
  for (const proves of ["host", "password"]) {
    Deno.test(`two keys change ${how}: a consumer that crashed before is excused once both are proved, not only the host (${proves})`, async () => {
      const apps = { app: [[key("host"), key("password")]], ping: [key("host")], other: [key(proves)] };
      const world = await World.create({ apps, data: { host: "a", password: "one" } });
      world.crash("app-1");
      for (const data of writes) {
        await world.run(3000);
        world.write(data);
      }
      await world.run(2000);
      for (const name of Object.keys(apps)) {
        world.remove(`${name}-1`);
        world.start(`${name}-2`);
      }
      world.crash("app-2");
      await world.run();
      assert.deepEqual(await world.wait(), proves === "host" ? ["blocked", "app ValueUnproven"] : ["done"]);
      assert.equal((await world.trace()).stalledFor > 0, proves === "host");
    });
  }
}

Deno.test("an old pod that outlasts its grace period by the timeout is a stall, with a Warning", async () => {
  const world = await World.create();
  world.write({ password: "two" });
  await world.run(2000);
  world.start("web-2");
  world.patch("web-1", { metadata: { deletionTimestamp: timestamp(world.now + HOUR) } });
  await world.run(HOUR);
  assert.deepEqual(await world.wait(), ["waiting", "web OldPodTerminating"]);
  await world.run(HOUR);
  const { links: [{ state, warn }], stalledFor } = await world.trace();
  assert.deepEqual([state, warn.name, stalledFor], ["Blocked", "web", HOUR]);
});

for (const [after, reason] of [[60_000, "RolloutStalled"], [24 * HOUR, "Crashing"]]) {
  Deno.test(`a crash ${after / 60_000} minutes after a rotation has completed is ${reason}`, async () => {
    const world = await World.create({ annotations: STAGED });
    world.write({ password: "two" });
    await world.roll("web-2");
    await world.run(SOAK);
    await world.run(after);
    world.crash("web-2");
    await world.run();
    assert.deepEqual(await world.wait(), ["blocked", `web ${reason}`]);
    assert.equal((await world.trace()).stalledFor > 0, reason === "RolloutStalled");
  });
}

Deno.test("a pause-period in one rotation does not stop another that shares a consumer with it", async () => {
  const api = reads.all(secret("a", "api"));
  const apps = {
    slow: [reads.all(DB), inPlace(1, { "deployment.reloader.stakater.com/pause-period": "24h" })],
    both: [[reads.all(DB), api], inPlace(2)],
    only: [api, FOLLOW_ALL],
  };
  const world = await World.create({ apps, annotations: STAGED, started: false });
  world.write({ token: "one" }, "api");
  for (const name of Object.keys(apps)) await world.roll(`${name}-1`);
  world.write({ password: "two" });
  world.write({ token: "two" }, "api");
  await world.run();
  assert.deepEqual(restarted(world), ["only"]);
});

for (const ownSkew of [0, 30_000, -30_000]) {
  Deno.test(`the removal of a key, which leaves no time, restarts once if keywake's clock is ${ownSkew} ms off`, async () => {
    const world = await World.create({ data: { password: "one", spare: "two" }, ownSkew });
    world.write({ password: "one" });
    await world.run();
    assert.equal((await world.wait())[0], "waiting");
    await world.roll("web-2");
    assert.deepEqual([world.restarts.length, await world.wait()], [1, ["done"]]);
  });
}

for (const [change, password] of [["was added", "one"], ["came with a new value", "two"]]) {
  Deno.test(`a pod earns a restart if it starts on a key that ${change} a second before, and is then removed`, async () => {
    const world = await World.create();
    world.write({ password, spare: "three" });
    await world.pass(1000);
    world.patch("web", { spec: { template: { metadata: { annotations: { release: "2" } } } } });
    world.start("web-2");
    world.remove("web-1");
    // The leader reads this version, but stores nothing of it.
    await world.trace("db", false);
    await world.pass(300);
    world.write({ password });
    await world.run(3000);
    assert.deepEqual([world.restarts.length, (await world.wait())[0]], [1, "waiting"]);
    await world.roll("web-3");
    assert.deepEqual([world.restarts.length, await world.wait()], [1, ["done"]]);
  });
}

Deno.test("a pod earns a restart if it starts on another manager's key, whose removal sets the object's time back", async () => {
  const world = await World.create();
  const managedFields = writtenBy("ci", world.now / 1000);
  world.write({ password: "one" });
  await world.run(1000);
  world.write({ password: "one", spare: "three" });
  await world.reconcile();
  world.start("web-2");
  world.remove("web-1");
  await world.run(300);
  const before = world.restarts.length;
  world.patch("db", { metadata: { managedFields }, data: { spare: null } });
  await world.run(3000);
  assert.deepEqual([world.restarts.length - before, (await world.wait())[0]], [1, "waiting"]);
});

Deno.test("a container that starts again just before a change, and is reported after the restart, is not proven", async () => {
  // This skew makes the kubelet's whole seconds put the container's start into the very second of the change.
  const world = await World.create({ started: false, skew: -11 });
  await world.pass(10);
  world.start("web-1");
  await world.pass(4010);
  world.onPod("web-1", (pod) => (pod.crash(world.now), pod.start(world.now, world.values)), true);
  world.write({ password: "two" });
  await world.lead();
  await world.reconcile();
  world.onPod("web-1");
  assert.equal((await world.wait())[0], "waiting");
});

Deno.test("an old pod that crashes just after a change, and starts again in the rollout, earns no second restart", async () => {
  const world = await World.create();
  world.write({ password: "two" });
  await world.reconcile();
  world.patch("web", { status: STUCK });
  await world.pass(1000);
  world.onPod("web-1", (pod) => pod.crash(world.now));
  await world.run(3000);
  world.start("web-1");
  await world.run();
  assert.deepEqual([world.restarts.length, (await world.wait())[0]], [1, "waiting"]);

  world.patch("web", { status: HEALTHY });
  await world.run(120_000);
  assert.match(world.restarts[1], /its rollout is over, and pod web-1 still runs/);
});

for (const undoes of [0, 1]) {
  Deno.test(`a restart's pod that later writes put in doubt uses up no try, after ${undoes} undone restarts`, async () => {
    const world = await World.create();
    const undo = async () => {
      world.patch("web", { spec: { template: { metadata: { annotations: native({ "restarted-at": null }) } } } });
      await world.run();
    };
    world.write({ password: "two" });
    await world.run();
    if (undoes) await undo();
    world.patch("web", { status: STUCK });
    world.onPod("web-2");
    // keywake reads only the second, as with two labels that the value's own manager sets in quick succession.
    for (const _ of [1, 2]) world.write({ password: "two" });
    await world.run();
    world.start("web-2");
    world.remove("web-1");
    world.patch("web", { status: HEALTHY });
    await world.run(120_000);
    assert.equal(world.restarts.length, undoes + 2);
    assert.match(world.restarts.at(-1), /pod web-2 started while Secret db was written again/);

    await undo();
    assert.match(world.restarts[undoes + 2], /was undone/);
    await world.roll("web-3");
    await world.run(HOUR);
    assert.deepEqual([world.restarts.length, await world.wait()], [undoes + 3, ["done"]]);
  });
}

for (const [when, answer, restarts] of [["before", "waiting", 1], ["after", "done", 0]]) {
  Deno.test(`a deploy's pod that starts just ${when} a change, and is seen after it, leaves the wait ${answer}`, async () => {
    const world = await World.create();
    await world.whilePodsLag(async () => {
      if (when === "before") world.start("web-2");
      await world.pass(300);
      world.write({ password: "two" });
      await world.pass(300);
      if (when === "after") world.start("web-2");
    });
    world.patch("web", { spec: { template: { metadata: { annotations: { release: "2" } } } } });
    world.remove("web-1");
    await world.run(120_000);
    assert.deepEqual([(await world.wait())[0], world.restarts.length], [answer, restarts]);
  });
}

Deno.test("a restart's pod is proven by its stamp, if it starts within the second and no version could be read", async () => {
  const world = await World.create();
  world.hidesVersion = true;
  world.write({ password: "two" });
  await world.pass(10);
  await world.reconcile();
  world.start("web-2");
  world.remove("web-1");
  await world.run();
  assert.deepEqual([await world.wait(), world.restarts.length], [["done"], 1]);
});

for (const [value, restarts] of [["an earlier value", 1], ["the present value", 0]]) {
  Deno.test(`a rollout that stands in for a restart, and hangs with a pod on ${value}, earns ${restarts}`, async () => {
    const world = await World.create();
    if (restarts === 1) world.start("web-2");
    await world.pass(3000);
    world.write({ password: "two" });
    await world.pass(3000);
    world.patch("web", { spec: { template: { metadata: { annotations: { release: "2" } } } } });
    world.patch("web", { status: STUCK });
    if (restarts === 0) world.start("web-2");
    await world.run();
    assert.deepEqual(world.restarts, []);
    await world.run(11_000);
    assert.deepEqual(world.restarts, Array(restarts).fill("web: its rollout has made pods on the earlier Secret db"));
  });
}
