// One pod's life, and the status that a kubelet whose clock is off would report of it. Times are epoch milliseconds.

/** The API's timestamps are cut to the second. */
export function timestamp(time) {
  return new Date(Math.floor(time / 1000) * 1000).toISOString().replace(".000", "");
}

export class PodModel {
  /** Each container's present or last run: `{ value, from, until, restarts, lastUntil }`. */
  runs;
  #takenOn;
  #readinessChanged;

  /** `skew` is added to every time that the node reports. */
  constructor(name, createdAt, skew, containers = 1) {
    Object.assign(this, { name, createdAt, skew, runs: Array(containers).fill(undefined) });
  }

  get running() {
    return this.runs.filter((run) => run && run.until === undefined);
  }

  /** Starts the containers that do not run, or only the one at `index`. Each reads `value`. */
  start(now, value, index?) {
    this.#takenOn ??= now;
    this.#change(now, (run, at) => {
      if ((run && run.until === undefined) || (index ?? at) !== at) return run;
      return { value, from: now, restarts: run ? run.restarts + 1 : 0, lastUntil: run?.until };
    });
  }

  crash(now, index = 0) {
    this.#change(now, (run, at) => run && at === index ? { ...run, until: run.until ?? now } : run);
  }

  /** The pod as the API server has it once it gets a report at `now`. */
  report(now) {
    const onNode = (time) => timestamp(time + this.skew);
    const ending = (until) => until === undefined ? {} : { terminated: { exitCode: 1, finishedAt: onNode(until) } };
    const ready = {
      status: this.#isReady ? "True" : "False",
      lastTransitionTime: onNode(this.#readinessChanged ?? this.#takenOn ?? now),
    };
    const status = {
      startTime: onNode(this.#takenOn ?? now),
      conditions: ["Ready", "ContainersReady"].map((type) => ({ type, ...ready })),
      containerStatuses: this.runs.map((run, at) => ({
        name: `c${at}`,
        restartCount: run?.restarts ?? 0,
        state: run && run.until === undefined ? { running: { startedAt: onNode(run.from) } } : ending(run?.until),
        lastState: ending(run?.lastUntil),
      })),
    };
    const isTakenOn = this.#takenOn !== undefined;
    const metadata = {
      ...{ namespace: "a", name: this.name, uid: this.name, resourceVersion: "1" },
      creationTimestamp: timestamp(this.createdAt),
      labels: { "pod-template-hash": "h" },
      ownerReferences: [{ kind: "ReplicaSet", name: `${this.name.split("-")[0]}-h`, uid: "1" }],
      managedFields: isTakenOn ? [{ manager: "kubelet", subresource: "status", time: timestamp(now) }] : [],
    };
    return { kind: "Pod", metadata, status: isTakenOn ? status : {} };
  }

  get #isReady() {
    return this.running.length === this.runs.length;
  }

  #change(now, next) {
    const wasReady = this.#isReady;
    this.runs = this.runs.map(next);
    if (this.#isReady !== wasReady) this.#readinessChanged = now;
  }
}
