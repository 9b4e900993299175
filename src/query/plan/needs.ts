// Notes on features that objects in the cluster ask for, but that need a flag.
import { isDeclared, transform } from "../../api/kind.ts";
import { DATA_KINDS } from "../../api/kinds/core.ts";
import { declareKind } from "../../api/kinds/declared.ts";
import { refTo } from "../../api/ref.ts";
import { serves, type Settings } from "../../api/settings.ts";
import type { Api } from "../../kube/api.ts";
import { ignoring } from "../../kube/errors.ts";
import { SYNC } from "../../model/mirror/kubed.ts";
import { readRules } from "../../model/workload/rules.ts";
import type { Manager } from "../../runtime/manager.ts";
import { blocked, noted } from "../../runtime/result.ts";
import type { PlanNote } from "./notes.ts";

const KNATIVE = {
  group: "serving.knative.dev",
  kind: "Service",
  template: "spec.template",
  condition: "Ready",
  podLabel: "serving.knative.dev/service",
};

export function kubedNeeds({ informers, settings: { compat, controllers } }: Manager): PlanNote[] {
  if (compat.has("kubed") || !controllers.includes("mirror")) return [];
  const flags = [`--compat=${[...compat, "kubed"].join(",")}`];
  const note = noted("FlagNeeded", `${SYNC} is honoured only if --compat names kubed`);
  return DATA_KINDS.flatMap((kind) =>
    [...informers.of(kind).store.all()].filter(({ metadata }) => SYNC in metadata.annotations)
      .map((source) => ({ controller: "mirror", ...refTo(kind.kind, source), ...note, flags }))
  );
}

/** The Knative Services that have opted in, while their kind is not declared. */
export async function knativeNeeds(api: Api, settings: Settings): Promise<PlanNote[]> {
  const kind = declareKind(KNATIVE);
  const isMoot = !settings.controllers.includes("workload") ||
    settings.workloadKinds?.some((each) => each.kind === kind.kind);
  if (isMoot || !await api.discover(kind).catch(ignoring(403))) return [];
  const flags = [`--workload-kinds={${Object.entries(KNATIVE).map((pair) => pair.join(": ")).join(", ")}}`];
  const note = noted("FlagNeeded", "It is restarted only if --workload-kinds declares its kind");
  const notes: PlanNote[] = [];
  const check = (raw: unknown) => {
    const service = transform(kind, raw);
    if (!serves(settings, service.metadata.namespace) || !readRules(kind.kind, service, settings).optedIn) return;
    notes.push({ controller: "workload", ...refTo(kind.kind, service), ...note, flags });
  };
  for (const namespace of settings.namespaces ?? [undefined]) {
    await api.list(kind, { namespace }, check).catch(ignoring(403));
  }
  return notes;
}

/** A misspelt declaration would otherwise look like a cluster with no such workloads. */
export function unservedKinds({ informers }: Manager): PlanNote[] {
  return informers.all().filter(({ kind, unserved }) => isDeclared(kind) && unserved).map(({ kind }) => {
    const message = `The cluster does not serve ${kind.plural}.${kind.group}; install it, or correct --workload-kinds`;
    return { controller: "workload", kind: kind.kind, namespace: "", name: "*", ...blocked("Unsupported", message) };
  });
}
