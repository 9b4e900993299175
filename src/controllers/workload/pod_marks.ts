import type { Pod } from "../../api/kinds/pods.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { SingleFlight } from "../../single_flight.ts";
import type { Clock } from "../../time.ts";

/** By then the second in which the order matters is over. */
const PATIENCE = 2000;

/** How far the API server had come with Pods, some time after the mark was asked for. */
export interface PodMark {
  /** A pod that was created at a later `resourceVersion` is younger than the mark. Absent if there was no answer. */
  version?: string;
  /** While the answer is worth waiting for. */
  pending?: Promise<unknown>;
}

/**
 * Orders pods against a change within one second. The order of two watches cannot: a pod that the watch shows after the
 * change may have been running before it.
 */
export class PodMarks {
  readonly #reads = new SingleFlight<string | undefined>();
  /** Changes that come while a read is under way share the next. */
  readonly #marks = new WeakMap<Promise<string | undefined>, PodMark>();

  constructor(private readonly pods: Informer<Pod>, private readonly clock: Clock) {}

  take(): PodMark {
    const read = this.#reads.run("pods", () => this.pods.deliveredVersion().catch(() => undefined));
    const mark = this.#marks.get(read) ?? {};
    if (this.#marks.has(read)) return mark;
    this.#marks.set(read, mark);
    const answered = read.then((version) => mark.version = version);
    mark.pending = this.clock.settlesWithin(PATIENCE, answered).then(() => mark.pending = undefined);
    return mark;
  }
}
