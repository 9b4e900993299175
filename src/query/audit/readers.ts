// Who reads what. Workloads and pods are listed first, so that each Secret can be judged as it arrives and then dropped.
import * as v from "valibot";
import type { Baseline } from "../../api/annotations/restart.ts";
import { type Kind, transform } from "../../api/kind.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { LENDER_KINDS } from "../../api/kinds/lenders.ts";
import { type PodTimes, timesOf } from "../../api/kinds/pod_times.ts";
import { customOwnerOf, ownerOf, POD, type RawPod, RawPodSchema } from "../../api/kinds/pods.ts";
import { type DeclaredKind, DEPLOYMENT, type Workload } from "../../api/kinds/workloads.ts";
import { secondOf } from "../../api/object.ts";
import { describe, keyOf, type Ref, refTo } from "../../api/ref.ts";
import { type Id, idOf, refIn } from "../../model/workload/consumer.ts";
import { declaredOwners, parentOf } from "../../model/workload/owners.ts";
import { tagOf } from "../../model/workload/proven.ts";
import { asFailure, type Lister } from "./lister.ts";
import type { Following, Restarters } from "./restarters.ts";
import type { FindingType } from "./schema.ts";
import { PodSpecSchema, trimmed, type Use, usesOf } from "./uses.ts";

const OF_TEMPLATES: FindingType[] = ["missing", "expiring", "not-restarted"];
const OF_PODS: FindingType[] = ["missing", "expiring", "stale", "possibly-stale"];

/** A pod that holds values. */
export interface RunningPod extends Pick<PodTimes, "createdAt" | "startedFrom" | "startedBy"> {
  name: string;
  /** The first characters of the pod's UID, as a baseline stores them. */
  uid: string;
  /** The pod's resourceVersion. */
  version: number;
  uses: Use[];
  /**
   * When the first container started: the pod's creation time, plus the start-up delay measured on the node's clock.
   */
  firstStart: number;
}

/** A workload, a CronJob, a Job, or a pod that has no owner. */
export interface Reader {
  ref: Ref;
  /** The distinct lists of uses in the template and the pods. The template's list comes first. */
  uses: Use[][];
  pods: RunningPod[];
  /** Only for a workload that wants replicas. */
  following?: Following;
  proofs?: Baseline["objects"];
}

export class Readers {
  readonly #byRef = new Map<string, Reader>();

  constructor(
    private readonly lister: Lister,
    private readonly restarters: Restarters,
    private readonly workloadKinds: DeclaredKind[],
  ) {}

  async readWorkloads(kind: Kind<Workload>): Promise<void> {
    const borrowers: [Workload, Ref][] = [];
    await this.lister.list(kind, OF_TEMPLATES, (raw) => {
      const workload = transform(kind, raw);
      if (workload.templateFrom) borrowers.push([workload, refIn(workload.metadata.namespace, workload.templateFrom)]);
      else this.#addWorkload(kind, workload, fieldAt(raw, workload.declared?.kind.path ?? ["spec", "template"]));
    });
    for (const [rollout, { kind: named, namespace, name }] of borrowers) {
      const lender = [DEPLOYMENT, ...LENDER_KINDS].find((each) => each.kind === named);
      const raw = lender && await this.lister.api.get(lender, namespace, name).catch(asFailure);
      if (lender && raw && !(raw instanceof Error)) {
        const { template } = transform<Pick<Workload, "metadata" | "template">>(lender, raw);
        const found = fieldAt(raw, ["spec", "template"]) ?? fieldAt(raw, ["template"]);
        this.#addWorkload(kind, { ...rollout, template }, found);
      } else this.#unreadable(refTo(kind.kind, rollout), `the ${named} of its workloadRef`, OF_TEMPLATES);
    }
  }

  readCronJobs(): Promise<void> {
    return this.lister.list(CRON_JOB, ["missing", "expiring"], (raw) => {
      const template = fieldAt(raw, ["spec", "jobTemplate", "spec", "template"]);
      this.#addTemplate(refTo(CRON_JOB.kind, transform(CRON_JOB, raw)), template);
    });
  }

  readPods(): Promise<void> {
    return this.lister.list(POD, OF_PODS, (raw) => {
      const { success, output: pod } = v.safeParse(RawPodSchema, raw);
      const spec = v.safeParse(PodSpecSchema, fieldAt(raw, ["spec"]));
      if (!success || !spec.success) {
        return this.#unreadable(refTo(POD.kind, transform(POD, raw)), "its spec or status", OF_PODS);
      }
      const { metadata, status } = pod;
      if (status.phase === "Succeeded" || status.phase === "Failed") return;
      const [reader, uses] = this.#add(refIn(metadata.namespace, this.#ownerOf(pod)), usesOf(spec.output));
      const { createdAt, startedFrom, startedBy, holdsValues } = timesOf(pod);
      if (!holdsValues) return;
      const [name, uid, version] = [metadata.name, tagOf(pod), Number(metadata.resourceVersion)];
      const firstStart = createdAt + secondsToStart(status);
      reader?.pods.push({ name, uid, version, uses, createdAt, startedFrom, startedBy, firstStart });
    });
  }

  /** The readers of each object, by its `keyOf`. */
  byObject(): Map<string, Reader[]> {
    const index = new Map<string, Reader[]>();
    for (const reader of this.#byRef.values()) {
      reader.pods = trimmed(reader.pods);
      for (const id of new Set(reader.uses.flat().map((use) => use.id))) {
        const key = keyOf(refIn(reader.ref.namespace, id));
        const readers = index.get(key);
        if (readers) readers.push(reader);
        else index.set(key, [reader]);
      }
    }
    this.#byRef.clear();
    return index;
  }

  #addWorkload(kind: Kind, workload: Workload, template: unknown): void {
    const ref = refTo(kind.kind, workload);
    if (workload.malformed) return this.#unreadable(ref, workload.malformed, OF_TEMPLATES);
    // Skip a workload that a declared kind generates: the parent has the template, and owns the pods.
    if (parentOf(workload, { workloadKinds: this.workloadKinds })) return;
    const reader = this.#addTemplate(ref, template);
    if (reader) Object.assign(reader, this.restarters.examine(kind.kind, workload));
  }

  #addTemplate(ref: Ref, template: unknown): Reader | undefined {
    const spec = v.safeParse(PodSpecSchema, fieldAt(template, ["spec"]));
    if (spec.success) return this.#add(ref, usesOf(spec.output))[0];
    this.#unreadable(ref, "its pod template", OF_TEMPLATES);
  }

  /** Records a reader, unless it reads nothing. Replicas with the same uses share one list, to save memory. */
  #add(ref: Ref, uses: Use[]): [Reader | undefined, Use[]] {
    if (uses.length === 0) return [undefined, uses];
    const reader = this.#byRef.get(keyOf(ref)) ?? { ref, uses: [uses], pods: [] };
    this.#byRef.set(keyOf(ref), reader);
    const text = JSON.stringify(uses);
    const known = reader.uses.find((each) => JSON.stringify(each) === text);
    if (!known) reader.uses.push(uses);
    return [reader, known ?? uses];
  }

  #ownerOf({ metadata }: RawPod): Id {
    const customOwner = customOwnerOf(metadata);
    return declaredOwners({ customOwner, metadata }, { workloadKinds: this.workloadKinds })[0] ?? ownerOf(metadata) ??
      customOwner ?? idOf(metadata.ownerReferences?.[0] ?? { kind: POD.kind, name: metadata.name });
  }

  #unreadable(ref: Ref, what: string, affects: FindingType[]): void {
    this.lister.notChecked.push({ affects, message: `${describe(ref)}: ${what} cannot be read` });
  }
}

/** The uses of one object by a reader's template and by all its pods. */
export function usesBy({ uses }: Reader, id: Id): Use[] {
  return uses.flat().filter((use) => use.id === id);
}

function fieldAt(raw: unknown, path: string[]): unknown {
  return path.reduce((part, key) => Object(part)[key], raw);
}

function secondsToStart({ startTime, initContainerStatuses, containerStatuses }: RawPod["status"]): number {
  const starts = [...initContainerStatuses, ...containerStatuses]
    .flatMap(({ state }) => secondOf((state.running ?? state.terminated)?.startedAt) ?? []);
  return starts.length === 0 ? 0 : Math.max(0, Math.min(...starts) - (secondOf(startTime) ?? Infinity));
}
