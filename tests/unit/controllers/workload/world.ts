import { merged } from "../../../../src/kube/merge_patch.ts";
import { workload } from "../../../../src/controllers/workload/controller.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { PodModel, timestamp } from "../../../support/pod_model.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { DB, HEALTHY, writtenBy } from "./fixtures.ts";

const WEB = "Deployment/a/web";
const KEY = {
  kind: "Secret",
  metadata: { namespace: "keywake", name: "keywake-hmac-key" },
  data: { "key.v1": "a key that is long enough" },
};

/** The real reconciler, one Deployment that reads one Secret, and pods that know what they started on. */
export class World {
  value = "one";
  /** The Events of keywake's restarts. No pod is replaced unless a test does so. */
  restarts = [];
  pods = new Map();
  /** For each pod, the values that its running containers held at its last report. */
  reported = new Map();
  #objects = new Map();
  #elapsed = 0;
  #version = 0;
  #leader;

  /** It begins with a baseline for "one", which was written a minute ago. `skew` is that of the node's clock. */
  static async create({ skew = 0, containers = 1, uses = reads.all(DB) } = {}) {
    const world = Object.assign(new World(), { skew, containers });
    for (const object of [KEY, { ...deployment("a", "web", uses), status: HEALTHY }]) world.#put(object);
    world.write("one");
    await world.pass(60_000);
    await world.lead();
    await world.reconcile();
    return world;
  }

  get now() {
    return Date.UTC(2026, 0, 1) + this.#elapsed;
  }

  async pass(milliseconds) {
    this.#elapsed += milliseconds;
    await this.#leader?.clock.advance(milliseconds);
  }

  /** A new process takes over, and knows only what the cluster holds. */
  async lead() {
    this.#leader = await this.#process();
  }

  stop() {
    this.#leader = undefined;
  }

  write(value, other = "") {
    this.value = value;
    const metadata = { namespace: "a", name: "db", managedFields: writtenBy("ci", this.now / 1000) };
    this.#put({ kind: "Secret", metadata, data: { password: value, other } });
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
    this.onPod(name, (pod) => pod.start(this.now, this.value));
  }

  remove(name) {
    this.#leader?.remove(this.#objects.get(name));
    for (const each of [this.pods, this.reported, this.#objects]) each.delete(name);
  }

  /** The leader decides, and its writes are applied, until it has none. */
  async reconcile() {
    for (let round = 0; this.#leader; round++) {
      const [change] = (await this.#leader.advance(WEB)).changes;
      if (change === undefined) return;
      if (round === 5) throw new Error(`It does not converge: ${change.detail}`);
      if (change.action === "restart") this.restarts.push(change.detail);
      const { metadata: { annotations }, spec } = change.writes[0].patch;
      this.#put(merged(this.#objects.get("web"), { metadata: { annotations }, ...spec && { spec } }));
    }
  }

  /** The Deployment's condition for the Secret, as a trace gets it from the leader or else from a new process. */
  async link(direct = false) {
    const { evaluate } = !direct && this.#leader || await this.#process();
    return (await evaluate(WEB)).conditions.find(({ source }) => source);
  }

  async #process() {
    const settings = { restarts: "enforce", restartDebounce: 0 };
    return await loadReconciler(workload, { objects: [...this.#objects.values()], settings, elapsed: this.#elapsed });
  }

  #report(name) {
    const pod = this.pods.get(name);
    this.reported.set(name, pod.running.map(({ value }) => value));
    this.#put(pod.report(this.now));
  }

  #put({ metadata, ...rest }) {
    const stamps = { creationTimestamp: timestamp(this.now), ...this.#objects.get(metadata.name)?.metadata };
    const object = { ...rest, metadata: { ...stamps, ...metadata, resourceVersion: `${++this.#version}` } };
    this.#objects.set(metadata.name, object);
    this.#leader?.stream(object);
  }
}
