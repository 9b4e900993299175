import { RELEASED } from "../../../api/annotations/staging.ts";
import { type KubeObject, sameStrings } from "../../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../../api/ref.ts";
import { isStranger } from "../../../model/following.ts";
import { recordedSources } from "../../../model/lineage.ts";
import { batchOf } from "../../../model/workload/rollout_policy.ts";
import type { Caches } from "../../../runtime/reconciler.ts";
import type { Consumers } from "../consumers.ts";
import type { Sources } from "../sources.ts";

/** A first source with its copies and templates, and who may read them. Each set has keys as `keyOf` gives them. */
export interface Tree {
  objects: Set<string>;
  namespaces: Set<string>;
  /** The objects that can have slots to give. */
  staged: string[];
  /** The consumers that have opted in, or whose annotations are not valid. */
  readers: Set<string>;
  /** Those that only read objects which claim to be copies. They add nothing to its record. */
  strangers: Set<string>;
  /** The readers, sorted, so that the stages find them nearly in turn. */
  inOrder: readonly string[];
}

/** Only the trees of recent rotations are asked for again and again. */
const MOST_TREES = 64;

/** The consumers of each first source. A rotation asks at every step, so they are found anew only after a change. */
export class Members {
  readonly #trees = new Map<string, Tree>();
  #quotaChanges = 0;

  constructor(
    private readonly consumers: Consumers,
    private readonly sources: Sources,
    private readonly caches: Caches,
  ) {
    for (const { kind: { kind }, store } of sources.informers) {
      store.subscribe((before, after) => {
        if (this.#trees.size === 0 || hasSameLinks(before, after)) return;
        const touched = [before ?? [], after ?? []].flat().flatMap((object) => withUpstream(kind, object));
        this.#forget(({ objects }) => touched.some((each) => objects.has(each)));
      });
    }
    for (const { kind: { kind }, store } of consumers.informers) {
      store.subscribe((before, after) => {
        if (this.#trees.size === 0) return;
        const [was, is] = [before, after].map((object) => object && consumers.membershipOf(kind, object));
        if (was !== is) this.#forget(({ namespaces }) => namespaces.has((after ?? before)?.metadata.namespace ?? ""));
      });
    }
    consumers.namespaces?.store.subscribe((before, after) => {
      this.#forget(({ namespaces }) => namespaces.has((after ?? before)?.metadata.name ?? ""));
    });
    for (const { kind: { kind }, store } of consumers.lenders) {
      store.subscribe((before, after) => {
        const lender = after ?? before;
        if (!lender || before?.template.hash === after?.template.hash) return;
        const ref = refTo(kind, lender);
        if (consumers.borrowers(ref).length > 0) this.#forget(({ namespaces }) => namespaces.has(ref.namespace));
      });
    }
  }

  treeOf(root: string): Tree {
    const { changes } = this.caches.informers.quota;
    if (changes !== this.#quotaChanges) this.#trees.clear();
    this.#quotaChanges = changes;
    const tree = this.#trees.get(root) ?? this.#find(refOf(root));
    this.#trees.delete(root);
    if (tree.readers.size > 0) this.#trees.set(root, tree);
    if (this.#trees.size > MOST_TREES) this.#trees.delete(this.#trees.keys().next().value ?? "");
    return tree;
  }

  /** The readers, and the workloads that hold a slot although their copy is gone. Mostly the same array as before. */
  of(root: string): readonly string[] {
    const { readers, inOrder, staged } = this.treeOf(root);
    const holders = staged.flatMap((source) => this.consumers.holdersOf(source)).map(({ ref }) => keyOf(ref));
    const cutOff = new Set(holders.filter((key) => !readers.has(key)));
    return cutOff.size === 0 ? inOrder : [...inOrder, ...cutOff];
  }

  #find(root: Ref): Tree {
    const { consumers, sources: { lineage } } = this;
    const refs = lineage.withDerived(root);
    const isStaged = (ref: Ref) => {
      const object = lineage.find(ref);
      return object && (batchOf(object) ?? (ref === root && this.caches.settings.defaultRolloutBatch));
    };
    const [readers, trusted] = [new Set<string>(), new Set<string>()];
    for (const ref of refs) {
      const found = consumers.readersOf(ref).filter(({ ref, rules }) =>
        rules.invalid || consumers.optedIn.has(keyOf(ref))
      );
      const isTrusted = found.length > 0 && !isStranger(this.caches, ref, root);
      for (const key of found.map(({ ref }) => keyOf(ref))) {
        readers.add(key);
        if (isTrusted) trusted.add(key);
      }
    }
    return {
      objects: new Set(refs.map(keyOf)),
      namespaces: new Set(refs.map(({ namespace }) => namespace)),
      staged: refs.filter(isStaged).map(keyOf),
      readers,
      strangers: readers.difference(trusted),
      inOrder: [...readers].sort(),
    };
  }

  #forget(isOutdated: (tree: Tree) => boolean): void {
    for (const [root, tree] of this.#trees) if (isOutdated(tree)) this.#trees.delete(root);
  }
}

/** A staged copy gets its mark in the middle of a rotation, which must not cost the search for all its members. */
function hasSameLinks(before: KubeObject | undefined, after: KubeObject | undefined): boolean {
  const [was, is] = [before?.metadata.annotations, after?.metadata.annotations];
  if (was === is || !was || !is || was[RELEASED] === is[RELEASED]) return was === is;
  return sameStrings({ ...was, [RELEASED]: "" }, { ...is, [RELEASED]: "" });
}

function withUpstream(kind: string, object: KubeObject): string[] {
  const ref = refTo(kind, object);
  return [ref, ...recordedSources({ ref, object })].map(keyOf);
}
