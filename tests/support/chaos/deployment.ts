import { countReady, Workload } from "./workload.ts";

/** The Deployment controller: a rolling update with one surge pod and none unavailable. */
export class Deployment extends Workload {
  /** By hash: `{ revision, uid, size }`. */
  #replicaSets = new Map();
  #podCount = 0;

  /** Sizes the ReplicaSets, and gives each its pods. */
  scale(revision, { metadata: { name }, spec: { replicas } }) {
    if (!this.#replicaSets.has(revision.hash)) {
      this.#replicaSets.set(revision.hash, { revision, uid: crypto.randomUUID(), size: 0 });
    }
    const sets = [...this.#replicaSets.values()];
    const latest = this.#replicaSets.get(revision.hash);
    const total = () => sets.reduce((sum, { size }) => sum + size, 0);
    const podsOf = (set) => this.livePods.filter(({ hash }) => hash === set.revision.hash);
    const old = sets.filter((set) => set !== latest).flatMap(podsOf).sort((a, b) => a.ready - b.ready);
    const spare = total() - replicas - (latest.size - countReady(podsOf(latest)));
    for (const pod of old.slice(0, Math.max(0, spare))) {
      pod.terminating = true;
      this.#replicaSets.get(pod.hash).size--;
    }
    latest.size = Math.min(replicas, latest.size + replicas + 1 - total());
    for (const set of sets) {
      const { hash } = set.revision;
      while (podsOf(set).length < set.size) {
        this.addPod(set.revision, {
          name: `${name}-${hash}-${this.#podCount++}`,
          owner: { kind: "ReplicaSet", name: `${name}-${hash}`, uid: set.uid },
          labels: { "pod-template-hash": hash },
        });
      }
    }
  }

  counts(latest) {
    const live = this.livePods;
    return {
      replicas: live.length,
      updatedReplicas: live.filter(({ hash }) => hash === latest.hash).length,
      readyReplicas: countReady(live),
      availableReplicas: countReady(live),
    };
  }
}
