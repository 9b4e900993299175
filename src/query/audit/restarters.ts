// Whether anything would restart a workload. An annotation only asks for that: a keywake or a Reloader has to run too.
import * as v from "valibot";
import { PREFIX } from "../../api/annotations/field.ts";
import { RELOADER_KEYS } from "../../api/dialects/reloader_options.ts";
import { count, list, struct, text } from "../../api/kinds/fields.ts";
import { LEASE } from "../../api/kinds/lease.ts";
import type { Reference } from "../../api/kinds/pod_template.ts";
import { DEPLOYMENT, type Workload } from "../../api/kinds/workloads.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { serves, type Settings } from "../../api/settings.ts";
import { UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { type Id, refIn } from "../../model/workload/consumer.ts";
import { follow } from "../../model/workload/follow.ts";
import { dataLeftOut, labelledLeftOut } from "../../model/workload/narrowing.ts";
import { isAnnotated } from "../../model/workload/reloader.ts";
import { readRules, type Rules } from "../../model/workload/rules.ts";
import { findInstallations, LEASE_NAME } from "../../runtime/leader/installation.ts";
import { asFailure } from "./lister.ts";
import { trimmed } from "./uses.ts";

const RESTART = `${PREFIX}restart`;
/** Not `config-reloader` and the like, which are sidecars of other products. */
const RELOADER_IMAGE = /(^|\/|stakater-)reloader(-(fips|ubi|enterprise))?([:@]|$)/;

/**
 * Turns the arguments and variables of a running tool into settings. The command line supplies it, as it owns the
 * flags.
 */
export interface SettingsReader {
  /** With no arguments, gives the settings to assume when no keywake was found. */
  ofKeywake(variables?: Record<string, string>, namespace?: string): Settings;
  ofReloader(args: string[], variables: Record<string, string>): Settings;
}

export interface Restarter {
  tool: "keywake" | "Reloader";
  namespace: string;
  settings: Settings;
}

export interface Search {
  found: Restarter[];
  /** The whole cluster could be searched, so `found` lists every restarter. */
  isComplete: boolean;
}

const Variable = v.object({
  name: text,
  value: text,
  valueFrom: struct({ fieldRef: struct({ fieldPath: text }) }),
});
const Container = v.object({ image: text, args: list(v.string()), env: list(Variable) });
const DeploymentSchema = v.object({
  metadata: v.object({ namespace: v.string() }),
  spec: struct({ template: struct({ spec: struct({ containers: list(Container) }) }) }),
  status: struct({ availableReplicas: count }),
});

export async function findRestarters(api: Api, read: SettingsReader, now: number, within: readonly string[] = []) {
  const search: Search = { found: [], isComplete: true };
  const succeeds = async (work: Promise<unknown>) => !(await work.catch(asFailure) instanceof Error);
  const add = (tool: Restarter["tool"], namespace: string, settings: () => Settings) => {
    try {
      search.found.push({ tool, namespace, settings: settings() });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      search.isComplete = false;
    }
  };
  const lookForReloader = (namespace?: string) =>
    succeeds(api.list(DEPLOYMENT, { namespace }, (raw) => {
      const { metadata: { namespace }, spec, status } = v.parse(DeploymentSchema, raw);
      const container = spec.template.spec.containers.find(({ image }) => RELOADER_IMAGE.test(image));
      if (container === undefined || status.availableReplicas === 0) return;
      const variables = container.env.map(({ name, value, valueFrom }) =>
        [name, valueFrom.fieldRef.fieldPath === "metadata.namespace" ? namespace : value] as const
      );
      add("Reloader", namespace, () => read.ofReloader(container.args, Object.fromEntries(variables)));
    }));

  const installations = await findInstallations(api, read.ofKeywake(), now).catch(asFailure);
  for (const { namespace, holder, scope } of installations instanceof Error ? [] : installations) {
    if (holder) add("keywake", namespace, () => read.ofKeywake(scope?.variables, namespace));
  }
  const seesLeases = !(installations instanceof Error) &&
    await succeeds(api.list(LEASE, { fieldSelector: `metadata.name=${LEASE_NAME}` }, () => {}));
  const seesDeployments = await lookForReloader();
  if (!seesDeployments) { for (const namespace of within) await lookForReloader(namespace); }
  search.isComplete &&= seesLeases && seesDeployments;
  return search;
}

/** How a workload is restarted. The audit keeps this until the objects that the workload reads are listed. */
export interface Following {
  /** The workload's rules for each tool that it has opted in to. `doubt` is set if that tool is not known to run. */
  under: { rules: Rules; settings: Settings; doubt?: "absent" | "unknown" }[];
  /** Why a restart would replace none of the workload's pods. */
  obstacle?: string;
  /** Why the workload is not restarted, if `under` is empty. */
  refusal?: string;
  /** The settings of the keywake that would restart the workload, if all it has to do is opt in. */
  optInUnder?: Settings;
}

export class Restarters {
  constructor(
    private readonly search: Search,
    private readonly defaults: Settings,
    private readonly namespaces: ReadonlyMap<string, Metadata>,
  ) {}

  /** The entries of the workload's baseline, and unless it is scaled to zero, what would restart it. */
  examine(kind: string, workload: Workload) {
    const { namespace, annotations, ownerReferences } = workload.metadata;
    const asked = readRules(kind, workload, this.defaults);
    const proofs = asked.baseline?.objects;
    if (workload.pods.desired === 0) return { proofs };

    const under: Following["under"] = [];
    let refusal: string | undefined;
    for (const { tool, settings } of this.search.found) {
      const rules = readRules(kind, tool === "keywake" ? workload : withoutKeywake(workload), settings);
      const cause = leftOutBy(settings, namespace, this.namespaces.get(namespace));
      if (cause && (rules.optedIn || tool === "keywake")) refusal ??= `${tool} leaves it out: ${cause}`;
      else if (rules.optedIn && (tool === "Reloader" || !rules.invalid)) under.push({ rules, settings });
    }
    const keywakes = this.search.found.filter(({ tool }) => tool === "keywake").map(({ settings }) => settings);
    const keywake = keywakes.find((settings) => serves(settings, namespace)) ?? keywakes[0];
    if (under.length === 0 && !keywake && !(refusal && this.search.isComplete)) {
      under.push(...this.#unseen(kind, workload, asked));
    }
    refusal ??= asked.issues.find(({ level }) => level === "invalid" || level === "ignored")?.message;

    const evicts = under.some(({ rules, settings }) => rules.evicts && settings.evictPods);
    const obstacle = workload.paused ? "it is paused" : workload.manual && `it has ${workload.manual}`;
    // Opting in is not suggested for an owned workload: its owner would undo the restart, or restarts it itself.
    const canOptIn = !refusal && !obstacle && !ownerReferences?.length && !(RESTART in annotations) &&
      !asked.optedIn && !asked.except;
    const following: Following = {
      under: trimmed(under),
      obstacle: evicts ? undefined : obstacle,
      refusal,
      optInUnder: canOptIn ? keywake ?? this.defaults : undefined,
    };
    return { proofs, following };
  }

  /**
   * The rules to assume when no keywake or Reloader was found. A baseline shows that keywake has managed the workload,
   * by an annotation or by --restart-all. A baseline outlasts keywake, though, so it counts only if the Lease cannot be
   * read.
   */
  #unseen(kind: string, workload: Workload, asked: Rules): Following["under"] {
    const { defaults: settings, search: { isComplete } } = this;
    const rules = asked.baseline && !asked.optedIn
      ? readRules(kind, workload, { ...settings, restartAll: true })
      : asked;
    const doubt = asked.baseline ? (isComplete ? "unknown" : undefined) : isComplete ? "absent" : "unknown";
    return rules.optedIn && !rules.invalid ? [{ rules, settings, doubt }] : [];
  }
}

function withoutKeywake(workload: Workload): Workload {
  const annotations = Object.entries(workload.metadata.annotations).filter(([key]) => !key.startsWith(PREFIX));
  return { ...workload, metadata: { ...workload.metadata, annotations: Object.fromEntries(annotations) } };
}

function leftOutBy(settings: Settings, name: string, namespace: Metadata | undefined): string | undefined {
  if (!serves(settings, name)) return "it does not serve this namespace";
  if (settings.restarts !== "enforce" || !settings.controllers.includes("workload")) return "its restarts are off";
  return labelledLeftOut(settings, name, namespace?.labels);
}

/** Why a change of an object that it reads would leave the workload's pods as they are; `unknown` if that cannot be told. */
export function whyNotRestarted(
  { under, obstacle, refusal, optInUnder }: Following,
  id: Id,
  object: KubeObject,
): { cause: string; optingInHelps?: boolean } | "unknown" | undefined {
  const { kind, name } = refIn("", id);
  const template = { references: [{ kind, name, optional: false } as Reference], mounted: [] };
  const followers = under.filter(({ rules, settings }) =>
    follow({ template, rules }, id, object.metadata.annotations, settings.compat.has("reloader"))?.muted === false &&
    !dataLeftOut(settings, kind, object)
  );
  if (followers.length === 0) {
    const cause = under.length > 0
      ? "its restarts leave out what it reads"
      : refusal ?? "no annotation asks for a restart";
    const optingInHelps = optInUnder && !dataLeftOut(optInUnder, kind, object) &&
      !isAnnotated(object.metadata.annotations, (optInUnder.reloaderKeys ?? RELOADER_KEYS).ignoreAnnotation);
    return { cause, optingInHelps };
  }
  if (obstacle) return { cause: `a restart replaces no pod, since ${obstacle}` };
  if (followers.some(({ doubt }) => doubt === undefined)) return undefined;
  if (followers.some(({ doubt }) => doubt === "unknown")) return "unknown";
  return { cause: "it asks for restarts, but no running keywake or Reloader was found that makes them" };
}

export function optInCommand({ kind, namespace, name }: Ref): string {
  return `kubectl -n ${namespace} annotate ${kind.toLowerCase()} ${name} ${RESTART}=true`;
}
