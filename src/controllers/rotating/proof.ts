// Finds out whether any pod may still hold another value than the target's. A strict wait covers the workloads in the
// chain; a revocation would also break bare Pods, Jobs, and pods whose copy has left the chain.
import { JOB_NAME } from "../../api/kinds/jobs.ts";
import { mayHoldValues, POD, type Pod } from "../../api/kinds/pods.ts";
import { describe, keyOf, type Ref, refOf, refTo, sameRef } from "../../api/ref.ts";
import { findBelow, isStranger, lacksNewValue } from "../../model/following.ts";
import { lineageOf } from "../../model/lineage.ts";
import { idOf, refIn } from "../../model/workload/consumer.ts";
import { ownerIds } from "../../model/workload/owners.ts";
import type { Caches, Context, Prober } from "../../runtime/reconciler.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { LandingCheck, Obstacle } from "./observed.ts";

/** In seconds. By default a kubelet refreshes the files of a volume every 60 to 90. */
const KUBELET_SYNC = 120;

export interface Question {
  target: Ref;
  /** The target's keys that this rotation changes. */
  keys: string[];
  /** The objects that pods have read since the rotation began. */
  consumed: string[];
  /** Whether a "landed" has to be confirmed by fresh lists from the API server. */
  wantsProof: boolean;
}

function treeOf(caches: Caches, target: Ref): Ref[] {
  return lineageOf(caches).withDerived(target).filter((ref) => !isStranger(caches, ref, target));
}

function podsReading({ informers }: Caches, input: Ref): Pod[] {
  const id = idOf(input);
  // Pull Secrets do not count: only the kubelet reads them, and afresh for each pull.
  return informers.of(POD).store.within(input.namespace)
    .filter((pod) => !pod.ended && id in pod.reads && pod.reads[id]?.keys?.length !== 0);
}

/** The target and the objects below it that some pod reads, as `keyOf` gives them. */
export function consumedObjectsOf(caches: Caches, target: Ref): string[] {
  return treeOf(caches, target).filter((input) => podsReading(caches, input).length > 0).map(keyOf);
}

/** Why a pod that reads `input` may lack the present value. `isJudged`: the wait has checked the pod's workload. */
function doubtAbout(
  context: Context,
  { target, keys }: Question,
  input: Ref,
  pod: Pod,
  isJudged: boolean,
): Condition | undefined {
  const [link, ...above] = lineageOf(context).chain(input);
  const writtenAt = link?.object.writtenAt ?? Infinity;
  // A template may have been edited since the pod started, so any of its keys may have held the value.
  const read = sameRef((above.at(-1) ?? link)?.ref, target) ? pod.reads[idOf(input)]?.keys : undefined;
  if (!mayHoldValues(pod) || pod.createdAt > writtenAt || read?.every((key) => !keys.includes(key))) return undefined;
  if (!isJudged) return remaining(pod, input, "and keywake does not restart it");
  // After a rollback, a pod that never restarted may have had the rejected value put into its file.
  const isOnItsWay = pod.mounted.includes(idOf(input)) && context.clock.now() / 1000 < writtenAt + KUBELET_SYNC;
  return isOnItsWay && pod.createdAt < writtenAt
    ? pending("FileMayLag", `Its kubelet gets two minutes to refresh its files of ${describe(input)}`)
    : undefined;
}

function remaining(pod: Pod, input: Ref, why: string): Condition {
  const mayEnd = pod.leaving || JOB_NAME in pod.metadata.labels;
  const message = `It may run on an earlier value of ${
    describe(input)
  }, ${why}; let it end, or delete it without --force`;
  return (mayEnd ? pending : blocked)("PodRemains", message);
}

/** Finds a pod that the wait does not cover. `judged` has the workloads whose pods the wait has checked. */
function unlistedPod(context: Context, question: Question, judged: Set<string>): Obstacle | undefined {
  const { find } = lineageOf(context);
  const tree = new Set(treeOf(context, question.target).map(keyOf));
  const publishedAt = find(question.target)?.writtenAt ?? Infinity;
  const found: Obstacle[] = [];
  for (const key of new Set([...tree, ...question.consumed])) {
    const input = refOf(key);
    if (!context.informers.of(POD).inScope(input.namespace)) {
      const message =
        `keywake cannot read the pods beside it; grant it get, list and watch on pods in ${input.namespace}`;
      return { object: input, ...blocked("Unproven", message), holdsOther: true };
    }
    const { writtenAt = Infinity } = find(input) ?? {};
    for (const pod of podsReading(context, input)) {
      const isJudged = ownerIds(pod, context.settings).some((id) => judged.has(keyOf(refIn(input.namespace, id))));
      const doubt = tree.has(key)
        ? doubtAbout(context, question, input, pod, isJudged)
        : (writtenAt < publishedAt || pod.createdAt <= writtenAt) &&
          remaining(pod, input, "which no longer follows the source");
      if (doubt) found.push({ object: refTo(POD.kind, pod), ...doubt, holdsOther: true, isUnlisted: true });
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
  // A wait lists only the namespaces of its chain, so the pods beside what has left it need a list of their own.
  if (afresh) {
    const tree = new Set(treeOf(context, object).map(keyOf));
    if (question.consumed.some((key) => !tree.has(key))) await context.informers.of(POD).relist();
  }
  // A trace omits copies and targets whose controller is off, so check those separately.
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
      const output: LandingCheck = obstacle
        ? { took, hasLanded: false, obstacle }
        : { took, hasLanded: true, isProven: question.wantsProof };
      return { output, failed: false };
    },
  };
}
