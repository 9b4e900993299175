/** The source of time for the runtime, the controllers and the queries. Tests inject one that they step by hand. */
export class Clock {
  #serverAhead?: number;

  /** Epoch milliseconds. */
  now(): number {
    return Date.now();
  }

  /** Milliseconds for measuring durations: unlike `now`, it is never set back. */
  monotonic(): number {
    return performance.now();
  }

  /** Notes the `Date` header of the API server's reply to a request that was sent at this monotonic time. */
  heardServer(date: string | null, sentAt: number): void {
    const cutToSecond = Date.parse(date ?? "");
    if (cutToSecond > 0) this.#serverAhead = cutToSecond + 999 - sentAt;
  }

  /** The latest epoch second that the API server's clock can show now, whatever this machine's shows. */
  latestServerSecond(): number | undefined {
    return this.#serverAhead === undefined ? undefined : Math.floor((this.monotonic() + this.#serverAhead) / 1000);
  }

  /** Calls `fire` after the delay, unless the returned function is called first. */
  after(milliseconds: number, fire: () => void): () => void {
    const timer = setTimeout(fire, Math.max(0, milliseconds));
    return () => clearTimeout(timer);
  }

  /** Resolves after the delay, or at once when the signal aborts. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const cancel = this.after(milliseconds, resolve);
    return signal ? until(promise, signal).catch(cancel) : promise;
  }

  /** Resolves as soon as the work settles or the time is up, and says whether the work came first. */
  settlesWithin(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.after(milliseconds, () => resolve(false));
      void Promise.allSettled([work]).then(() => (cancel(), resolve(true)));
    });
  }
}

export const SYSTEM_CLOCK = new Clock();

/** The wait before the next try: it doubles with each failure, up to `most`. */
export function doubling(failures: number, first: number, most: number): number {
  return Math.min(most, first * 2 ** (failures - 1));
}

/** As `doubling`, less up to a quarter of jitter. */
export function backoff(failures: number, first: number, most: number): number {
  return doubling(failures, first, most) * (1 - Math.random() / 4);
}

/** Settles as `work` does, or rejects with the signal's reason if that comes first. */
export function until<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Lets a long computation yield, so that sockets and timers do not wait until it ends. */
export class TimeSlice {
  #end: number;

  constructor(private readonly clock: Clock, private readonly milliseconds: number) {
    this.#end = clock.monotonic() + milliseconds;
  }

  get over(): boolean {
    return this.clock.monotonic() > this.#end;
  }

  async yield(): Promise<void> {
    await this.clock.sleep(0);
    this.#end = this.clock.monotonic() + this.milliseconds;
  }
}
