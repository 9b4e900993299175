import { createHash } from "node:crypto";
import { Pod } from "./pod.ts";

export const STAMP = "keywake.dev/restarted-at";
export const RESTARTED_BY_HAND = "kubectl.kubernetes.io/restartedAt";

export const placeOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

/**
 * A workload that has opted in, and the history by which the model judges keywake. All times are `performance.now()`.
 * A subclass plays its kind's controller, with `scale(latest, object)` and `counts(latest)`.
 */
export class Workload {
  pods = [];
  /** Every start of a container: `{ pod, value, readAt, startedAt, reportedAt, until, crashReportedAt }`. */
  containers = [];
  /** `{ at, generation, healthy }`, where healthy means that all replicas of the latest template are ready. */
  health = [];
  /** When keywake first wrote its baseline. */
  followedAt = Infinity;
  /** When a user last wrote into the copy that it reads. */
  editedAt = 0;
  /** When a user last deleted the template's target of which it reads a copy. */
  orphanedAt = 0;
  /** keywake's restarts: `{ at, generation, excused, unstaged, undone }`. */
  restarts = [];
  /** How many of the next restarts the workload's owner undoes. */
  undoes = 0;
  /** For how many milliseconds a container may run on after its pod's deletion. */
  lingers = [0, 300, 300, 2500];

  #admin;
  #dice;
  #object;
  #outdated = true;
  /** `{ hash, template }` of each pod template that it has had. */
  #revisions = new Map();
  #reported;

  /** It reads `input`, which gets the value of `source` by way of the objects in `via`. */
  constructor(admin, dice, ref, { input, source, via = [] }, tell) {
    [this.#admin, this.#dice] = [admin, dice];
    Object.assign(this, { ref, input, source, tell, name: placeOf(ref), path: [...via, input].map(placeOf) });
  }

  get livePods() {
    return this.pods.filter(({ terminating }) => !terminating);
  }

  addPod(revision, identity) {
    this.pods.push(new Pod(this.#admin, this.#dice, this, revision, identity));
  }

  /** The value that a container would start with now, or undefined if none could start. */
  async readInput() {
    const data = await this.#admin.data(this.input);
    return data ? this.source.valueIn(data) : undefined;
  }

  /** Every write to the workload is followed by this call, which saves watching it. */
  written() {
    this.#outdated = true;
  }

  async patch(changes) {
    await this.#admin.patch(this.ref, changes).finally(() => this.written());
  }

  /** Changes these annotations of the pod template. */
  rollOut(annotations) {
    return this.patch({ spec: { template: { metadata: { annotations } } } });
  }

  /** Whether the controller has seen the latest restart, and all replicas were ready at that time. */
  wasHealthy(at = Infinity) {
    const { healthy, generation } = this.health.findLast((each) => each.at <= at) ?? {};
    return healthy && generation >= (this.restarts.findLast((each) => each.at <= at)?.generation ?? 0);
  }

  get isAtRest() {
    return !this.#outdated && this.wasHealthy() && this.pods.length === this.#object.spec.replicas;
  }

  /** Does what is due. After a request that failed, the next call carries on. */
  async step() {
    if (this.#outdated) await this.#read();
    const began = performance.now();
    const latest = this.#latestRevision();
    this.scale(latest, this.#object);
    await this.#stepPods();
    const { metadata: { generation }, spec: { replicas } } = this.#object;
    const healthy = countReady(this.livePods.filter(({ hash }) => hash === latest.hash)) >= replicas;
    // In doubt it is healthy: from before the first request that shows so, until after the last that shows otherwise.
    if (healthy) this.#noteHealth({ at: began, generation, healthy });
    await this.#report({ observedGeneration: generation, ...this.counts(latest) });
    if (!healthy) this.#noteHealth({ at: performance.now(), generation, healthy });
    await this.#undo();
  }

  async #read() {
    this.#outdated = false;
    try {
      this.#object = await this.#admin.get(this.ref);
    } catch (error) {
      this.#outdated = true;
      throw error;
    }
  }

  #latestRevision() {
    const { template } = this.#object.spec;
    const hash = createHash("sha256").update(JSON.stringify(template)).digest("hex").slice(0, 10);
    if (!this.#revisions.has(hash)) this.#revisions.set(hash, { hash, template });
    return this.#revisions.get(hash);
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
    const stamp = this.#revisions.get(this.livePods[0]?.hash)?.template.metadata.annotations?.[STAMP] ?? null;
    this.undoes--;
    restart.undone = true;
    this.tell(`the owner of ${this.name} undoes its restart`);
    await this.rollOut({ [STAMP]: stamp });
  }
}

export const countReady = (pods) => pods.filter(({ ready }) => ready).length;
