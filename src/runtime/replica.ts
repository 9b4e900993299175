import type { Kind } from "../api/kind.ts";
import { LEASE } from "../api/kinds/lease.ts";
import type { Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import { UserError } from "../errors.ts";
import type { Client } from "../kube/client.ts";
import { getLogger } from "../log.ts";
import { until } from "../time.ts";
import { LeaderElector } from "./leader/elector.ts";
import { ensureNamespace, findInstallations, InstallationApi, overlapAmong } from "./leader/installation.ts";
import { LeaderLease } from "./leader/lease.ts";
import { TriggerForwarder } from "./leader/trigger_forwarder.ts";
import { Manager, type ManagerOptions } from "./manager.ts";
import { type ControllerDefinition, type Requested } from "./reconciler.ts";
import { publishGauges } from "./report/gauges.ts";

const log = getLogger("operator");

/** This fits in a pod's default grace period of 30 s. */
const LONGEST_DRAIN = 20_000;
/** With leader election a standby does what is left, so one slow request must not delay the handover. */
const LONGEST_HANDOVER = 3000;

export interface ReplicaOptions extends Pick<ManagerOptions, "landing"> {
  client: Client;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  leaderElect: boolean;
}

/** One replica: the manager, and what decides whether it may write. */
export class Replica {
  readonly manager: Manager;
  #elector?: LeaderElector;
  #forwarder?: TriggerForwarder;
  #ready = false;

  constructor(private readonly options: ReplicaOptions) {
    const { client, settings, controllers, landing } = options;
    const api = new InstallationApi(client, settings.systemNamespace);
    this.manager = new Manager({ api, settings, controllers, landing });
    publishGauges(this.manager);
  }

  /** Resolves without waiting for the caches. */
  async start(): Promise<void> {
    const { client, settings, leaderElect } = this.options;
    const { api, clock } = this.manager;
    const overlap = overlapAmong(await findInstallations(api, settings, clock.now()), settings, leaderElect);
    // Anyone who may write a Lease can forge one, which must not keep an installed keywake from starting.
    if (overlap && client.connection.podNamespace === undefined) throw new UserError(overlap);
    if (overlap) log.warn(overlap);
    await ensureNamespace(api, settings.systemNamespace);
    if (leaderElect) this.#campaign();
    else this.manager.lead(new LeaderLease(clock));
    await this.manager.start();
  }

  readiness(): { ready: boolean; waitingFor: string[] } {
    // A cache that starts later, for a new CRD say, must not take the replica out of its Service.
    const waitingFor = this.#ready ? [] : this.manager.syncing;
    this.#ready = waitingFor.length === 0;
    return { ready: this.#ready, waitingFor };
  }

  /** The kinds that can be triggered. */
  kinds(): Kind[] {
    return this.manager.kinds;
  }

  async triggerAll(): Promise<void> {
    await (this.manager.leading ? this.manager.triggerAll() : this.#forwarder?.send());
  }

  /**
   * Resolves to false if there is no such object in the namespaces that keywake serves. `wait` is the signal of a wait
   * that follows, which a standby can judge only once the leader has made its checks outside the cluster.
   */
  async trigger(ref: Ref, wait?: AbortSignal): Promise<boolean> {
    const found = await this.manager.trigger(ref);
    if (!found || this.manager.leading) return found;
    if (wait && this.manager.checksFor(ref).length > 0) await this.#forwarder?.sendAndWait(ref, wait);
    else await this.#forwarder?.send(ref);
    return found;
  }

  /**
   * Asks for the run that a trigger of this object stands for, if there is one. A standby writes the request down too,
   * as a user could with kubectl; only the leader acts on it.
   */
  async requestRun(ref: Ref): Promise<Requested | undefined> {
    for (const { reconciler } of this.manager.controllers) {
      const run = await reconciler.requested?.(ref);
      if (run?.write) await this.manager.write(run.write);
      if (run) return run;
    }
  }

  /** Finishes the writes in flight, then releases the Lease. */
  async stop(): Promise<void> {
    const patience = this.#elector ? LONGEST_HANDOVER : LONGEST_DRAIN;
    await until(this.manager.drain(), AbortSignal.timeout(patience)).catch(() => {});
    await this.#elector?.resign();
    this.manager.stop();
  }

  #campaign(): void {
    const leases = this.manager.informers.own(LEASE);
    const forwarder = this.#forwarder = new TriggerForwarder(this.manager, leases);
    this.#elector = new LeaderElector(this.manager, leases, (permit) => {
      this.manager.lead(permit);
      forwarder.receiveWaiting();
    });
    leases.hold();
    this.#elector.start();
  }
}
