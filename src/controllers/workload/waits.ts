import { BASELINE_ANNOTATION } from "../../api/annotations/restart.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { keyOf } from "../../api/ref.ts";
import type { Link } from "../../model/lineage.ts";
import type { Consumer } from "../../model/workload/consumer.ts";
import { tagOf } from "../../model/workload/proven.ts";
import type { View } from "../../runtime/reconciler.ts";

/** A steady stream of changes puts a restart off for at most this many debounce times. */
const MOST_DEBOUNCES = 5;
/** A staged rotation waits this long for a copy that is behind or gone. A refused copy must not stop it for good. */
export const COPY_PATIENCE = 30_000;
/** A workload's status can be this far ahead of its pods, as between a DeploymentConfig's trigger and its rollout. */
const STATUS_PATIENCE = 10_000;
export const CHECK_INTERVAL = 10_000;

/** How many milliseconds one consumer still has to wait. Asking adds the timer to `timers`, for its result to list. */
export class Waits {
  readonly timers: string[] = [];
  /** Part of the consumer's timer names, so that each restart resets those timers. */
  readonly #occurrence: string;

  constructor(private readonly view: Pick<View, "elapsed">, private readonly consumer: Consumer) {
    this.#occurrence = `${consumer.object.metadata.uid} ${consumer.rules.baseline?.restart?.at}`;
  }

  /** Until the debounce and Reloader's pause period allow a restart onto these values, of which one is `age` old. */
  forRestart(digests: unknown, debounce: number, age = 0): number {
    const sinceFirst = this.#elapsed(`owed ${this.#occurrence}`);
    const sinceLast = this.#elapsed(`owed ${this.#occurrence} ${JSON.stringify(digests)}`);
    const debounced = Math.min(debounce - sinceLast, MOST_DEBOUNCES * debounce - sinceFirst);
    return Math.max(debounced, this.consumer.rules.reloader.pausePeriod - Math.max(sinceFirst, age));
  }

  /** For a copy to get this version of its source; `undefined` unless `isBehind`. Each version is waited for once. */
  forCopyOf({ ref, object }: Link, isBehind: boolean): number | undefined {
    const timer = `copies ${keyOf(ref)} ${object.metadata.resourceVersion}`;
    const elapsed = isBehind || this.view.elapsed(timer) > 0 ? this.#elapsed(timer) : 0;
    return isBehind ? Math.max(0, COPY_PATIENCE - elapsed) : undefined;
  }

  /** For the CSI driver to write the other half of a change: a class's status, or a Secret that it syncs. */
  forDriver(patience: number): number {
    return patience > 0 ? patience - this.#elapsed(`driver ${this.#occurrence}`) : 0;
  }

  /** For a deleted copy to come back, while the consumer holds a slot of its source. */
  forLostCopy(): number {
    return COPY_PATIENCE - this.#elapsed(`lost copy ${this.#occurrence}`);
  }

  /**
   * For how long the workload has soaked, or `undefined` if it is not soaking. A soak begins when it is healthy, and
   * goes on while replicas come and go. A pod in trouble ends it, and a container's restart begins another.
   */
  soaked(isHealthy: boolean, pods: Pod[]): number | undefined {
    if (pods.some(({ trouble, lostReadiness }) => (trouble && !trouble.mayPass) || lostReadiness)) return undefined;
    const restarts = pods.filter(({ restarts }) => restarts > 0).map((pod) => `${tagOf(pod)} ${pod.restarts}`);
    const timer = `soak ${this.#occurrence} ${restarts}`;
    return isHealthy || this.view.elapsed(timer) > 0 ? this.#elapsed(timer) : undefined;
  }

  /** For a pod to go that its workload's status no longer counts as old. */
  forOldPod(pod: Pod): number {
    return STATUS_PATIENCE - this.#elapsed(`old pod ${this.#occurrence} ${tagOf(pod)}`);
  }

  /** Until it is worth another write to note that the values have stood through the writes to a busy object. */
  forNextCheck(): number {
    return CHECK_INTERVAL - this.#elapsed(`check ${this.consumer.object.metadata.annotations[BASELINE_ANNOTATION]}`);
  }

  #elapsed(timer: string): number {
    this.timers.push(timer);
    return this.view.elapsed(timer);
  }
}
