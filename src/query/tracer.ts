import { keyOf, type Ref, sameRef } from "../api/ref.ts";
import { NetworkError } from "../kube/errors.ts";
import { isHeldBack } from "../model/staging/conditions.ts";
import { stageAt } from "../model/staging/staging.ts";
import type { Manager } from "../runtime/manager.ts";
import { SingleFlight } from "../single_flight.ts";
import { until } from "../time.ts";
import { type Described, describeObject, openRotations } from "./description.ts";
import type { Rotations } from "./description_schema.ts";
import { historyOf, recordedFor } from "./history.ts";
import { flatten, holdsData, itemOf } from "./items.ts";
import { workloadOfPod } from "./pod_workload.ts";
import { progressOf } from "./progress.ts";
import { lastRotationOf } from "./rotating_secret.ts";
import type { History, Rollout, Waited } from "./rotation_schema.ts";
import type { Progress, Status, Trace } from "./schema.ts";
import { expectedObjects, type Found, type Search, search } from "./search.ts";
import { stalenessOf, unlessOutOfReach } from "./staleness.ts";
import { namespaceStatus, status } from "./status.ts";
import { isExpected, trace, type TraceOptions } from "./trace.ts";
import { Wait, type WaitOptions } from "./wait.ts";

const NEVER = new AbortController().signal;

/** Answers questions about the graph. It only reads, and works alike on a leader, a standby and a command line. */
export class Tracer {
  readonly #traces = new SingleFlight<Trace>();
  readonly #expected = new SingleFlight<Found["objects"]>();
  readonly #statuses = new SingleFlight<Status>();
  readonly #namespaces = new SingleFlight<Status | undefined>();

  constructor(private readonly manager: Manager) {}

  /** Resolves to `undefined` if there is no such object, and nothing that keywake serves expects one. */
  trace(ref: Ref, options: TraceOptions = {}, signal = NEVER): Promise<Trace | undefined> {
    const { manager } = this;
    return this.#whileSynced(signal, async () => {
      const exists = manager.informers.find(ref) !== undefined ||
        await unlessOutOfReach(manager, manager.refresh(ref).then(Boolean), stalenessOf(manager) !== undefined);
      const found = await this.#traces.run(
        `${keyOf(ref)} ${!!options.pods} ${!!options.soaks}`,
        () => trace(manager, ref, options),
      );
      if (exists || isExpected(found)) return found;
      // The object may have been created since.
      if (exists === undefined && found.stale) throw new NetworkError(found.stale.message);
    });
  }

  workloadOfPod(ref: Ref, signal = NEVER): Promise<Ref | undefined> {
    return this.#whileSynced(signal, () => workloadOfPod(this.manager, ref));
  }

  status(signal = NEVER): Promise<Status> {
    return this.#whileSynced(signal, () => this.#statuses.run("", () => status(this.manager)));
  }

  /** Resolves to `undefined` if there is no such namespace, or keywake does not serve it. */
  namespaceStatus(namespace: string, signal = NEVER): Promise<Status | undefined> {
    const ask = () => namespaceStatus(this.manager, namespace);
    return this.#whileSynced(signal, () => this.#namespaces.run(namespace, ask));
  }

  search(query: Search, signal = NEVER): Promise<Found> {
    const { manager } = this;
    return this.#whileSynced(signal, async () => {
      const expected = query.expected ? await this.#expected.run("", () => expectedObjects(manager)) : [];
      return search(manager, query, expected);
    });
  }

  /** `most` is how many members each list names. Resolves to `undefined` where `trace` does. */
  describe(ref: Ref, most: number, signal = NEVER): Promise<Described | undefined> {
    const traceIt = () => this.trace(ref, { pods: true, soaks: true }, signal);
    return this.#whileSynced(signal, () => describeObject(this.manager, ref, most, traceIt));
  }

  rotations(namespace?: string, signal = NEVER): Promise<Rotations> {
    return this.#whileSynced(signal, () => openRotations(this.manager, namespace));
  }

  /** Resolves to `undefined` if there is no such source, and no record of one. */
  history(ref: Ref, signal = NEVER): Promise<History | undefined> {
    const { manager } = this;
    return this.#whileSynced(signal, async () => {
      await manager.refresh(ref);
      const recorded = await recordedFor(manager, ref);
      return recorded.source || recorded.rotations[0] ? historyOf(ref, recorded, manager.clock.now()) : undefined;
    });
  }

  async rollout(ref: Ref, signal = NEVER): Promise<Rollout | undefined> {
    const history = await this.history(ref, signal);
    const found = history && this.manager.informers.find(ref) && await this.trace(ref, {}, signal);
    if (!history || !found) return undefined;
    const items = [...flatten(found.object)].map((node) => itemOf(node, node));
    const { status: _, ...progress } = progressOf(ref, items, {});
    const stage = await stageAt(this.manager, ref);
    const heldBack = items.filter((item) => holdsData(item) && isHeldBack(item) && !sameRef(item, ref)).length;
    const staged = stage && { lastGoodSince: stage.lastGood?.record.since, heldBack };
    return { ...progress, rotation: history.rotations[0], staged };
  }

  wait(ref: Ref, options: WaitOptions): Promise<Progress> {
    return new Wait(this.manager, ref, options, (traced, signal) => this.trace(traced, { pods: true }, signal)).run();
  }

  /** A wait that starts nothing. `rotation` is one that a RotatingSecret was asked for, and that has to be among it. */
  async follow(
    ref: Ref,
    { rotation, ...options }: Omit<WaitOptions, "begin"> & { rotation?: number },
  ): Promise<Waited> {
    const progress = await this.wait(ref, {
      ...options,
      begin: () => Promise.resolve({ object: ref, number: rotation }),
    });
    return { ...progress, lastRotation: progress.status === "done" ? lastRotationOf(this.manager, ref) : undefined };
  }

  /** A controller reports nothing while one of its caches restarts, so an answer that overlaps a restart is discarded. */
  async #whileSynced<T>(signal: AbortSignal, ask: () => Promise<T>): Promise<T> {
    const { manager } = this;
    for (;;) {
      await manager.synced(signal);
      const { epoch } = manager.informers;
      const answer = await until(ask(), signal);
      if (manager.informers.epoch === epoch) return answer;
    }
  }
}
