import { transform } from "../api/kind.ts";
import { isAccessKind } from "../api/kinds/access.ts";
import type { KubeObject } from "../api/object.ts";
import { type Ref, sameRef } from "../api/ref.ts";
import type { Controller } from "../runtime/controller/controller.ts";
import type { Manager } from "../runtime/manager.ts";
import { changing, type ObjectCondition, type Result, Stale } from "../runtime/result.ts";
import { TimeSlice } from "../time.ts";
import { stalenessOf, unlessOutOfReach } from "./staleness.ts";

const AT_ONCE = 16;
const TRIES = 10;
/** Yield to reconciles this often, in milliseconds. */
const TIME_SLICE = 5;

/**
 * Reads the controllers' conditions. A key that the leader has reconciled gives its last report. Any other key is
 * observed and decided on the spot, as on a standby or the command line.
 */
export class ConditionReader {
  /** Whether a queue key was skipped, because it needs a live read and the API server is unreachable. */
  incomplete = false;
  readonly #slice: TimeSlice;

  constructor(private readonly manager: Manager) {
    this.#slice = new TimeSlice(manager.clock, TIME_SLICE);
  }

  /** The conditions of every key that depends on one of these objects. */
  async dependingOn(refs: Ref[]): Promise<ObjectCondition[]> {
    const keys = new Map(this.#awake.map((controller) => [controller, new Set<string>()]));
    for (const ref of refs) {
      const object = this.manager.informers.find(ref) ?? this.#absent(ref);
      for (const [controller, found] of keys) {
        for (const key of object ? controller.keysFor(ref.kind, object) : []) found.add(key);
      }
      if (this.#slice.over) await this.#slice.yield();
    }
    return [...await this.#conditions(keys), ...refs.flatMap((ref) => this.#overLimit(ref))];
  }

  /** An object in a namespace that is over its memory limit may have no key, since its annotations are not known. */
  #overLimit(ref: Ref): ObjectCondition[] {
    const { informers, informers: { quota } } = this.manager;
    const object = quota.exceeded.has(ref.namespace) ? informers.find(ref) : undefined;
    const condition = object && quota.conditionIn(ref.namespace, object);
    return condition ? [{ object: { kind: ref.kind, namespace: ref.namespace, name: ref.name }, ...condition }] : [];
  }

  everything(): Promise<ObjectCondition[]> {
    return this.#conditions(new Map(this.#awake.map((controller) => [controller, controller.allKeys()])));
  }

  get #awake(): Controller[] {
    return this.manager.controllers.filter(({ awake }) => awake);
  }

  /** A stand-in for an object that does not exist yet, since others can already depend on it. */
  #absent(ref: Ref): KubeObject | undefined {
    const kind = this.manager.informers.named(ref.kind)?.kind;
    return kind && (kind.metadataOnly || isAccessKind(kind))
      ? transform(kind, { metadata: { ...ref, uid: "", resourceVersion: "" } })
      : undefined;
  }

  async #conditions(keys: Map<Controller, Set<string>>): Promise<ObjectCondition[]> {
    const jobs = [...keys].flatMap(([controller, found]) => [...found].map((key) => ({ controller, key })));
    const results: (readonly ObjectCondition[])[] = [];
    const next = jobs.entries();
    const inOutage = stalenessOf(this.manager) !== undefined;
    await Promise.all(Array.from({ length: AT_ONCE }, async () => {
      for (const [index, { controller, key }] of next) {
        const found = controller.isReported(key)
          ? controller.reports.get(key)
          : await unlessOutOfReach(this.manager, evaluate(controller, key), inOutage);
        this.incomplete ||= found === undefined;
        // Stop at the first unreachable read, so that thousands of reads do not time out one after another.
        if (found === undefined) return;
        results[index] = found;
        if (this.#slice.over) await this.#slice.yield();
      }
    }));
    return results.flat();
  }
}

/**
 * A result's conditions. An object with a pending change is never Current, since the change may alter its condition.
 */
export function conditionsOf({ conditions, changes }: Result): ObjectCondition[] {
  return conditions.map((condition) => {
    const isFinal = condition.state === "Current" || condition.advisory === "unproven";
    const change = isFinal && changes.find(({ object }) => sameRef(object, condition.object));
    return change ? { ...condition, ...changing(change), advisory: undefined } : condition;
  });
}

async function evaluate(controller: Controller, key: string): Promise<ObjectCondition[]> {
  for (let tries = 1;; tries++) {
    try {
      return conditionsOf(await controller.evaluate(key));
    } catch (error) {
      if (!(error instanceof Stale) || tries === TRIES) throw error;
    }
  }
}
