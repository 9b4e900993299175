import type { PodTemplate } from "../../api/kinds/pod_template.ts";
import { DAEMON_SET, DEPLOYMENT, STATEFUL_SET, type Workload } from "../../api/kinds/workloads.ts";
import type { Ref } from "../../api/ref.ts";
import type { Rules, Templated } from "./rules.ts";

/** An object that reads Secrets or ConfigMaps, with what its annotations ask for. */
export interface Consumer {
  ref: Ref;
  object: Templated;
  /** The object's own pod template, or its lender's. */
  template: PodTemplate;
  lender?: Lender;
  /** Absent for a CronJob or a Job. */
  workload?: Workload;
  rules: Rules;
}

/** The object that an Argo Rollout names in `workloadRef`. */
export interface Lender {
  kind: string;
  object: Templated;
  /** Set if the lender is a Deployment, which is a consumer itself. */
  consumer?: Consumer;
  /** More than one Rollout borrows its template, so a change to that would restart them all at once. */
  isShared: boolean;
}

/** A Secret or ConfigMap within a consumer's namespace, as `Secret/db`. */
export type Id = string;

export function idOf({ kind, name }: { kind: string; name: string }): Id {
  return `${kind}/${name}`;
}

export function refIn(namespace: string, id: Id): Ref {
  const [kind = "", name = ""] = id.split("/");
  return { kind, namespace, name };
}

/** How to restart a workload by hand. kubectl can do that only for Kubernetes' own kinds. */
export function restartAdvice(ref: Ref): string {
  const command = restartCommand(ref);
  return command ? `run: ${command}` : "replace its pods";
}

/** Absent for a kind that kubectl cannot restart. */
export function restartCommand({ kind, namespace, name }: Ref): string | undefined {
  const isOwn = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].some((each) => each.kind === kind);
  return isOwn ? `kubectl -n ${namespace} rollout restart ${kind.toLowerCase()}/${name}` : undefined;
}
