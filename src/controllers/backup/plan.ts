import type { Kind } from "../../api/kind.ts";
import type { KubeObject } from "../../api/object.ts";
import { refTo } from "../../api/ref.ts";
import type { Resource, ResourceKind } from "../../api/resources/resource.ts";
import { type Change, type Condition, type ObjectCondition, pending } from "../../runtime/result.ts";
import { statusChange, type WantedStatus } from "../../model/status.ts";
import type { PasswordEdit } from "./passwords.ts";
import type { Site } from "./world.ts";

/** Timers overflow within a month, and they do not follow a clock that is set or a machine that sleeps. */
const LONGEST_WAIT = 10 * 60_000;

export function waitingFor(what: string): Condition {
  return pending("Waiting", `It waits for ${what}`);
}

/** Collects what one decision comes to. */
export class Plan {
  readonly changes: Change[] = [];
  readonly conditions: ObjectCondition[] = [];
  /** Kept apart because they need values, which the decision never sees. */
  readonly passwordEdits: { site: Site; edit: PasswordEdit }[] = [];
  requeueAfter: number | undefined;
  readonly time: string;

  constructor(readonly now: number) {
    this.time = new Date(now).toISOString();
  }

  /** Whether the time has come. If not, the decision is made again when it does. */
  reached(time: number): boolean {
    if (time > this.now) this.requeueAfter = Math.min(this.requeueAfter ?? LONGEST_WAIT, time - this.now);
    return time <= this.now;
  }

  status<T extends Resource>(
    kind: ResourceKind<T>,
    object: T,
    wanted: WantedStatus<T["status"]>,
    event?: Change["event"],
  ): void {
    const change = statusChange(kind, object, wanted, new Date(this.now));
    if (change) this.changes.push({ ...change, event });
  }

  delete(kind: Kind, object: KubeObject, detail: string): void {
    const { metadata } = object;
    if (metadata.deletionTimestamp !== undefined) return;
    const writes = [{ verb: "delete", kind, preconditions: metadata } as const];
    this.changes.push({
      action: "delete",
      object: refTo(kind.kind, object),
      detail,
      desiredHash: metadata.uid,
      writes,
    });
  }
}
