// An Argo Rollout with a `workloadRef` borrows its pod template from a lender: a Deployment, ReplicaSet or PodTemplate.
import { RESTARTED_AT } from "../../api/annotations/restart.ts";
import { isClassId } from "../../api/kinds/csi.ts";
import { POD_TEMPLATE, REPLICA_SET } from "../../api/kinds/lenders.ts";
import type { PodTemplate } from "../../api/kinds/pod_template.ts";
import { DEPLOYMENT, type Workload } from "../../api/kinds/workloads.ts";
import { patchWrite } from "../../kube/api.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import type { Rules, Templated } from "../../model/workload/rules.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { blocked, type Condition, pending, type PlannedWrite } from "../../runtime/result.ts";
import { named } from "./baseline.ts";

/** Argo rolls out a lender's new template with no new generation of the Rollout, and reports the lender's instead. */
export function borrowing(rollout: Workload, { metadata }: Templated): Workload {
  const { lenderGeneration } = rollout;
  return lenderGeneration && lenderGeneration !== metadata.generation ? { ...rollout, observedGeneration: 0 } : rollout;
}

/** Stands in for the template of a lender that is not there. The Rollout's pods still read what its baseline lists. */
export function lastKnownTemplate(own: PodTemplate, { baseline }: Rules): PodTemplate {
  const references = Object.keys(baseline?.objects ?? {}).map((id) => {
    const [kind, name = ""] = id.split("/");
    const known = isClassId(id) ? "SecretProviderClass" : kind === "Secret" ? "Secret" : "ConfigMap";
    return { kind: known, name, keys: undefined, optional: true } as const;
  });
  return { ...own, references };
}

/** Why a Rollout's lender is not in the cache. `informer` is absent for a kind that Argo takes no template from. */
export function withoutLender(id: Id, namespace: string, informer: Informer<Templated> | undefined): Condition {
  const what = `Its workloadRef names ${named(id)}`;
  if (informer === undefined) {
    return blocked("MissingTemplate", `${what}; name a Deployment, ReplicaSet or PodTemplate`);
  }
  if (!informer.held || !informer.hasSynced) return pending("Syncing", `${what}, which keywake is reading`);
  const cause = informer.inScope(namespace)
    ? "does not exist; create it"
    : `keywake may not read; grant it get, list, watch and patch on ${informer.kind.plural} in ${namespace}`;
  return blocked("MissingTemplate", `${what}, which ${cause}`);
}

/**
 * The write that restarts a Rollout by its own strategy, if its lender is keywake's to change. The other way,
 * `restartAt`, evicts a pod before its replacement exists.
 */
export function stampOnLender({ lender, rules }: Consumer, stamp: string): PlannedWrite | undefined {
  if (lender === undefined || rules.evicts) return undefined;
  const { kind, object: { metadata }, consumer: deployment, isShared } = lender;
  const template = { metadata: { annotations: { [RESTARTED_AT]: stamp } } };
  if (deployment?.workload?.pods.desired) {
    // The stamp restarts that Deployment too. If it needs one anyway, `restartAt` would be the Rollout's second restart.
    const { optedIn, invalid, evicts } = deployment.rules;
    return optedIn && !invalid && !evicts ? patchWrite(DEPLOYMENT, metadata, { spec: { template } }) : undefined;
  }
  // A Deployment would replace a ReplicaSet of its own whose template differs.
  const isOwned = metadata.ownerReferences?.some(({ kind }) => kind === DEPLOYMENT.kind);
  if (rules.reloader.inPlace || isShared || isOwned) return undefined;
  if (kind === POD_TEMPLATE.kind) return patchWrite(POD_TEMPLATE, metadata, { template });
  return deployment
    ? patchWrite(DEPLOYMENT, metadata, { spec: { template } })
    : patchWrite(REPLICA_SET, metadata, { spec: { template } });
}
