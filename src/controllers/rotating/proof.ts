// Finds out whether any pod may still hold another value than the target's. A strict wait covers the workloads in the
// chain; a revocation would also break bare Pods, Jobs, and pods whose copy has left the chain.
import { mayHoldValues, POD, type Pod } from "../../api/kinds/pods.ts";
import { describe, keyOf, type Ref, refOf, refTo, sameRef } from "../../api/ref.ts";
import { findBelow, isStranger, lacksNewValue } from "../../model/following.ts";
import { lineageOf } from "../../model/lineage.ts";
import { idOf, refIn } from "../../model/workload/consumer.ts";
import type { Caches, Context, Prober } from "../../runtime/reconciler.ts";
import { blocked, pending } from "../../runtime/result.ts";
import type { Obstacle, Verdict } from "./observed.ts";

/** Kubernetes gives the pods of a Job this label. */
const JOB_NAME = "job-name";

export interface Question {
  target: Ref;
  /** The target's keys that this rotation changes. */
  keys: string[];
  /** The objects that pods have read since the rotation began. */
  places: string[];
  /** A "landed" must rest on lists from the API server. */
  wantsProof: boolean;
}

function treeOf(caches: Caches, target: Ref): Ref[] {
  return lineageOf(caches).withDerived(target).filter((ref) => !isStranger(caches, ref, target));
}

function podsReading({ informers }: Caches, place: Ref): Pod[] {
  const id = idOf(place);
  // The kubelet alone reads a pull Secret, and afresh for each pull.
  return informers.of(POD).store.within(place.namespace)
    .filter((pod) => !pod.ended && id in pod.reads && pod.reads[id]?.keys?.length !== 0);
}

/** The target and the objects below it that some pod reads, as `keyOf` gives them. */
export function placesOf(caches: Caches, target: Ref): string[] {
  return treeOf(caches, target).filter((place) => podsReading(caches, place).length > 0).map(keyOf);
}

/** `judged` has the workloads that answer for their own pods. */
function unlistedPod(context: Context, { target, keys, places }: Question, judged: Set<string>): Obstacle | undefined {
  const lineage = lineageOf(context);
  const tree = new Set(treeOf(context, target).map(keyOf));
  const publishedAt = lineage.find(target)?.writtenAt ?? Infinity;
  const found: Obstacle[] = [];
  for (const key of new Set([...tree, ...places])) {
    const place = refOf(key);
    if (!context.informers.of(POD).inScope(place.namespace)) {
      const message =
        `keywake cannot read the pods beside it; grant it get, list and watch on pods in ${place.namespace}`;
      return { object: place, ...blocked("Unproven", message), holdsOther: true };
    }
    const { writtenAt = Infinity } = lineage.find(place) ?? {};
    const isLinked = tree.has(key);
    const mayHoldOther = (pod: Pod) => {
      if (!isLinked) return writtenAt < publishedAt || pod.createdAt <= writtenAt;
      if (pod.createdAt > writtenAt || judged.has(keyOf(refIn(place.namespace, pod.owner ?? "")))) return false;
      // A template may have been edited since the pod started, so any of its keys may have held the value.
      const read = sameRef(lineage.chain(place).at(-1)?.ref, target) ? pod.reads[idOf(place)]?.keys : undefined;
      return read?.some((each) => keys.includes(each)) ?? true;
    };
    for (
      const pod of podsReading(context, place).filter((each) => mayHoldValues(each) || !isLinked).filter(mayHoldOther)
    ) {
      const mayEnd = pod.leaving || JOB_NAME in pod.metadata.labels;
      const why = isLinked ? "and keywake does not restart it" : "which no longer follows the source";
      const message = `It may run on an earlier value of ${describe(place)}, ${why}; let it end, or delete it`;
      const condition = (mayEnd ? pending : blocked)("PodRemains", message);
      found.push({ object: refTo(POD.kind, pod), ...condition, holdsOther: true, isUnlisted: true });
    }
  }
  return found.find(({ state }) => state === "Blocked") ?? found[0];
}

async function obstacleTo(
  context: Context,
  question: Question,
  afresh: boolean,
  signal: AbortSignal,
): Promise<Obstacle | undefined> {
  const { target: object } = question;
  if (!context.settings.controllers.includes("workload")) {
    const message = "Without the workload controller keywake cannot tell what pods hold; add that to --controllers";
    return { object, ...blocked("Unproven", message), holdsOther: true };
  }
  const { obstacle, judged } = await context.landing(object, afresh, signal);
  if (obstacle) return obstacle;
  // No trace shows a link whose controller is off.
  const behind = await findBelow(context, object, lacksNewValue);
  const message = "It does not have the value; check that the mirror and template controllers are on";
  return behind
    ? { object: behind, ...blocked("CopyBehind", message), holdsOther: true }
    : unlistedPod(context, question, judged);
}

export function landingProber(context: Context): Prober<Question> {
  return {
    longestRetry: 0,
    async call(question, signal) {
      const began = context.clock.monotonic();
      // Lists are costly, so they are made only once the caches show nothing in the way.
      const obstacle = await obstacleTo(context, question, false, signal) ??
        (question.wantsProof ? await obstacleTo(context, question, true, signal) : undefined);
      const took = context.clock.monotonic() - began;
      const output: Verdict = obstacle
        ? { took, hasLanded: false, obstacle }
        : { took, hasLanded: true, isProven: question.wantsProof };
      return { output, failed: false };
    },
  };
}
