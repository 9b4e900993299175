import { RESTARTED_AT } from "../../api/annotations/restart.ts";
import type { Service } from "../../api/kinds/core.ts";
import { isRequired, type PodTemplate } from "../../api/kinds/pod_template.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import type { StringMap } from "../../api/object.ts";
import { listSome } from "../../api/text.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { isComplete, isObserved } from "./health.ts";

/** The objects that can explain a workload's health. They are looked up lazily, since a healthy one needs few. */
export interface Environment {
  /** `null` if the object does not exist; `undefined` if its keys are not known. */
  contentOf(id: Id): Fingerprint | null | undefined;
  pods(): Pod[];
  /** The phase of a PersistentVolumeClaim; `null` if it does not exist, `undefined` if that is not known. */
  claimPhase(name: string): string | null | undefined;
  /** The Services of its namespace. */
  services(): Service[];
  hasReadyPod(service: Service): boolean;
}

const ADVICE = {
  Crashing: "see its logs",
  CannotPull: "check the image name and the pull Secret",
  CannotStart: "see its Events",
  Unschedulable: "check its resources and constraints",
};

/** `restarting`: keywake changed the template, and has not seen the workload healthy since. */
export function inspect(
  workload: Workload,
  template: PodTemplate,
  environment: Environment,
  restarting: boolean,
): Condition {
  const { desired, total, updated, available } = workload.pods;
  const missing = missingInput(template, environment);
  if (missing !== undefined) return missing;

  const pods = environment.pods().filter((pod) => !pod.leaving && !isOutdated(pod, template))
    .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  const trouble = podTrouble(pods, environment);
  // Writing an annotation raises a Deployment's generation too, and that alone is not a rollout.
  const unobserved = restarting && !isObserved(workload) && (desired > 0 || total > 0);
  if (!unobserved && isComplete(workload) && trouble === undefined) {
    return noted("Healthy", desired === 0 ? "It has no replicas" : "Every replica is updated and available");
  }

  const services = idleServices(template, pods, environment);
  const also = services === undefined ? "" : `; ${services}`;
  if (trouble !== undefined) return { ...trouble, message: trouble.message + also };
  if (total > 0 && (unobserved || updated < total)) {
    if (workload.paused) return blocked("Paused", "It is paused, so its pods are still old; resume its rollout");
    if (workload.manual) {
      return blocked("ManualUpdate", `It has ${workload.manual}, so some pods are still old; replace them by hand`);
    }
  }
  if (workload.pastDeadline && isObserved(workload)) {
    return blocked(
      "ProgressDeadlineExceeded",
      `Its rollout has passed its progress deadline; see the Events of its newest pods${also}`,
    );
  }
  if (services !== undefined) return pending("ServiceWithoutPods", services);
  if (unobserved) return pending("RollingOut", "Its controller has not seen the restart yet");
  return pending(
    "RollingOut",
    `${updated} of ${desired} replicas are updated, ${available} available and ${Math.max(0, total - updated)} old`,
  );
}

/** A pod from before the last restart says nothing about the value that the restart brought. */
function isOutdated({ stamp, metadata }: Pod, { annotations }: PodTemplate): boolean {
  const wanted = annotations[RESTARTED_AT];
  return stamp !== wanted &&
    (stamp !== undefined || Date.parse(metadata.creationTimestamp) <= Date.parse(wanted ?? ""));
}

function missingInput({ references }: PodTemplate, environment: Environment): Condition | undefined {
  for (const { kind, name, keys } of references.filter(isRequired)) {
    const content = environment.contentOf(idOf({ kind, name }));
    if (content === null) {
      return blocked(`Missing${kind}`, `${kind} ${name} does not exist, so no new pod can start; create it`);
    }
    const absent = content && keys?.filter((key) => !content.entries.has(key));
    if (absent?.length) {
      return blocked("MissingKey", `${kind} ${name} has no key ${listSome(absent)}, so no new pod can start; add it`);
    }
  }
}

function podTrouble(pods: Pod[], environment: Environment): Condition | undefined {
  for (const { metadata: { name }, claims, trouble } of pods.filter(({ ready }) => !ready)) {
    for (const claim of claims) {
      const phase = environment.claimPhase(claim);
      if (phase === undefined || phase === "Bound") continue;
      const state = phase === null ? "does not exist; create it" : "is not bound; check its storage class and Events";
      return blocked("UnboundClaim", `Pod ${name} waits for PersistentVolumeClaim ${claim}, which ${state}`);
    }
    if (trouble !== undefined) {
      return blocked(trouble.reason, `Pod ${name}: ${trouble.detail}; ${ADVICE[trouble.reason]}`);
    }
  }
}

export function selects({ spec: { selector } }: Service, labels: StringMap): boolean {
  const terms = Object.entries(selector);
  return terms.length > 0 && terms.every(([key, value]) => labels[key] === value);
}

function idleServices(template: PodTemplate, pods: Pod[], environment: Environment): string | undefined {
  const labelSets = [...new Set([template.labels, ...pods.map(({ metadata }) => metadata.labels)])];
  const names = environment.services()
    .filter((service) => labelSets.some((labels) => selects(service, labels)) && !environment.hasReadyPod(service))
    .map(({ metadata }) => metadata.name).sort();
  return names.length === 0 ? undefined : `Service ${listSome(names)} has no ready pod`;
}
