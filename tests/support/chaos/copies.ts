import { wrongnessOf } from "./pod.ts";
import { placeOf } from "./workload.ts";

/** The whole seconds of a record's `writtenAt`, and the time that a write takes to arrive. */
const SLACK = 2000;
/** For this long, a user's interference can explain why a workload fails on a right value. */
const AFTERMATH = 15_000;

/** The copies and template targets of one source: which should exist, what they hold, and what staging rules out. */
export class Copies {
  /** For each copy, as `namespace/name`: keywake's writes as `{ value, at, answeredAt, uncertain }`. */
  #writes = new Map();
  /** Since when each copy has to exist. */
  #wanted = new Map();
  /** When a user's write that took a copy's value away was sent and answered: `{ place, at, answeredAt }`. */
  #spoiled = [];
  /** When a user edited or deleted each copy. */
  #meddled = new Map();
  #disturbedAt = -Infinity;
  #source;

  constructor(source) {
    this.#source = source;
  }

  /** Calls `write`, after which the source has copies in these places and no others. */
  async want(places, write?) {
    for (const place of this.#wanted.keys()) if (!places.includes(place)) this.#wanted.delete(place);
    await write?.();
    for (const place of places) if (!this.#wanted.has(place)) this.#wanted.set(place, performance.now());
  }

  /** Calls `write`, by which a user deletes a copy or overwrites its value. */
  async spoil(place, write) {
    const at = performance.now();
    this.meddledWith(place);
    await write();
    this.#spoiled.push({ place, at, answeredAt: performance.now() });
  }

  meddledWith(place) {
    this.#meddled.set(place, [...this.#meddled.get(place) ?? [], performance.now()]);
    this.disturbed();
  }

  /** A user has done something that can make a workload fail, whatever its value. */
  disturbed() {
    this.#disturbedAt = performance.now();
  }

  /** keywake has sent a write at `at`, whose reply was lost even to the proxy. */
  maybeWritten(place, value, at) {
    this.#note(place, { value, at, uncertain: true });
  }

  deleted(place) {
    if (this.#writes.has(place)) this.#note(place, { at: performance.now() });
  }

  /** Takes note of a write that left at `at` and succeeded, and returns what is wrong with it, if anything. */
  written(place, value, at, consumers) {
    const { staged, batch, values } = this.#source;
    this.#note(place, { value, at });
    if (!staged || !wrongnessOf(value)) return undefined;
    if (!consumers.some(({ path }) => path.includes(place))) return `${place}, which nobody reads, got ${value}`;
    // A value that is put back, or tried again, is another rotation.
    const tries = values.filter((each) => each.value === value);
    const rotations = tries.length + this.#source.retries.filter((time) => time > tries[0].from).length;
    const countIn = (writes) => writes.filter((each) => each.value === value && !each.uncertain).length;
    const reached = consumers.map(({ input }) => placeOf(input)).filter((each) => countIn(this.#writesTo(each)) > 0);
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

  /** The copies that have had to exist ever since `since`, and surely held none of these values at that moment. */
  lacking(allowed, since, moment) {
    return [...this.#wanted].filter(([place, wantedSince]) => {
      if (wantedSince > since || this.#source.except.includes(place.split("/")[0])) return false;
      const spoiled = this.#spoiled.findLast((each) => each.place === place && each.answeredAt < since);
      const writes = this.#writesTo(place).filter(({ at, answeredAt }) => at <= moment && !(answeredAt < spoiled?.at));
      const lastCertain = writes.findLastIndex(({ uncertain }) => !uncertain);
      return !writes.slice(Math.max(0, lastCertain)).some(({ value }) => allowed.includes(value));
    }).map(([place]) => place);
  }

  /** The copies that surely hold this value now. */
  holding(value) {
    return [...this.#writes].filter(([place, writes]) => {
      const last = writes.at(-1);
      return last.value === value && !last.uncertain && !this.#meddled.get(place)?.some((at) => at > last.at - SLACK);
    }).map(([place]) => place);
  }

  get moments() {
    return [...this.#writes.values()].flat().map(({ at }) => at);
  }

  #writesTo(place) {
    return this.#writes.get(place) ?? [];
  }

  #note(place, write) {
    this.#writes.set(place, [...this.#writesTo(place), { ...write, answeredAt: performance.now() }]);
  }
}
