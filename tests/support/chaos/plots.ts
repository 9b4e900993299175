import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { eventually } from "../eventually.ts";
import { native } from "../objects.ts";
import { underOlderView } from "./older_view.ts";
import { wrongnessOf } from "./pod.ts";

const PATIENCE = { timeout: 60_000 };

const until = (what, happened) => eventually(() => assert.ok(happened(), `Still no ${what}`), PATIENCE);

/** Sequences of edits that chance would seldom come upon. Each leaves the rest to `scene.putRight`. */
export const PLOTS = {
  "a canary fails on a wrong value": async ({ scene, model, waits }) => {
    await scene.edit("give the Secret a wrong value");
    const failed = ({ containers }) => containers.some(({ value }) => wrongnessOf(value));
    await until("canary", () => model.workloads.some(failed));
    await waits.askAll(scene.database.source, { seconds: 3 });
  },
  "a pod starts on a held value, which is then taken back": async (stage) => {
    const { scene, model, dice, waits } = stage;
    const { source } = scene.database;
    // A staged copy does not get a held value.
    const workload = dice.pick(model.consumersOf(source).filter(({ input }) => !source.staged || input === source.ref));
    await scene.edit("hold the restarts");
    await scene.edit("rotate the Secret");
    await eventually(async () => await workload.readInput() === source.value, PATIENCE);
    // A value that keywake had no time to read would leave the pod unproven, and not earn it a restart. Under a lagging
    // watch, the promise excepts a container that starts within 2 s of the write.
    await Promise.all([waits.askReplicas(source, { seconds: 1 }), pause(2000)]);
    const startAndTakeBack = async () => {
      await scene.edit(dice.pick(["delete a pod", "restart a container"]), model.workloads.indexOf(workload));
      await until("start on the held value", () => workload.containers.at(-1).value === source.value);
      await scene.edit("take the Secret's value back");
      await scene.edit("release the restarts");
      await waits.askReplicas(source, { seconds: 1 });
    };
    await (dice.below(2) ? underOlderView(stage, /^pods/, startAndTakeBack) : startAndTakeBack());
  },
  "an owner undoes a restart": async ({ scene, model, dice, waits }) => {
    const chosen = dice.below(2);
    await scene.edit("have an owner undo restarts", chosen);
    await scene.edit("rotate the Secret");
    await until("undone restart", () => model.workloads[chosen].restarts.some(({ undone }) => undone));
    await waits.askAll(scene.database.source, { seconds: 3 });
  },
};

/** With staged copies: users replace pods and delete the canary's copy under a wrong value, and a rollback ends well. */
export async function wrongValueIsContained({ scene, model, waits }) {
  const { source, puller } = scene.database;
  const good = source.value;
  const readers = model.consumersOf(source).filter(({ input }) => input !== source.ref);
  await scene.edit("give the Secret a wrong value");
  const isHurt = ({ containers }) => containers.some(({ value }) => value === source.value);
  await until("canary", () => model.workloads.some(isHurt));
  const before = readers.flatMap(({ livePods }) => livePods.slice(0, 1));
  for (const pod of before) pod.terminating = true;
  await scene.edit("add a namespace");
  for (const { input } of readers.filter(isHurt)) if (input !== puller) await scene.deleteCopy(source, input);
  await until("new pods", () => before.every(({ gone }) => gone));
  await waits.askAll(source, { seconds: 2 });
  if (source.staged !== "rollback") return;
  const isWell = ({ isAtRest, pods }) => isAtRest && pods.every(({ container }) => container?.value === good);
  // A container that hangs fails only at the timeout.
  const limitTo = (text) =>
    model.touch(source.ref, () => scene.admin.annotate(source.ref, native({ "rollout-timeout": text })));
  await limitTo("10s");
  await until("rollback", () => readers.every(isWell));
  await limitTo(null);
  await waits.askReplicas(source, { seconds: 2 });
}

/**
 * Each begins when all has landed, and makes a change that only the one kind shows. So while that kind's watch lags,
 * the caches look as if there were nothing to wait for.
 */
export const HIDDEN_CHANGES = {
  secrets: async ({ scene, waits }) => {
    const { database, registry, rotating } = scene;
    for (const name of ["edit the template's target", "change the registry's password", "ask for a rotation"]) {
      await scene.edit(name);
    }
    await Promise.all([database, registry, rotating].map(({ source }) => waits.askReplicas(source, { seconds: 1 })));
  },
  namespaces: async ({ scene, waits }) => {
    await scene.edit("add a namespace");
    await Promise.all([scene.database, scene.registry].map(({ source }) => waits.askReplicas(source, { seconds: 1 })));
  },
  // This one is not about a wait: the cached accounts lack an entry, and keywake has to write them.
  serviceaccounts: async ({ scene, proxy }) => {
    const since = proxy.record();
    await scene.edit("add an entry to the ServiceAccounts");
    await scene.edit("choose other ServiceAccounts");
    await until("write of an account", () => since({ write: true, resource: "serviceaccounts" }).length > 0);
  },
  deployments: (stage) => newPodsMissAChange(stage, { seconds: 1 }),
  // The wait has to outlast the rollout, which ends while the old pod is still terminating.
  pods: (stage) => newPodsMissAChange(stage, { seconds: 3 }),
};

async function newPodsMissAChange({ scene, model, waits }, limit) {
  await scene.edit("add a workload");
  const workload = Object.assign(model.workloads.at(-1), { lingers: [2500] });
  await until("new pod", () => workload.isAtRest);
  await scene.edit("change the ConfigMap");
  await waits.askReplicas(scene.settings.source, limit);
}
