/** Timestamps are whole seconds, so a container that starts this close to a write may have either value. */
const DOUBT = 2000;

/** The causes for which keywake may restart one workload. Each pays for one restart. */
export class Causes {
  #workload;
  #writes = [];
  #owed = 0;
  #fresh = 0;
  /** The containers before this one have had their restart. */
  #firstContainer = 0;
  #repeated = false;

  constructor(workload) {
    this.#workload = workload;
  }

  /** A write that may change what the workload reads is on its way. Call the result when it is answered. */
  inputWritten() {
    this.#owed++;
    this.#fresh++;
    return this.inputTouched();
  }

  /** The same for a write that changes nothing that it reads. Unless keywake sees it come, it cannot know that. */
  inputTouched() {
    const write = { from: performance.now(), until: Infinity };
    this.#writes.push(write);
    return () => write.until = performance.now();
  }

  /** keywake hears only now of the writes since that time. If two share a second, it dates the later one by that. */
  heardLate(since) {
    for (const write of this.#writes) if (write.from >= since) write.until = Math.max(write.until, performance.now());
  }

  /** Pays for a restart that is not yet in `workload.restarts`, and says whether there was a cause. */
  spend() {
    const { containers, restarts } = this.#workload;
    const isInDoubt = ({ readAt, reportedAt }) =>
      this.#writes.some(({ from, until }) => until > readAt - DOUBT && from < reportedAt + DOUBT);
    const isNew = this.#owed > 0 || containers.slice(this.#firstContainer).some(isInDoubt);
    const isRepeat = !isNew && restarts.at(-1)?.undone && !this.#repeated;
    // This restart was decided after the last one, so only changes since then can have come too late for it.
    this.#owed = Math.max(0, Math.min(this.#owed - 1, this.#fresh));
    this.#fresh = 0;
    this.#firstContainer = containers.length;
    this.#repeated = !isNew;
    return isNew || isRepeat;
  }

  clear() {
    this.#owed = this.#fresh = 0;
    this.#firstContainer = this.#workload.containers.length;
    this.#repeated = true;
  }
}
