import { Buffer } from "node:buffer";
import { NetworkError } from "./errors.ts";

const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = new TextEncoder().encode('"\\{}[]');
const decoder = new TextDecoder();

export type Decode = (json: Uint8Array) => string;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's value.
    throw new NetworkError("the API server's reply is not valid JSON");
  }
}

/** The index of the closing quote. Without one it is the length, or one more if the last byte begins an escape. */
export function endOfString(json: Uint8Array, from: number): number {
  let at = from;
  for (const { length } = json; at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at;
}

/**
 * Cuts the objects at one depth out of a stream of JSON: the events of a watch (depth 0) or the items of a list
 * (depth 2). A page of large objects can then be transformed one object at a time, and is never in memory whole.
 */
export class JsonSplitter {
  #depth = 0;
  #inString = false;
  #escaped = false;
  #inArray = false;
  #inItem = false;
  /** Bytes of an unfinished item; reused, since the garbage collector is slow to free buffers. */
  #held = new Uint8Array(0);
  #heldLength = 0;
  /** One character for each byte, since a chunk can end inside a character. */
  #envelope = "";

  constructor(private readonly itemDepth: 0 | 2, private readonly decode: Decode = (json) => decoder.decode(json)) {}

  /** The objects that this chunk completes. */
  *push(chunk: Uint8Array): Generator<unknown> {
    let start = 0;
    for (let edge = this.#nextEdge(chunk, 0); edge !== -1; edge = this.#nextEdge(chunk, edge + 1)) {
      if (this.#inItem) {
        this.#keepEnvelope(chunk.subarray(start, edge));
        start = edge;
      } else {
        yield parseJson(this.decode(this.#joined(chunk.subarray(start, edge + 1))));
        start = edge + 1;
      }
    }
    if (this.#inItem) this.#hold(chunk.subarray(start));
    else this.#keepEnvelope(chunk.subarray(start));
  }

  /** The JSON around the items, with `0` in place of each. Throws if the stream was cut short. */
  finish(): unknown {
    if (this.#depth !== 0) throw new NetworkError("the API server's reply was cut short");
    return this.itemDepth === 0 ? undefined : parseJson(decoder.decode(Buffer.from(this.#envelope, "latin1")));
  }

  /** The index of the next byte that opens or closes an item. */
  #nextEdge(chunk: Uint8Array, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#inString) {
        at = endOfString(chunk, this.#escaped ? at + 1 : at);
        this.#inString = at >= chunk.length;
        this.#escaped = at > chunk.length;
      } else if (byte === QUOTE) this.#inString = true;
      else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (this.#depth === 1) this.#inArray = byte === OPEN_BRACKET;
        if (this.#depth++ !== this.itemDepth || (this.itemDepth > 0 && !this.#inArray)) continue;
        this.#inItem = true;
        return at;
      } else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --this.#depth === this.itemDepth && this.#inItem) {
        this.#inItem = false;
        return at;
      }
    }
    return -1;
  }

  #keepEnvelope(bytes: Uint8Array): void {
    if (this.itemDepth > 0) {
      // The spaces keep a stray digit beside an item from making one number with its 0.
      this.#envelope += Buffer.from(bytes).toString("latin1") + (this.#inItem ? " 0 " : "");
    } else if (bytes.some((byte) => byte > 0x20)) throw new NetworkError("the API server's watch stream is garbled");
  }

  #hold(bytes: Uint8Array): void {
    const length = this.#heldLength + bytes.length;
    if (length > this.#held.length) {
      const larger = new Uint8Array(length * 2);
      larger.set(this.#held.subarray(0, this.#heldLength));
      this.#held = larger;
    }
    this.#held.set(bytes, this.#heldLength);
    this.#heldLength = length;
  }

  #joined(tail: Uint8Array): Uint8Array {
    if (this.#heldLength === 0) return tail;
    this.#hold(tail);
    const whole = this.#held.subarray(0, this.#heldLength);
    this.#heldLength = 0;
    return whole;
  }
}
