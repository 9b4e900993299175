import { DATA_KINDS } from "../../api/kinds/core.ts";
import { POD, type Pod } from "../../api/kinds/pods.ts";
import { keyOf, type Ref, refTo } from "../../api/ref.ts";
import { idOf, refIn } from "../../model/workload/consumer.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { NodeUse, Use } from "./stale_nodes.ts";

/** In milliseconds: how long a kubelet may take to let go of a pod whose containers have ended. */
const CLEAN_UP = 10_000;

/**
 * Which nodes have pods that refer to a Secret or ConfigMap, and since when without a break. A break is over before a
 * reconcile can see it, so it is noted from watch events, and only for objects that a kubelet may have stopped watching.
 */
export class NodeUses {
  readonly #pods: Informer<Pod>;
  /** By object, then node. */
  readonly #uses = new Map<string, Map<string, Use>>();
  /** By UID: pods that have ended or were deleted by force, and until when their kubelets may still hold them. */
  readonly #lingering = new Map<string, { pod: Pod; until: number }>();

  constructor(private readonly context: Context, private readonly isRecorded: (ref: Ref) => boolean) {
    this.#pods = context.informers.of(POD);
    this.#pods.store.subscribe((before, after) => this.#sawPod(before, after));
    for (const kind of DATA_KINDS) {
      context.informers.of(kind).store.subscribe((before, after) => {
        if (before === undefined || before.metadata.uid === after?.metadata.uid) return;
        const ref = refTo(kind.kind, before);
        const content = context.contents.known(before);
        for (const { node, outlived } of this.of(ref, true) ?? []) {
          // A kubelet keeps the first immutable version that it reads.
          this.#note(ref, node, { outlived: outlived?.content?.immutable ? outlived : { content } });
        }
      });
    }
  }

  /** Absent if keywake may not read pods. `remembered`: with what this process alone has seen. */
  of(ref: Ref, remembered: boolean): NodeUse[] | undefined {
    if (!this.#pods.inScope(ref.namespace)) return undefined;
    const uses = remembered ? this.#uses.get(keyOf(ref)) : undefined;
    return [...Map.groupBy(this.#usersOf(ref, remembered), ({ node }) => node)]
      .map(([node, pods]) => ({ node, pods, ...uses?.get(node) }));
  }

  knows(ref: Ref): boolean {
    return this.#uses.size > 0 && this.#uses.has(keyOf(ref));
  }

  #usersOf(ref: Ref, withLingering: boolean): Pod[] {
    const [id, now] = [idOf(ref), this.context.clock.monotonic()];
    const lingering = withLingering ? [...this.#lingering.values()].filter(({ until }) => until > now) : [];
    return [
      ...this.#pods.store.within(ref.namespace).filter((pod) => id in pod.reads && isActive(pod)),
      ...lingering.map(({ pod }) => pod).filter((pod) => pod.metadata.namespace === ref.namespace && id in pod.reads),
    ];
  }

  #sawPod(before: Pod | undefined, after: Pod | undefined): void {
    const now = this.context.clock.monotonic();
    const isSame = before?.metadata.uid === after?.metadata.uid;
    if (isSame && isActive(before) === isActive(after)) return;
    for (const { pod, until } of this.#lingering.values()) if (until <= now) this.#release(pod);
    // A kubelet deletes an ended pod only once it has let go of it. One that is deleted by force still has to be stopped.
    if (before?.ended && !isSame) this.#release(before);
    else if (before && isActive(before) && this.#trackedBy(before).length > 0) {
      const until = now + CLEAN_UP + (isSame ? 0 : before.gracePeriod * 1000);
      this.#lingering.set(before.metadata.uid, { pod: before, until });
    }
    if (after === undefined || !isActive(after) || !this.#pods.streaming) return;
    for (const ref of this.#trackedBy(after)) {
      if (this.#usersOf(ref, true).some((other) => other !== after && other.node === after.node)) continue;
      const uid = this.context.informers.find(ref)?.metadata.uid;
      this.#note(ref, after.node, { began: { at: after.createdAt, uid }, outlived: undefined });
    }
  }

  #release(pod: Pod): void {
    this.#lingering.delete(pod.metadata.uid);
    for (const ref of this.#trackedBy(pod)) {
      const uses = this.#uses.get(keyOf(ref));
      if (!this.#usersOf(ref, true).some(({ node }) => node === pod.node)) uses?.delete(pod.node);
      if (uses?.size === 0) this.#uses.delete(keyOf(ref));
    }
  }

  #note(ref: Ref, node: string, use: Use): void {
    const uses = this.#uses.get(keyOf(ref)) ?? new Map<string, Use>();
    this.#uses.set(keyOf(ref), uses.set(node, { ...uses.get(node), ...use }));
  }

  #trackedBy({ reads, metadata }: Pod): Ref[] {
    return Object.keys(reads).map((id) => refIn(metadata.namespace, id))
      .filter((ref) => this.knows(ref) || this.isRecorded(ref));
  }
}

function isActive(pod: Pod | undefined): boolean {
  return pod !== undefined && pod.node !== "" && !pod.ended;
}
