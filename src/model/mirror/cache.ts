import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata, StringMap } from "../../api/object.ts";
import { keyOf, namespacedName, type Ref, refTo } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { keyFor } from "../../runtime/keys.ts";
import { readNamespace } from "../permission.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { Certificates } from "./certificates.ts";
import { NO_POLICY, parsePolicy, type Policy } from "./policy.ts";
import type { Known, World } from "./view.ts";

/** The index values that a Secret or ConfigMap is filed under. */
const FILED = {
  pusher: "pusher",
  pushing: (name: string) => `pushing ${name}`,
  copyOf: (source: string) => `copy of ${source}`,
  pulling: (source: string) => `pulling ${source}`,
  filledIn: (namespace: string) => `filled in ${namespace}`,
};

/** The world as the caches have it, and which places each object bears on. */
export class CachedWorld implements World {
  readonly namespaces: Informer;
  readonly certificates: Certificates;
  readonly #data = new Map<string, { informer: Informer; filed: Index<KubeObject> }>();
  /** By annotations, which an object keeps through a change of its data. */
  readonly #policies = new WeakMap<StringMap, Policy>();
  /** A restart forgets these, which only makes copies stay longer. */
  readonly #goneSince = new Map<string, number>();
  /** The UIDs of deleted sources that had `on-delete: keep`, which their copies may not have recorded yet. */
  readonly #keepers = new Map<string, string>();

  constructor(readonly settings: Settings, informers: Informers) {
    this.namespaces = informers.of(NAMESPACE);
    this.certificates = new Certificates({ settings, informers });
    for (const kind of DATA_KINDS) {
      const informer = informers.of(kind);
      this.#data.set(kind.kind, { informer, filed: informer.store.index((object) => this.#indexValues(object)) });
      informer.store.subscribe((before, after) => this.#reviewGone(kind.kind, before, after));
    }
  }

  find(ref: Ref): Known | undefined {
    const object = this.#data.get(ref.kind)?.informer.get(ref.namespace, ref.name);
    return object && this.#known(ref.kind, object);
  }

  inScope({ kind, namespace }: Ref): boolean {
    const informer = kind === NAMESPACE.kind ? this.namespaces : this.#data.get(kind)?.informer;
    return informer?.inScope(namespace) === true;
  }

  namespace(name: string): Metadata | undefined {
    return this.namespaces.inScope(name) ? this.namespaces.get("", name)?.metadata : undefined;
  }

  pushers(kind: string): Known[] {
    return this.#filed(kind, FILED.pusher).filter(({ ref }) => this.inScope(ref));
  }

  pushersOf({ kind, name }: Ref): Known[] {
    return this.#filed(kind, FILED.pushing(name)).filter(({ ref }) => this.inScope(ref));
  }

  certificateFor(source: Ref, annotated: boolean): string | undefined {
    return this.certificates.issuing(source, annotated);
  }

  certificatesInDoubt(source: Ref): boolean {
    return this.certificates.inDoubt(source);
  }

  keysOfCopies(source: Ref): string[] {
    return this.#filed(source.kind, FILED.copyOf(namespacedName(source))).map(({ ref }) => keyOf(ref));
  }

  askedToKeep(source: Ref, uid: string | undefined): boolean {
    return uid !== undefined && this.#keepers.get(keyOf(source)) === uid;
  }

  goneFor(source: Ref): number {
    const since = this.#goneSince.get(keyOf(source)) ?? performance.now();
    this.#goneSince.set(keyOf(source), since);
    return performance.now() - since;
  }

  /** The places whose result depends on a Secret or ConfigMap: its own, and those that it fills or wants to. */
  keysForData(kind: string, object: KubeObject): Set<string> {
    const known = this.#known(kind, object);
    const { ref, policy } = known;
    const keys = new Set(this.keysOfCopies(ref));
    if (policy !== NO_POLICY || this.pushersOf(ref).length > 0) keys.add(keyOf(ref));
    if (policy.pushes.length > 0) {
      for (const { metadata } of this.namespaces.store.all()) addTarget(keys, known, metadata);
    }
    // Down the whole chain of pulls, since this object may have closed or opened a cycle.
    const pulled = new Set([namespacedName(ref)]);
    for (const place of pulled) {
      for (const puller of this.#filed(kind, FILED.pulling(place))) {
        keys.add(keyOf(puller.ref));
        pulled.add(namespacedName(puller.ref));
      }
    }
    return keys;
  }

  keysForNamespace(namespace: KubeObject): Set<string> {
    const { metadata } = namespace;
    const keys = new Set<string>();
    if (readNamespace(metadata).problems.length > 0) keys.add(keyFor(NAMESPACE, namespace));
    for (const kind of this.#data.keys()) {
      for (const { ref } of this.#filed(kind, FILED.filledIn(metadata.name))) keys.add(keyOf(ref));
      for (const source of this.#filed(kind, FILED.pusher)) {
        addTarget(keys, source, metadata);
        // Its own conditions may change: it waits for this name, or one of its patterns runs out of time on it.
        const named = source.policy.pushes.some(({ listed }) => listed.includes(metadata.name));
        if (named || source.policy.issues().length > 0) keys.add(keyOf(source.ref));
      }
    }
    return keys;
  }

  #known(kind: string, object: KubeObject): Known {
    return { ref: refTo(kind, object), object, policy: this.#policyOf(object) };
  }

  #filed(kind: string, value: string): Known[] {
    return this.#data.get(kind)?.filed(value).map((object) => this.#known(kind, object)) ?? [];
  }

  #policyOf({ metadata }: KubeObject): Policy {
    const policy = this.#policies.get(metadata.annotations) ?? parsePolicy(metadata, this.settings.compat);
    if (policy !== NO_POLICY) this.#policies.set(metadata.annotations, policy);
    return policy;
  }

  #indexValues(object: KubeObject): string[] {
    const { pushes, shape, pull, origin } = this.#policyOf(object);
    const values = pushes.length > 0 ? [FILED.pusher, FILED.pushing(shape.name ?? object.metadata.name)] : [];
    if (pull) values.push(FILED.pulling(namespacedName(pull.source)));
    if (origin) values.push(FILED.copyOf(namespacedName(origin.source)));
    if (pull || origin) values.push(FILED.filledIn(object.metadata.namespace));
    return values;
  }

  /** A source stops counting as gone when it mirrors again, or when its last copy has left. */
  #reviewGone(kind: string, before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (before && before.metadata.uid !== after?.metadata.uid && this.#policyOf(before).shape.onDelete === "keep") {
      const ref = refTo(kind, before);
      if (this.keysOfCopies(ref).length > 0) this.#keepers.set(keyOf(ref), before.metadata.uid);
    }
    if (this.#goneSince.size + this.#keepers.size === 0) return;
    if (after && this.#policyOf(after).pushes.length > 0) this.#forgetGone(refTo(kind, after));
    const source = before && this.#policyOf(before).origin?.source;
    if (source && this.#data.get(kind)?.filed(FILED.copyOf(namespacedName(source))).length === 0) {
      this.#forgetGone({ kind, ...source });
    }
  }

  #forgetGone(source: Ref): void {
    this.#goneSince.delete(keyOf(source));
    this.#keepers.delete(keyOf(source));
  }
}

function addTarget(keys: Set<string>, { ref, policy }: Known, namespace: Metadata): void {
  if (!policy.pushes.some(({ reaches }) => reaches(namespace))) return;
  keys.add(keyOf({ kind: ref.kind, namespace: namespace.name, name: policy.shape.name ?? ref.name }));
}

const shared = new WeakMap<Informers, CachedWorld>();

export function mirrorCacheOf({ settings, informers }: Caches): CachedWorld {
  const cache = shared.get(informers) ?? new CachedWorld(settings, informers);
  shared.set(informers, cache);
  return cache;
}
