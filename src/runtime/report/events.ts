import { createHash } from "node:crypto";
import type { V1ObjectReference } from "@kubernetes/client-node";
import * as v from "valibot";
import { plainName } from "../../api/kind.ts";
import { EVENT } from "../../api/kinds/core.ts";
import { MetadataSchema } from "../../api/object.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import { type Api, createWrite, patchWrite } from "../../kube/api.ts";
import type { Permit } from "../../kube/client.ts";
import { hasCode, ignoring } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { Clock } from "../../time.ts";
import type { Informers } from "../cache/informers.ts";

const log = new ThrottledLog(getLogger("events"));

const LONGEST_MESSAGE = 1024;
/** For one object and reason, each minute: a source with thousands of clashes must not flood etcd. */
const RATE_LIMIT = { events: 25, window: 60_000 };
const WRITERS = 4;
/** The longest that Events are held back while reconciles run. */
const LONGEST_WAIT = 3000;
const TRIES = 4;
/** A writer leaves a request that hangs, as behind one namespace's webhook, and goes on with other namespaces. */
const HANGING = { after: 1000, most: 16 };

const StoredSchema = v.object({ metadata: MetadataSchema, count: v.optional(v.number(), 1) });

interface KubeEvent {
  on: Ref;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  /** An earlier leader may have recorded this Event. If it is still there, its count is not raised. */
  mayExist?: boolean;
}

interface Unsent extends KubeEvent {
  involvedObject: V1ObjectReference;
  count: number;
  tries: number;
}

interface RecorderOptions {
  /** Nothing is recorded or logged. */
  dryRun?: boolean;
  api: Api;
  clock: Clock;
  informers: Informers;
  permit(): Permit | undefined;
  busy(): boolean;
}

/** Writes Kubernetes Events in the background. An Event's name derives from its text, so a repeat raises its count. */
export class EventRecorder {
  readonly #unsent = new Map<string, Unsent>();
  readonly #counts = new Map<string, number>();
  /** The namespace of each Event whose request hangs. */
  readonly #hanging = new Map<Unsent, string>();
  #windowEnd = 0;
  #sending?: Promise<void>;

  constructor(private readonly options: RecorderOptions) {}

  record(event: KubeEvent): void {
    if (this.options.dryRun) return;
    const { on, reason, message } = event;
    if (event.type === "Warning") log.write(reason, "warn", `${describe(on)}: ${message}`, { reason });
    const informer = this.options.informers.named(on.kind);
    const uid = informer?.get(on.namespace, on.name)?.metadata.uid;
    if (informer === undefined || uid === undefined) return;
    const digest = createHash("sha256").update(`${uid} ${reason} ${message}`).digest("hex");
    const name = `${on.name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${digest.slice(0, 16)}`;
    const waiting = this.#unsent.get(name);
    if (waiting !== undefined) return void waiting.count++;
    if (!this.#admit(`${uid} ${reason}`)) return;
    const involvedObject = {
      apiVersion: this.options.api.apiVersionOf(informer.kind),
      ...on,
      kind: plainName(on),
      uid,
    };
    this.#unsent.set(name, { ...event, involvedObject, count: 1, tries: 0 });
    this.#sending ??= this.#sendAll();
  }

  /** Events that are still to be written. */
  get backlog(): number {
    return Math.max(this.#unsent.size, this.#sending === undefined ? 0 : 1);
  }

  /** Resolves once all that was recorded has been sent. */
  async flushed(): Promise<void> {
    await this.#sending;
  }

  #admit(subject: string): boolean {
    const now = this.options.clock.monotonic();
    if (now > this.#windowEnd) {
      this.#counts.clear();
      this.#windowEnd = now + RATE_LIMIT.window;
    }
    const count = (this.#counts.get(subject) ?? 0) + 1;
    this.#counts.set(subject, count);
    return count <= RATE_LIMIT.events;
  }

  async #sendAll(): Promise<void> {
    const { clock, busy, permit } = this.options;
    while (this.#unsent.size + this.#hanging.size > 0) {
      const latest = clock.monotonic() + LONGEST_WAIT;
      do await clock.sleep(50); while (busy() && clock.monotonic() < latest);
      const batch = [...this.#unsent].values();
      this.#unsent.clear();
      await Promise.all(Array.from({ length: WRITERS }, async () => {
        for (const [name, event] of batch) await this.#deliverInTurn(name, event);
      }));
      if ([...this.#unsent.values()].some(({ tries }) => tries > 0)) await clock.sleep(1000, permit()?.signal);
    }
    this.#sending = undefined;
  }

  async #deliverInTurn(name: string, event: Unsent): Promise<void> {
    const { namespace } = event.on;
    if ([...this.#hanging.values()].includes(namespace)) return void this.#unsent.set(name, event);
    const delivered = this.#deliver(name, event);
    if (await this.options.clock.settlesWithin(HANGING.after, delivered)) return;
    if (this.#hanging.size >= HANGING.most) return await delivered;
    this.#hanging.set(event, namespace);
    void delivered.finally(() => this.#hanging.delete(event));
  }

  async #deliver(name: string, event: Unsent): Promise<void> {
    const permit = this.options.permit();
    try {
      if (permit !== undefined) await this.#send(name, event, permit);
    } catch (error) {
      // The namespace is gone or terminating, and the Event would go with it.
      if (hasCode(error, 404) || (hasCode(error, 403) && error.causes.includes("NamespaceTerminating"))) return;
      if (!hasCode(error, 403, 422) && ++event.tries < TRIES) this.#unsent.set(name, event);
      else log.write("failed", "warn", `Cannot record an Event for ${describe(event.on)}: ${messageOf(error)}`);
    }
  }

  async #send(name: string, event: Unsent, permit: Permit): Promise<void> {
    const { api } = this.options;
    const { on, type, reason, message, involvedObject, count } = event;
    const namespace = on.namespace || "default";
    const read = () => api.get(EVENT, namespace, name, { whole: true });
    if (event.mayExist && await read().catch(ignoring(403)) !== undefined) return;
    const now = new Date(this.options.clock.now()).toISOString();
    const body = {
      involvedObject,
      type,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      count,
      firstTimestamp: now,
      lastTimestamp: now,
      source: { component: "keywake" },
      reportingComponent: "keywake",
    };
    if (await api.write(createWrite(EVENT, { namespace, name }, body), permit).catch(ignoring(409))) return;
    const stored = v.parse(StoredSchema, await read());
    const patch = { count: stored.count + count, lastTimestamp: now };
    await api.write(patchWrite(EVENT, stored.metadata, patch), permit);
  }
}
