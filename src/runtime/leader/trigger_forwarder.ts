import { createHash } from "node:crypto";
import { PREFIX } from "../../api/annotations/field.ts";
import { transform } from "../../api/kind.ts";
import { LEASE, type Lease } from "../../api/kinds/lease.ts";
import { keyOf, type Ref, refOf } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import { createWrite } from "../../kube/api.ts";
import { ignoring } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { Informer } from "../cache/informer.ts";
import type { Manager } from "../manager.ts";

const log = new ThrottledLog(getLogger("relay"));

const TRIGGER_ANNOTATION = `${PREFIX}trigger.v1`;
const EVERYTHING = "*";
/** The name prefix of a Lease whose sender waits until the leader deletes it. */
const AWAITED = "keywake-wait-";
const POLL = 50;

/**
 * Carries a trigger from a standby to the leader, as a Lease that nobody holds and the leader deletes. Replicas
 * then need no route to each other, and a trigger sent between two leaders is not lost.
 */
export class TriggerForwarder {
  /** One retry timer serves all Leases, since each retry goes through them all. */
  #retry?: () => void;

  constructor(private readonly manager: Manager, private readonly leases: Informer<Lease>) {
    leases.store.subscribe((_, after) => after && void this.#receive(after));
  }

  async send(ref?: Ref): Promise<void> {
    const subject = ref === undefined ? EVERYTHING : keyOf(ref);
    const name = `keywake-trigger-${createHash("sha256").update(subject).digest("hex").slice(0, 16)}`;
    await this.#create(name, subject).catch(ignoring(409));
  }

  /** Resolves once the leader has made the checks outside the cluster that the trigger asks for. */
  async sendAndWait(ref: Ref, signal: AbortSignal): Promise<void> {
    const created = await this.#create(AWAITED + crypto.randomUUID(), keyOf(ref));
    const lease = transform(LEASE, created);
    const { namespace, name } = lease.metadata;
    this.leases.assume(created);
    while (this.leases.get(namespace, name) && !signal.aborted) await this.manager.clock.sleep(POLL, signal);
    if (signal.aborted) await this.#delete(lease);
    signal.throwIfAborted();
  }

  /** Handles the triggers that were sent before this replica became the leader. */
  receiveWaiting(): void {
    for (const lease of this.leases.store.all()) void this.#receive(lease);
  }

  async #receive(lease: Lease): Promise<void> {
    const subject = lease.metadata.annotations[TRIGGER_ANNOTATION];
    if (subject === undefined || !this.manager.leading) return;
    try {
      if (lease.metadata.name.startsWith(AWAITED)) return await this.#answer(lease, refOf(subject));
      // Delete first: a repeated trigger that finds the Lease still there can rely on the work not having started.
      await this.#delete(lease);
      await (subject === EVERYTHING ? this.manager.triggerAll() : this.manager.trigger(refOf(subject)));
    } catch (error) {
      log.write("failed", "warn", `Cannot take over a standby's trigger: ${messageOf(error)}`, { subject });
      this.#retry ??= this.manager.clock.after(5000, () => {
        this.#retry = undefined;
        this.receiveWaiting();
      });
    }
  }

  async #answer(lease: Lease, ref: Ref): Promise<void> {
    const { manager } = this;
    await manager.trigger(ref);
    let checks = manager.checksFor(ref);
    await manager.until(() => {
      checks = checks.filter(({ controller, key }) => controller.awake && !controller.isReported(key));
      return checks.length === 0 || !manager.leading;
    });
    if (manager.leading) await this.#delete(lease);
  }

  #create(name: string, subject: string): Promise<unknown> {
    const body = { metadata: { annotations: { [TRIGGER_ANNOTATION]: subject } } };
    const { api, settings } = this.manager;
    return api.write(createWrite(LEASE, { namespace: settings.systemNamespace, name }, body));
  }

  async #delete({ metadata }: Lease): Promise<void> {
    await this.manager.api.write({ verb: "delete", kind: LEASE, preconditions: metadata }).catch(ignoring(404, 409));
  }
}
