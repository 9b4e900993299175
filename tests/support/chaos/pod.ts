import { ref } from "../objects.ts";

/** By how many milliseconds each node's clock is off. */
const NODES = { "on-time": 0, "a-little-ahead": 1700, "ahead": 90_000, "behind": -90_000 };

/** Long enough that a restart beyond the batch limit overlaps the others. */
const READY_AFTER = 600;

/** What a container does with a value that ends in one of these words. Times count from its start. */
export const WRONG_VALUES = {
  crashes: { readyAfter: Infinity, exitsAfter: 100 },
  falters: { readyAfter: READY_AFTER, exitsAfter: READY_AFTER + 400 },
  hangs: { readyAfter: Infinity, exitsAfter: Infinity },
};
const HEALTHY = { readyAfter: READY_AFTER, exitsAfter: Infinity };

export const wrongnessOf = (value) => WRONG_VALUES[value.split("-").at(-1)];

const unless = (code) => (error) => {
  if (error.code !== code) throw error;
};

/**
 * A Pod object, and the kubelet's work on its one container. Each start of the container is added to
 * `workload.containers`, with the value that it read and the times at which it ran.
 */
export class Pod {
  terminating = false;
  ready = false;
  gone = false;
  /** The running container. */
  container;

  #admin;
  #dice;
  #workload;
  #manifest;
  #node;
  #createdAt;
  #nextStart;
  #stopsAt;
  #starts = 0;
  #lastExit;
  #crashDue = false;
  #waiting = "ContainerCreating";
  #readyChangedAt;
  #reported;

  /** The workload's controller chooses the `name`, the `owner` and the `labels` that it adds to the template's. */
  constructor(admin, dice, workload, { hash, template }, { name, owner, labels }) {
    [this.#admin, this.#dice, this.#workload, this.hash] = [admin, dice, workload, hash];
    this.#node = dice.pick(Object.keys(NODES));
    this.ref = ref("Pod", workload.ref.metadata.namespace, name);
    this.#manifest = {
      kind: "Pod",
      metadata: {
        ...this.ref.metadata,
        labels: { ...template.metadata.labels, ...labels },
        annotations: template.metadata.annotations,
        ownerReferences: [{ apiVersion: "apps/v1", ...owner, controller: true }],
      },
      spec: { ...template.spec, nodeName: this.#node, automountServiceAccountToken: false },
    };
  }

  /** The container exits, as for lack of memory, and is started again at once. */
  crash() {
    this.#crashDue = this.container !== undefined;
  }

  /** Does what is due. After a request that failed, the next call carries on. */
  async step() {
    if (this.#createdAt === undefined) await this.#create();
    if (this.terminating) return await this.#terminate();
    const now = performance.now();
    if (this.container) {
      const { readyAfter, exitsAfter } = wrongnessOf(this.container.value) ?? HEALTHY;
      const age = now - this.container.startedAt;
      if (this.#crashDue) this.#exit(0);
      else if (age >= exitsAfter) this.#exit(Math.min(1000 * this.#starts, 4000));
      else this.#setReady(age >= readyAfter);
    }
    if (!this.container && performance.now() >= this.#nextStart) await this.#start();
    await this.#report();
  }

  async #create() {
    const created = await this.#admin.create(this.#manifest, { keep: true }).catch(unless(409));
    this.#tell(`is created at ${created?.metadata.creationTimestamp} as ${created?.metadata.uid.slice(0, 8)}`);
    this.#createdAt = this.#readyChangedAt = performance.now();
    // Now and then the image has to be pulled.
    this.#nextStart = this.#createdAt + this.#dice.pick([0, 0, 0, 0, 1200]);
  }

  async #start() {
    const readAt = performance.now();
    const value = await this.#workload.readInput();
    if (value === undefined) {
      this.#waiting = this.#manifest.spec.volumes ? "ContainerCreating" : "CreateContainerConfigError";
      this.#nextStart = performance.now() + 500;
      return;
    }
    this.#starts++;
    this.#tell(`starts on ${value}`);
    const name = this.ref.metadata.name;
    this.container = { pod: name, value, readAt, startedAt: performance.now(), reportedAt: Infinity, until: Infinity };
    this.#workload.containers.push(this.container);
  }

  #tell(what) {
    this.#workload.tell(`pod ${this.ref.metadata.name} ${what}`);
  }

  #exit(backoff) {
    this.#tell("exits");
    this.container.until = performance.now();
    [this.#lastExit, this.container, this.#crashDue] = [this.container, undefined, false];
    this.#waiting = "CrashLoopBackOff";
    this.#nextStart = performance.now() + backoff;
    this.#setReady(false);
  }

  #setReady(ready) {
    if (ready !== this.ready) [this.ready, this.#readyChangedAt] = [ready, performance.now()];
  }

  /** The container runs on for a while after the pod's deletion. */
  async #terminate() {
    const path = await this.#admin.path(this.ref);
    if (this.#stopsAt === undefined) {
      await this.#admin.request("DELETE", path);
      this.#tell("is terminating");
      this.#stopsAt = performance.now() + this.#dice.pick(this.#workload.lingers);
    }
    if (performance.now() < this.#stopsAt) return;
    if (this.container) this.container.until = Math.min(this.container.until, performance.now());
    await this.#admin.request("DELETE", `${path}?gracePeriodSeconds=0`).catch(unless(404));
    this.gone = true;
    this.#tell("is gone");
  }

  async #report() {
    const status = this.#status();
    if (JSON.stringify(status) === this.#reported) return;
    await this.#admin.patch(this.ref, { status }, { subresource: "status", fieldManager: "kubelet" });
    this.#reported = JSON.stringify(status);
    if (this.container) this.container.reportedAt = Math.min(this.container.reportedAt, performance.now());
    if (this.#lastExit) this.#lastExit.crashReportedAt ??= performance.now();
  }

  #status() {
    const { container, ready } = this;
    const [{ name, image }] = this.#manifest.spec.containers;
    const exit = this.#lastExit;
    const time = (at) => new Date(performance.timeOrigin + at + NODES[this.#node]).toISOString().replace(/\.\d+/, "");
    const condition = (type, holds, at) => ({ type, status: holds ? "True" : "False", lastTransitionTime: time(at) });
    return {
      phase: this.#starts > 0 ? "Running" : "Pending",
      startTime: time(this.#createdAt),
      conditions: [condition("PodScheduled", true, this.#createdAt), condition("Ready", ready, this.#readyChangedAt)],
      containerStatuses: [{
        name,
        image,
        imageID: "",
        ready,
        started: container !== undefined,
        restartCount: Math.max(0, this.#starts - 1),
        state: container
          ? { running: { startedAt: time(container.startedAt) } }
          : { waiting: { reason: this.#waiting } },
        lastState: exit &&
          {
            terminated: { exitCode: 1, reason: "Error", startedAt: time(exit.startedAt), finishedAt: time(exit.until) },
          },
      }],
    };
  }
}
