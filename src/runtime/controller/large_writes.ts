import type { Clock } from "../../time.ts";
import { Semaphore } from "../../semaphore.ts";

/** A request's body is in memory three times over, so this many characters are sent at once. */
const AT_ONCE = 4 << 20;
const STUCK_AFTER = 2000;

/** Lets large writes take turns, in such a way that those which hang in some namespaces do not hold up the rest. */
export class LargeWrites {
  readonly #shared = new Semaphore(AT_ONCE);
  /** A stuck write moves here as soon as there is room, and gives up its part of `#shared`. */
  readonly #stuck = new Semaphore(2 * AT_ONCE);
  readonly #byNamespace = new Map<string, Semaphore>();

  constructor(private readonly clock: Clock) {}

  async run<T>(namespace: string, size: number, send: () => Promise<T>): Promise<T> {
    const own = this.#byNamespace.get(namespace) ?? new Semaphore(AT_ONCE / 2);
    this.#byNamespace.set(namespace, own);
    try {
      return await own.run(size, () => this.#inTurn(size, send));
    } finally {
      if (own.unused) this.#byNamespace.delete(namespace);
    }
  }

  async #inTurn<T>(size: number, send: () => Promise<T>): Promise<T> {
    const { reply } = await this.#shared.run(size, async () => {
      const reply = send();
      if (await this.clock.settlesWithin(STUCK_AFTER, reply)) return { reply };
      const ended = Promise.allSettled([reply]);
      await Promise.race([ended, new Promise<void>((moved) => this.#stuck.run(size, () => (moved(), ended)))]);
      return { reply };
    });
    return reply;
  }
}
