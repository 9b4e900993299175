// Runs a real reconciler on objects in memory, for tests of what it observes and decides.
import { transform } from "../../src/api/kind.ts";
import { Contents } from "../../src/runtime/cache/contents.ts";
import { Informers } from "../../src/runtime/cache/informers.ts";
import { Evaluator } from "../../src/runtime/controller/evaluator.ts";
import { FakeClock } from "./clock.ts";

const LEADING = new AbortController().signal;

/**
 * Real caches over an API that holds `objects`, which are manifests as the server returns them. Nothing is watched:
 * `put` and `remove` change the server and the cache, and `server` can be changed behind the cache's back.
 */
export async function loadReconciler(definition, options = {}) {
  const { objects = [], settings = {}, context = {}, elapsed = 0, isReported = false, latestVersion } = options;
  const idOf = (kind, namespace = "", name) => `${kind}/${namespace}/${name}`;
  const server = new Map();
  const reads = [];
  const clock = new FakeClock();
  if (elapsed > 0) await clock.advance(elapsed);
  let version = 0;
  const store = ({ metadata, ...rest }) => {
    const id = idOf(rest.kind, metadata.namespace, metadata.name);
    const stamps = { uid: id, creationTimestamp: "2025-01-01T00:00:00Z", resourceVersion: `${++version}` };
    return server.set(id, { ...rest, metadata: { ...stamps, ...metadata } }).get(id);
  };
  objects.forEach(store);
  const api = {
    discover: () => Promise.resolve("v1"),
    get(kind, namespace, name) {
      reads.push(idOf(kind.kind, namespace, name));
      return Promise.resolve(server.get(reads.at(-1)));
    },
    list(kind, _options, each) {
      for (const object of server.values()) if (object.kind === kind.kind) each(object);
      return Promise.resolve(`${version}`);
    },
    latestVersion: () => Promise.resolve(latestVersion?.() ?? `${version}`),
    watch: () => Promise.resolve(new ReadableStream()),
  };
  const all = {
    controllers: [definition.name],
    compat: new Set(),
    systemNamespace: "keywake",
    namespaceMemoryLimit: 64,
    ...settings,
  };
  const informers = new Informers(api, all, clock, () => {});
  const contents = new Contents(api, informers, clock);
  const reconciler = await definition.load({
    settings: all,
    informers,
    contents,
    clock,
    failedWrites: () => new Map(),
    ...context,
  });
  for (const { informer } of reconciler.watches) informer.hold();
  await clock.advance(0);
  const evaluator = new Evaluator(reconciler, informers, clock, {
    isReported: () => isReported,
    unreported: () => [],
    wake() {},
  });
  return {
    reconciler,
    informers,
    contents,
    clock,
    server,
    /** The objects that were read one by one, as `Kind/namespace/name`. */
    reads,
    /** As a trace on the leader does it. */
    evaluate: (key) => evaluator.evaluate(key),
    /** As the leader does it, though no change is applied. */
    advance: (key) => evaluator.advance(key, LEADING),
    evaluator,
    put(object) {
      const informer = informers.named(object.kind);
      informer.store.put(transform(informer.kind, store(object)));
    },
    /** As `put`, but by a watch event, which has skipped no version. */
    stream(object) {
      const informer = informers.named(object.kind);
      informer.streaming = true;
      informer.store.put(transform(informer.kind, store(object)));
      informer.streaming = false;
    },
    remove({ kind, metadata: { namespace = "", name } }) {
      server.delete(idOf(kind, namespace, name));
      informers.named(kind).store.remove(informers.find({ kind, namespace, name }));
    },
  };
}
