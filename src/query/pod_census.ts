import { isDeclared } from "../api/kind.ts";
import { POD, type Pod } from "../api/kinds/pods.ts";
import { WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import { idOf } from "../model/workload/consumer.ts";
import { ownerIds } from "../model/workload/owners.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import type { Informers } from "../runtime/cache/informers.ts";

export function isWorkload({ kind }: Pick<Ref, "kind">): boolean {
  return isDeclared({ kind }) || WORKLOAD_KINDS.some((each) => each.kind === kind);
}

/** One wait's view of the Pod cache. Controllers stop that cache when no workload has opted in, so the wait holds it. */
export class PodCensus {
  #held?: Informer<Pod>;
  #closed = false;
  /** By namespace, then owner, as of the last `renew`. */
  readonly #owned = new Map<string, Map<string | undefined, Pod[]>>();

  constructor(private readonly informers: Informers, private readonly settings: Pick<Settings, "workloadKinds">) {}

  /** Starts a new look at the cache. */
  renew(): void {
    this.#owned.clear();
  }

  close(): void {
    this.#closed = true;
    this.#held?.release();
  }

  /** False while the cache fills, and where pods may not be read. */
  covers(namespace: string): boolean {
    return this.#informer.inScope(namespace);
  }

  within(namespace: string): Pod[] {
    return this.covers(namespace) ? this.#informer.store.within(namespace) : [];
  }

  of(workload: Ref): Pod[] {
    return this.#ownedBy(workload.namespace, idOf(workload));
  }

  /** The pods with these UIDs that belong to no workload. */
  orphansAmong(namespace: string, uids: Set<string>): Pod[] {
    return this.#ownedBy(namespace, undefined).filter(({ metadata }) => uids.has(metadata.uid));
  }

  /** A pod without an owner is under `undefined`. */
  byOwner(pods: Pod[]): Map<string | undefined, Pod[]> {
    const groups = new Map<string | undefined, Pod[]>();
    for (const pod of pods) {
      const [first, ...others] = ownerIds(pod, this.settings);
      for (const id of [first, ...others]) groups.set(id, groups.get(id) ?? []).get(id)?.push(pod);
    }
    return groups;
  }

  #ownedBy(namespace: string, id: string | undefined): Pod[] {
    const byOwner = this.#owned.get(namespace) ?? this.byOwner(this.within(namespace));
    this.#owned.set(namespace, byOwner);
    return byOwner.get(id) ?? [];
  }

  get #informer(): Informer<Pod> {
    const informer = this.informers.of(POD);
    if (this.#held === undefined && !this.#closed) (this.#held = informer).hold();
    return informer;
  }
}
