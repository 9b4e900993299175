import { setTimeout as pause } from "node:timers/promises";
import { afterThisTest } from "./test.ts";

/** New pods are started in batches, this many milliseconds apart. */
const INTERVAL = 50;

/** A container that has ended once more. One that was not running has started and ended within the second. */
function ended({ restartCount, state }, now) {
  const terminated = { exitCode: 1, reason: "Error", startedAt: state.running?.startedAt ?? now, finishedAt: now };
  return { restartCount: restartCount + 1, lastState: { terminated } };
}

const running = (ready) => ({ state }, now) => ({ ready, state: { running: state.running ?? { startedAt: now } } });
const exited = (exitCode) => (_, now) => ({ ready: false, state: { terminated: { exitCode, finishedAt: now } } });
const waiting = (reason) => () => ({ ready: false, state: { waiting: { reason } } });

/** What each state changes in a container's status, given that status and the time. */
const STATES = {
  ready: running(true),
  unready: running(false),
  starting: waiting("ContainerCreating"),
  crashing: (container, now) => ({ ...ended(container, now), ...waiting("CrashLoopBackOff")() }),
  "cannot-pull": waiting("ImagePullBackOff"),
  unconfigured: waiting("CreateContainerConfigError"),
  succeeded: exited(0),
  failed: exited(1),
};

const restarted = (container, now) => ({ ...ended(container, now), state: { running: { startedAt: now } } });

/** A condition keeps its `lastTransitionTime` for as long as it keeps its status. */
function condition(pod, now, type, holds, more?) {
  const status = holds ? "True" : "False";
  const same = pod.status.conditions?.find((other) => other.type === type && other.status === status);
  return { type, status, lastTransitionTime: same?.lastTransitionTime ?? now, ...more };
}

function scheduledStatus(pod, now, change) {
  const containerStatuses = pod.spec.containers.map(({ name, image }) => {
    const before = pod.status.containerStatuses?.find((container) => container.name === name) ??
      { name, image, imageID: "", ready: false, restartCount: 0, state: {} };
    return { ...before, ...change(before, now) };
  });
  const ready = containerStatuses.every((container) => container.ready);
  const ending = containerStatuses[0].state.terminated;
  const hasRun = containerStatuses.some(({ state, restartCount }) => state.running || restartCount);
  return {
    phase: ending ? ending.exitCode ? "Failed" : "Succeeded" : hasRun ? "Running" : "Pending",
    startTime: pod.status.startTime ?? now,
    conditions: [
      condition(pod, now, "PodScheduled", true),
      condition(pod, now, "ContainersReady", ready),
      condition(pod, now, "Ready", ready),
    ],
    containerStatuses,
  };
}

function unschedulableStatus(pod, now) {
  const cause = { reason: "Unschedulable", message: "0/1 nodes are available" };
  const conditions = [condition(pod, now, "PodScheduled", false, cause)];
  return { phase: "Pending", startTime: null, containerStatuses: null, conditions };
}

/**
 * Stands in for the kubelet in some namespaces until the test ends; the real controller manager does the rest.
 *
 * Each new pod gets the state that `decide(values, pod)` names, a key of STATES or "unschedulable", where `values` are
 * those that its variables hold at that moment. By default it crashes on a value that starts with "wrong", and is ready
 * otherwise. A pod for which `decide` names no state keeps its status. `skew` is how many milliseconds the node's clock
 * is ahead of the API server's.
 */
export function startKubelet(admin, namespaces, decide = crashOnWrongValue, { skew = 0 } = {}) {
  const kubelet = new Kubelet(admin, [namespaces].flat(), decide, skew);
  afterThisTest(() => kubelet.stop());
  return kubelet;
}

export function crashOnWrongValue(values) {
  if (values.includes(undefined)) return "unconfigured";
  return values.some((value) => value.startsWith("wrong")) ? "crashing" : "ready";
}

class Kubelet {
  #admin;
  #decide;
  #skew;
  #started = new Set();
  /** By UID, the pods that have not been given a state yet. */
  #waiting = new Map();
  #stopping = new AbortController();
  #running;

  constructor(admin, namespaces, decide, skew) {
    [this.#admin, this.#decide, this.#skew] = [admin, decide, skew];
    this.#running = this.#startPods();
    // `stop` does not wait for these: a read that is aborted just as an event arrives may never settle.
    for (const namespace of namespaces) this.#watchPods(namespace);
  }

  /** Moves all present pods of a workload to another state, or only the one with this name. */
  async mark(workload, state, name?) {
    const pods = (await this.#podsOf(workload)).filter(({ metadata }) => !name || metadata.name === name);
    for (const pod of pods) await this.#enter(pod, state);
  }

  /** Restarts the containers of a workload's pods, so quickly that no status shows them as down. */
  async restartContainers(workload) {
    for (const pod of await this.#podsOf(workload)) {
      await this.#write(pod, scheduledStatus(pod, this.#now(), restarted));
    }
  }

  async stop() {
    this.#stopping.abort();
    await this.#running;
  }

  async #watchPods(namespace) {
    const { signal } = this.#stopping;
    try {
      // The API server may end a watch at any time.
      while (!signal.aborted) {
        // Version 0 starts from the server's cache. With none, an old etcd makes the watch wait for the next pod.
        const events = this.#admin.watch({ kind: "Pod" }, { namespace, resourceVersion: 0 }, signal);
        for await (const { type, object: pod } of events) {
          if (type === "DELETED") this.#waiting.delete(pod.metadata.uid);
          else if (!this.#started.has(pod.metadata.uid)) this.#waiting.set(pod.metadata.uid, pod);
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async #startPods() {
    for (; !this.#stopping.signal.aborted; await pause(INTERVAL)) {
      for (const pod of [...this.#waiting.values()]) {
        await this.#enter(pod, await this.#decide(await this.#valuesOf(pod), pod));
      }
    }
  }

  /** A required key that is missing gives `undefined`. */
  async #valuesOf({ metadata: { namespace }, spec }) {
    const values = [];
    for (
      const { valueFrom: { secretKeyRef, configMapKeyRef } = {} } of spec.containers.flatMap(({ env }) => env ?? [])
    ) {
      const { name, key, optional } = secretKeyRef ?? configMapKeyRef ?? {};
      if (name === undefined) continue;
      const data = await this.#admin.data({
        kind: secretKeyRef ? "Secret" : "ConfigMap",
        metadata: { namespace, name },
      });
      values.push(data?.[key] ?? (optional ? "" : undefined));
    }
    return values;
  }

  #podsOf({ metadata: { namespace, name } }) {
    return this.#admin.list("Pod", { namespace, labelSelector: `app=${name}` });
  }

  #now() {
    return new Date(Date.now() + this.#skew).toISOString().replace(/\.\d+/, "");
  }

  async #enter(pod, state) {
    this.#started.add(pod.metadata.uid);
    this.#waiting.delete(pod.metadata.uid);
    if (state === "unschedulable") await this.#write(pod, unschedulableStatus(pod, this.#now()), "kube-scheduler");
    else if (state !== undefined) await this.#write(pod, scheduledStatus(pod, this.#now(), STATES[state]));
  }

  async #write(pod, status, fieldManager = "kubelet") {
    await this.#admin.patch(pod, { status }, { subresource: "status", fieldManager }).catch((error) => {
      if (error.code !== 404) throw error;
    });
  }
}

/** Stands in for a workload's controller where none runs: its one replica is up to date, and available or not. */
export async function markRolledOut(admin, workload, { available = true } = {}) {
  const { kind, metadata: { generation } } = await admin.get(workload);
  const up = Number(available);
  const counts = kind === "DaemonSet"
    ? {
      desiredNumberScheduled: 1,
      currentNumberScheduled: 1,
      updatedNumberScheduled: 1,
      numberReady: up,
      numberAvailable: up,
    }
    : { replicas: 1, updatedReplicas: 1, readyReplicas: up, availableReplicas: up };
  // Argo reports the generation as text, and has a phase.
  const observed = kind === "Rollout"
    ? { observedGeneration: String(generation), phase: available ? "Healthy" : "Progressing" }
    : { observedGeneration: generation };
  await admin.patch(workload, { status: { ...counts, ...observed } }, { subresource: "status" });
}
