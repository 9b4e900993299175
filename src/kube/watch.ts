import * as v from "valibot";
import type { WatchEvent } from "./api.ts";
import { errorFromStatus, NetworkError } from "./errors.ts";
import { type Decode, JsonSplitter } from "./json_stream.ts";

const EventSchema = v.object({
  type: v.picklist(["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]),
  object: v.object({ metadata: v.object({ resourceVersion: v.string() }) }),
});
const ErrorEventSchema = v.object({ type: v.literal("ERROR"), object: v.unknown() });

/**
 * Divides --watch-timeout. The server is asked to end the watch first, so a healthy watch never reaches the client's
 * `silence` limit, and that limit leaves time to reconnect within the timeout.
 */
export function watchTimes(timeout: number): { serverSeconds: number; silence: number } {
  const serverSeconds = Math.max(1, Math.floor(timeout * 0.6 / 1000));
  return { serverSeconds, silence: Math.max(timeout * 0.8, serverSeconds * 1000 + 500) };
}

/** An event that cannot be read is never skipped: the stream fails, and the caller resumes from before it. */
export async function* watchEvents(chunks: AsyncIterable<Uint8Array>, decode?: Decode): AsyncGenerator<WatchEvent> {
  const splitter = new JsonSplitter(0, decode);
  for await (const chunk of chunks) {
    for (const event of splitter.push(chunk)) {
      if (v.is(EventSchema, event)) {
        yield { type: event.type, version: event.object.metadata.resourceVersion, object: event.object };
      } else if (v.is(ErrorEventSchema, event)) throw errorFromStatus(event.object, { code: 500 });
      else throw new NetworkError("the API server's watch stream is garbled");
    }
  }
  splitter.finish();
}
