import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { setTimeout as pause } from "node:timers/promises";
import { ref } from "../objects.ts";
import { BASELINE } from "../workloads.ts";
import { Causes } from "./causes.ts";
import { Deployment } from "./deployment.ts";
import { diceFor } from "./dice.ts";
import { whyFalse } from "./landed.ts";
import { wrongnessOf } from "./pod.ts";
import { StatefulSet } from "./stateful_set.ts";
import { placeOf } from "./workload.ts";

/** How long a restart that keywake has decided may take to arrive, in milliseconds. */
const IN_FLIGHT = 2000;
/** Begins every value, so that one search finds any of them. */
export const VALUE_MARK = "hush-hush";
const TICK = 50;
const CONTROLLERS = { Deployment, StatefulSet };

/**
 * Says what must hold during and after a run, knowing nothing of how keywake works. It sees keywake's writes in the
 * proxy, and plays the workloads' controllers and the kubelet.
 */
export class Model {
  workloads = [];
  /** Whatever keywake writes that carries the value of one of these is taken to be a copy of it. */
  sources = [];
  /** Functions that are shown each of keywake's writes, with its parsed body, and must send it on. */
  witnesses = [];
  /** Values that keywake has generated, and that so lack the mark. */
  generated = [];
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

  /** Creates a workload, and runs its pods until `stop`. `reading` is `{ input, source, via }`. */
  async deploy(manifest, reading) {
    const admin = this.#admin;
    const { kind, metadata: { namespace, name } } = manifest;
    await admin.apply(ref("ServiceAccount", namespace, "default"));
    const dice = diceFor(`${this.#seed} ${name}`);
    const workload = new CONTROLLERS[kind](admin, dice, ref(kind, namespace, name), reading, this.tell);
    this.#causes.set(workload, new Causes(workload));
    this.workloads.push(workload);
    await admin.create(manifest, { keep: true });
    workload.written();
    this.play(workload);
    return workload;
  }

  /** Calls `player.step` again and again until `stop`. */
  play(player) {
    const loop = async () => {
      while (this.#playing) {
        await player.step().then(() => pause(TICK), (error) => {
          this.tell(`${player.name} tries again: ${error.message.slice(0, 200)}`);
          return pause(10 * TICK);
        });
      }
    };
    this.#players.push(loop());
  }

  async stop() {
    this.#playing = false;
    await Promise.all(this.#players);
  }

  /** Calls `write`, which changes `data` in `object`. That earns each workload that may read the change one restart. */
  async writeData(object, data, write) {
    const answered = this.workloads
      .filter(({ input, source }) => placeOf(input) === placeOf(object) && (source.whole || source.valueIn(data)))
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
    for (const each of this.workloads) if (each.path.includes(placeOf(copy))) each.editedAt = performance.now();
  }

  /** A user is about to delete a template's target, which is the source of its copies. */
  deletesTarget(target) {
    const readers = this.workloads.filter(({ path }) => path.includes(placeOf(target)));
    for (const each of readers) if (placeOf(each.input) !== placeOf(target)) each.orphanedAt = performance.now();
  }

  oweNothing() {
    for (const causes of this.#causes.values()) causes.clear();
  }

  /** Sends one of keywake's writes on, and takes note of it. */
  witness(request, forward) {
    const body = JSON.parse(request.body);
    const write = { ...request, body, object: ref(undefined, request.namespace, request.name ?? body.metadata?.name) };
    const own = () => this.#witness(write, forward);
    return this.witnesses.reduce((next, witness) => () => witness(write, next), own)();
  }

  async #witness(write, forward) {
    const { verb, resource, object, body } = write;
    const holdsData = /^(secrets|configmaps)$/.test(resource);
    if (holdsData && body.data) return await this.#witnessData(write, forward);
    const workload = /deployments|statefulsets/.test(resource) &&
      this.workloads.find(({ name }) => name === placeOf(object));
    if (workload) return await this.#witnessWorkload(workload, body, forward);
    const record = body.metadata?.annotations?.["keywake.dev/rotation"];
    if (record) this.#recorded(record);
    const response = await forward();
    if (holdsData && verb === "delete" && response.ok) {
      this.tell(`keywake deletes ${placeOf(object)}`);
      for (const { copies } of this.sources) copies.deleted(placeOf(object));
    }
    return response;
  }

  async #witnessData({ resource, object, body, query }, forward) {
    if (query.dryRun) return await forward();
    const decode = (text) => resource === "secrets" ? Buffer.from(text, "base64").toString() : text;
    const data = Object.fromEntries(
      Object.entries(body.data).flatMap(([key, text]) => text ? [[key, decode(text)]] : []),
    );
    const carried = this.sources.map((source) => ({ source, value: source.valueIn(data) })).filter(({ value }) =>
      value
    );
    const [place, at] = [placeOf(object), performance.now()];
    const response = await this.writeData(object, data, forward).catch((error) => {
      for (const { source, value } of carried) source.copies.maybeWritten(place, value, at);
      throw error;
    });
    this.tell(`keywake gets ${response.status} for writing ${place} ${carried.map(({ value }) => value).join(" ")}`);
    if (response.ok) { for (const { source, value } of carried) this.#copied(source, place, value, at); }
    return response;
  }

  async #witnessWorkload(workload, written, forward) {
    try {
      const response = await forward();
      const baseline = withoutDigests(written.metadata?.annotations?.[BASELINE]);
      this.tell(`keywake gets ${response.status} for its baseline of ${workload.name}: ${baseline}`);
      if (response.ok) workload.followedAt = Math.min(workload.followedAt, performance.now());
      if (response.ok && written.spec?.template) this.#restarted(workload, (await response.clone().json()).metadata);
      return response;
    } finally {
      workload.written();
    }
  }

  #copied(source, place, value, at) {
    if (place === placeOf(source.ref)) {
      if (!source.owner) this.violated(`keywake wrote the source ${place}`);
    } else if (place.includes("/keywake-last-good-")) {
      if (wrongnessOf(value)) this.violated(`${value} became the last good value`);
    } else this.#violatedIf(source.copies.written(place, value, at, this.consumersOf(source)));
  }

  #recorded(record) {
    this.tell(`keywake records ${withoutDigests(record)}`);
    const rotation = JSON.parse(record);
    const { rollback, writtenAt } = rotation;
    this.sources.find(({ ref }) => rotation.source === `${ref.kind}/${placeOf(ref)}`)?.recorded(rotation);
    if (!rollback?.fault) return;
    const source = this.sources.find(({ staged }) => staged === "rollback");
    if (source) this.#violatedIf(source.copies.rolledBack(writtenAt, this.consumersOf(source)));
    else this.violated("a value was rolled back without on-failure: rollback");
  }

  consumersOf(source) {
    return this.workloads.filter((each) => each.source === source);
  }

  #restarted(workload, { generation, annotations }) {
    const { name, source, restarts } = workload;
    const { wasUnhealthy: excused, holding } = JSON.parse(annotations[BASELINE]).restart ?? {};
    // A deleted source's stages do not apply to what a user has written into its copy.
    const deletedAt = Math.max(source.deletedAt, workload.orphanedAt);
    const unstaged = !holding && Math.min(workload.editedAt, deletedAt) > (restarts.at(-1)?.at ?? 0);
    this.tell(`keywake restarts ${name}${excused ? ", as unhealthy before" : ""}`);
    if (!this.#causes.get(workload).spend()) this.violated(`${name} was restarted without a cause`);
    if (excused && !hasAiled(workload)) this.violated(`${name} was called unhealthy before, but was not`);
    // One that is down already, as after a deploy onto a wrong value, has nothing to lose.
    const wasUp = workload.wasHealthy();
    restarts.push({ at: performance.now(), generation, excused, unstaged, undone: false });
    const inSlots = this.workloads.filter((each) => each.source === source && holdsSlot(each));
    if (wasUp && !unstaged && inSlots.length > source.batch) {
      this.violated(`${inSlots.map(({ name }) => name)} were restarting at once`);
    }
  }

  /** Takes note of the reply to a wait, and judges a 200. */
  answered(wait) {
    const { asked, source, ofOwner, strict, status, reply, askedAt, answeredAt } = wait;
    const { ref } = ofOwner ? source.owner : source;
    const what = `${asked} answered ${status} to a ${strict ? "strict" : "plain"} wait for ${ref.kind} ${placeOf(ref)}`;
    const outstanding = reply?.outstanding?.map(({ name, reason }) => `${name} ${reason}`) ?? reply?.error ?? "";
    this.tell(`${what} after ${Math.round(answeredAt - askedAt)} ms ${outstanding}`);
    this.#replies.push(reply);
    const why = status === 200 && whyFalse(wait, this.consumersOf(source));
    if (why) this.violated(`${what}, but ${why}`);
  }

  #violatedIf(what) {
    if (what) this.violated(what);
  }

  violated(what) {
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

  /** What must never have happened. `resources` are keywake's own kinds that are in use. */
  async assertHarmless(logs, metrics, resources) {
    const admin = this.#admin;
    assert.deepEqual(this.violations, []);
    const stored = await Promise.all([
      ...["Event", "Deployment", "StatefulSet", "Job", "ServiceAccount", ...resources].map((kind) => admin.list(kind)),
      admin.list("ConfigMap", { labelSelector: "keywake.dev/rotation" }),
    ]);
    const told = JSON.stringify([logs, metrics, this.#replies, stored]);
    for (const mark of [VALUE_MARK, ...this.generated]) {
      assert.ok(!told.includes(mark) && !told.includes(btoa(mark)), "A value was told");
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
  // No rollback reaches a reader of the source itself, so it must not keep the others from going back.
  if (workload.input === source.ref && performance.now() < source.rejectedUntil + IN_FLIGHT) return false;
  if (healthSinceRollout(workload).length === 0) return true;
  const values = source.valuesBetween(restart.at, Infinity).map(({ value }) => value);
  return restart.undone &&
    pods.some(({ terminating, container }) =>
      !terminating && container?.startedAt < restart.at && !values.includes(container.value)
    );
}
