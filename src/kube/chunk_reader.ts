const BUFFER_SIZE = 64 << 10;

/**
 * Reads into one buffer where the stream allows it, because by default each small watch event would allocate 64 KiB.
 * The bytes from `next` are valid until its next call; `undefined` is the end.
 */
export function chunkReader(body: ReadableStream<Uint8Array>) {
  try {
    const reader = body.getReader({ mode: "byob" });
    let buffer = new ArrayBuffer(BUFFER_SIZE);
    const next = async () => {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return undefined;
      buffer = value.buffer;
      return value;
    };
    return { next, close: () => void reader.cancel().catch(() => {}) };
  } catch {
    const reader = body.getReader();
    return { next: async () => (await reader.read()).value, close: () => void reader.cancel().catch(() => {}) };
  }
}
