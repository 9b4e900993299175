// `--webhook-url`: a change goes into the outbox before any baseline moves past it, so no kill can lose its POST.
import type { Message } from "../../api/annotations/notification.ts";
import { CHANGE_HOOK } from "../../api/hooks.ts";
import { isClass } from "../../api/kinds/csi.ts";
import { describe, keyOf, type Ref } from "../../api/ref.ts";
import { MOST_WAITING, noticeId, Outbox } from "../../model/notification/outbox.ts";
import { type Consumer, type Id, refIn } from "../../model/workload/consumer.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { PlannedWrite } from "../../runtime/result.ts";
import type { Consumers } from "./consumers.ts";
import type { Sources } from "./sources.ts";

/** A message has to fit into an annotation. */
const MOST_LISTED = 300;

export class Announcer {
  readonly #outbox: Outbox;

  constructor(
    private readonly context: Context,
    private readonly consumers: Consumers,
    private readonly sources: Sources,
  ) {
    this.#outbox = new Outbox(context);
  }

  /** The writes that put these changes into the outbox. While it is `full`, they wait in the consumer's baseline. */
  writesFor(consumer: Consumer, changed: Id[]): PlannedWrite[] | "full" {
    if (changed.length > 0 && this.#outbox.waitingFor(CHANGE_HOOK).length >= MOST_WAITING) return "full";
    return changed.flatMap((id) => {
      const object = refIn(consumer.ref.namespace, id);
      // Every consumer of one version arrives at the same id. A deleted object has none, so each tells for itself.
      const { uid, resourceVersion } = (this.sources.lineage.find(object) ?? consumer.object).metadata;
      // A class stays as it is when the versions in its pods' statuses change.
      const report = isClass(object) ? this.sources.mounts?.report(object) : undefined;
      const version = report ? JSON.stringify([report.firstAt, [...report.content.entries]]) : resourceVersion;
      const messageId = noticeId(uid, `${id} ${version}`);
      const ref = this.#outbox.refOf(CHANGE_HOOK, messageId);
      if (this.#outbox.find(ref)) return [];
      const message: Message = {
        v: 1,
        destination: CHANGE_HOOK,
        origin: { ...object, uid },
        notice: {
          id: messageId,
          event: "changed",
          at: new Date(this.context.clock.now()).toISOString(),
          object,
          related: this.#following(object, id),
          title: `${describe(object)} has changed`,
          cause: "keywake runs with --webhook-url, and restarts nothing.",
          next: "Restart the workloads that read it.",
        },
      };
      return [{ ...Outbox.creating(ref, message), mayExist: true }];
    });
  }

  #following(object: Ref, id: Id): Ref[] {
    const follows = (each: Consumer) => this.sources.followedBy(each).some((one) => one.id === id && !one.muted);
    const readers = this.consumers.readersOf(object).filter(({ ref }) => this.consumers.optedIn.has(keyOf(ref)));
    return [...new Map(readers.filter(follows).map(({ ref }) => [keyOf(ref), ref])).values()].slice(0, MOST_LISTED);
  }
}
