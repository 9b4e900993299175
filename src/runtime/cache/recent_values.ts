import type { KubeObject } from "../../api/object.ts";
import type { Clock } from "../../time.ts";
import { sizeOfValues, type Values } from "./fingerprint.ts";

const LINGER = 1000;
const MOST_CHARACTERS = 8 << 20;

/** Holds values while they are being copied, so that a source is read once for all its copies, and no longer. */
export class RecentValues {
  /** In order of last use. */
  readonly #held = new Map<KubeObject, { values: Values; size: number; usedAt: number }>();
  #size = 0;
  #sweeping = false;

  constructor(private readonly clock: Clock) {}

  get(object: KubeObject): Values | undefined {
    const held = this.#held.get(object);
    if (held === undefined) return undefined;
    held.usedAt = this.clock.monotonic();
    this.#held.delete(object);
    this.#held.set(object, held);
    return held.values;
  }

  keep(object: KubeObject, values: Values): void {
    if (this.get(object) !== undefined) return;
    const size = sizeOfValues(values);
    this.#held.set(object, { values, size, usedAt: this.clock.monotonic() });
    this.#size += size;
    this.#drop();
  }

  #drop(): void {
    for (const [object, { size, usedAt }] of this.#held) {
      if (this.#size <= MOST_CHARACTERS && this.clock.monotonic() - usedAt < LINGER) break;
      this.#held.delete(object);
      this.#size -= size;
    }
    if (this.#held.size === 0 || this.#sweeping) return;
    this.#sweeping = true;
    this.clock.after(LINGER, () => {
      this.#sweeping = false;
      this.#drop();
    });
  }
}
