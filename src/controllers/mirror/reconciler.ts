import { DATA_KINDS, dataKindNamed, NAMESPACE, SECRET } from "../../api/kinds/core.ts";
import { describe, type Ref, refOf } from "../../api/ref.ts";
import { hasCode } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import {
  blocked,
  type Change,
  NOTHING,
  type ObjectCondition,
  pending,
  type Result,
  Stale,
} from "../../runtime/result.ts";
import { pushDenial } from "../../model/permission.ts";
import { assign, type Fill, type Task } from "../../model/mirror/assign.ts";
import { type CachedWorld, mirrorCacheOf } from "../../model/mirror/cache.ts";
import { fillChange, keepChange, releaseChange, removalChange } from "./changes.ts";
import { ownedKeys, planFill } from "../../model/mirror/sync.ts";
import { hasIssue } from "../../model/mirror/policy.ts";
import { namespaceFindings, ownFindings, unknownTargets } from "./source.ts";
import type { Known } from "../../model/mirror/view.ts";

const log = getLogger("mirror");

/** A key is one place that holds, or could hold, a copy. So each copy fails, retries and waits on its own. */
export class MirrorReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #world: CachedWorld;

  constructor(private readonly context: Context) {
    const { settings, informers } = context;
    const world = this.#world = mirrorCacheOf(context);
    this.watches = [
      ...DATA_KINDS.map((kind): Watch => ({
        informer: informers.of(kind),
        keys: (each) => world.keysForData(kind.kind, each),
      })),
      { informer: world.namespaces, required: true, keys: (each) => world.keysForNamespace(each) },
    ];
    if (world.certificates.informer !== undefined) {
      this.watches.push(watch({
        informer: world.certificates.informer,
        keys: ({ metadata: { namespace }, spec }) => {
          const ref = { kind: SECRET.kind, namespace, name: spec.secretName };
          const secret = world.find(ref);
          return secret ? world.keysForData(ref.kind, secret.object) : world.keysOfCopies(ref);
        },
      }));
    }
    if (settings.sourceNamespaces !== undefined) return;
    log.info(
      "Any namespace may push: whoever can write a Secret or ConfigMap can create copies of it in other namespaces, " +
        "except kube-* and keywake's own; --source-namespaces narrows that",
    );
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const target = refOf(key);
    if (target.kind === NAMESPACE.kind) {
      const namespace = this.#world.namespace(target.name);
      return namespace ? { changes: [], conditions: namespaceFindings(target, namespace) } : NOTHING;
    }
    if (!this.#world.inScope(target)) return NOTHING;
    const existing = this.#world.find(target);
    const { task, conditions } = assign(this.#world, target);
    const source = task.do === "fill" ? task.source : task.do === "remove" ? this.#world.find(task.source) : undefined;
    const result = this.#afterCertificate(await this.#carry(task, target, existing), target, source);
    return { ...result, conditions: [...result.conditions, ...conditions, ...await this.#ownFindings(existing)] };
  }

  /** Until a Certificate's annotations are on its Secret, those that are there may share too much, or nothing. */
  #afterCertificate(result: Result, target: Ref, source: Known | undefined): Result {
    if (!source || result.changes.length === 0 || !this.#world.certificates.willAnnotate(source)) return result;
    const condition = pending(
      "AwaitingCertificate",
      `${describe(source.ref)} has yet to get its Certificate's annotations`,
    );
    return { changes: [], conditions: [{ object: target, source: source.ref, ...condition }] };
  }

  async #ownFindings(known: Known | undefined): Promise<ObjectCondition[]> {
    if (known === undefined) return [];
    const pushes = known.policy.pushes.length > 0 && !hasIssue(known.policy, "invalid") &&
      !pushDenial(this.#world, known);
    // A namespace that was applied together with the source may not have reached the cache yet.
    for (const name of unknownTargets(this.#world, known)) {
      await this.#world.namespaces.refresh("", name);
      if (this.#world.namespace(name) === undefined) break;
    }
    return ownFindings(this.#world, known, pushes ? await this.#contentOf(known) : undefined);
  }

  async #carry(task: Task, target: Ref, existing: Known | undefined): Promise<Result> {
    if (task.do === "fill") return await this.#fill(task, target, existing);
    if (task.do === "nothing") return { ...NOTHING, requeueAfter: task.requeueAfter };
    if (existing === undefined) return NOTHING;
    if (task.do === "keep") return making(keepChange(existing, task.source));
    return task.do === "release"
      ? making(releaseChange(existing))
      : await this.#remove(existing, task.source, task.why);
  }

  async #fill(fill: Fill, target: Ref, existing: Known | undefined): Promise<Result> {
    const { source } = fill;
    const offered = await this.#contentOf(source);
    const present = existing && { ...existing, content: await this.#contentOf(existing) };
    const { edit, condition } = planFill(fill, target, offered, present);
    if (edit === undefined) {
      // What is wrong with a source that pushes is said once, on the source.
      const warn =
        condition && (fill.role === "pull" || !["TypeNotMirrored", "NoKeys"].includes(condition.reason ?? ""))
          ? target
          : undefined;
      return {
        changes: [],
        conditions: [{ object: target, source: source.ref, state: "Current", ...condition, warn }],
      };
    }
    const values = edit.set.length > 0
      ? await this.context.contents.values(dataKindNamed(target.kind), source.object)
      : undefined;
    return { ...making(fillChange(fill, target, present, edit, values)), final: true };
  }

  /** A cache can lag, and a deletion cannot be taken back: only live reads may decide one. */
  async #remove(copy: Known, source: Ref, why: string): Promise<Result> {
    try {
      await Promise.all([
        this.context.informers.of(dataKindNamed(source.kind)).refresh(source.namespace, source.name),
        this.#world.namespaces.refresh("", copy.ref.namespace),
      ]);
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      const condition = blocked(
        "SourceOutOfScope",
        `The copy stays, since it cannot be confirmed that ${why}: ${error.message}`,
      );
      return {
        changes: [],
        conditions: [{ object: copy.ref, source, ...condition, warn: copy.ref }],
        requeueAfter: 30_000,
      };
    }
    if (assign(this.#world, copy.ref).task.do !== "remove") throw new Stale();
    return making(removalChange(copy, source, why, ownedKeys(copy) && await this.#contentOf(copy)));
  }

  #contentOf({ ref, object }: Known): Promise<Fingerprint> {
    return this.context.contents.fingerprint(dataKindNamed(ref.kind), object);
  }
}

function making(change: Change): Result {
  const { action, object, source, detail } = change;
  const condition = pending("Changing", `keywake is about to ${action} ${describe(object)}: ${detail}`);
  return { changes: [change], conditions: [{ object, source, ...condition }] };
}
