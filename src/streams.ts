import { Buffer } from "node:buffer";

/** Reads a stream to its end, or gives up with `undefined` as soon as it has more than `most` bytes. */
export async function readUpTo(
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  most: number,
): Promise<Buffer<ArrayBuffer> | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    if ((size += chunk.length) > most) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
