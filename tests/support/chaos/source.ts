import { Copies } from "./copies.ts";

/** A Secret or ConfigMap that copies and workloads follow, and the values that it has had. */
export class Source {
  /** `{ value, from, until }`. They overlap while a write is on its way. */
  values = [];
  deletedAt = 0;
  /** When a user asked to try a rejected value again. */
  retries = [];
  /** When the rollback in its latest record ended: `Infinity` while it stands. */
  rejectedUntil = -Infinity;
  #latestRecord = 0;
  copies = new Copies(this);
  /** The RotatingSecret that writes it, if any. */
  owner;

  /**
   * The value is in `key`, which no other source has. Consumers read that key, or all keys if `whole`. `derived` has a
   * function for each key that keywake makes from the value, which gets the value back. `soak` is in milliseconds.
   * Waits leave out the namespaces in `except`. `staged` is what staged copies do on a failure: "hold" or "rollback".
   */
  constructor(ref, { key, whole = false, derived = {}, batch = Infinity, soak = 0, except = [], staged }) {
    Object.assign(this, { ref, key, whole, derived, batch, soak, except, staged });
  }

  get value() {
    return this.values.at(-1).value;
  }

  /** What consumers read of some data, as text, or undefined if the data does not carry this source's value. */
  valueIn(data) {
    if (this.key in data) return this.whole ? JSON.stringify(data) : data[this.key];
    const key = Object.keys(this.derived).find((each) => each in data);
    return key && this.derived[key](data[key]);
  }

  /** Calls `write`, which gives the source this data. */
  async change(data, write) {
    this.offer(this.valueIn(data));
    await write();
    this.confirm(this.valueIn(data));
  }

  /** A write of this value is on its way. */
  offer(value) {
    this.values.push({ value, from: performance.now(), until: Infinity });
  }

  /** A write of this value has succeeded, so the earlier ones are gone. */
  confirm(value) {
    const earlier = this.values.slice(0, this.values.findLastIndex((each) => each.value === value));
    for (const each of earlier) each.until = Math.min(each.until, performance.now());
  }

  recorded({ number, rollback }) {
    if (number < this.#latestRecord) return;
    this.#latestRecord = number;
    this.rejectedUntil = rollback ? Infinity : Math.min(this.rejectedUntil, performance.now());
  }

  valuesBetween(from, until) {
    return this.values.filter((each) => each.until >= from && each.from <= until);
  }
}
