// When a pod's containers started, by the API server's clock. A node's clock may be off by any amount, so the times
// that the kubelet reports are only ever subtracted from each other, and the result is tied to a time of the server's.
import { secondOf } from "../object.ts";

interface Ending {
  exitCode: number;
  startedAt?: string | null;
  finishedAt?: string | null;
}

interface ContainerStatus {
  restartCount: number;
  state: { running?: { startedAt?: string | null } | null; terminated?: Ending | null };
  lastState: { terminated?: Ending | null };
}

interface Timed {
  metadata: { creationTimestamp: string; managedFields: { subresource: string; time?: string | null }[] };
  status: {
    startTime?: string | null;
    conditions: { type: string; status: string; lastTransitionTime?: string | null }[];
    initContainerStatuses: ContainerStatus[];
    containerStatuses: ContainerStatus[];
  };
}

/** In whole epoch seconds. */
export interface PodTimes {
  createdAt: number;
  /** No container that holds a value read its environment before this. A restart moves it. */
  startedFrom: number;
  /** Every container had started by then. Absent while one has yet to start, or to start again. */
  startedBy?: number;
  /** Since when, at the latest, the pod has not been ready; absent while it is. */
  unreadySince?: number;
  /** Some container runs, or has passed on what it read as an init container. */
  holdsValues: boolean;
  /** The pod was ready, and has stopped being so with no container ending. */
  lostReadiness: boolean;
  restarts: number;
}

/** When the kubelet last wrote the pod's status. */
export function lastReport({ managedFields }: Timed["metadata"]): number | undefined {
  return latest(managedFields.filter(({ subresource }) => subresource === "status").map(({ time }) => time));
}

export function timesOf({ metadata, status }: Timed): PodTimes {
  const createdAt = secondOf(metadata.creationTimestamp) ?? 0;
  const reportedAt = lastReport(metadata);
  const all = [...status.initContainerStatuses, ...status.containerStatuses];
  const holding = [
    ...status.initContainerStatuses.filter(({ state }) => state.running || state.terminated?.exitCode === 0),
    ...status.containerStatuses.filter(({ state }) => state.running),
  ];

  // The kubelet takes a pod on after it was created, and starts a container again after its last run has ended.
  const takenOn = secondOf(status.startTime) ?? Infinity;
  const lastEnds = holding.map(({ lastState }) => secondOf(lastState.terminated?.finishedAt) ?? 0);
  const ranFor = holding.length === 0 ? 0 : Math.min(...lastEnds) - takenOn - 1;

  // The last report reached the server after the last start, by at least the time between that and its newest news.
  const lastStart = latest(holding.map(({ state }) => (state.running ?? state.terminated)?.startedAt));
  const containersReady = status.conditions.find(({ type }) => type === "ContainersReady");
  const sinceStart = (secondOf(containersReady?.lastTransitionTime) ?? 0) - (lastStart ?? Infinity);
  const started = holding.length > 0 && holding.length === all.length && reportedAt !== undefined;

  const ready = status.conditions.some((each) => each.type === "Ready" && each.status === "True");
  const restarts = all.reduce((sum, { restartCount }) => sum + restartCount, 0);
  const lostReadiness = !ready && started && containersReady?.status === "False" && sinceStart > 0;
  return {
    createdAt,
    startedFrom: Math.max(createdAt, Math.min(createdAt + ranFor, reportedAt ?? 0)),
    startedBy: started ? Math.max(createdAt, reportedAt - Math.max(0, sinceStart - 1)) : undefined,
    // A pod that is not ready although its containers are has lost its node, or waits for a readiness gate.
    unreadySince: ready
      ? undefined
      : (lostReadiness || restarts > 0 || containersReady?.status === "True" ? reportedAt : undefined) ?? createdAt,
    holdsValues: holding.length > 0,
    lostReadiness,
    restarts,
  };
}

function latest(times: (string | null | undefined)[]): number | undefined {
  const seconds = times.flatMap((time) => secondOf(time) ?? []);
  return seconds.length === 0 ? undefined : Math.max(...seconds);
}
