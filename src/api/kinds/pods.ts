import type { V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import { PREFIX } from "../annotations/field.ts";
import { RESTARTED_AT } from "../annotations/restart.ts";
import { builtIn } from "../kind.ts";
import { ManagedFieldsSchema } from "../managed_fields.ts";
import { type KubeObject, type Metadata, MetadataSchema, NO_STRINGS, secondOf } from "../object.ts";
import { shared, sharedText } from "../shared.ts";
import { count, flag, list, struct, text } from "./fields.ts";
import {
  classesOf,
  mountedBy,
  type Reading,
  READING_FIELDS,
  readingsOf,
  type Reference,
  referencesOf,
} from "./pod_template.ts";
import { lastReport, type PodTimes, timesOf } from "./pod_times.ts";

/** Why a pod is not running. It holds no container's own message, which could repeat a Secret. */
export interface Trouble {
  reason: "Crashing" | "CannotPull" | "CannotStart" | "Unschedulable";
  detail: string;
  /** The pod waits for something that may come by itself: a node, or an image. */
  mayPass?: boolean;
}

/** Names the Job on the pods that run restic for keywake. */
export const RESTIC_JOB_LABEL = `${PREFIX}restic-job`;

/** The containers of such a pod: restic's, and the user's command beside or after it. */
export const [RESTIC_CONTAINER, COMMAND_CONTAINER] = ["restic", "command"];

interface Exit {
  exitCode: number;
  reason: string;
  startedAt?: string | null;
  finishedAt?: string | null;
}

/** What is kept of a pod that uses a claim or runs restic. */
export interface VolumeUse {
  /** Empty until the pod is scheduled. */
  node: string;
  tolerations: unknown[];
  phase: string;
  deleting: boolean;
  /** How restic's container ended. No other container's message is kept. */
  ending?: Exit & { message: string } | undefined;
  /** restic's container runs. The phase does not say so while another container has yet to start. */
  running?: boolean;
  command?: { ending?: Exit };
  /** The epoch second, by the API server's clock, by which restic had ended. */
  endedBy?: number;
}

export interface Pod extends KubeObject, PodTimes {
  /** The kind and name of the workload that the pod belongs to, as `Deployment/web`. */
  owner?: string;
  /** The custom resource that owns it directly, as `CloneSet.apps.kruise.io/web`. */
  customOwner?: string;
  /** The restart stamp of the template that the pod was made from. */
  stamp?: string;
  ready: boolean;
  /** The pod has ended, or is being deleted. */
  leaving: boolean;
  /** None of its containers runs, or will again. */
  ended: boolean;
  /** Empty until the pod is scheduled. */
  node: string;
  /** The objects that its kubelet keeps for it, as `Secret/db`. Of a pull Secret it reads no key. */
  reads: Record<string, Reading>;
  /** The objects in `reads` that are in volumes, whose files the kubelet keeps up to date. */
  mounted: readonly string[];
  /** In seconds. */
  gracePeriod: number;
  /** For a pod that is being deleted: when its grace period ends, in epoch seconds. */
  dueToEnd?: number;
  claims: readonly string[];
  use?: VolumeUse;
  trouble?: Trouble;
}

/** A terminating pod counts until it has ended, whatever it last reported: its node may have stopped reporting. */
export function mayHoldValues({ holdsValues, leaving, ended }: Pod): boolean {
  return !ended && (holdsValues || leaving);
}

const time = v.nullish(v.string());

const Ending = v.nullish(
  v.object({ exitCode: v.optional(v.number(), 0), reason: text, message: text, startedAt: time, finishedAt: time }),
);

const ContainerStatuses = list(v.object({
  name: text,
  image: text,
  ready: flag,
  restartCount: count,
  state: struct({
    waiting: v.nullish(v.object({ reason: text })),
    running: v.nullish(v.object({ startedAt: time })),
    terminated: Ending,
  }),
  lastState: struct({ terminated: Ending }),
}));

export const RawPodSchema = v.object({
  metadata: v.object({ ...MetadataSchema.entries, managedFields: ManagedFieldsSchema }),
  spec: struct({
    ...READING_FIELDS,
    imagePullSecrets: list(v.object({ name: text })),
    terminationGracePeriodSeconds: count,
    nodeName: text,
    tolerations: list(v.unknown()),
  }),
  status: struct({
    phase: text,
    startTime: time,
    conditions: list(v.object({ type: text, status: text, reason: text, message: text, lastTransitionTime: time })),
    initContainerStatuses: ContainerStatuses,
    containerStatuses: ContainerStatuses,
  }),
});

export type RawPod = v.InferOutput<typeof RawPodSchema>;

const NO_CLAIMS: readonly string[] = [];

/** A ReplicaSet or ReplicationController is named after its owner, so neither kind has to be watched. */
export function ownerOf({ ownerReferences = [], labels }: Metadata): string | undefined {
  for (const { kind, name } of ownerReferences) {
    const stem = name.replace(/-[^-]+$/, "");
    const isNamedBy = (label: string) => kind === "ReplicaSet" && name === `${stem}-${labels[label]}`;
    if (isNamedBy("rollouts-pod-template-hash")) return `Rollout/${stem}`;
    if (isNamedBy("pod-template-hash")) return `Deployment/${stem}`;
    if (kind === "ReplicationController") return `DeploymentConfig/${stem}`;
    if (kind === "StatefulSet" || kind === "DaemonSet") return `${kind}/${name}`;
  }
}

export function customOwnerOf({ ownerReferences = [] }: Metadata): string | undefined {
  const owner = ownerReferences.find(({ apiVersion }) => apiVersion?.includes("."));
  return owner && `${owner.kind}.${owner.apiVersion?.split("/")[0]}/${owner.name}`;
}

function readsOf(spec: RawPod["spec"]): Pod["reads"] {
  const pulls = spec.imagePullSecrets.map(({ name }): Reference => ({
    kind: "Secret",
    name,
    keys: [],
    optional: true,
  }));
  return shared(readingsOf([...referencesOf(spec), ...classesOf(spec) ?? [], ...pulls]));
}

function troubleOf({ conditions, initContainerStatuses, containerStatuses }: RawPod["status"]): Trouble | undefined {
  for (const { name, image, state, lastState, ready } of [...initContainerStatuses, ...containerStatuses]) {
    const waiting = state.waiting?.reason ?? "";
    const ending = state.terminated ?? lastState.terminated;
    if (!ready && (waiting === "CrashLoopBackOff" || state.terminated?.exitCode)) {
      const how = ending?.reason === "OOMKilled"
        ? " for lack of memory"
        : ending
        ? ` with exit code ${ending.exitCode}`
        : "";
      return { reason: "Crashing", detail: `container ${name} crashes${how}` };
    }
    if (/Image/.test(waiting)) {
      const mayPass = waiting !== "InvalidImageName" && waiting !== "ErrImageNeverPull";
      return { reason: "CannotPull", detail: `container ${name} cannot pull ${image} (${waiting})`, mayPass };
    }
    if (/^\w+Error$/.test(waiting)) {
      return { reason: "CannotStart", detail: `container ${name} cannot start (${waiting})` };
    }
  }
  const unschedulable = conditions.find(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable");
  return unschedulable &&
    {
      reason: "Unschedulable",
      detail: sharedText(`it cannot be scheduled: ${unschedulable.message.slice(0, 200)}`),
      mayPass: true,
    };
}

function resticStateOf(status: RawPod["status"], reportedAt?: number): Partial<VolumeUse> {
  const [restic, command] = [RESTIC_CONTAINER, COMMAND_CONTAINER].map((wanted) =>
    [...status.initContainerStatuses, ...status.containerStatuses].find(({ name }) => name === wanted)?.state
  );
  const { exitCode = 0, reason = "", finishedAt } = command?.terminated ?? {};
  return {
    ending: restic?.terminated ?? undefined,
    endedBy: restic?.terminated ? reportedAt : undefined,
    running: !!restic?.running,
    command: command && { ending: command.terminated ? { exitCode, reason, finishedAt } : undefined },
  };
}

function transformPod({ metadata, spec, status }: RawPod): Pod {
  const { name, namespace, uid, resourceVersion, creationTimestamp, labels, annotations, deletionTimestamp } = metadata;
  const claims = spec.volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  const isRestic = RESTIC_JOB_LABEL in labels;
  const ended = status.phase === "Succeeded" || status.phase === "Failed";
  const use = (): VolumeUse => ({
    node: spec.nodeName,
    tolerations: spec.tolerations,
    phase: status.phase,
    deleting: deletionTimestamp !== undefined,
    ...isRestic && resticStateOf(status, lastReport(metadata)),
  });
  const times = timesOf({ metadata, status });
  // V8 stores the fields of a literal in the object itself, and those that are spread into it in a second one.
  return {
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      creationTimestamp,
      labels: shared(labels),
      annotations: NO_STRINGS,
    },
    owner: sharedText(ownerOf(metadata)),
    customOwner: sharedText(customOwnerOf(metadata)),
    stamp: sharedText(annotations[RESTARTED_AT]),
    ready: status.conditions.some((condition) => condition.type === "Ready" && condition.status === "True"),
    leaving: deletionTimestamp !== undefined || ended,
    ended,
    node: sharedText(spec.nodeName),
    reads: readsOf(spec),
    mounted: shared(mountedBy(spec)),
    gracePeriod: spec.terminationGracePeriodSeconds,
    dueToEnd: secondOf(deletionTimestamp),
    claims: claims.length > 0 ? claims : NO_CLAIMS,
    use: isRestic || claims.length > 0 ? use() : undefined,
    trouble: troubleOf(status),
    createdAt: times.createdAt,
    startedFrom: times.startedFrom,
    startedBy: times.startedBy,
    unreadySince: times.unreadySince,
    holdsValues: times.holdsValues,
    lostReadiness: times.lostReadiness,
    restarts: times.restarts,
  };
}

export const POD = builtIn<V1Pod>("Pod", { shortNames: ["po"] })(v.pipe(RawPodSchema, v.transform(transformPod)));
