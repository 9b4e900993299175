import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { setTimeout as pause } from "node:timers/promises";
import { ref } from "../objects.ts";
import { BASELINE } from "../workloads.ts";
import { Causes } from "./causes.ts";
import { diceFor } from "./dice.ts";
import { whyFalse } from "./landed.ts";
import { wrongnessOf } from "./pod.ts";
import { placeOf, Workload } from "./workload.ts";

/** Begins every value, so that one search finds any of them. */
export const VALUE_MARK = "hush-hush";
const TICK = 50;

/**
 * Says what must hold during and after a run, knowing nothing of how keywake works. It sees keywake's writes in the
 * proxy, and plays the Deployment controller and the kubelet.
 */
export class Model {
  workloads = [];
  /** The Secret whose copies it follows. Every Secret that keywake writes with that key is taken to be one. */
  mirrored;
  violations = [];
  /** What happened, for the report of a failure. */
  story = [];

  #admin;
  #seed;
  #causes = new Map();
  #replies = [];
  #players = [];
  #playing = true;

  constructor(admin, seed) {
    [this.#admin, this.#seed] = [admin, seed];
  }

  tell = (what) => {
    this.story.push(`${new Date().toISOString().slice(11, 23)} ${what}`);
  };

  /** Creates a Deployment whose pods read `input`, which follows `source`, and runs its pods until `stop`. */
  async deploy(manifest, input, source) {
    const admin = this.#admin;
    const { namespace, name } = manifest.metadata;
    await admin.apply(ref("ServiceAccount", namespace, "default"));
    const dice = diceFor(`${this.#seed} ${name}`);
    const workload = new Workload(admin, dice, ref("Deployment", namespace, name), input, source, this.tell);
    this.#causes.set(workload, new Causes(workload));
    this.workloads.push(workload);
    await admin.create(manifest, { keep: true });
    workload.written();
    this.#players.push(this.#play(workload));
  }

  async #play(workload) {
    while (this.#playing) {
      await workload.step().then(() => pause(TICK), (error) => {
        this.tell(`${workload.name} tries again: ${error.message.slice(0, 200)}`);
        return pause(10 * TICK);
      });
    }
  }

  async stop() {
    this.#playing = false;
    await Promise.all(this.#players);
  }

  /** Calls `write`, which changes `data` in `object`. That earns each workload that may read the change one restart. */
  async writeData(object, data, write) {
    const answered = this.workloads
      .filter(({ input, source: { key } }) => placeOf(input) === placeOf(object) && (!key || key in data))
      .map((workload) => this.#causes.get(workload).inputWritten());
    try {
      return await write();
    } finally {
      for (const note of answered) note();
    }
  }

  /** Calls `write`, which changes nothing in `object` that any workload reads. */
  async touch(object, write) {
    const answered = this.workloads.filter(({ input }) => placeOf(input) === placeOf(object))
      .map((workload) => this.#causes.get(workload).inputTouched());
    await write().finally(() => answered.forEach((note) => note()));
  }

  heardLate(since) {
    for (const causes of this.#causes.values()) causes.heardLate(since);
  }

  /** A user is about to write into a copy. */
  editsCopy(copy) {
    for (const each of this.workloads) if (placeOf(each.input) === placeOf(copy)) each.editedAt = performance.now();
  }

  oweNothing() {
    for (const causes of this.#causes.values()) causes.clear();
  }

  /** Sends one of keywake's writes on, and takes note of it. */
  async witness({ resource, namespace, name, body }, forward) {
    const written = JSON.parse(body);
    const object = { metadata: { namespace, name: name ?? written.metadata?.name } };
    if (written.data && /secrets|configmaps/.test(resource)) {
      const [encoded, at] = [resource === "secrets" && written.data[this.mirrored.key], performance.now()];
      const value = encoded && Buffer.from(encoded, "base64").toString();
      this.tell(`keywake writes ${placeOf(object)} ${value || ""}`);
      const response = await this.writeData(object, written.data, forward);
      if (value && response.ok) this.#copied(placeOf(object), value, at);
      return response;
    }
    const workload = resource === "deployments" && this.workloads.find(({ name }) => name === placeOf(object));
    if (!workload) {
      const record = written.metadata?.annotations?.["keywake.dev/rotation"];
      if (record) this.#recorded(record);
      return await forward();
    }
    try {
      const response = await forward();
      const baseline = withoutDigests(written.metadata?.annotations?.[BASELINE]);
      this.tell(`keywake gets ${response.status} for its baseline of ${workload.name}: ${baseline}`);
      if (response.ok && written.spec?.template) this.#restarted(workload, (await response.clone().json()).metadata);
      return response;
    } finally {
      workload.written();
    }
  }

  #copied(place, value, at) {
    const { ref, copies } = this.mirrored;
    if (place === placeOf(ref)) this.#violated("keywake wrote the source");
    else if (place.startsWith(`${ref.metadata.namespace}/`)) {
      if (wrongnessOf(value)) this.#violated(`${value} became the last good value`);
    } else this.#violatedIf(copies.written(place, value, at, this.consumersOf(this.mirrored)));
  }

  #recorded(record) {
    this.tell(`keywake records ${withoutDigests(record)}`);
    const { rollback, writtenAt } = JSON.parse(record);
    if (rollback?.fault) this.#violatedIf(this.mirrored.copies.rolledBack(writtenAt, this.consumersOf(this.mirrored)));
  }

  consumersOf(source) {
    return this.workloads.filter((each) => each.source === source);
  }

  #restarted(workload, { generation, annotations }) {
    const { name, source, restarts } = workload;
    const { wasUnhealthy: excused, holding } = JSON.parse(annotations[BASELINE]).restart ?? {};
    // A deleted source's stages do not apply to what a user has written into its copy.
    const unstaged = !holding && Math.min(workload.editedAt, source.deletedAt) > (restarts.at(-1)?.at ?? 0);
    this.tell(`keywake restarts ${name}${excused ? ", as unhealthy before" : ""}`);
    if (!this.#causes.get(workload).spend()) this.#violated(`${name} was restarted without a cause`);
    if (excused && !hasAiled(workload)) this.#violated(`${name} was called unhealthy before, but was not`);
    // One that is down already, as after a deploy onto a wrong value, has nothing to lose.
    const wasUp = workload.wasHealthy();
    restarts.push({ at: performance.now(), generation, excused, unstaged, undone: false });
    const inSlots = this.workloads.filter((each) => each.source === source && holdsSlot(each));
    if (wasUp && !unstaged && inSlots.length > source.batch) {
      this.#violated(`${inSlots.map(({ name }) => name)} were restarting at once`);
    }
  }

  /** Takes note of the reply to a wait, and judges a 200. */
  answered(wait) {
    const { asked, source, strict, status, reply, askedAt, answeredAt } = wait;
    const what = `${asked} answered ${status} to a ${strict ? "strict" : "plain"} wait for ${placeOf(source.ref)}`;
    const outstanding = reply?.outstanding?.map(({ name, reason }) => `${name} ${reason}`) ?? reply?.error ?? "";
    this.tell(`${what} after ${Math.round(answeredAt - askedAt)} ms ${outstanding}`);
    this.#replies.push(reply);
    const why = status === 200 && whyFalse(wait, this.consumersOf(source));
    if (why) this.#violated(`${what}, but ${why}`);
  }

  #violatedIf(what) {
    if (what) this.#violated(what);
  }

  #violated(what) {
    this.violations.push(what);
    this.tell(`VIOLATION: ${what}`);
  }

  /** Throws unless every pod runs on its source's last value, or else on this one, and no rollout is under way. */
  assertLanded(value?) {
    for (const { name, pods, source, isAtRest } of this.workloads) {
      for (const { container } of pods) {
        assert.equal(container?.value, value ?? source.value, `${name} is on another value`);
      }
      assert.ok(isAtRest, `${name} is still rolling`);
    }
  }

  /** What must never have happened. */
  async assertHarmless(logs, metrics) {
    const admin = this.#admin;
    assert.deepEqual(this.violations, []);
    const stored = [
      await admin.list("Event"),
      await admin.list("Deployment"),
      await admin.list("ConfigMap", { labelSelector: "keywake.dev/rotation" }),
    ];
    const told = JSON.stringify([logs, metrics, this.#replies, stored]);
    for (const mark of [VALUE_MARK, Buffer.from(VALUE_MARK).toString("base64")]) {
      assert.ok(!told.includes(mark), "A value was told");
    }
    assert.deepEqual(
      logs.filter(({ level }) => level === "error" || level === undefined),
      [],
      "keywake reported a fault of its own",
    );
  }
}

/** What keywake stores, shortened for the story. */
function withoutDigests(text) {
  return text?.replace(
    /"(v|key|template|reads|lists|seal|count)":[^,}]*,?|"digests":.*?\]\],|(?<="[\w-]{4})[\w-]{16,}(?=")/g,
    "",
  )
    .replaceAll('"', "");
}

/** The workload's reports of health since it first was healthy after its last restart. */
function healthSinceRollout({ health, restarts }) {
  const first = health.findIndex(({ healthy, generation }) =>
    healthy && generation >= (restarts.at(-1)?.generation ?? 0)
  );
  return first < 0 ? [] : health.slice(first);
}

/** Whether the workload has been unhealthy for another reason than its last restart. */
function hasAiled(workload) {
  return workload.restarts.at(-1)?.excused || healthSinceRollout(workload).some(({ healthy }) => !healthy);
}

/** From its restart until it is healthy. A restart that was undone keeps the slot while a pod has an older value. */
function holdsSlot(workload) {
  const { restarts, pods, source } = workload;
  const restart = restarts.at(-1);
  if (!restart || restart.excused || restart.unstaged) return false;
  if (healthSinceRollout(workload).length === 0) return true;
  const values = source.valuesBetween(restart.at, Infinity).map(({ value }) => value);
  return restart.undone &&
    pods.some(({ terminating, container }) =>
      !terminating && container?.startedAt < restart.at && !values.includes(container.value)
    );
}
