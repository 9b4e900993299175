import type { Kind } from "../../api/kind.ts";
import type { Ref } from "../../api/ref.ts";
import { UserError } from "../../errors.ts";
import type { Plan, PlanOptions } from "../../query/plan/plan.ts";
import type { History, Rollout, Waited } from "../../query/rotation_schema.ts";
import type { Status, Trace } from "../../query/schema.ts";
import type { Snapshots } from "../../query/snapshots_schema.ts";
import type { TraceOptions } from "../../query/trace.ts";
import type { WaitOptions } from "../../query/wait.ts";
import type { Requested } from "../../rollout/rotate.ts";
import type { Steered, Verb } from "../../rollout/steer.ts";

/** An object as the user wrote it: the kind in any spelling, and no namespace if the default is meant. */
export interface Named {
  kind: string;
  namespace?: string;
  name: string;
}

export type WaitRequest = Pick<WaitOptions, "timeout" | "strict" | "namespaces" | "after" | "onProgress"> & {
  /** The rotation that a RotatingSecret was just asked for. */
  rotation?: number;
};

/** What the commands ask: of the cluster with a kubeconfig, or of a running keywake with --server. */
export interface Service {
  trace(named: Named, options: TraceOptions): Promise<Trace>;
  /** Without a namespace, `status` and `plan` cover the whole cluster. */
  status(namespace?: string): Promise<Status>;
  plan(namespace: string | undefined, options: Pick<PlanOptions, "reloaderNamespace" | "onProgress">): Promise<Plan>;
  history(named: Named): Promise<History>;
  rollout(named: Named): Promise<Rollout>;
  wait(named: Named, request: WaitRequest): Promise<Waited>;
  steer(named: Named, verb: Verb): Promise<{ object: Ref } & Steered>;
  rotate(named: Named, options: { abort?: boolean }): Promise<{ object: Ref } & Requested>;
  /** For shell completion: object names of a kind, including at least those that start with `prefix`. */
  names(kind: Kind, namespace: string | undefined, prefix: string): Promise<string[]>;
  snapshots(named: Named, options: { timeout: number; onProgress?(text: string): void }): Promise<Snapshots>;
}

/** The object or the namespace does not exist, or is not served. */
export class NotFound extends UserError {
  constructor(sentence: string) {
    super(`${sentence}; check -n`);
  }
}
