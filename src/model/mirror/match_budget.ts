// Every source is matched against every namespace, so the patterns of one namespace's sources share a limit.
import { MOST_STEPS } from "../../api/match_steps.ts";
import type { KubeObject } from "../../api/object.ts";
import { perObject } from "../../per_object.ts";
import type { Store } from "../../runtime/cache/store.ts";
import type { Policy } from "./policy.ts";

interface Account {
  /** The steps of each source that has any, by its name. */
  sources: Map<string, number>;
  total: number;
  /** The names from the cheapest source to the costliest, and how many of them fit. Unset by every change. */
  ranking?: { names: string[]; fitting: number } | undefined;
}

/** Admits each namespace's sources of one kind from the cheapest up, until their steps reach the limit. */
export class MatchBudget {
  readonly #accounts = new Map<string, Account>();
  /** The versions of the object whose event is being passed on. */
  #changing: (KubeObject | undefined)[] = [];

  constructor(private readonly store: Store<KubeObject>, private readonly stepsOf: (object: KubeObject) => number) {
    for (const object of store.all()) this.#count(object, stepsOf(object));
    store.subscribe((before, after) => {
      const [was, is] = [before ? stepsOf(before) : 0, after ? stepsOf(after) : 0];
      if (was === is) return;
      this.#count((after ?? before) as KubeObject, is);
      if (this.#changing.length === 0) queueMicrotask(() => this.#changing = []);
      this.#changing = [before, after];
    });
  }

  admits({ metadata: { namespace, name } }: KubeObject, steps: number): boolean {
    const account = steps > 0 ? this.#accounts.get(namespace) : undefined;
    if (account === undefined || account.total <= MOST_STEPS) return steps <= MOST_STEPS;
    const { names, fitting } = rankingOf(account);
    const refused = names[fitting] ?? "";
    return compare([name, steps], [refused, account.sources.get(refused) ?? 0]) < 0;
  }

  /**
   * While an object's event is passed on: the other sources that it may have pushed over the limit, or made room for.
   * Those cost at least as much as the object, so only the ones next to the limit can be among them.
   */
  displacedBy(object: KubeObject): KubeObject[] {
    const { namespace, name } = object.metadata;
    const account = this.#changing.includes(object) ? this.#accounts.get(namespace) : undefined;
    const steps = this.stepsOf(object);
    if (account === undefined || account.total + steps <= MOST_STEPS || !this.admits(object, steps)) return [];
    const { names, fitting } = rankingOf(account);
    return names.slice(Math.max(0, fitting - 2), fitting + 2)
      .flatMap((each) => each === name ? [] : this.store.get(namespace, each) ?? []);
  }

  #count({ metadata: { namespace, name } }: KubeObject, steps: number): void {
    const account: Account = this.#accounts.get(namespace) ?? { sources: new Map(), total: 0 };
    account.total += steps - (account.sources.get(name) ?? 0);
    account.ranking = undefined;
    if (steps > 0) account.sources.set(name, steps);
    else account.sources.delete(name);
    if (account.total > 0) this.#accounts.set(namespace, account);
    else this.#accounts.delete(namespace);
  }
}

function compare([name, steps]: [string, number], [otherName, otherSteps]: [string, number]): number {
  return steps - otherSteps || Number(name > otherName) - Number(name < otherName);
}

function rankingOf(account: Account): NonNullable<Account["ranking"]> {
  if (account.ranking) return account.ranking;
  const sorted = [...account.sources].sort(compare);
  let sum = 0;
  const fitting = sorted.filter(([, steps]) => (sum += steps) <= MOST_STEPS).length;
  return account.ranking = { names: sorted.map(([name]) => name), fitting };
}

/** What a source that is not admitted has instead. It matches nothing, and being invalid it loses no copy. */
export const refusedPolicy = perObject((policy: Policy): Policy => {
  const message =
    `its globs, patterns and selectors count as ${policy.steps} steps, and with those of cheaper sources ` +
    `in its namespace that passes the limit of ${MOST_STEPS}; list namespaces by name, shorten the patterns, or move ` +
    "sources to another namespace";
  return {
    ...policy,
    pushes: policy.pushes.map((push) => ({ ...push, reaches: () => false })),
    grants: policy.grants.map(() => () => false),
    steps: 0,
    issues: () => [{ level: "invalid", message }],
  };
});
