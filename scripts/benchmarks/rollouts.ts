import * as v from "valibot";
import type { ControlPlane } from "./control_plane.ts";
import { podPath, runPod } from "./pods.ts";
import { deploymentsIn, STAMP, templateOf } from "./workloads.ts";

const EventSchema = v.object({
  type: v.picklist(["ADDED", "MODIFIED", "DELETED"]),
  object: v.object({
    metadata: v.object({ namespace: v.string(), name: v.string(), generation: v.number() }),
    spec: v.object({
      template: v.object({ metadata: v.object({ annotations: v.optional(v.record(v.string(), v.string()), {}) }) }),
    }),
  }),
});

interface App {
  namespace: string;
  name: string;
  generation: number;
  /** The template's restart stamp, and the number of the pod that was made from it. */
  stamp?: string;
  replica?: number;
  work: Promise<void>;
}

/** Stands in for the controller manager and a kubelet: rolls out each of the benchmark's Deployments, of one replica. */
export class Rollouts implements AsyncDisposable {
  readonly #apps = new Map<string, App>();
  readonly #stop = new AbortController();
  readonly #watching: Promise<void>;
  #started = 0;
  #finished = 0;
  #failure?: unknown;

  constructor(private readonly plane: ControlPlane) {
    this.#watching = this.#watch().catch((error) => void (this.#failure ??= error));
  }

  /** How many pods have been made, and are their Deployment's only one. */
  get finished(): number {
    if (this.#failure !== undefined) throw this.#failure;
    return this.#finished;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#watching, ...[...this.#apps.values()].map(({ work }) => work)]);
  }

  async #watch(): Promise<void> {
    const events = this.plane.watch("/apis/apps/v1/deployments", EventSchema, this.#stop.signal);
    for await (const { type, object } of events) {
      const { namespace, name, generation } = object.metadata;
      const app = this.#apps.get(name) ?? { namespace, name, generation: 0, work: Promise.resolve() };
      this.#apps.set(name, app);
      if (type !== "DELETED" && generation <= app.generation) continue;
      app.generation = generation;
      const step = type === "DELETED"
        ? () => this.#deletePod(app, app.replica)
        : () => this.#sync(app, generation, object.spec.template.metadata.annotations[STAMP] ?? "");
      app.work = app.work.then(step).catch((error) => void (this.#failure ??= error));
    }
  }

  async #sync(app: App, observedGeneration: number, stamp: string): Promise<void> {
    const { namespace, name } = app;
    const report = (replicas: number) =>
      this.plane.patch(`${deploymentsIn(namespace)}/${name}/status`, {
        status: { observedGeneration, replicas, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 },
      });
    if (stamp === app.stamp) return await report(1);
    const old = app.replica;
    [app.stamp, app.replica] = [stamp, this.#started++];
    if (old !== undefined) await report(2);
    await runPod(this.plane, { namespace, app: name, replica: app.replica }, templateOf(name));
    await this.#deletePod(app, old);
    await report(1);
    this.#finished++;
  }

  async #deletePod({ namespace, name: app }: App, replica: number | undefined): Promise<void> {
    if (replica !== undefined) await this.plane.delete(podPath({ namespace, app, replica }));
  }
}
