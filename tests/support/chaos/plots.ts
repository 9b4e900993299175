import assert from "node:assert/strict";
import { eventually } from "../eventually.ts";
import { native } from "../objects.ts";
import { wrongnessOf } from "./pod.ts";
import { placeOf } from "./workload.ts";

const PATIENCE = { timeout: 60_000 };

const until = (what, happened) => eventually(() => assert.ok(happened(), `Still no ${what}`), PATIENCE);

/** Sequences of edits that chance would seldom come upon. Each leaves the rest to `scene.putRight`. */
export const PLOTS = {
  "a canary fails on a wrong value": async ({ scene, model, waits }) => {
    await scene.edit("give the Secret a wrong value");
    const failed = ({ containers }) => containers.some(({ value }) => wrongnessOf(value));
    await until("canary", () => model.workloads.some(failed));
    await waits.askAll(scene.sources[0], { seconds: 4 });
  },
  "a pod starts on a held value, which is then taken back": async ({ scene, model, dice, waits }) => {
    const [source] = scene.sources;
    // A staged copy does not get a held value.
    const workload = dice.pick(model.consumersOf(source).filter(({ input }) => !source.staged || input === source.ref));
    await scene.edit("hold the restarts");
    await scene.edit("rotate the Secret");
    await eventually(async () => await workload.readInput() === source.value, PATIENCE);
    // A value that keywake had no time to read would leave the pod unproven, and not earn it a restart.
    await waits.askAll(source, { seconds: 1 });
    await scene.edit(dice.pick(["delete a pod", "restart a container"]), workload);
    await until("start on the held value", () => workload.containers.at(-1).value === source.value);
    await scene.edit("take the Secret's value back");
  },
  "an owner undoes a restart": async ({ scene, model, dice, waits }) => {
    const workload = dice.pick(model.consumersOf(scene.sources[0]).slice(0, 2));
    await scene.edit("have an owner undo restarts", workload);
    await scene.edit("rotate the Secret");
    await until("undone restart", () => workload.restarts.some(({ undone }) => undone));
    await waits.askAll(scene.sources[0], { seconds: 4 });
  },
};

/** With staged copies: users replace pods and delete the canary's copy under a wrong value, and a rollback ends well. */
export async function wrongValueIsContained({ scene, model, waits }) {
  const [source] = scene.sources;
  const good = source.value;
  const readers = model.consumersOf(source).filter(({ input }) => input !== source.ref);
  await scene.edit("give the Secret a wrong value");
  const isHurt = ({ containers }) => containers.some(({ value }) => value === source.value);
  await until("canary", () => model.workloads.some(isHurt));
  const before = readers.flatMap(({ pods }) => pods.find(({ terminating }) => !terminating));
  for (const pod of before) pod.terminating = true;
  await scene.edit("add a namespace");
  for (const { input } of readers.filter(isHurt).filter(({ input }) => input !== scene.puller)) {
    source.copies.meddledWith(placeOf(input));
    await scene.admin.delete(input);
  }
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
  await waits.askAll(source, { seconds: 2 });
}
