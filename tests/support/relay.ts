import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Passes TCP connections on to a loopback port, and can make them fail as networks do. */
export async function startRelay(targetPort) {
  const pairs = new Set();
  let freezeNew = false;
  let refusing = false;

  const silence = ([client, upstream]) => {
    client.unpipe(upstream);
    upstream.unpipe(client);
    upstream.removeAllListeners("close");
    // Read and drop, so that the client's own close is still noticed.
    client.resume();
  };

  const server = createServer({ noDelay: true }, (client) => {
    if (refusing) return client.resetAndDestroy();
    const upstream = connect({ host: "127.0.0.1", port: targetPort, noDelay: true });
    const pair = [client, upstream];
    pairs.add(pair);
    client.pipe(upstream).pipe(client);
    for (const socket of pair) socket.on("error", () => {});
    upstream.on("close", () => client.end());
    client.on("close", () => {
      upstream.destroy();
      pairs.delete(pair);
    });
    if (freezeNew) silence(pair);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const reset = () => [...pairs].flat().forEach((socket) => socket.destroy());
  return {
    port: server.address().port,
    /** The open connections stay open and pass nothing, for good. With `all`, so do new ones until `thaw`. */
    freeze({ all = false } = {}) {
      freezeNew = all;
      pairs.forEach(silence);
    },
    /** Resets the open connections, and each new one until `thaw`. */
    refuse() {
      refusing = true;
      reset();
    },
    thaw() {
      freezeNew = refusing = false;
    },
    close() {
      server.close();
      reset();
    },
  };
}
