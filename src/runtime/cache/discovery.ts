import { isDeclared } from "../../api/kind.ts";
import { messageOf } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { getLogger } from "../../log.ts";
import { SingleFlight } from "../../single_flight.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { Clock } from "../../time.ts";
import type { Informer } from "./informer.ts";

const log = getLogger("discovery");
const failureLog = new ThrottledLog(log, 1);

/** Discovery lags behind a change to a CRD, so after a hint it is polled with backoff, starting at this interval. */
const FIRST_INTERVAL = 200;

/** Tells the informer of an optional kind whether, and in which version, the cluster serves it. */
export class Discovery {
  readonly #stopping = new AbortController();
  readonly #requests = new SingleFlight<void>();
  #hinted = new AbortController();
  #version: string | undefined;

  /** `interval` says how often to poll without a hint. */
  constructor(
    private readonly api: Api,
    private readonly clock: Clock,
    readonly informer: Informer,
    private readonly interval: () => number,
  ) {}

  async run(): Promise<void> {
    let wait = Infinity;
    while (!this.#stopping.signal.aborted) {
      const { signal } = this.#hinted = new AbortController();
      const answered = await this.#check();
      wait = Math.min(wait, answered ? this.interval() : 2000);
      await this.clock.sleep(wait, signal);
      wait = signal.aborted ? FIRST_INTERVAL : wait * 3;
    }
  }

  /** Polls now, since a CRD event or a 404 suggests that the answer has changed. */
  hint(): void {
    this.#hinted.abort();
  }

  stop(): void {
    this.#stopping.abort();
    this.hint();
  }

  /** Resolves once the informer knows what the cluster served when this was called. */
  relist(): Promise<void> {
    const { kind } = this.informer;
    const { signal } = this.#stopping;
    return this.#requests.run("", async () => {
      const version = await this.api.discover(kind, signal);
      signal.throwIfAborted();
      const name = `${kind.plural}.${kind.group}`;
      if (version !== this.#version) log.info(version ? `Following ${name} ${version}` : `${name} is no longer served`);
      if (version === undefined && !this.informer.unserved && isDeclared(kind)) {
        log.warn(`The cluster does not serve ${name}; install it, or correct --workload-kinds`);
      }
      this.#version = version;
      this.informer.serve(version ?? null);
    });
  }

  async #check(): Promise<boolean> {
    try {
      await this.relist();
      return true;
    } catch (error) {
      if (this.#stopping.signal.aborted) return false;
      const { group } = this.informer.kind;
      failureLog.write(group, "warn", `Cannot discover ${group}: ${messageOf(error)}`);
      this.informer.serve(this.#version ?? null);
      return false;
    }
  }
}
