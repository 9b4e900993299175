/**
 * Lets callers share the runs of a job. Each gets the result of a run that started after its call, which is what a
 * live read needs, and at most one run per key is under way and one waiting.
 */
export class SingleFlight<T> {
  readonly #running = new Map<string, Promise<T>>();
  readonly #next = new Map<string, Promise<T>>();

  run(key: string, job: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key);
    if (running === undefined) {
      const started = job().finally(() => this.#running.delete(key));
      this.#running.set(key, started);
      return started;
    }
    const again = () => {
      this.#next.delete(key);
      return this.run(key, job);
    };
    const next = this.#next.get(key) ?? running.then(again, again);
    this.#next.set(key, next);
    return next;
  }
}
