import * as v from "valibot";
import { waitFor } from "./wait.ts";

/** The API server's own requests are not audited, so whatever does not carry this is the operator's. */
export const OWN_USER_AGENT = "bench";
/** No request for this long counts as the end of a piece of work. */
const SILENCE = 1000;
const WRITES = new Set(["create", "update", "patch", "delete"]);

const Timestamp = v.pipe(v.string(), v.transform(Date.parse));
const RequestSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    verb: v.string(),
    requestURI: v.string(),
    userAgent: v.optional(v.string(), ""),
    objectRef: v.optional(
      v.partial(v.object({ resource: v.string(), namespace: v.string(), name: v.string() })),
      {},
    ),
    responseStatus: v.optional(v.object({ code: v.number() })),
    requestReceivedTimestamp: Timestamp,
    stageTimestamp: Timestamp,
  }),
);

/** A finished request, as the API server recorded it. */
export type Request = v.InferOutput<typeof RequestSchema>;

export const isWrite = ({ verb }: Request): boolean => WRITES.has(verb);
export const isFromOperator = ({ userAgent }: Request): boolean => userAgent !== OWN_USER_AGENT;

/** Per round, as in "1 get secrets, 0.2 create events". */
export function summarise(requests: Request[], rounds: number): string {
  const groups = Map.groupBy(requests, ({ verb, objectRef }) => `${verb} ${objectRef.resource ?? "(discovery)"}`);
  return [...groups].map(([name, group]) => `${Number((group.length / rounds).toFixed(2))} ${name}`).join(", ");
}

/** The requests that finish after its creation, apart from watches and Lease renewals, which go on regardless. */
export class Recording {
  readonly requests: Request[] = [];
  readonly #path: string;
  #offset: number;
  /** The API server may be half way through a line when recording starts, so reading begins after a line end. */
  #inEarlierLine: boolean;

  constructor(path: string) {
    const { size } = Deno.statSync(path);
    this.#path = path;
    this.#offset = Math.max(0, size - 1);
    this.#inEarlierLine = size > 0;
  }

  /** Waits until `count` objects that pass the test were written, and returns when the last write finished. */
  async written(count: number, isWanted: (request: Request) => boolean, patience?: number): Promise<number> {
    const objects = new Set<string>();
    let seen = 0;
    return await waitFor(`writes to ${count} objects`, async (progressed) => {
      const before = objects.size;
      await this.#read();
      for (const request of this.requests.slice(seen)) {
        if (!isWrite(request) || (request.responseStatus?.code ?? 500) >= 300 || !isWanted(request)) continue;
        objects.add(`${request.objectRef.namespace}/${request.objectRef.name}`);
        if (objects.size === count) return request.stageTimestamp;
      }
      seen = this.requests.length;
      if (objects.size > before) progressed();
    }, patience);
  }

  async firstRequest(patience: number): Promise<void> {
    await waitFor("a request", async () => await this.#read() > 0, patience);
  }

  /** Waits until requests have stopped, so that a count includes the stragglers. */
  async silence(): Promise<void> {
    let lastHeard = performance.now();
    await waitFor("requests to stop", async () => {
      if (await this.#read() > 0) lastHeard = performance.now();
      return performance.now() - lastHeard >= SILENCE;
    });
  }

  /** When the benchmark's own first write, the cause of all the rest, reached the API server. */
  get startedAt(): number {
    return this.requests.filter((request) => isWrite(request) && !isFromOperator(request))
      .reduce((first, request) => Math.min(first, request.requestReceivedTimestamp), Infinity);
  }

  async #read(): Promise<number> {
    using file = await Deno.open(this.#path);
    const buffer = new Uint8Array((await file.stat()).size - this.#offset);
    await file.seek(this.#offset, Deno.SeekMode.Start);
    const bytes = buffer.subarray(0, await file.read(buffer) ?? 0);
    const wholeLines = bytes.subarray(0, bytes.lastIndexOf(0x0a) + 1);
    this.#offset += wholeLines.length;

    const before = this.requests.length;
    for (const line of new TextDecoder().decode(wholeLines).split("\n").slice(0, -1)) {
      if (this.#inEarlierLine) {
        this.#inEarlierLine = false;
        continue;
      }
      const request = v.parse(RequestSchema, line);
      if (request.verb !== "watch" && request.objectRef.resource !== "leases") this.requests.push(request);
    }
    return this.requests.length - before;
  }
}
