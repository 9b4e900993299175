// All that the status page shows of one object.
import { POD } from "../api/kinds/pods.ts";
import { keyOf, type Ref } from "../api/ref.ts";
import { UserError } from "../errors.ts";
import { recordsOf } from "../model/rotation/records.ts";
import { stageAt, stagingOf } from "../model/staging/staging.ts";
import { policiesOn, readStaging } from "../model/workload/rollout_policy.ts";
import type { Manager } from "../runtime/manager.ts";
import { countOf, pending, Stale, worst } from "../runtime/result.ts";
import { unreadKinds } from "./blind_spots.ts";
import type { Description, Rotations, SourceDetails } from "./description_schema.ts";
import { doubtsAbout } from "./doubts.ts";
import { fold } from "./fold.ts";
import { historyOf, type Recorded, recordedFor, type Situation, situationOf } from "./history.ts";
import { holdersOf } from "./holders.ts";
import { compare, flatten, gravestBy, holdsData, itemOf, mergedPods } from "./items.ts";
import { isWorkload, PodCensus } from "./pod_census.ts";
import type { Item, Trace, TraceNode } from "./schema.ts";
import { stagesOf } from "./stages.ts";
import { stalenessOf, unlessOutOfReach } from "./staleness.ts";

const TRIES = 3;
/** A workload with one of these reasons has had its pods judged, so if it lists none, all have the value. */
const JUDGED = ["RollingOut", "RolloutSlow", "RolloutStalled", "Crashing", "Soaking", "ValueUnproven"];
const PODS_UNWATCHED = itemOf({ kind: POD.kind, namespace: "", name: "*" }, {
  ...pending(
    "Unwatched",
    "No workload has opted in, so keywake watches no pods; a wait finds those of earlier consumers",
  ),
  advisory: "unproven",
});

/** `situation` is the input for `steeringOf`, which lists the verbs that apply. */
export type Described = Omit<Description, "steering"> & { situation?: Situation };

/** `most` is how many members each list names. */
export async function describeObject(
  manager: Manager,
  ref: Ref,
  most: number,
  traceIt: () => Promise<Trace | undefined>,
): Promise<Described | undefined> {
  for (let tries = 0; tries < TRIES; tries++) {
    const before = await readRecords(manager, ref);
    const trace = await traceIt();
    if (trace === undefined) return undefined;
    const everyPath = [...flatten(trace.object)];
    const nodes = gravestBy(everyPath, keyOf);
    const details = before?.source && await unlessInOutage(manager, detailsOf(manager, ref, before, nodes, most));
    // Retry if the source changed meanwhile. A trace of the old value must not appear under the new rotation's number.
    if (before && !isSameValue(before, await readRecords(manager, ref) ?? before)) continue;

    // A kind that keywake may not read matters here only if it is a workload or holds data.
    const doubts = doubtsOf(manager, ref, everyPath, before)
      .filter((item) => item.advisory !== "unmanaged" || isWorkload(item) || holdsData(item)).map((item) => ({
        ...item,
        dependents: [],
      }));
    const object = { ...trace.object, dependents: [...doubts, ...trace.object.dependents] };
    const all = gravestBy([...nodes, ...doubts], keyOf);
    const managed = all.filter(({ advisory }) => advisory === undefined);
    const count = (wanted: TraceNode["advisory"]) => all.filter(({ advisory }) => advisory === wanted).length;
    return {
      ...trace,
      ...details,
      state: worst(managed),
      counts: countOf(managed),
      object: fold(withoutPods(object), most),
      advisories: { unmanaged: count("unmanaged"), unhealthy: count("unhealthy"), unproven: count("unproven") },
      pods: podsOf([...flatten(object)], most),
      stale: trace.stale ?? stalenessOf(manager),
      now: new Date(manager.clock.now()).toISOString(),
    };
  }
  throw new Stale();
}

/** What a wait finds beyond the trace: kinds that cannot be read, and old pods of workloads that have left the chain. */
function doubtsOf(manager: Manager, root: Ref, traced: TraceNode[], recorded?: Recorded): Item[] {
  if (isWorkload(root)) return [];
  // A page asks every second, and must not start a list of all pods each time.
  if (!manager.informers.named(POD.kind)?.held) {
    const hadConsumers = recorded?.rotations.some(({ consumers }) => consumers.total > 0);
    return [...unreadKinds(manager), ...hadConsumers ? [PODS_UNWATCHED] : []];
  }
  const pods = new PodCensus(manager.informers, manager.settings);
  try {
    return doubtsAbout(manager, pods, { root, traced, items: traced, refused: [] });
  } finally {
    pods.close();
  }
}

/** The sources whose present value has not landed. */
export async function openRotations(manager: Manager, namespace?: string): Promise<Rotations> {
  const rotations: Rotations["rotations"] = [];
  for (const object of keepsRecords(manager) ? recordsOf(manager).unlanded() : []) {
    const recorded = object.namespace === (namespace ?? object.namespace) && await readRecords(manager, object);
    const [rotation] = recorded && recorded.source ? historyOf(object, recorded, manager.clock.now()).rotations : [];
    if (rotation && rotation.outcome !== "Landed") rotations.push({ object, rotation });
  }
  rotations.sort((a, b) => compare(b.rotation.began, a.rotation.began) || compare(keyOf(a.object), keyOf(b.object)));
  return { rotations, stale: stalenessOf(manager) };
}

function keepsRecords({ settings }: Manager): boolean {
  return settings.controllers.includes("workload");
}

function unlessInOutage<T>(manager: Manager, read: Promise<T>): Promise<T | undefined> {
  return unlessOutOfReach(manager, read, stalenessOf(manager) !== undefined);
}

/** `undefined` for an object without records, whose content is then not fetched. */
async function readRecords(manager: Manager, ref: Ref): Promise<Recorded | undefined> {
  if (!keepsRecords(manager) || recordsOf(manager).objectsOf(keyOf(ref)).length === 0) return undefined;
  try {
    const recorded = await unlessInOutage(manager, recordedFor(manager, ref));
    return recorded?.rotations.length ? recorded : undefined;
  } catch (error) {
    // The source has become a copy, or the digest key is invalid. The trace reports either.
    if (!(error instanceof UserError)) throw error;
  }
}

function isSameValue(a: Recorded, b: Recorded): boolean {
  return a.source?.object === b.source?.object ||
    (a.rotation !== undefined && a.rotation.digest === b.rotation?.digest);
}

async function detailsOf(
  manager: Manager,
  ref: Ref,
  recorded: Recorded,
  nodes: TraceNode[],
  most: number,
): Promise<{ source: SourceDetails; situation?: Situation }> {
  const chain = recorded.source ? [recorded.source] : [];
  const [policy] = policiesOn(chain, manager.settings.defaultRolloutBatch);
  const stage = await stageAt(manager, ref);
  const source = {
    rotations: historyOf(ref, recorded, manager.clock.now()).rotations,
    batch: policy?.batch,
    soakSeconds: policy?.soaks ? policy.soak / 1000 : undefined,
    held: policy?.hold || undefined,
    stages: stagesOf(manager, nodes, policy?.batch !== undefined, most),
    copies: await holdersOf(manager, ref, recorded, stage, nodes.slice(1), most),
    staged: stage &&
      { phase: stage.phase, rollsBack: readStaging(stage.source.object).values["on-failure"] === "rollback" },
  };
  // An object below a staged source cannot be steered; only that source can.
  const steered = stagingOf(manager)?.above(ref) ? undefined : recorded.source;
  return { source, situation: steered && situationOf(ref, steered, recorded.rotation, stage) };
}

/** Removes the pods from the tree. They are listed separately, so that similar workloads can be folded. */
function withoutPods({ pods: _, ...node }: TraceNode): TraceNode {
  return { ...node, dependents: node.dependents.map(withoutPods) };
}

/** The first of `nodes` is the root. */
function podsOf(nodes: TraceNode[], most: number): Description["pods"] {
  const pods = [...Map.groupBy(nodes.filter(({ pods }) => pods), keyOf).values()].flatMap((same) => {
    const { kind, namespace, name } = same[0] as TraceNode;
    return mergedPods(same)?.map((pod) => ({ ...pod, workload: { kind, namespace, name } })) ?? [];
  }).sort((a, b) => compare(a.since, b.since));
  // A pod is compared with the copy that it reads. While that copy is behind its source, the comparison proves nothing.
  const unlisted = nodes.flatMap((node, at) =>
    node.dependents.filter((each) =>
      isWorkload(each) && !each.pods &&
      ((at > 0 && node.state !== "Current") || (each.state !== "Current" && !JUDGED.includes(each.reason ?? "")))
    )
  );
  return { count: pods.length, members: pods.slice(0, most), unlisted: new Set(unlisted.map(keyOf)).size };
}
