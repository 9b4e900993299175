import { keyOf, refTo } from "../../../../src/api/ref.ts";
import { workload } from "../../../../src/controllers/workload/controller.ts";
import { rotationKey } from "../../../../src/controllers/workload/rotation/summary.ts";
import { merged } from "../../../../src/kube/merge_patch.ts";
import { progressOf } from "../../../../src/query/progress.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { PodModel, timestamp } from "../../../support/pod_model.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { DB, HEALTHY, writtenBy } from "./fixtures.ts";

const SETTINGS = { restarts: "enforce", restartDebounce: 0, compat: new Set(["reloader"]) };
const DEFAULTS = { skew: 0, ownSkew: 0, containers: 1, annotations: {}, manager: "ci" };
const keySecret = (key) => ({
  kind: "Secret",
  metadata: { namespace: "keywake", name: "keywake-hmac-key" },
  data: { "key.v1": key },
});

/**
 * The real reconciler, on a clock that only a test moves, with Deployments, Secrets and pods in the namespace `a`.
 * The pod `web-1` belongs to `web`. No pod is replaced unless a test does so.
 */
export class World {
  /** The details of keywake's restarts, as `web: Secret db changed`. */
  restarts = [];
  pods = new Map();
  /** For each pod, the values that its running containers held at its last report. */
  reported = new Map();
  /** Makes reads of the latest version fail. */
  hidesVersion = false;
  #objects = new Map();
  #elapsed = 0;
  #version = 0;
  #leader;
  #undelivered;

  /**
   * `apps` has the arguments of `deploy` by name. With `started`, each has one pod. A leader has recorded their baselines
   * for the Secret `db`, which is a minute old. `skew` is that of the node's clock, and `ownSkew` that of keywake's.
   */
  static async create({ apps = { web: [reads.all(DB)] }, data = { password: "one" }, started = true, ...more } = {}) {
    const world = Object.assign(new World(), { ...DEFAULTS, ...more });
    world.#put(keySecret("a key that is long enough"));
    if (data) world.write(data);
    await world.pass(5000);
    for (const [name, app] of Object.entries(apps)) {
      world.deploy(name, ...app);
      if (started) world.start(`${name}-1`);
    }
    await world.pass(60_000);
    await world.lead();
    await world.run(5000);
    return world;
  }

  get now() {
    return Date.UTC(2026, 0, 1) + this.#elapsed;
  }

  /** What a container reads of the Secret `db` now. */
  get values() {
    return JSON.stringify(this.#objects.get("db")?.data);
  }

  async pass(milliseconds) {
    this.#elapsed += milliseconds;
    await this.#leader?.clock.advance(milliseconds);
  }

  /** Lets time pass, while the leader reconciles. */
  async run(milliseconds = 1000) {
    await this.reconcile();
    await this.pass(milliseconds);
    await this.reconcile();
  }

  /** A new process takes over, and knows only what the cluster holds. */
  async lead() {
    this.#leader = await this.#process();
  }

  stop() {
    this.#leader = undefined;
  }

  /** The leader's watch of pods shows what `act` does to them only afterwards. */
  async whilePodsLag(act) {
    this.#undelivered = [];
    await act();
    for (const pod of this.#undelivered) this.#leader.stream(pod);
    this.#undelivered = undefined;
  }

  replaceKey() {
    this.#put(keySecret("another key that is long enough"));
  }

  /** A write that only removes keys leaves the time of the last one, as in the API server. */
  write(data, name = "db") {
    const old = this.#objects.get(name);
    const onlyRemoves = old && Object.keys(data).length < Object.keys(old.data).length &&
      Object.entries(data).every(([key, value]) => old.data[key] === value);
    const managedFields = onlyRemoves ? old.metadata.managedFields : writtenBy(this.manager, this.now / 1000);
    this.#put({
      kind: "Secret",
      metadata: { namespace: "a", name, annotations: this.annotations, managedFields },
      data,
    });
  }

  /** Creates a Deployment, or replaces it together with its baseline. */
  deploy(name, ...more) {
    this.#put({ ...deployment("a", name, ...more), status: HEALTHY });
  }

  patch(name, patch) {
    this.#put(merged(this.#objects.get(name), patch));
  }

  /** Lets `act` change a pod, which is created if need be, and reports that unless `quietly`. */
  onPod(name, act?, quietly = false) {
    if (!this.pods.has(name)) {
      this.pods.set(name, new PodModel(name, this.now, this.skew, this.containers));
      this.#report(name);
    }
    act?.(this.pods.get(name));
    if (!quietly) this.#report(name);
  }

  start(name) {
    this.onPod(name, (pod) => pod.start(this.now, this.values));
  }

  crash(name) {
    this.onPod(name, (pod) => pod.crash(this.now));
    this.patch(appOf(name), { status: { availableReplicas: 0 } });
  }

  remove(name) {
    this.#leader?.remove(this.#objects.get(name));
    for (const each of [this.pods, this.reported, this.#objects]) each.delete(name);
  }

  /** Replaces a Deployment's pods with this one, which is ready. */
  async roll(name) {
    await this.run(2000);
    for (const old of [...this.pods.keys()]) if (appOf(old) === appOf(name)) this.remove(old);
    this.start(name);
    this.patch(appOf(name), { status: HEALTHY });
    await this.run();
  }

  /** The leader decides, and its writes are applied, until it has none. */
  async reconcile() {
    for (let round = 0; this.#leader; round++) {
      const changes = [];
      for (const key of this.#keys()) changes.push(...(await this.#leader.advance(key)).changes);
      if (changes.length === 0) return;
      if (round === 20) throw new Error(`It does not converge: ${changes[0].detail}`);
      for (const change of changes) this.#apply(change);
    }
  }

  /** The conditions about a Secret's consumers, and the longest stall, from the leader or else from a new process. */
  async trace(name = "db", direct = true) {
    const { evaluate } = !direct && this.#leader || await this.#process();
    const results = [];
    for (const key of this.#keys()) results.push(await evaluate(key));
    const links = results.flatMap(({ conditions }) => conditions).filter(({ source }) => source?.name === name);
    return { links, stalledFor: Math.max(0, ...results.map(({ stalledSince = this.now }) => this.now - stalledSince)) };
  }

  /** What a new process answers to a plain wait, as `["blocked", "web Crashing"]`. */
  async wait(name = "db") {
    const items = (await this.trace(name)).links.map((link) => ({ ...link.object, ...link }));
    const { status, outstanding } = progressOf({ kind: "Secret", namespace: "a", name }, items, {});
    return [status, ...outstanding.map(({ name, reason }) => `${name} ${reason}`)];
  }

  #keys() {
    const keysOf = (kind) =>
      [...this.#objects.values()].filter((each) => each.kind === kind && each.metadata.namespace === "a")
        .map((each) => keyOf(refTo(kind, each)));
    return [...keysOf("Deployment"), ...keysOf("Secret").map(rotationKey)];
  }

  /** A patch whose precondition no longer holds is dropped, as by the API server. */
  #apply({ action, object, detail, writes: [{ verb, body, patch, preconditions }] }) {
    if (verb === "create") return this.#put({ kind: object.kind, metadata: { ...body.metadata, ...object } });
    if (this.#objects.get(object.name).metadata.resourceVersion !== preconditions.resourceVersion) return;
    if (verb === "delete") return this.remove(object.name);
    if (action === "restart") this.restarts.push(`${object.name}: ${detail}`);
    this.patch(object.name, { metadata: patch.metadata, ...patch.spec && { spec: patch.spec } });
  }

  async #process() {
    const [objects, elapsed] = [[...this.#objects.values()], this.#elapsed + this.ownSkew];
    const latestVersion = () => this.hidesVersion ? Promise.reject(new Error("injected")) : `${this.#version}`;
    const process = await loadReconciler(workload, {
      objects,
      settings: SETTINGS,
      elapsed,
      isReported: true,
      latestVersion,
    });
    process.clock.heardServer(new Date(this.now).toUTCString(), process.clock.monotonic());
    return process;
  }

  #report(name) {
    const pod = this.pods.get(name);
    this.reported.set(name, pod.running.map(({ value }) => value));
    const { metadata: { annotations, deletionTimestamp }, spec } = this.#objects.get(name) ??
      this.#objects.get(appOf(name)).spec.template;
    const report = pod.report(this.now);
    this.#put({ ...report, metadata: { ...report.metadata, annotations, deletionTimestamp }, spec });
  }

  #put({ metadata, ...rest }) {
    const { creationTimestamp = timestamp(this.now) } = this.#objects.get(metadata.name)?.metadata ?? {};
    const object = { ...rest, metadata: { creationTimestamp, ...metadata, resourceVersion: `${++this.#version}` } };
    this.#objects.set(metadata.name, object);
    if (object.kind === "Pod" && this.#undelivered) this.#undelivered.push(object);
    else this.#leader?.stream(object);
  }
}

const appOf = (pod) => pod.split("-")[0];
