import { keyOf, type Ref } from "../../api/ref.ts";
import type { Clock } from "../../time.ts";
import { Retained } from "./retained.ts";

/** A failure that passes sooner than this gets no Warning. */
export const STALLED_AFTER = 10_000;

export interface Warning {
  on: Ref;
  reason: "WriteFailed" | "Error";
  message: string;
  /** What failed. All keys that fail for one subject share one Warning on each object. */
  subject: string;
}

/** Why a reconcile did not get on. */
export interface Failure {
  /** When the step that failed began, on the monotonic clock. */
  began: number;
  /** The key is stalled from now on, and not only once the failure has lasted. */
  stallsAtOnce: boolean;
  /** Due once the failure has lasted. Empty if the key's conditions bring a Warning of their own. */
  warnings: Warning[];
}

export interface StallOptions {
  clock: Clock;
  /** Whether the API server has been answering other requests since this monotonic time. */
  servesSince(time: number): Promise<boolean>;
  warn(warning: Warning): void;
}

/** Knows which of a controller's keys make no progress, and gives each lasting failure one Warning. */
export class Stalls {
  /** Each result's `stalledSince`. */
  readonly #waiting = new Map<string, number>();
  /** On the monotonic clock. `silentSince` counts only the failures that have no Warning of their own. */
  readonly #failing = new Map<string, { since: number; silentSince: number; stalled: boolean }>();
  readonly #warnings = new Retained(() => ({ sent: false }));

  constructor(private readonly options: StallOptions) {}

  /** The longest stall of any key, in milliseconds. */
  get longest(): number {
    const { clock } = this.options;
    const [now, monotonic] = [clock.now(), clock.monotonic()];
    let longest = 0;
    for (const since of this.#waiting.values()) longest = Math.max(longest, now - since);
    for (const { since, stalled } of this.#failing.values()) {
      if (stalled) longest = Math.max(longest, monotonic - since);
    }
    return longest;
  }

  decided(key: string, stalledSince: number | undefined): void {
    if (stalledSince === undefined) this.#waiting.delete(key);
    else this.#waiting.set(key, stalledSince);
  }

  passed(key: string): void {
    if (this.#failing.delete(key)) this.#warnings.set(key);
  }

  /** Says how soon the key has to be tried again to learn whether the failure lasts. */
  failed(key: string, failures: Failure[]): number {
    const now = this.options.clock.monotonic();
    const last = this.#failing.get(key);
    const began = failures.reduce((first, each) => Math.min(first, each.began), now);
    const warnings = failures.flatMap((each) => each.warnings);
    const since = last?.since ?? began;
    const silent = failures.some((each) => each.warnings.length > 0 || !each.stallsAtOnce);
    const silentSince = silent ? Math.min(last?.silentSince ?? Infinity, began) : Infinity;
    const stalled = now - since >= STALLED_AFTER || !!last?.stalled || failures.some((each) => each.stallsAtOnce);
    this.#failing.set(key, { since, silentSince, stalled });
    if (now - silentSince < STALLED_AFTER) return silentSince + STALLED_AFTER - now;
    void this.#warn(key, warnings, began);
    return Infinity;
  }

  clear(): void {
    this.#waiting.clear();
    this.#failing.clear();
    this.#warnings.clear();
  }

  /** In an outage every key fails, through no fault of its objects. The Warnings then wait for a later failure. */
  async #warn(key: string, warnings: Warning[], began: number): Promise<void> {
    const nameOf = ({ on, subject }: Warning) => `${keyOf(on)} ${subject}`;
    const unsent = warnings.filter((each) => !this.#warnings.use(key, nameOf(each)).value.sent);
    if (unsent.length === 0 || !await this.options.servesSince(began)) return;
    for (const warning of unsent) {
      const state = this.#warnings.get(nameOf(warning));
      if (state?.sent !== false) continue;
      state.sent = true;
      this.options.warn(warning);
    }
  }
}
