import { WRONG_VALUES, wrongnessOf } from "./pod.ts";
import { countReady, Workload } from "./workload.ts";

/**
 * The StatefulSet controller, with `OrderedReady`: it deletes one pod at a time from the highest ordinal, and creates the
 * replacement under the same name once that is gone. It does nothing while a pod is not ready.
 */
export class StatefulSet extends Workload {
  /** The hash of the last revision that all pods had. */
  #current;

  scale(latest, { metadata: { name, uid }, spec: { replicas } }) {
    this.#current ??= latest.hash;
    this.#deleteStuckPods(latest);
    const names = Array.from({ length: replicas }, (_, ordinal) => `${name}-${ordinal}`);
    const pods = names.map((each) => this.pods.find(({ ref }) => ref.metadata.name === each));
    for (const [ordinal, pod] of pods.entries()) {
      if (pod === undefined) {
        const labels = { "controller-revision-hash": this.#revisionName(latest.hash) };
        return this.addPod(latest, { name: names[ordinal], owner: { kind: "StatefulSet", name, uid }, labels });
      }
      if (pod.terminating || !pod.ready) return;
    }
    const outdated = pods.findLast(({ hash }) => hash !== latest.hash);
    if (outdated) outdated.terminating = true;
    else this.#current = latest.hash;
  }

  /** Unlike a Deployment's, the totals include terminating pods. */
  counts(latest) {
    const countAt = (revision) => this.livePods.filter(({ hash }) => hash === revision).length;
    return {
      replicas: this.pods.length,
      readyReplicas: countReady(this.pods),
      availableReplicas: countReady(this.pods),
      updatedReplicas: countAt(latest.hash),
      currentReplicas: countAt(this.#current),
      updateRevision: this.#revisionName(latest.hash),
      currentRevision: this.#revisionName(this.#current),
    };
  }

  /** The owner's work, as keywake's `StuckPod` asks: a pod that hangs on an older template is never replaced. */
  #deleteStuckPods(latest) {
    for (const pod of this.livePods) {
      const hangs = pod.container && wrongnessOf(pod.container.value) === WRONG_VALUES.hangs;
      if (hangs && pod.hash !== latest.hash) pod.terminating = true;
    }
  }

  #revisionName(hash) {
    return `${this.ref.metadata.name}-${hash}`;
  }
}
