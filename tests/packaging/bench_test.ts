import assert from "node:assert/strict";
import { Recording } from "../../scripts/benchmarks/audit_log.ts";
import { PeerProcess } from "../../scripts/benchmarks/peer_process.ts";
import { eventually } from "../support/eventually.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };

Deno.test("a mistyped peer is reported with the shell's own words", onLinux, async () => {
  const exit = Promise.withResolvers();
  await using _peer = new PeerProcess("no-such-operator run", "unused", exit.resolve);
  assert.match((await exit.promise).message, /ended with status 127.*no-such-operator/s);
});

Deno.test("a peer in a pipeline is measured and ended, rather than its shell", onLinux, async () => {
  const script = "globalThis.held = new Uint8Array(200 << 20).fill(1); setInterval(() => {}, 1000)";
  const exits = [];
  await using peer = new PeerProcess(`'${Deno.execPath()}' eval '${script}' | cat`, "unused", (e) => exits.push(e));
  await eventually(async () => {
    peer.findOperator();
    assert.ok(await peer.peakMemory() > 200);
  });
  await peer[Symbol.asyncDispose]();
  // A process that has ended has no memory, or no entry at all.
  assert.ok(Number.isNaN(await peer.peakMemory().catch(() => NaN)));
  assert.deepEqual(exits, []);
});

Deno.test("a recording holds the requests that begin after it, wherever in a line the audit log stood", async () => {
  const time = "2026-01-01T00:00:00Z";
  const lineFor = (name) =>
    JSON.stringify({
      verb: "patch",
      requestURI: "/",
      objectRef: { name },
      requestReceivedTimestamp: time,
      stageTimestamp: time,
    }) + "\n";
  const earlier = lineFor("earlier");
  const path = await Deno.makeTempFile();
  for (let written = 0; written <= earlier.length; written++) {
    await Deno.writeTextFile(path, earlier.slice(0, written));
    const recording = new Recording(path);
    await Deno.writeTextFile(path, earlier.slice(written) + lineFor("later"), { append: true });
    await recording.firstRequest(5000);
    const names = recording.requests.map(({ objectRef }) => objectRef.name);
    assert.deepEqual(names, written === 0 ? ["earlier", "later"] : ["later"]);
  }
  await Deno.remove(path);
});
