import { type KubeObject, NO_STRINGS } from "../api/object.ts";
import { describe, type Ref, sameRef } from "../api/ref.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Controller } from "../runtime/controller/controller.ts";
import { type ObjectCondition, pending, type Result, Stale } from "../runtime/result.ts";
import { TimeSlice } from "../time.ts";

const AT_ONCE = 16;
const TRIES = 10;
/** Reconciles get a turn this often, in milliseconds. */
const TIME_SLICE = 5;

/**
 * Asks the controllers where things stand. A key that the leader has dealt with gives its last report; any other is
 * evaluated on the spot, by the same function, so a standby or a command line gets the same answer.
 */
export class Survey {
  readonly #slice: TimeSlice;

  constructor(private readonly manager: Manager) {
    this.#slice = new TimeSlice(manager.clock, TIME_SLICE);
  }

  /** The conditions of every key that depends on one of these objects. */
  async around(refs: Ref[]): Promise<ObjectCondition[]> {
    const keys = new Map(this.#awake.map((controller) => [controller, new Set<string>()]));
    for (const ref of refs) {
      const object = this.manager.informers.find(ref) ?? this.#absent(ref);
      for (const [controller, found] of keys) {
        for (const key of object ? controller.keysFor(ref.kind, object) : []) found.add(key);
      }
      if (this.#slice.over) await this.#slice.yield();
    }
    return await this.#conditions(keys);
  }

  everything(): Promise<ObjectCondition[]> {
    return this.#conditions(new Map(this.#awake.map((controller) => [controller, controller.allKeys()])));
  }

  get #awake(): Controller[] {
    return this.manager.controllers.filter(({ awake }) => awake);
  }

  /** A stand-in for an object that is yet to be made, since others can depend on it already. */
  #absent({ kind, namespace, name }: Ref): KubeObject | undefined {
    if (!this.manager.informers.named(kind)?.kind.metadataOnly) return undefined;
    return {
      metadata: {
        namespace,
        name,
        uid: "",
        resourceVersion: "",
        creationTimestamp: "",
        labels: NO_STRINGS,
        annotations: NO_STRINGS,
      },
    };
  }

  async #conditions(keys: Map<Controller, Set<string>>): Promise<ObjectCondition[]> {
    const jobs = [...keys].flatMap(([controller, found]) => [...found].map((key) => ({ controller, key })));
    const results: (readonly ObjectCondition[])[] = [];
    const next = jobs.entries();
    await Promise.all(Array.from({ length: AT_ONCE }, async () => {
      for (const [index, { controller, key }] of next) {
        results[index] = controller.isReported(key) ? controller.reports.get(key) : await evaluate(controller, key);
        if (this.#slice.over) await this.#slice.yield();
      }
    }));
    return results.flat();
  }
}

/** An object that the leader has yet to change is not Current: what it finds after that change may differ. */
export function findingsOf({ conditions, changes }: Result): ObjectCondition[] {
  return conditions.map((condition) => {
    const change = condition.state === "Current" && changes.find(({ object }) => sameRef(object, condition.object));
    if (!change) return condition;
    const { action, object, detail } = change;
    return { ...condition, ...pending("Changing", `keywake is about to ${action} ${describe(object)}: ${detail}`) };
  });
}

async function evaluate(controller: Controller, key: string): Promise<ObjectCondition[]> {
  for (let tries = 1;; tries++) {
    try {
      return findingsOf(await controller.evaluator.evaluate(key));
    } catch (error) {
      if (!(error instanceof Stale) || tries === TRIES) throw error;
    }
  }
}
