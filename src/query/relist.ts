import type { Kind } from "../api/kind.ts";
import { NAMESPACE } from "../api/kinds/core.ts";
import { isNewer } from "../api/object.ts";
import { hasCode } from "../kube/errors.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import type { Manager } from "../runtime/manager.ts";
import type { AnyWatcher } from "./blind_spots.ts";
import type { Extent } from "./extent.ts";
import { isMirrorable } from "./items.ts";

/** A request costs about as much as this many more objects in a list. A kind with few objects is listed whole. */
const OBJECTS_PER_REQUEST = 25;
/** In milliseconds: how long a watch may take to deliver a version that a read or a write has already shown. */
const WATCH_PATIENCE = 1000;
const POLL = 5;

/** The lists that prove the caches fresh for one chain. A watch can lag without showing it, and a list cannot. */
export class Relist {
  /** The caches' epoch when the lists began. */
  readonly epoch: number;
  /** The watchers whose list was forbidden. */
  readonly refused: AnyWatcher[] = [];
  /** The watchers that listed only these namespaces. */
  readonly #partial = new Map<AnyWatcher, ReadonlySet<string>>();

  private constructor(private readonly manager: Manager) {
    this.epoch = manager.informers.epoch;
  }

  static async of(manager: Manager, extent: Extent): Promise<Relist> {
    const { informers } = manager;
    const relist = new Relist(manager);
    const listed = informers.relist((watcher, informer) =>
      relist.#list(watcher, informer, extent).catch((error) => {
        if (!hasCode(error, 403)) throw error;
        relist.refused.push(watcher);
      })
    );
    await Promise.all([listed, informers.rediscover()]);
    return relist;
  }

  /** Whether the lists vouch for the chain, which they may have shown to be larger. A cache that started later had none. */
  covers(extent: Extent): boolean {
    return this.epoch === this.manager.informers.epoch &&
      [...this.#partial].every(([watcher, listed]) =>
        namespacesFor(watcher.source.kind, extent)?.isSubsetOf(listed) && hasDelivered(watcher, extent)
      );
  }

  async #list(watcher: AnyWatcher, { kind, store }: Informer, extent: Extent): Promise<void> {
    const namespaces = watcher.source.namespace === undefined ? namespacesFor(kind, extent) : undefined;
    if (!namespaces || store.size <= OBJECTS_PER_REQUEST * namespaces.size) return await watcher.relist();
    await watcher.relistIn(namespaces);
    const { clock } = this.manager;
    for (const end = clock.monotonic() + WATCH_PATIENCE; !hasDelivered(watcher, extent); await clock.sleep(POLL)) {
      if (clock.monotonic() > end) return await watcher.relist();
    }
    this.#partial.set(watcher, namespaces);
  }
}

/** The namespaces in which objects of this kind could belong to the chain; `undefined` for all. */
function namespacesFor(kind: Kind, extent: Extent): Set<string> | undefined {
  const { inhabited, reachable, isOpen, isClusterWide, absentKinds } = extent;
  if (isClusterWide || absentKinds.has(kind.kind)) return undefined;
  if (kind === NAMESPACE) return isOpen ? undefined : reachable;
  if (!kind.namespaced) return undefined;
  return isMirrorable(kind) ? reachable : inhabited;
}

/**
 * Whether the watch itself has come as far as the chain's objects. A namespace that a source no longer reaches is not
 * listed, but a copy there with an earlier value is older than the source's version, so the watch has then shown it.
 */
function hasDelivered({ version = "", source }: AnyWatcher, { data }: Extent): boolean {
  return data.entries().every(([{ metadata }, kind]) =>
    kind !== source.kind.kind || !isNewer(metadata.resourceVersion, version)
  );
}
