/** Lets work run at once up to a total size. The rest waits in order, and work that is too large runs alone. */
export class Semaphore {
  readonly #waiting: { size: number; start(): void }[] = [];
  #used = 0;

  constructor(private readonly total: number) {}

  get unused(): boolean {
    return this.#used === 0;
  }

  async run<T>(size: number, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      this.#waiting.push({ size, start });
      this.#admit();
    });
    try {
      return await work();
    } finally {
      this.#used -= size;
      this.#admit();
    }
  }

  #admit(): void {
    for (let [next] = this.#waiting; next !== undefined; [next] = this.#waiting) {
      if (this.#used > 0 && this.#used + next.size > this.total) return;
      this.#used += next.size;
      this.#waiting.shift()?.start();
    }
  }
}
