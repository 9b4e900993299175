import type { Kind } from "../../api/kind.ts";
import { accessKindsIn, isAccessKind, mirroredKindNamed } from "../../api/kinds/access.ts";
import { CERTIFICATE_NAME } from "../../api/kinds/certificate.ts";
import { DATA_KINDS, SECRET } from "../../api/kinds/core.ts";
import { isNamespaceName } from "../../api/names.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { keyOf, namespacedName, type Ref, refTo, sameRef } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { type Caches, perCaches, type View } from "../../runtime/reconciler.ts";
import { certificatesOf } from "../certificate.ts";
import { ancestry, isStripped, type Lineage, lineageOf, type Link } from "../lineage.ts";
import { MatchBudget, refusedPolicy } from "./match_budget.ts";
import { declaredSource, isCostly, type MirrorObject, NO_POLICY, parsePolicy, type Policy } from "./policy.ts";
import { type Absence, LONGEST_CHAIN, type NamedSource, type Pusher, type Source, type Target } from "./target.ts";

/** The cached objects of the mirrored kinds, indexed by the links that their annotations ask for. */
export class MirrorCache {
  readonly lineage: Lineage;
  readonly settings: Settings;
  readonly informers: Informers;
  readonly kinds: readonly Kind[];
  /** Certificates are watched only if their controller is enabled. */
  readonly certificates: ReturnType<typeof certificatesOf> | undefined;
  readonly #indexes = new Map<string, Index<KubeObject>>();
  readonly #budgets = new Map<string, MatchBudget>();
  /** Keyed by the annotations, which keep their identity when only the data changes. */
  readonly #policies = new WeakMap<StringMap, Policy>();
  /** The deleted or stripped sources that still have copies. Only a watch event shows their last version. */
  readonly #deleted = new Map<string, { uid: string; resourceVersion: string; keep: boolean }>();

  constructor(caches: Caches) {
    ({ settings: this.settings, informers: this.informers } = caches);
    this.kinds = [...DATA_KINDS, ...accessKindsIn(caches.settings.mirrorKinds)];
    this.lineage = lineageOf(caches);
    this.certificates = caches.settings.controllers.includes("certificate") ? certificatesOf(caches) : undefined;
    for (const kind of this.kinds) {
      const { store } = caches.informers.of(kind);
      this.#indexes.set(kind.kind, store.index((object) => this.#indexValues(kind.kind, object)));
      this.#budgets.set(kind.kind, new MatchBudget(store, (object) => this.#policyOf(kind.kind, object).steps));
      store.subscribe((before, after) => this.#trackDeleted(kind.kind, before, after));
    }
  }

  mirrors({ kind }: Pick<Ref, "kind">): boolean {
    return this.#indexes.has(kind);
  }

  inScope({ kind, namespace }: Ref): boolean {
    return this.informers.of(mirroredKindNamed(kind)).inScope(namespace);
  }

  read(kind: string, object: KubeObject): MirrorObject {
    return { ref: refTo(kind, object), object, policy: this.#admittedPolicy(kind, object) };
  }

  /**
   * The sources that an object's change may have pushed over their namespace's limit on patterns, or back under it.
   * Each has the policy that it asks for, since that names the targets in both cases.
   */
  displacedBy({ ref: { kind }, object }: Link): MirrorObject[] {
    return (this.#budgets.get(kind)?.displacedBy(object) ?? [])
      .map((each) => ({ ref: refTo(kind, each), object: each, policy: this.#policyOf(kind, each) }));
  }

  find(ref: Ref): MirrorObject | undefined {
    const informer = this.informers.of(mirroredKindNamed(ref.kind));
    const object = informer.inScope(ref.namespace) ? informer.get(ref.namespace, ref.name) : undefined;
    return object && { ref, object, policy: this.#admittedPolicy(ref.kind, object) };
  }

  source(ref: Ref): Source | undefined {
    const found = this.find(ref);
    return found && this.#source(found);
  }

  /** The namespaces that a source names outright as targets, and that keywake does not serve. */
  unservedTargets({ ref, policy: { pushes } }: MirrorObject): string[] {
    // A namespace that is over its memory limit is served, and its copy reports that limit.
    const informer = this.informers.of(mirroredKindNamed(ref.kind));
    return pushes.flatMap(({ listed }) => listed).filter((name) => isNamespaceName(name) && !informer.watches(name));
  }

  /** The sources that push copies of this name, or of any name. */
  pushers(kind: string, name = ""): MirrorObject[] {
    return this.#lookUp(kind, `pushes ${name}`).map((object) => this.read(kind, object));
  }

  /** Whether `target` may take long for this name, since a source with costly patterns pushes it. */
  isCostlyTarget({ kind, name }: Ref): boolean {
    return this.#lookUp(kind, `costly ${name}`).length > 0;
  }

  /** The objects that are copies of a source, or that pull from it. */
  dependents(role: "copy" | "pull", source: Ref): Ref[] {
    return this.#lookUp(source.kind, `${role} ${namespacedName(source)}`).map((object) => refTo(source.kind, object));
  }

  /** Without a `view`, no delete grace has begun. */
  target(ref: Ref, view?: View, existing = this.find(ref)): Target {
    const namespace = this.lineage.namespace(ref.namespace);
    const pushers: Pusher[] = [];
    for (const each of this.pushers(ref.kind, ref.name)) {
      const [push, ...more] = each.policy.pushes.filter(({ reaches }) => namespace && reaches(namespace));
      if (push && !sameRef(each.ref, ref) && this.inScope(each.ref)) {
        pushers.push({ source: this.#source(each), pushes: [push, ...more] });
      }
    }
    const named = existing && this.#namedBy(existing, pushers, view);
    return { ref, settings: this.settings, namespace, existing, pushers, named };
  }

  #namedBy(existing: MirrorObject, pushers: Pusher[], view?: View): NamedSource | undefined {
    const ref = declaredSource(existing);
    if (ref === undefined) return undefined;
    const pusher = pushers.find(({ source }) => sameRef(source.ref, ref));
    if (pusher) return { ref, inScope: true, source: pusher.source, absence: undefined };
    const found = this.find(ref);
    const { origin, record } = existing.policy;
    const isAbsent = origin
      ? !found?.policy.pushes.length
      : !found && isAccessKind(ref) && record?.source === namespacedName(ref);
    const absence = isAbsent ? this.#absence(ref, view) : undefined;
    const overLimit = this.informers.quota.conditionIn(ref.namespace);
    return { ref, inScope: this.inScope(ref), overLimit, source: found && this.#source(found), absence };
  }

  #source({ ref, object, policy }: MirrorObject): Source {
    const issued = CERTIFICATE_NAME in object.metadata.annotations ? this.#certificatesFor(ref) : undefined;
    return {
      ref,
      object,
      policy,
      ancestry: ancestry(ref, (link) => declaredSource(this.find(link)), LONGEST_CHAIN + 1),
      certificates: issued?.informer.inScope(ref.namespace) ? issued.naming(ref) : undefined,
    };
  }

  #absence(ref: Ref, view?: View): Absence {
    const certificates = this.#certificatesFor(ref);
    const deleted = this.#deleted.get(keyOf(ref));
    // With the version in its name, the timer restarts at each loss, even if no reconcile saw the source in between.
    const timer = `deleted ${keyOf(ref)} ${deleted?.resourceVersion}`;
    return {
      certificates: certificates?.naming(ref) ?? [],
      certificatesUnknown: certificates?.isFailing(ref.namespace) ?? false,
      keptUid: deleted?.keep ? deleted.uid : undefined,
      timer,
      elapsed: view?.elapsed(timer) ?? 0,
    };
  }

  #certificatesFor({ kind }: Ref) {
    return kind === SECRET.kind ? this.certificates : undefined;
  }

  #lookUp(kind: string, value: string): KubeObject[] {
    return this.#indexes.get(kind)?.(value) ?? [];
  }

  #admittedPolicy(kind: string, object: KubeObject): Policy {
    const policy = this.#policyOf(kind, object);
    return this.#budgets.get(kind)?.admits(object, policy.steps) === false ? refusedPolicy(policy) : policy;
  }

  #policyOf(kind: string, { metadata }: KubeObject): Policy {
    const policy = this.#policies.get(metadata.annotations) ?? parsePolicy(metadata, this.settings.compat, kind);
    if (policy !== NO_POLICY) this.#policies.set(metadata.annotations, policy);
    return policy;
  }

  #indexValues(kind: string, object: KubeObject): string[] {
    const { pushes, copies: { name = object.metadata.name }, pull, origin, steps } = this.#policyOf(kind, object);
    const values = pushes.length > 0 ? ["pushes ", `pushes ${name}`] : [];
    if (pushes.length > 0 && isCostly({ steps })) values.push(`costly ${name}`);
    if (pull) values.push(`pull ${namespacedName(pull.source)}`);
    if (origin) values.push(`copy ${namespacedName(origin.source)}`);
    return values;
  }

  /** A source counts as deleted until it pushes again, or its last copy is gone. */
  #trackDeleted(kind: string, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const hasCopies = (source: Ref) => this.#lookUp(kind, `copy ${namespacedName(source)}`).length > 0;
    const remains = after !== undefined && after.metadata.uid === before?.metadata.uid;
    if (before && (!remains || (this.#policyOf(kind, before).pushes.length > 0 && isStripped(after)))) {
      const { uid, resourceVersion } = before.metadata;
      const { ref, policy: { pushes, copies } } = this.read(kind, before);
      const keep = !remains && copies.onDelete === "keep";
      if ((keep || pushes.length > 0) && hasCopies(ref)) this.#deleted.set(keyOf(ref), { uid, resourceVersion, keep });
    }
    if (this.#deleted.size === 0) return;
    if (after && this.#policyOf(kind, after).pushes.length > 0) this.#deleted.delete(keyOf(refTo(kind, after)));
    const source = before && declaredSource(this.read(kind, before));
    if (source && this.#deleted.has(keyOf(source)) && !hasCopies(source)) this.#deleted.delete(keyOf(source));
  }
}

export const mirrorCacheOf = perCaches((caches) => new MirrorCache(caches));

/**
 * Gives the objects that a watch event concerns: its own, and the sources that it moved across the limit on patterns,
 * which get no event. Call this before subscribing, since the budget must hear of each event first.
 */
export function withDisplacedIn(caches: Caches): (kind: string, object: KubeObject) => Link[] {
  const cache = caches.settings.controllers.includes("mirror") ? mirrorCacheOf(caches) : undefined;
  return (kind, object) => {
    const link = { ref: refTo(kind, object), object };
    return [link, ...cache?.displacedBy(link) ?? []];
  };
}
