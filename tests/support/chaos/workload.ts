import { createHash } from "node:crypto";
import { Pod } from "./pod.ts";

export const STAMP = "keywake.dev/restarted-at";

export const placeOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

/**
 * A Deployment that has opted in, with the work of its controller: a rolling update with one surge pod and none
 * unavailable. It keeps the history by which the model judges keywake. All times are `performance.now()`.
 */
export class Workload {
  pods = [];
  /** Every start of a container: `{ pod, value, readAt, startedAt, reportedAt, until, crashReportedAt }`. */
  containers = [];
  /** `{ at, generation, healthy }`, where healthy means that all replicas of the latest template are ready. */
  health = [];
  /** When a user last wrote into the copy that it reads. */
  editedAt = 0;
  /** keywake's restarts: `{ at, generation, excused, unstaged, undone }`. */
  restarts = [];
  /** How many of the next restarts the Deployment's owner undoes. */
  undoes = 0;

  #admin;
  #dice;
  #deployment;
  #outdated = true;
  #replicaSets = new Map();
  #podCount = 0;
  #reported;

  /** It reads `input`, which follows `source`: the key `source.key`, or else all keys. */
  constructor(admin, dice, ref, input, source, tell) {
    [this.#admin, this.#dice] = [admin, dice];
    Object.assign(this, { ref, input, source, tell, name: placeOf(ref) });
  }

  /** The value that a container would start with now, or undefined if none could start. */
  async readInput() {
    const data = await this.#admin.data(this.input);
    return data ? this.source.valueIn(data) : undefined;
  }

  /** Every write to the Deployment is followed by this call, which saves watching it. */
  written() {
    this.#outdated = true;
  }

  async patch(changes) {
    await this.#admin.patch(this.ref, changes).finally(() => this.written());
  }

  /** Whether the controller has seen the latest restart, and all replicas were ready at that time. */
  wasHealthy(at = Infinity) {
    const { healthy, generation } = this.health.findLast((each) => each.at <= at) ?? {};
    return healthy && generation >= (this.restarts.findLast((each) => each.at <= at)?.generation ?? 0);
  }

  get isAtRest() {
    return !this.#outdated && this.wasHealthy() && this.pods.length === this.#deployment.spec.replicas;
  }

  /** Does what is due. After a request that failed, the next call carries on. */
  async step() {
    if (this.#outdated) await this.#read();
    const began = performance.now();
    const hash = this.#scale();
    await this.#stepPods();
    const live = this.pods.filter(({ terminating }) => !terminating);
    const updated = live.filter((pod) => pod.hash === hash);
    const { metadata: { generation }, spec: { replicas } } = this.#deployment;
    const healthy = countReady(updated) >= replicas;
    // In doubt it is healthy: from before the first request that shows so, until after the last that shows otherwise.
    if (healthy) this.#noteHealth({ at: began, generation, healthy });
    await this.#report({
      observedGeneration: generation,
      replicas: live.length,
      updatedReplicas: updated.length,
      readyReplicas: countReady(live),
      availableReplicas: countReady(live),
    });
    if (!healthy) this.#noteHealth({ at: performance.now(), generation, healthy });
    await this.#undo();
  }

  async #read() {
    this.#outdated = false;
    try {
      this.#deployment = await this.#admin.get(this.ref);
    } catch (error) {
      this.#outdated = true;
      throw error;
    }
  }

  /** Sizes the ReplicaSets, gives each its pods, and returns the hash of the latest template. */
  #scale() {
    const { template, replicas } = this.#deployment.spec;
    const hash = createHash("sha256").update(JSON.stringify(template)).digest("hex").slice(0, 10);
    if (!this.#replicaSets.has(hash)) {
      this.#replicaSets.set(hash, { hash, template, uid: crypto.randomUUID(), size: 0 });
    }
    const sets = [...this.#replicaSets.values()];
    const latest = this.#replicaSets.get(hash);
    const total = () => sets.reduce((sum, { size }) => sum + size, 0);
    const podsOf = (set) => this.pods.filter((pod) => pod.hash === set.hash && !pod.terminating);
    const old = sets.filter((set) => set !== latest).flatMap(podsOf).sort((a, b) => a.ready - b.ready);
    const spare = total() - replicas - (latest.size - countReady(podsOf(latest)));
    for (const pod of old.slice(0, Math.max(0, spare))) {
      pod.terminating = true;
      this.#replicaSets.get(pod.hash).size--;
    }
    latest.size = Math.min(replicas, latest.size + replicas + 1 - total());
    for (const set of sets) {
      while (podsOf(set).length < set.size) {
        this.pods.push(new Pod(this.#admin, this.#dice, this, set, this.#podCount++));
      }
    }
    return hash;
  }

  async #stepPods() {
    for (const pod of this.pods) await pod.step();
    this.pods = this.pods.filter(({ gone }) => !gone);
  }

  async #report(status) {
    if (JSON.stringify(status) === this.#reported) return;
    await this.#admin.patch(this.ref, { status }, { subresource: "status", fieldManager: "kube-controller-manager" });
    this.#reported = JSON.stringify(status);
  }

  #noteHealth(now) {
    const last = this.health.at(-1);
    if (last?.healthy !== now.healthy) this.tell(`${this.name} is ${now.healthy ? "healthy" : "not healthy"}`);
    if (last?.healthy !== now.healthy || last.generation !== now.generation) this.health.push(now);
  }

  /** The owner gives the template the stamp of the oldest pod again, or none, which keeps that pod. */
  async #undo() {
    const restart = this.restarts.at(-1);
    if (this.undoes === 0 || !restart || restart.undone || this.wasHealthy()) return;
    const oldest = this.pods.find(({ terminating }) => !terminating);
    const stamp = this.#replicaSets.get(oldest?.hash)?.template.metadata.annotations?.[STAMP] ?? null;
    this.undoes--;
    restart.undone = true;
    this.tell(`the owner of ${this.name} undoes its restart`);
    await this.patch({ spec: { template: { metadata: { annotations: { [STAMP]: stamp } } } } });
  }
}

const countReady = (pods) => pods.filter(({ ready }) => ready).length;
