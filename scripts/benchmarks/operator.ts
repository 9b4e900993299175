import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { Request } from "./audit_log.ts";
import { Running } from "./contender.ts";
import type { ControlPlane } from "./control_plane.ts";
import { inCheckout } from "./run_script.ts";
import { waitFor } from "./wait.ts";

export const TOKEN = crypto.randomUUID();

/** `keywake run`, started as users start it and with its default settings. */
export class Operator extends Running {
  /** From the command to the first 200 on /readyz, in milliseconds. */
  timeToReady = NaN;
  /** The requests that were answered in that time. */
  untilReady: Request[] = [];
  readonly #process: Deno.ChildProcess;
  #url?: string;
  #ended = false;

  /** Returns once it is ready and has finished its first pass. */
  static async start(plane: ControlPlane, ...flags: string[]): Promise<Operator> {
    const recording = plane.record();
    const started = performance.now();
    const operator = new Operator(["--kubeconfig", await plane.writeKubeconfig(), ...flags]);
    await waitFor("keywake to be ready", async () => (await operator.#get("/readyz"))?.ok);
    operator.timeToReady = performance.now() - started;
    const readyAt = Date.now();
    await recording.silence();
    operator.untilReady = recording.requests.filter(({ stageTimestamp }) => stageTimestamp <= readyAt);
    await operator.idle();
    return operator;
  }

  private constructor(flags: string[]) {
    super();
    this.#process = new Deno.Command(inCheckout("scripts/keywake"), {
      args: ["run", "--listen", "127.0.0.1:0", "--log-format", "json", ...flags],
      env: { KEYWAKE_TOKEN: TOKEN },
      stdin: "null",
      stderr: "piped",
    }).spawn();
    createInterface({ input: Readable.from(this.#process.stderr) })
      .on("line", (line) => {
        if (line.includes('"message":"Listening"')) this.#url = line.match(/"url":"([^"]+)"/)?.[1];
        else if (!line.includes('"level":"info"')) console.error(`keywake: ${line}`);
      })
      .on("close", () => this.#ended = true);
  }

  /** Waits until no key and no Event is queued. On a large cluster one request can outlast the wait for silence. */
  async settled(): Promise<void> {
    await waitFor("keywake's queues to empty", async () => {
      await this.idle();
      const metrics = await (await this.request("/metrics")).text();
      return !/^keywake_(queue_depth|events_unsent)\S* [1-9]/m.test(metrics);
    });
  }

  /** It includes one scrape of the metrics. */
  override async peakMemory(): Promise<number> {
    await this.#get("/metrics");
    return await super.peakMemory();
  }

  get url(): string | undefined {
    return this.#url;
  }

  get pid(): number {
    return this.#process.pid;
  }

  /** Sends the token along. */
  request(path: string, options: RequestInit = {}): Promise<Response> {
    return fetch(new URL(path, this.#url), { ...options, headers: { authorization: `Bearer ${TOKEN}` } });
  }

  /** The JSON at a path that needs a token. */
  async ask(path: string, method = "GET"): Promise<unknown> {
    const response = await this.request(path, { method });
    if (!response.ok) throw new Error(`${path} got ${response.status}: ${await response.text()}`);
    return await response.json();
  }

  /** By SIGTERM, so that the next operator finds the Lease free. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#ended) this.#process.kill("SIGTERM");
    await this.#process.status;
  }

  protected readProc(file: string): Promise<string> {
    this.#assertRunning();
    return Deno.readTextFile(`/proc/${this.#process.pid}/${file}`);
  }

  async #get(path: string): Promise<Response | undefined> {
    this.#assertRunning();
    if (!this.#url) return undefined;
    const response = await fetch(new URL(path, this.#url));
    await response.bytes();
    return response;
  }

  #assertRunning(): void {
    if (this.#ended) throw new Error("keywake has exited; its last words are above");
  }
}
