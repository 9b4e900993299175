// Runs before the bundle in `scripts/compile --offline`: what keywake uses of the pinned Deno, and Deno 1.41 lacks.
// V8's --harmony flag supplies the iterator helpers and the methods of Set.
import { Buffer } from "node:buffer";
import http from "node:http";
import process from "node:process";
import { clearImmediate, setImmediate } from "node:timers";

Object.assign(globalThis, { global: globalThis, Buffer, process, setImmediate, clearImmediate });

globalThis.isAscii = (bytes) => bytes.every((byte) => byte < 0x80);
globalThis.isUtf8 = (bytes) => Buffer.from(bytes.toString()).equals(bytes);

// It is always "deno" here. The executable's own name tells whether it is kubectl's plugin.
Object.defineProperty(process, "argv0", { value: Deno.execPath() });

// It throws here once the reader has gone, as after `| head`.
const { log } = console;
console.log = (...parts) => {
  try {
    log(...parts);
  } catch (error) {
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
  }
};

URL.parse = (url, base) => URL.canParse(url, base) ? new URL(url, base) : null;

Response.prototype.bytes = async function () {
  return new Uint8Array(await this.arrayBuffer());
};

const { createServer } = http;
http.createServer = (options) =>
  createServer(options).on("request", (request, response) => {
    request.rawHeaders = Object.entries(request.headers).flat();
    // Hono drains a request after its reply. By then this Deno has closed the body, and a read would end the process.
    response.on("finish", () => request._read = () => request.push(null));
  });
