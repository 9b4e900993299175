import { setTimeout as pause } from "node:timers/promises";
import { afterThisTest } from "./test.ts";

const INTERVAL = 50;

const now = () => new Date().toISOString().replace(/\.\d+/, "");
const condition = (type, holds, more?) => ({
  type,
  status: holds ? "True" : "False",
  lastTransitionTime: now(),
  ...more,
});

const scheduled = (phase, state, more = {}) => (pod) => {
  const ready = phase === "Running" && state === undefined;
  return {
    phase,
    startTime: now(),
    conditions: [condition("PodScheduled", true), condition("Ready", ready)],
    containerStatuses: pod.spec.containers.map(({ name, image }) => (
      { name, image, imageID: "", ready, restartCount: 0, state: state ?? { running: { startedAt: now() } }, ...more }
    )),
  };
};

const STATUSES = {
  ready: scheduled("Running"),
  starting: scheduled("Pending", { waiting: { reason: "ContainerCreating" } }),
  crashing: scheduled("Running", { waiting: { reason: "CrashLoopBackOff" } }, {
    restartCount: 3,
    lastState: { terminated: { exitCode: 1, reason: "Error" } },
  }),
  "cannot-pull": scheduled("Pending", { waiting: { reason: "ImagePullBackOff" } }),
  unconfigured: scheduled("Pending", { waiting: { reason: "CreateContainerConfigError" } }),
  unschedulable: () => ({
    phase: "Pending",
    containerStatuses: null,
    conditions: [condition("PodScheduled", false, { reason: "Unschedulable", message: "0/1 nodes are available" })],
  }),
};

/**
 * Stands in for the kubelet in some namespaces until the test ends; the real controller manager does the rest.
 *
 * Each new pod gets the state that `decide(values, pod)` names, a key of STATUSES, where `values` are those that its
 * variables hold at that moment. By default it crashes on a value that starts with "wrong", and is ready otherwise.
 * A pod for which `decide` names no state keeps its status.
 */
export function startKubelet(admin, namespaces, decide = crashOnWrongValue) {
  const kubelet = new Kubelet(admin, [namespaces].flat(), decide);
  afterThisTest(() => kubelet.stop());
  return kubelet;
}

export function crashOnWrongValue(values) {
  if (values.includes(undefined)) return "unconfigured";
  return values.some((value) => value.startsWith("wrong")) ? "crashing" : "ready";
}

class Kubelet {
  #admin;
  #namespaces;
  #decide;
  #started = new Set();
  #stopped = false;
  #running;

  constructor(admin, namespaces, decide) {
    [this.#admin, this.#namespaces, this.#decide] = [admin, namespaces, decide];
    this.#running = this.#run();
  }

  /** Moves all present pods of a workload to another state. */
  async mark({ metadata: { namespace, name } }, state) {
    for (const pod of await this.#admin.list("Pod", { namespace, labelSelector: `app=${name}` })) {
      await this.#write(pod, state);
    }
  }

  async stop() {
    this.#stopped = true;
    await this.#running;
  }

  async #run() {
    for (; !this.#stopped; await pause(INTERVAL)) {
      const lists = await Promise.all(this.#namespaces.map((namespace) => this.#admin.list("Pod", { namespace })));
      for (const pod of lists.flat().filter(({ metadata }) => !this.#started.has(metadata.uid))) {
        await this.#write(pod, this.#decide(await this.#valuesOf(pod), pod));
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

  async #write(pod, state) {
    this.#started.add(pod.metadata.uid);
    if (state === undefined) return;
    await this.#admin.patch(pod, { status: STATUSES[state](pod) }, { subresource: "status" }).catch((error) => {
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
