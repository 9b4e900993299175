import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { setTimeout as pause } from "node:timers/promises";
import { certificateVersions } from "../cert_manager.ts";
import { run } from "../command.ts";
import { eventually } from "../eventually.ts";
import { ref } from "../objects.ts";
import { inRepository } from "../paths.ts";
import { underOlderView } from "./older_view.ts";

const TAKEOVER = { timeout: 90_000 };

export function leaderOf(replicas) {
  return eventually(async () => {
    for (const replica of replicas) if ((await replica.metrics()).sum("leader") === 1) return replica;
    return false;
  }, TAKEOVER);
}

/** A fault lasts until keywake has met it: one that went unnoticed would prove nothing. */
const bitten = (what, happened) => eventually(() => assert.ok(happened(), `There was no ${what}`), TAKEOVER);

const watching = (proxy) => bitten("open watch", () => proxy.watches({ resource: "secrets" }).length > 0);

const isWork = ({ verb, resource }) => verb !== "watch" && resource !== "leases";

/** A rule of the proxy that is in force while users edit, and until it has hit a reconcile. */
const whileEditing = (makeRule) => async (stage) => {
  const rule = makeRule(stage);
  await stage.edits();
  await stage.rotate();
  await bitten("request to hit", () => rule.hits > 0);
  await stage.waits.askReplicas(stage.scene.registry.source, { seconds: 1 });
  rule.remove();
};

/**
 * Kills the leader once the API server has its `count`th write from now, Leases and Events aside. The leader gets no
 * reply, and no later write gets through. Its Lease is then released, so that the standby need not wait.
 */
export async function killAfterWrite({ cluster, proxy, replicas, systemNamespace, revive }, count) {
  let writes = 0;
  let takeover;
  const leader = await leaderOf(replicas);
  const strike = async (forward) => {
    await forward().finally(() => leader.kill());
    rule.remove();
    await cluster.admin.patch(ref("Lease", systemNamespace, "keywake"), { spec: { holderIdentity: "" } });
    await leaderOf(replicas.filter((each) => each !== leader));
    await revive(leader);
  };
  const isCounted = ({ write, resource }) => write && !/leases|events/.test(resource);
  const rule = proxy.intercept(isCounted, async (_request, forward) => {
    if (++writes < count) return await forward();
    await (takeover ??= strike(forward));
    return new Response("killed", { status: 502 });
  });
  return {
    get struck() {
      return takeover !== undefined;
    },
    /** Returns once both replicas run again. */
    async end() {
      if (takeover) await takeover;
      rule.remove();
    },
  };
}

const OPTIONAL_KINDS = [
  { group: "cert-manager.io", kind: "Certificate", plural: "certificates", version: "v1" },
  { group: "argoproj.io", kind: "Rollout", plural: "rollouts", version: "v1alpha1" },
];

const LAGGING = [/^secrets/, /^configmaps/, /^namespaces/, /^(deployments|statefulsets)/, /^pods/, /^(?!leases)/];

/** Each fault calls `edits` while it lasts. `rotate` makes the edits that are sure to give keywake work. */
export const FAULTS = {
  "kill -9 of the leader": async ({ replicas, dice, edits, rotate, revive }) => {
    const leader = await leaderOf(replicas);
    await edits();
    await rotate();
    await pause(dice.below(800));
    await leader.kill();
    await edits();
    await revive(leader);
  },
  "kill -9 of the leader after one of its writes": async (stage) => {
    // The rotations take more writes than that, even if a staged one is held up.
    const killer = await killAfterWrite(stage, 1 + stage.dice.below(14));
    await stage.rotate();
    await bitten("such write", () => killer.struck);
    await killer.end();
    await stage.edits();
  },
  "the leader paused past its Lease": async ({ replicas, dice, edits, rotate }) => {
    const leader = await leaderOf(replicas);
    await rotate();
    await pause(dice.below(800));
    leader.signal("SIGSTOP");
    await edits();
    await leaderOf(replicas.filter((each) => each !== leader));
    await edits();
    leader.signal("SIGCONT");
  },
  "a restart of the API server": async ({ cluster, edits, rotate }) => {
    await edits();
    await rotate();
    await cluster.restartApiServer();
  },
  "history compacted while the watches are deaf": async ({ cluster, proxy, edits, waits, model }) => {
    const began = performance.now();
    // A wait lists afresh, after which no watch would ask for the history that is gone.
    await waits.stop();
    const { promise: compacted, resolve } = Promise.withResolvers();
    let expired = false;
    const transform = (chunk, output) => {
      expired ||= Buffer.from(chunk).includes('"code":410');
      output.enqueue(chunk);
    };
    const held = proxy.intercept({ verb: "watch" }, async (_request, forward) => {
      const response = await compacted.then(forward);
      return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    });
    for (const watch of proxy.watches()) watch.end();
    await edits();
    const { metadata } = await cluster.admin.request("GET", "/api/v1/namespaces?limit=1");
    await run(inRepository(".tools/bin/etcdctl"), [
      "--endpoints",
      cluster.etcdUrl,
      "compact",
      metadata.resourceVersion,
    ]);
    // Until then the API server could answer from its own cache of events.
    await cluster.restartApiServer();
    const since = proxy.record();
    resolve();
    // If the restart took long, every watcher has given up, and lists without asking for the history.
    await bitten(
      "410 or relist",
      () => expired || since({ verb: "list", resource: "secrets", status: 200 }).length > 0,
    );
    model.heardLate(began);
    held.remove();
    waits.start();
  },
  "silent connections": async ({ proxy, edits, rotate }) => {
    await watching(proxy);
    await rotate();
    proxy.freeze();
    await edits();
  },
  "cut and garbled watches": async ({ proxy, dice, edits }) => {
    await watching(proxy);
    for (const watch of proxy.watches()) {
      watch.send(dice.pick(['{"type":"MODIFIED","object":{"metadata":{"na', "<html>\n", '{"type":"ADDED"}\n']));
      if (dice.below(2)) watch.cut();
    }
    await edits();
  },
  "429": whileEditing(({ proxy }) => proxy.fail({}, 429, { times: 60, headers: { "retry-after": "1" } })),
  "500": whileEditing(({ proxy, dice }) => proxy.fail(() => dice.below(2) === 0, 500)),
  "slow replies": whileEditing(({ proxy, dice }) =>
    proxy.intercept(isWork, async (_request, forward) => {
      await pause(dice.pick([0, 700]));
      return await forward().finally(() => pause(dice.pick([700, 1500])));
    })
  ),
  "lost replies to writes, which the watches are late to show": async ({ proxy, edits, rotate }) => {
    const lost = new Set();
    const losing = proxy.intercept((request) => request.write && isWork(request), async ({ resource }, forward) => {
      // Until its time is up; the next watch then delivers what this one dropped.
      for (const watch of proxy.watches({ resource })) watch.mute();
      if ((await forward()).ok) lost.add(resource);
      return new Response("lost", { status: 502 });
    });
    await edits();
    await rotate();
    await bitten("lost reply", () => lost.has("secrets") && (lost.has("deployments") || lost.has("statefulsets")));
    losing.remove();
  },
  "an older view": (stage) =>
    underOlderView(stage, stage.dice.pick(LAGGING), async (view) => {
      await stage.edits();
      const later = await view.presentVersion();
      await stage.rotate();
      await stage.edits();
      view.advanceTo(later);
      await stage.edits();
      await Promise.all(stage.model.sources.map((source) => stage.waits.askReplicas(source, { seconds: 2 })));
    }),
  "an expired token": async ({ proxy, login, edits, rotate }) => {
    const expired = `Bearer ${login.token}`;
    const refusing = proxy.fail(({ headers }) => headers.authorization === expired, 401);
    await edits();
    await rotate();
    await bitten("401", () => refusing.hits > 0);
    await login.renew();
  },
  "rights revoked and given back": async ({ cluster: { admin }, role, dice, proxy, edits, rotate }) => {
    const { rules } = role;
    const made = proxy.record();
    // The last rule is for kinds that may not be in use.
    const at = dice.below(rules.length - 1);
    const readOnly = rules[at].verbs.filter((verb) => /get|list|watch/.test(verb));
    const keepsReading = dice.below(2) && /secrets|apps|coordination/.test(JSON.stringify(rules[at]));
    await admin.patch(role, {
      rules: keepsReading ? rules.with(at, { ...rules[at], verbs: readOnly }) : rules.toSpliced(at, 1),
    });
    for (const watch of proxy.watches()) watch.end();
    await edits();
    await rotate();
    await bitten("403", () => made({ status: 403 }).length > 0);
    await admin.patch(role, { rules });
  },
  "a CRD installed and removed": async ({ cluster: { admin }, dice, proxy, edits, rotate }) => {
    const { group, version, ...names } = dice.pick(OPTIONAL_KINDS);
    const crd = ref("CustomResourceDefinition", `${names.plural}.${group}`);
    await admin.create({
      ...crd,
      spec: { group, scope: "Namespaced", names, versions: certificateVersions([version]) },
    });
    await edits();
    await bitten("watch of the new kind", () => proxy.watches({ resource: names.plural }).length > 0);
    await rotate();
    await admin.delete(crd);
    await edits();
    await eventually(async () => await admin.get(crd) === null, TAKEOVER);
  },
};
