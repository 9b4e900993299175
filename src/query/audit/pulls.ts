// Suggests the annotations that would keep copies in sync. They are pulls, because a pull updates the existing object
// in place, so no pod is ever without it. A push never takes over an existing object.
import { PREFIX } from "../../api/annotations/field.ts";
import { MOST_LIST_ENTRIES } from "../../api/names.ts";
import { namespacedName } from "../../api/ref.ts";
import { digestOf, type Held } from "./inventory.ts";

/** Whether keywake would let the second namespace pull from the first. */
export type MayPull = (from: string, to: string) => boolean;

interface Plan {
  source: Held;
  /** The keys that a pull brings. */
  offered: readonly string[];
  /** `offered` leaves out some of the source's keys, so the source needs `mirror-keys`. */
  narrows: boolean;
  namespaces: Set<string>;
}

/** Builds the commands. An object has one source and one list of shared keys, so it takes part in one plan only. */
export class Pulls {
  readonly #plans = new Map<Held, Plan>();

  constructor(private readonly mayPull: MayPull) {}

  /** For objects that hold the same values under `keys`. No target gets a value that it does not have already. */
  ofEqual(source: Held, copies: Held[], keys: string[]): string[] | undefined {
    if (this.#plans.has(source)) return undefined;
    const holds = (copy: Held, key: string) => digestOf(copy, key) === digestOf(source, key);
    const targets = copies.filter((copy) => this.#canFill(source, copy) && keys.every((key) => holds(copy, key)));
    const all = offeredBy(source);
    const offered = all.filter((key) => targets.every((copy) => holds(copy, key)));
    // `mirror-keys` applies to all of a source's copies, so it must not change on a source that has copies already.
    const narrows = offered.length < all.length;
    if ((narrows && (source.sharing?.isSource || source.sharing?.keys)) || !keys.every((key) => all.includes(key))) {
      return undefined;
    }
    return this.#commands({ source, offered, narrows, namespaces: new Set() }, targets);
  }

  /** For copies whose values would be overwritten. A copy is skipped if it would gain a key, or is a source itself. */
  ofDrifted(reference: Held, copies: Held[], keys: string[]): string[] | undefined {
    const plan = this.#plans.get(reference) ??
      { source: reference, offered: offeredBy(reference), narrows: false, namespaces: new Set<string>() };
    if (!keys.every((key) => plan.offered.includes(key))) return undefined;
    const targets = copies.filter((copy) =>
      this.#canFill(plan.source, copy) && !copy.sharing?.isSource &&
      plan.offered.every((key) => copy.keys.includes(key))
    );
    return this.#commands(plan, targets);
  }

  #canFill(source: Held, target: Held): boolean {
    return !this.#plans.has(target) && !target.immutable && !target.sharing?.isClosed && !source.sharing?.isClosed &&
      !source.sharing?.allowPull?.excludes(target.namespace) && this.mayPull(source.namespace, target.namespace);
  }

  #commands(plan: Plan, targets: Held[]): string[] | undefined {
    const { source, offered, narrows, namespaces } = plan;
    const present = source.sharing?.allowPull?.entries;
    const allowed = new Set([...present ?? [], ...namespaces, ...targets.map(({ namespace }) => namespace)]);
    if (targets.length === 0 || allowed.size > MOST_LIST_ENTRIES) return undefined;
    const overwrite = present || namespaces.size > 0 ? "--overwrite " : "";
    for (const each of [source, ...targets]) this.#plans.set(each, plan);
    for (const { namespace } of targets) namespaces.add(namespace);

    const annotate = ({ kind, namespace, name }: Held) =>
      `kubectl -n ${namespace} annotate ${kind.toLowerCase()} ${name}`;
    const only = narrows ? ` ${PREFIX}mirror-keys=${offered.join()}` : "";
    return [
      `${annotate(source)} ${overwrite}${PREFIX}allow-pull='${[...allowed].join()}'${only}`,
      ...targets.map((target) => `${annotate(target)} ${PREFIX}mirror-from=${namespacedName(source)}`),
    ];
  }
}

function offeredBy({ keys, sharing }: Held): string[] {
  return keys.filter((key) => sharing?.keys?.matches(key) ?? true);
}
