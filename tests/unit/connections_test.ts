import assert from "node:assert/strict";
import { once } from "node:events";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { limitConnections, MOST_BODY_BYTES, MOST_CONNECTIONS, MOST_PIPELINED } from "../../src/connections.ts";
import { listenHttp, listenHttps } from "../../src/listener.ts";
import { makeCertificates } from "../support/certificates.ts";
import { eventually } from "../support/eventually.ts";

const host = "127.0.0.1";
const LARGEST_BODY = MOST_BODY_BYTES / 4;
const UNFINISHED = "GET / HTTP/1.1\r\nHost: a\r\nX: y";
const pair = await makeCertificates();
const get = (path) => `GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`;
const post = (header) => `POST / HTTP/1.1\r\nHost: a\r\n${header}\r\n\r\n`;
const closedOf = (sockets) => sockets.filter(({ destroyed }) => destroyed);
const answered = (socket, text) => eventually(() => assert.ok(socket.received.includes(text), socket.received));

/** `/wait` is answered, and the body of `/stream` ends, at `release()`. The body of `/endless` never does. */
async function start(secure) {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const [seen, sockets] = [[], []];
  async function handler(request) {
    const path = new URL(request.url).pathname;
    seen.push(path);
    if (path === "/wait") return new Response(await released);
    if (path === "/endless") {
      return new Response(new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array(1 << 20)) }));
    }
    if (path !== "/stream") return new Response(`got ${(await request.text().catch(() => "")).length}`);
    const lines = async function* () {
      yield "waiting";
      yield await released;
    };
    return new Response(ReadableStream.from(lines()).pipeThrough(new TextEncoderStream()));
  }
  const listener = await (secure ? listenHttps : listenHttp)(handler, { hostname: host, port: 0 }, "", LARGEST_BODY);
  listener.use?.(pair);

  /** With no text, not even a TLS handshake is begun. */
  async function send(text, localAddress = host) {
    const tcp = net.connect({ host, port: listener.address.port, localAddress });
    await once(tcp, "connect");
    const socket = secure && text ? tls.connect({ socket: tcp, host, ca: pair.ca }) : tcp;
    sockets.push(Object.assign(socket, { received: "" }));
    socket.on("error", () => {}).on("data", (data) => socket.received += data);
    if (text) await new Promise((resolve) => socket.write(text, resolve));
    return socket;
  }
  return {
    seen,
    send,
    release: () => release("landed"),
    async flood(count) {
      const opened = [];
      while (opened.length < count) opened.push(await send(secure ? "" : UNFINISHED));
      return opened;
    },
    [Symbol.asyncDispose]() {
      release("");
      for (const socket of sockets) socket.destroy();
      return listener.close();
    },
  };
}

for (const [scheme, secure] of [["http", false], ["https", true]]) {
  Deno.test(`${scheme}: a full listener closes the oldest unfinished connections, and serves the rest`, async () => {
    await using server = await start(secure);
    const waits = [await server.send(get("/wait")), await server.send(get("/stream"))];
    await eventually(() => assert.equal(server.seen.length, 2));
    const flood = await server.flood(MOST_CONNECTIONS + 10);

    await answered(await server.send(get("/")), "got 0");
    await eventually(() => assert.deepEqual(closedOf(flood).map((each) => flood.indexOf(each)), [...Array(13).keys()]));
    server.release();
    for (const wait of waits) await answered(wait, "landed");
  });
}

// Only Linux has more than one loopback address.
Deno.test("one address's connections do not displace another's", { ignore: Deno.build.os !== "linux" }, async () => {
  await using server = await start(false);
  const slow = await server.send(UNFINISHED, "127.0.0.2");
  const flood = await server.flood(MOST_CONNECTIONS + 10);
  await eventually(() => assert.equal(closedOf(flood).length, 11));
  slow.write("\r\n\r\n");
  await answered(slow, "got 0");
});

Deno.test("a caller that is idle, sends no body or reads no reply does not keep its place", async () => {
  await using server = await start(false);
  const idle = await server.send(get("/"));
  const slow = await server.send(post("Content-Length: 9"));
  const deaf = (await server.send(get("/endless"))).removeAllListeners("data").pause();
  await eventually(() => assert.equal(server.seen.length, 3));
  await server.flood(2 * MOST_CONNECTIONS);
  deaf.resume();
  await eventually(() => assert.equal(closedOf([idle, slow, deaf]).length, 3));
});

Deno.test("when unfinished bodies come to too much the largest goes, and a small one still arrives", async () => {
  await using server = await start(true);
  const small = await server.send(post("Content-Length: 5") + "ab");
  const large = [];
  for (const header of [`Content-Length: ${LARGEST_BODY}`, "Transfer-Encoding: chunked"]) {
    for (let count = 0; count < 3; count++) large.push(await server.send(post(header)));
  }
  await eventually(() => assert.equal(closedOf(large).length, 3));
  small.write("cde");
  await answered(small, "got 5");
});

Deno.test("requests that are sent ahead are answered up to a limit, and past it none is handled", async () => {
  await using server = await start(false);
  const many = await server.send(get("/wait").repeat(1000));
  await eventually(() => assert.ok(many.destroyed));
  assert.ok(server.seen.length <= MOST_PIPELINED + 1, `${server.seen.length} were handled`);

  const few = await server.send(get("/").repeat(MOST_PIPELINED));
  await eventually(() => assert.equal(few.received.match(/got 0/g).length, MOST_PIPELINED));
  few.write(get("/wait"));
  server.release();
  await answered(few, "landed");
});

Deno.test("a handshake that never ends is closed in time, and a reply may take longer", async () => {
  const server = https.createServer({ cert: pair.cert, key: pair.key, headersTimeout: 1500 });
  limitConnections(server, 0);
  await once(server.listen(0, host), "listening");
  const address = { host, port: server.address().port };
  const waiting = tls.connect({ ...address, ca: pair.ca });
  waiting.write(get("/"));
  const [, response] = await once(server, "request");

  await once(net.connect(address).resume(), "close");
  response.end("landed");
  assert.match(String(await once(waiting, "data")), /^HTTP\/1.1 200/);
  waiting.destroy();
  await once(server.close(), "close");
});
