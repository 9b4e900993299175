import type { Fields, Logger, LogLevel } from "./log.ts";

const WINDOW = 60_000;

/** Keeps a failing dependency to a few lines a minute, however many objects it fails for. */
export class ThrottledLog {
  readonly #topics = new Map<string, { since: number; count: number }>();

  constructor(private readonly logger: Logger, private readonly linesPerMinute = 5) {}

  /** `topic` must come from a small, fixed set. */
  write(topic: string, level: LogLevel, message: string, fields: Fields = {}): void {
    const now = performance.now();
    const last = this.#topics.get(topic);
    if (last === undefined || now - last.since > WINDOW) {
      const suppressed = Math.max(0, (last?.count ?? 0) - this.linesPerMinute);
      this.#topics.set(topic, { since: now, count: 1 });
      this.logger[level](message, { ...fields, suppressed: suppressed || undefined });
    } else this.logger[++last.count <= this.linesPerMinute ? level : "debug"](message, fields);
  }
}
