// Lets a dry run continue past two things that it cannot wait for: the end of a restart, and a probe outside the
// cluster.
import { keyOf, type Ref } from "../../../api/ref.ts";
import type { ControllerDefinition, Reconciler, View } from "../../../runtime/reconciler.ts";
import type { Call, Place, Result } from "../../../runtime/result.ts";

export class Foresight {
  /** False until the manifests are applied. A probe that was due earlier is not caused by them. */
  hasApplied = false;
  /** The objects whose probes the manifests trigger, by `keyOf`. `assumption` is set if the run assumed success. */
  readonly probed = new Map<string, { object: Ref; controller: string; assumption?: string }>();
  readonly #orders = new Map<string, () => Place[]>();
  /** The assumed outputs, by probe name and input version. `undefined` if the probe's output cannot be assumed. */
  readonly #outputs = new Map<string, unknown>();

  /** The restart order, from each rotation's latest decision. */
  get places(): Place[] {
    return [...this.#orders.values()].flatMap((order) => order());
  }

  decided(key: string, { order, undecided }: Result): void {
    if (order) this.#orders.set(key, order);
    else if (!undecided) this.#orders.delete(key);
  }

  around(controller: ControllerDefinition): ControllerDefinition {
    const load: ControllerDefinition["load"] = async (context) => {
      const reconciler = await controller.load(context);
      return {
        ...reconciler,
        observe: async (key, view) => {
          const observed = await reconciler.observe(key, this.#viewOf(view));
          return observed === undefined ? undefined : { key, observed };
        },
        decide: ({ key, observed }: { key: string; observed: unknown }, now) => {
          const result = withRestartsOwed(reconciler.decide(observed, now));
          const isAssumed = result.probe && this.#assumes(controller.name, reconciler, result.probe, result);
          return isAssumed ? { ...result, enqueue: [...result.enqueue ?? [], key] } : result;
        },
      };
    };
    return { ...controller, load };
  }

  #assumes(controller: string, { prober }: Reconciler, { name, inputVersion }: Call, { conditions }: Result): boolean {
    const id = `${name} ${inputVersion}`;
    if (this.#outputs.has(id)) return false;
    const success = this.hasApplied ? prober?.success?.(inputVersion) : undefined;
    this.#outputs.set(id, success?.output);
    const object = conditions[0]?.object;
    if (object && this.hasApplied) {
      this.probed.set(keyOf(object), { object, controller, assumption: success?.assumption });
    }
    return success !== undefined;
  }

  #viewOf(view: View): View {
    const lastCall: View["lastCall"] = <Output>(name: string, inputVersion: string) => {
      const output = this.#outputs.get(`${name} ${inputVersion}`) as Output | undefined;
      if (output === undefined) return view.lastCall<Output>(name, inputVersion);
      return { last: { output, age: 0, retryAfter: 0, began: 0 }, failedAt: 0, triggered: false };
    };
    return { ...view, lastCall };
  }
}

/**
 * Postpones every restart, as the debounce does. All copies are then written before the order is read, and a workload
 * that reads several of them is listed once.
 */
function withRestartsOwed(result: Result): Result {
  const restarts = result.changes.filter(({ action }) => action === "restart");
  const changes = result.changes.filter(({ action }) => action !== "restart");
  return { ...result, changes, postponed: [...restarts, ...result.postponed ?? []] };
}
