import type { Kind } from "../../api/kind.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import type { Resource, ResourceKind } from "../../api/resources/resource.ts";
import { statusChange, type WantedStatus } from "../../model/status.ts";
import { type Change, type Condition, type ObjectCondition, pending, type PlannedWrite } from "../../runtime/result.ts";
import type { ObservedRepository } from "./observed.ts";

/** Caps a requeue: a long timer can overflow, and misses a clock change or a machine's sleep. */
const LONGEST_WAIT = 10 * 60_000;

export function waitingFor(what: string): Condition {
  return pending("Waiting", `It waits for ${what}`);
}

export interface RepositoryContext extends ObservedRepository {
  result: ResultBuilder;
}

/** Collects the changes and conditions of one decision. */
export class ResultBuilder {
  readonly changes: Change[] = [];
  readonly conditions: ObjectCondition[] = [];
  requeueAfter: number | undefined;
  readonly time: string;

  constructor(readonly now: number) {
    this.time = new Date(now).toISOString();
  }

  /** Whether the time has come. If not, the queue key is requeued for then. */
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
    const change = statusChange(kind, object, wanted, this.now);
    if (change) this.changes.push({ ...change, event });
  }

  create(write: PlannedWrite & { verb: "create" }, detail: string, warn: Ref, desiredHash = write.name): void {
    const object = { kind: write.kind.kind, namespace: write.namespace, name: write.name };
    this.changes.push({ action: "create", object, detail, desiredHash, writes: [write], warn });
  }

  delete(kind: Kind, object: KubeObject, detail: string): void {
    const { metadata } = object;
    if (metadata.deletionTimestamp !== undefined) return;
    const writes = [{ verb: "delete", kind, preconditions: metadata } as const];
    const ref = refTo(kind.kind, object);
    this.changes.push({ action: "delete", object: ref, detail, desiredHash: metadata.uid, writes });
  }
}
