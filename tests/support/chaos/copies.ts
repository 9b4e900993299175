import { wrongnessOf } from "./pod.ts";
import { placeOf } from "./workload.ts";

/** The whole seconds of a record's `writtenAt`, and the time that a write takes to arrive. */
const SLACK = 2000;
/** For this long, a user's interference can explain why a workload fails on a right value. */
const AFTERMATH = 15_000;

/** What keywake has written into the copies of one source, and what staged copies rule out. */
export class Copies {
  /** For each copy, as `namespace/name`: `{ value, at }`, where `at` is when the request left. */
  #writes = new Map();
  /** When a user edited or deleted each copy. */
  #meddled = new Map();
  #disturbedAt = -Infinity;
  #source;

  constructor(source) {
    this.#source = source;
  }

  meddledWith(place) {
    this.#meddled.set(place, [...this.#meddled.get(place) ?? [], performance.now()]);
    this.disturbed();
  }

  /** A user has done something that can make a workload fail, whatever its value. */
  disturbed() {
    this.#disturbedAt = performance.now();
  }

  /** Takes note of a write that succeeded, and returns what is wrong with it, if anything. */
  written(place, value, at, consumers) {
    const { staged, batch, values } = this.#source;
    this.#writes.set(place, [...this.#writes.get(place) ?? [], { value, at }]);
    if (!staged || !wrongnessOf(value)) return undefined;
    if (!consumers.some(({ input }) => placeOf(input) === place)) return `${place}, which nobody reads, got ${value}`;
    // A value that is put back, or tried again, is another rotation.
    const tries = values.filter((each) => each.value === value);
    const rotations = tries.length + this.#source.retries.filter((time) => time > tries[0].from).length;
    const countIn = (writes) => writes.filter((each) => each.value === value).length;
    const reached = [...this.#writes].filter(([, writes]) => countIn(writes) > 0).map(([each]) => each);
    if (reached.length > batch * rotations) return `${value} reached ${reached}`;
    const repairs = this.#meddled.get(place)?.filter((time) => time > tries[0].from - AFTERMATH).length ?? 0;
    if (countIn(this.#writes.get(place)) > rotations + repairs) return `${value} was tried again in ${place}`;
  }

  /** What is wrong with the rollback, for a fault, of the value that was written in this second. */
  rolledBack(writtenAt, consumers) {
    const when = writtenAt * 1000 - performance.timeOrigin;
    const candidates = this.#source.values.filter(({ from }) => Math.abs(from - when) < SLACK);
    const isDisturbed = this.#disturbedAt > when - AFTERMATH ||
      consumers.some(({ restarts }) => restarts.some(({ undone, at }) => undone && at > when - AFTERMATH));
    if (!isDisturbed && !candidates.some(({ value }) => wrongnessOf(value))) return "a right value was rolled back";
  }

  /** The copies in these namespaces, or in any, to which keywake had sent none of these values by that time. */
  lacking(allowed, moment, namespaces) {
    return [...this.#writes].filter(([place, writes]) => {
      const last = writes.findLast(({ at }) => at <= moment);
      return last && (namespaces?.includes(place.split("/")[0]) ?? true) && !allowed.includes(last.value);
    }).map(([place]) => place);
  }

  get moments() {
    return [...this.#writes.values()].flat().map(({ at }) => at);
  }
}
