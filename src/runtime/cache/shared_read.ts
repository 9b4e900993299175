import { AsyncLocalStorage } from "node:async_hooks";
import type { Clock } from "../../time.ts";

/** Shorter than the time after which a reconcile counts as stuck, so that only the one that sent the request does. */
const PATIENCE = 400;

const inWorker = new AsyncLocalStorage<true>();

/** Ends a reconcile that would only wait for a slow read, which someone else has sent. */
export class Deferred extends Error {
  override name = "Deferred";

  /** `answered` resolves when the read has ended, however it did. */
  constructor(subject: string, readonly answered: Promise<unknown>) {
    super(`the API server has not answered a read of ${subject}`);
  }
}

/** Runs a reconcile. Its reads may throw `Deferred`; those of queries and webhooks wait instead. */
export function asWorker<T>(reconcile: () => Promise<T>): Promise<T> {
  return inWorker.run(true, reconcile);
}

export function isWorker(): boolean {
  return inWorker.getStore() === true;
}

/** One request that many may wait for. A source that hangs must not take a worker for each of its copies. */
export class SharedRead<T> {
  readonly #began: number;
  #forWorkers?: Promise<T>;

  constructor(private readonly clock: Clock, private readonly subject: string, readonly reply: Promise<T>) {
    this.#began = clock.monotonic();
  }

  join(): Promise<T> {
    return isWorker() ? this.#forWorkers ??= this.#whilePatient() : this.reply;
  }

  async #whilePatient(): Promise<T> {
    const { clock, reply } = this;
    if (await clock.settlesWithin(this.#began + PATIENCE - clock.monotonic(), reply)) return reply;
    throw new Deferred(this.subject, Promise.allSettled([reply]));
  }
}
