// Anyone who reaches a port can open connections, with no token. A plain cap would let that caller take every place, so
// a listener that is full closes a connection that waits for its caller, and keeps those whose caller waits for keywake.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { collectGarbage } from "./garbage.ts";
import { getLogger } from "./log.ts";
import { counter } from "./metrics.ts";
import { ThrottledLog } from "./throttled_log.ts";

/** For each listener. Twice the requests that may be open for long: waits, and tokens being checked. */
export const MOST_CONNECTIONS = 256;
/** The sum of the bodies that one listener is receiving. */
export const MOST_BODY_BYTES = 16 << 20;
/** Requests sent ahead on one connection. Each gets its reply in memory, whether or not the caller reads any. */
export const MOST_PIPELINED = 4;

const COLLECT_EVERY = 512;

const REASONS = {
  connections: `more than ${MOST_CONNECTIONS} were open`,
  bodies: `unfinished bodies came to more than ${MOST_BODY_BYTES >> 20} MiB`,
  pipelining: `it had more than ${MOST_PIPELINED} requests unanswered`,
};

const log = new ThrottledLog(getLogger("http"), 1);
const shed = counter("connections_shed_total", "Connections that were closed to make room for others.", ["limit"]);

interface Connection {
  id: string;
  /** The TCP socket, also under TLS, so that a handshake that never ends can be closed. */
  socket: Socket;
  peer: string;
  /** Limits the TLS handshake and the first request's headers together. */
  deadline: ReturnType<typeof setTimeout>;
  /** The requests whose replies have not been sent in full, oldest first. */
  exchanges: Exchange[];
}

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  bodyBytes: number;
}

/** Bounds what a server's callers can hold. Call it before adding a handler, which reads at most `largestBody`. */
export function limitConnections(server: Server, largestBody: number): void {
  /** The one that has been without progress for longest comes first. */
  const open = new Map<string, Connection>();
  let accepted = 0;

  function moveToBack(connection: Connection): void {
    if (open.get(connection.id) !== connection) return;
    open.delete(connection.id);
    open.set(connection.id, connection);
  }

  function close({ id, socket, peer }: Connection, limit: keyof typeof REASONS): void {
    open.delete(id);
    socket.destroy();
    shed.inc({ limit });
    log.write(limit, "warn", `Closed a connection, since ${REASONS[limit]}`, { peer });
  }

  server.on("connection", (socket: Socket) => {
    // A closed connection keeps its parser's and TLS buffers until it is collected, and V8 does not know their size.
    if (++accepted % COLLECT_EVERY === 0) collectGarbage();
    const peer = socket.remoteAddress;
    // The caller has hung up already.
    if (peer === undefined) return void socket.destroy();
    const deadline = setTimeout(() => socket.destroy(), server.headersTimeout);
    const connection: Connection = { id: idOf(socket), socket, peer, deadline, exchanges: [] };
    open.set(connection.id, connection);
    socket.once("close", () => {
      clearTimeout(deadline);
      if (open.get(connection.id) === connection) open.delete(connection.id);
    });
    if (open.size <= MOST_CONNECTIONS) return;
    for (const each of [...open.values()].filter(isBeingServed)) moveToBack(each);
    close(heaviest(open.values(), (each) => Number(!isBeingServed(each))) ?? connection, "connections");
  });

  server.on("request", (request: IncomingMessage, response: ServerResponse) => {
    const connection = open.get(idOf(request.socket));
    if (connection === undefined) return;
    clearTimeout(connection.deadline);
    const exchange = { request, response, bodyBytes: Math.min(declaredLength(request), largestBody) };
    if (connection.exchanges.push(exchange) > MOST_PIPELINED) {
      stopParsing(request.socket);
      return close(connection, "pipelining");
    }
    moveToBack(connection);
    response.once("close", () => {
      connection.exchanges = connection.exchanges.filter((each) => each !== exchange);
      moveToBack(connection);
    });
    while (exchange.bodyBytes > 0 && sum([...open.values()].map(unfinishedBytes)) > MOST_BODY_BYTES) {
      close(heaviest(open.values(), unfinishedBytes) ?? connection, "bodies");
    }
  });
}

/** The same for a TLS socket and the TCP socket under it. */
function idOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress}`;
}

/** One read can hold thousands of requests, and Node has no public way to drop them. To its parser, 2 means "stop". */
function stopParsing({ parser }: Socket & { parser?: { onIncoming: () => number } }): void {
  if (parser) parser.onIncoming = () => 2;
}

function declaredLength({ headers }: IncomingMessage): number {
  return headers["transfer-encoding"] === undefined ? Number(headers["content-length"] ?? 0) : Infinity;
}

/** Whether the caller has sent a whole request, and has read the reply so far. */
function isBeingServed({ exchanges: [first] }: Connection): boolean {
  return first !== undefined && first.request.complete && !first.response.writableEnded &&
    !first.response.writableNeedDrain;
}

function unfinishedBytes({ exchanges }: Connection): number {
  return sum(exchanges.map(({ request, bodyBytes }) => request.complete ? 0 : bodyBytes));
}

/** Of the peer whose connections weigh most, the heaviest connection; among equals, the first. */
function heaviest(connections: Iterable<Connection>, weigh: (each: Connection) => number): Connection | undefined {
  const peers = new Map<string, { total: number; most: number; connection: Connection }>();
  for (const connection of connections) {
    const weight = weigh(connection);
    if (weight === 0) continue;
    const peer = peers.get(connection.peer) ?? { total: 0, most: weight, connection };
    peer.total += weight;
    if (weight > peer.most) Object.assign(peer, { most: weight, connection });
    peers.set(connection.peer, peer);
  }
  return [...peers.values()].sort((a, b) => b.total - a.total)[0]?.connection;
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
