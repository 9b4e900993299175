import { Copies } from "./copies.ts";

/** A Secret or ConfigMap that workloads follow, and the values that it has had. */
export class Source {
  /** `{ value, from, until }`. They overlap while a write is on its way. */
  values = [];
  deletedAt = 0;
  /** When a user asked to try a rejected value again. */
  retries = [];
  copies = new Copies(this);

  /**
   * Consumers read `key`, or else all keys. `soak` is in milliseconds, and waits are for `namespaces` or all.
   * `staged` is what a source with staged copies does on a failure: "hold" or "rollback".
   */
  constructor(ref, { key, batch = Infinity, soak = 0, namespaces, staged } = {}) {
    Object.assign(this, { ref, key, batch, soak, namespaces, staged });
  }

  get value() {
    return this.values.at(-1).value;
  }

  /** What consumers read of some data, as text. */
  valueIn(data) {
    return this.key ? data[this.key] : JSON.stringify(data);
  }

  /** Calls `write`, which gives the source this data. */
  async change(data, write) {
    const last = this.values.at(-1);
    this.values.push({ value: this.valueIn(data), from: performance.now(), until: Infinity });
    await write();
    if (last) last.until = performance.now();
  }

  valuesBetween(from, until) {
    return this.values.filter((each) => each.until >= from && each.from <= until);
  }
}
