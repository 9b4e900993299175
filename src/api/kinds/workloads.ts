import type { V1DaemonSet, V1Deployment, V1StatefulSet } from "@kubernetes/client-node";
import * as v from "valibot";
import type { Kind } from "../kind.ts";
import type { Reads } from "../models.ts";
import { type KubeObject, MetadataSchema, type StringMap, StringMapSchema } from "../object.ts";
import { shared } from "../shared.ts";
import { count, flag, list, struct, text } from "./fields.ts";
import { type PodTemplate, PodTemplateSchema } from "./pod_template.ts";

/** Its `kind` includes its group, as `Service.serving.knative.dev`, since the name alone may be another kind's. */
export interface DeclaredKind extends Kind<Workload, WorkloadModel> {
  /** The fields that lead to the pod template. */
  path: string[];
  condition: string;
  /** The label in which a pod has its workload's name. Without it, the workload must own its pods directly. */
  podLabel?: string;
}

/** What stands in for the counts of replicas, which a declared kind need not have. */
interface DeclaredStatus {
  kind: DeclaredKind;
  /** Why its condition does not show it as healthy. */
  doubt?: string;
  /** How many ready pods it must have before its condition is believed. */
  leastPods: number;
}

/** What the kinds that keep pods running have in common. */
export interface Workload extends KubeObject {
  template: PodTemplate;
  /** From its selector. */
  matchLabels?: StringMap;
  /** An Argo Rollout can take its template from another object, as `Deployment/web`. */
  templateFrom?: string;
  /** The generation of that object which Argo has seen; 0 if it does not say. */
  lenderGeneration?: number;
  /** An Argo Rollout replaces its pods, and keeps its template, when this changes. */
  restartAt?: string;
  /** A StatefulSet gives each replica a claim from each of these, numbered from `first`. */
  claimTemplates?: { names: string[]; first: number } | undefined;
  /** The user has paused it, or an Argo Rollout waits for promotion. */
  paused: boolean;
  /** An Argo Rollout has given up on its newest template. */
  aborted?: boolean;
  /** A StatefulSet that replaces no pod while one is not ready. */
  ordered?: boolean;
  /** The setting under which a new template replaces no pod by itself. */
  manual?: string;
  observedGeneration: number;
  /** `updated` and `available` are among `total`. */
  pods: { desired: number; total: number; updated: number; available: number };
  /** In milliseconds: how long its rollout may make no progress, where its kind has such a deadline. */
  deadline?: number;
  pastDeadline: boolean;
  /** Only for a kind from --workload-kinds. Its `pods` then only say whether it is healthy. */
  declared?: DeclaredStatus;
}

const UpdateStrategy = struct({ type: text, rollingUpdate: struct({ partition: count }) });

const ArgoStrategy = struct({
  canary: struct({ steps: list(v.object({ pause: v.nullish(v.object({ duration: v.optional(v.unknown()) })) })) }),
  blueGreen: struct({ autoPromotionEnabled: v.nullish(v.boolean(), true), autoPromotionSeconds: count }),
});

/** Argo writes a generation as a string. */
export const Generation = v.pipe(v.nullish(v.union([v.number(), v.string()]), 0), v.transform((x) => Number(x) || 0));

/** The fields of all five kinds; each kind's adapter picks its own. */
const RawSchema = v.object({
  metadata: MetadataSchema,
  spec: struct({
    template: v.optional(PodTemplateSchema, {}),
    selector: struct({ matchLabels: StringMapSchema }),
    replicas: v.nullish(v.number(), 1),
    paused: flag,
    progressDeadlineSeconds: v.nullish(v.number()),
    podManagementPolicy: text,
    strategy: ArgoStrategy,
    updateStrategy: UpdateStrategy,
    triggers: v.nullish(v.array(v.object({ type: text }))),
    workloadRef: v.nullish(v.object({ kind: text, name: text })),
    restartAt: text,
    volumeClaimTemplates: list(v.object({ metadata: struct({ name: text }) })),
    ordinals: struct({ start: count }),
  }),
  status: struct({
    observedGeneration: Generation,
    workloadObservedGeneration: Generation,
    replicas: count,
    updatedReplicas: count,
    availableReplicas: count,
    desiredNumberScheduled: count,
    currentNumberScheduled: count,
    updatedNumberScheduled: count,
    numberAvailable: count,
    conditions: list(v.object({ type: text, reason: text })),
    restartedAt: text,
    abort: flag,
    pauseConditions: list(v.object({ reason: text })),
    currentStepIndex: count,
  }),
});

type Raw = v.InferOutput<typeof RawSchema>;

function replicated({ metadata, spec, status }: Raw): Workload {
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = status;
  return {
    metadata,
    template: spec.template,
    matchLabels: shared(spec.selector.matchLabels),
    paused: spec.paused,
    observedGeneration: status.observedGeneration,
    pods: { desired: spec.replicas, total, updated, available },
    deadline: spec.progressDeadlineSeconds ? spec.progressDeadlineSeconds * 1000 : undefined,
    pastDeadline: status.conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded"),
  };
}

function onDelete({ spec }: Raw): string | undefined {
  return spec.updateStrategy.type === "OnDelete" ? "the update strategy OnDelete" : undefined;
}

/** The fields of all five kinds. client-node has no models for OpenShift's and Argo's. */
export type WorkloadModel = V1Deployment & V1StatefulSet & V1DaemonSet & {
  spec?: {
    triggers: unknown;
    workloadRef: unknown;
    restartAt: string;
    strategy: { canary: unknown; blueGreen: unknown };
  };
  status?: {
    workloadObservedGeneration: string;
    restartedAt: string;
    abort: boolean;
    pauseConditions: unknown;
    currentStepIndex: number;
  };
};

function workloadKind(
  kind: string,
  shortName: string,
  api: Pick<Kind, "group" | "version">,
  adapt: (raw: Raw) => Workload,
): Kind<Workload, WorkloadModel> {
  const schema = v.pipe(RawSchema satisfies Reads<typeof RawSchema, WorkloadModel>, v.transform(adapt));
  return { ...api, kind, plural: `${kind.toLowerCase()}s`, shortNames: [shortName], namespaced: true, schema };
}

const APPS = { group: "apps", version: "v1" };

export const DEPLOYMENT = workloadKind("Deployment", "deploy", APPS, replicated);

export const STATEFUL_SET = workloadKind("StatefulSet", "sts", APPS, (raw) => {
  const partitioned = raw.spec.updateStrategy.rollingUpdate.partition > 0;
  const names = raw.spec.volumeClaimTemplates.map(({ metadata }) => metadata.name);
  return {
    ...replicated(raw),
    manual: onDelete(raw) ?? (partitioned ? "a partition" : undefined),
    ordered: raw.spec.podManagementPolicy !== "Parallel",
    claimTemplates: { names, first: raw.spec.ordinals.start },
  };
});

export const DAEMON_SET = workloadKind("DaemonSet", "ds", APPS, (raw) => {
  const { desiredNumberScheduled: desired, currentNumberScheduled: total } = raw.status;
  const { updatedNumberScheduled: updated, numberAvailable: available } = raw.status;
  return { ...replicated(raw), manual: onDelete(raw), pods: { desired, total, updated, available } };
});

export const DEPLOYMENT_CONFIG = workloadKind("DeploymentConfig", "dc", { group: "apps.openshift.io" }, (raw) => {
  const triggered = raw.spec.triggers?.some(({ type }) => type === "ConfigChange") ?? true;
  return { ...replicated(raw), manual: triggered ? undefined : "no ConfigChange trigger" };
});

/** A canary step with a duration, and a blue-green promotion that is automatic, are pauses that end by themselves. */
function awaitsPromotion({ spec: { strategy: { canary, blueGreen } }, status }: Raw): boolean {
  const step = canary.steps[status.currentStepIndex];
  return status.pauseConditions.some(({ reason }) =>
    reason === "CanaryPauseStep"
      ? !step?.pause?.duration
      : reason !== "BlueGreenPause" || !(blueGreen.autoPromotionEnabled && blueGreen.autoPromotionSeconds > 0)
  );
}

export const ROLLOUT = workloadKind("Rollout", "ro", { group: "argoproj.io" }, (raw) => {
  const { workloadRef, restartAt } = raw.spec;
  const workload = replicated(raw);
  // A restart by `restartAt` keeps the template, so the counts alone would show it as done at once.
  const restarting = Date.parse(restartAt) > (Date.parse(raw.status.restartedAt) || 0);
  return {
    ...workload,
    templateFrom: workloadRef ? `${workloadRef.kind}/${workloadRef.name}` : undefined,
    lenderGeneration: raw.status.workloadObservedGeneration,
    restartAt,
    paused: workload.paused || awaitsPromotion(raw),
    aborted: raw.status.abort || raw.status.conditions.some(({ reason }) => reason === "RolloutAborted"),
    pods: restarting ? { ...workload.pods, updated: 0 } : workload.pods,
  };
});

/** A workload whose pods are evicted. Whether its controller would bring them a new template is then of no account. */
export function underEviction(workload: Workload): Workload {
  const { paused, manual, pods } = workload;
  return paused || manual
    ? { ...workload, paused: false, manual: undefined, pods: { ...pods, updated: pods.total } }
    : workload;
}

export const WORKLOAD_KINDS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, DEPLOYMENT_CONFIG, ROLLOUT];

/** The kind of a workload, for a write to it. */
export function kindOf(name: string, workload: Workload | undefined): Kind<Workload, WorkloadModel> | undefined {
  return workload?.declared?.kind ?? WORKLOAD_KINDS.find(({ kind }) => kind === name);
}
