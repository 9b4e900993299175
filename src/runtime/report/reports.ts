import { keyOf, sameRef } from "../../api/ref.ts";
import { countOf, countsInStatus, type ObjectCondition, type Result, type State, worst } from "../result.ts";
import type { EventRecorder } from "./events.ts";

/** The last conditions of one controller, by key. A condition becomes an Event when it appears, not while it lasts. */
export class Reports {
  readonly #conditions = new Map<string, readonly ObjectCondition[]>();
  readonly #more = new Map<string, () => ObjectCondition[]>();

  constructor(private readonly events: EventRecorder) {}

  get(key: string): readonly ObjectCondition[] {
    const more = this.#more.get(key);
    return more ? [...this.worded(key), ...more()] : this.worded(key);
  }

  /** The key's conditions without its `moreConditions`. */
  worded(key: string): readonly ObjectCondition[] {
    return this.#conditions.get(key) ?? [];
  }

  /** The key's conditions in the form in which they were set. */
  last(key: string): Pick<Result, "conditions" | "moreConditions"> {
    return { conditions: [...this.worded(key)], moreConditions: this.#more.get(key) };
  }

  keys(): Iterable<string> {
    return this.#conditions.keys();
  }

  all(): ObjectCondition[] {
    return [...this.keys()].flatMap((key) => this.get(key));
  }

  set(key: string, conditions: readonly ObjectCondition[], more?: Result["moreConditions"]): void {
    const before = this.#conditions.get(key);
    if (more) this.#more.set(key, more);
    else this.#more.delete(key);
    if (conditions.length === 0 && !more) this.#conditions.delete(key);
    else this.#conditions.set(key, conditions);
    const told = [...before ?? []];
    for (const condition of conditions) {
      const { object, warn, state, reason = state, message = "" } = condition;
      const was = condition.announce && !warn
        ? before?.find((each) => each.announce && sameRef(each.object, object))
        : undefined;
      if (was && (was.state !== state || was.reason !== condition.reason)) {
        this.events.record({ on: object, type: "Normal", reason, message });
      }
      if (warn === undefined || told.some((each) => each.message === message && sameRef(each.warn, warn))) continue;
      told.push(condition);
      this.events.record({ on: warn, type: "Warning", reason, message, mayExist: before === undefined });
    }
  }

  clear(): void {
    this.#conditions.clear();
    this.#more.clear();
  }

  /** How many objects are in each state; an object with several conditions counts once, by its worst. */
  count(): Record<State, number> {
    const byObject = Map.groupBy(this.all().filter(countsInStatus), ({ object }) => keyOf(object));
    return countOf([...byObject.values()].map((conditions) => ({ state: worst(conditions) })));
  }
}
