// Each module declares its own metrics with these factories. No label may name an object, other than the namespace of a backup.
import { Counter, Gauge, Histogram } from "prom-client";
import { VERSION } from "./version.ts";

export { register as registry } from "prom-client";

const PREFIX = "keywake_";

export function counter<Label extends string>(name: string, help: string, labelNames: readonly Label[] = []) {
  return new Counter({ name: PREFIX + name, help, labelNames });
}

/** `collect` runs before each scrape, for a value that is cheaper to read then than to keep current. */
export function gauge<Label extends string>(
  name: string,
  help: string,
  labelNames: readonly Label[] = [],
  collect?: (gauge: Gauge<Label>) => void,
): Gauge<Label> {
  const created: Gauge<Label> = new Gauge({ name: PREFIX + name, help, labelNames, collect: () => collect?.(created) });
  return created;
}

export function histogram<Label extends string>(name: string, help: string, labelNames: Label[], buckets: number[]) {
  return new Histogram({ name: PREFIX + name, help, labelNames, buckets });
}

gauge("build_info", "Always 1; the labels give the versions of keywake and Deno.", ["version", "deno"])
  .set({ version: VERSION, deno: Deno.version.deno }, 1);

gauge("resident_memory_bytes", "Resident memory of the process.", [], (memory) => memory.set(Deno.memoryUsage().rss));
