import { LEASE, type Lease } from "../../api/kinds/lease.ts";
import { messageOf } from "../../errors.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import type { Permit } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { until } from "../../time.ts";
import type { Informer } from "../cache/informer.ts";
import type { Manager } from "../manager.ts";
import { LEASE_NAME, leaseMetadata } from "./installation.ts";
import { type Deadline, LeaderLease } from "./lease.ts";

const log = getLogger("leader");
const failureLog = new ThrottledLog(log, 1);

const LEASE_SECONDS = 15;
/** A standby starts to take over this long before the Lease runs out, so that it leads by then. */
const TAKEOVER_TIME = 1000;
/** Writing stops this long after the last renewal was sent, which leaves 4 s for requests already on their way. */
const WRITE_WINDOW = 10_000;
const RENEW_EVERY = 2000;
const RENEW_DEADLINE = 3000;

/** Competes for the installation's Lease. A leader that loses it becomes a standby. */
export class LeaderElector {
  readonly #identity = `${Deno.hostname()}_${crypto.randomUUID().slice(0, 8)}`;
  #held?: LeaderLease;
  /** When the Lease was last seen to change. Expiry counts from here, so that no other machine's clock matters. */
  #changedAt: number;
  #wake = new AbortController();
  #orphaned = false;
  /** Until when another holder may still write, whoever a Lease that was restored from a backup names. */
  #othersUntil = 0;
  #stopped = false;
  #running?: Promise<void>;

  /** `changed` is called with a permit on becoming leader, and with `undefined` on losing the Lease. */
  constructor(
    private readonly manager: Pick<Manager, "api" | "clock" | "settings">,
    private readonly leases: Informer<Lease>,
    private readonly changed: (permit: Permit | undefined) => void,
  ) {
    this.#changedAt = manager.clock.monotonic();
    leases.store.subscribe((before, after) => {
      if ((after ?? before)?.metadata.name !== LEASE_NAME) return;
      this.#changedAt = manager.clock.monotonic();
      if (after?.spec.holderIdentity === this.#identity) return;
      this.#held?.end();
      // A holder whose Lease was deleted may go on writing until it notices.
      this.#orphaned = after === undefined && before?.spec.holderIdentity !== "";
      if (this.#orphaned && before?.spec.holderIdentity !== this.#identity) {
        this.#othersUntil = this.#changedAt + WRITE_WINDOW;
      }
      this.#wake.abort();
    });
  }

  start(): void {
    this.#running = this.#run();
  }

  /** Stops competing and hands the Lease back, so that a standby need not wait for it to expire. */
  async resign(): Promise<void> {
    this.#stopped = true;
    this.#wake.abort();
    await this.#running;
    this.#held?.end();
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    await this.#write(this.#lease, { holderIdentity: "" }).catch((error) => {
      log.warn(`Cannot release the Lease; it expires in ${LEASE_SECONDS}s: ${messageOf(error)}`);
    });
  }

  get #lease(): Lease | undefined {
    return this.leases.get(this.manager.settings.systemNamespace, LEASE_NAME);
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      const { signal } = this.#wake = new AbortController();
      await this.manager.clock.sleep(await this.#step(), signal);
    }
  }

  /** Acquires or renews the Lease if it is free or ours, and says how long to wait. */
  async #step(): Promise<number> {
    const { leases, manager: { clock, settings } } = this;
    if (!leases.available) return 50;
    if (clock.monotonic() < this.#othersUntil) return this.#othersUntil - clock.monotonic();
    const lease = this.#lease;
    const { holderIdentity = "", leaseDurationSeconds = 0, leaseTransitions = -1 } = lease?.spec ?? {};
    const ours = holderIdentity === this.#identity;
    const heldFor = lease === undefined
      ? Number(this.#orphaned) * WRITE_WINDOW
      : leaseDurationSeconds * 1000 - TAKEOVER_TIME;
    const remaining = this.#changedAt + heldFor - clock.monotonic();
    if (!ours && (holderIdentity !== "" || lease === undefined) && remaining > 0) return remaining;

    const deadline = { monotonic: clock.monotonic() + WRITE_WINDOW, wall: clock.now() + WRITE_WINDOW };
    const now = new Date(clock.now()).toISOString().replace("Z", "000Z");
    const taking = ours ? {} : { acquireTime: now, leaseTransitions: leaseTransitions + 1 };
    const spec = { holderIdentity: this.#identity, leaseDurationSeconds: LEASE_SECONDS, renewTime: now, ...taking };
    try {
      await this.#write(lease, spec);
      if (this.#lease?.spec.holderIdentity === this.#identity) this.#extend(deadline);
      return RENEW_EVERY;
    } catch (error) {
      if (!hasCode(error, 409)) failureLog.write("write", "warn", `Cannot hold the Lease: ${messageOf(error)}`);
      // A read cannot tell a deleted Lease from one that a restored etcd never had. A list's version can.
      const listed = hasCode(error, 404) ? leases.relist() : Promise.resolve();
      const refreshed = listed.then(() => leases.refresh(settings.systemNamespace, LEASE_NAME));
      await until(refreshed, AbortSignal.timeout(RENEW_DEADLINE)).catch(() => {});
      return 500;
    }
  }

  async #write(lease: Lease | undefined, spec: Partial<Lease["spec"]> & { acquireTime?: string }): Promise<void> {
    const { leases, manager: { api, settings } } = this;
    const body = { metadata: leaseMetadata(settings), spec };
    const write = lease === undefined
      ? createWrite(LEASE, { namespace: settings.systemNamespace, name: LEASE_NAME }, body)
      : patchWrite(LEASE, lease.metadata, body);
    // The request's own deadline replaces silent sockets in time for the next try; `until` bounds waits on a 429.
    leases.assume(await until(api.write(write, undefined, RENEW_DEADLINE), AbortSignal.timeout(RENEW_DEADLINE)));
  }

  #extend(deadline: Deadline): void {
    if (this.#held?.lapsed === false) return this.#held.extend(deadline);
    const held = this.#held = new LeaderLease(this.manager.clock);
    held.extend(deadline);
    if (held.lapsed) return;
    held.signal.addEventListener("abort", () => {
      if (!this.#stopped) log.warn("Lost the Lease; standing by");
      this.changed(undefined);
    });
    log.info("Leading", { identity: this.#identity });
    this.changed(held);
  }
}
