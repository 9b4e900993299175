import * as v from "valibot";
import type { Kind } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { LEASE } from "../../api/kinds/lease.ts";
import { type Metadata, ObjectSchema } from "../../api/object.ts";
import { listSome } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { ApiError, denialIn, hasCode, ignoring, NetworkError } from "../../kube/errors.ts";
import { grantCommand, resourceOf } from "../../kube/grant.ts";
import { Semaphore } from "../../semaphore.ts";
import { FINDING_TYPES, type FindingType, type NotChecked } from "./schema.ts";

const LISTS_AT_ONCE = 8;

export interface Scope {
  /** Absent for the whole cluster. */
  namespaces?: readonly string[];
  excludes(namespace: string): boolean;
}

const NamespacedSchema = v.object({ metadata: v.object({ namespace: v.string() }) });

/** Turns a failed request into its error, and lets a bug in keywake through. */
export function asFailure(error: unknown): Error {
  if (error instanceof ApiError || error instanceof NetworkError) return error;
  throw error;
}

/** Lists kinds within the audit's scope, and records what could not be read. */
export class Lister {
  readonly read: Record<string, number> = {};
  readonly notChecked: NotChecked[] = [];
  /** The namespaces that the user may read. */
  readonly namespaces = new Map<string, Metadata>();
  /** The namespaces in which a kind was read to the end. */
  readonly #complete = new Map<string, "all" | Set<string>>();
  /** The namespaces in scope that the user may not get, and in which no object has been found yet. */
  readonly #unseen = new Set<string>();

  readonly #refused = new Set<Kind>();
  #refusedUser?: string;

  constructor(readonly api: Api, private readonly scope: Scope, private readonly onObject: (count: number) => void) {}

  async readNamespaces(): Promise<void> {
    const keep = (raw: unknown) => {
      const { metadata } = v.parse(ObjectSchema, raw);
      this.namespaces.set(metadata.name, metadata);
    };
    if (this.scope.namespaces === undefined) await this.api.list(NAMESPACE, {}, keep).catch(ignoring(403));
    for (const name of this.scope.namespaces ?? []) {
      // A list in a namespace that does not exist succeeds, and would make a typo look clean.
      const raw = await this.api.get(NAMESPACE, "", name).catch((error) => ignoring(403)(error) ?? null);
      if (raw === undefined) throw new UserError(`There is no namespace ${name}; check its spelling`);
      if (raw !== null) keep(raw);
      else if (!this.scope.excludes(name)) this.#unseen.add(name);
    }
  }

  /**
   * Reports namespaces in which nothing was found, since a real one holds at least kube-root-ca.crt. Call this last.
   */
  doubtEmptyNamespaces(): void {
    if (this.#unseen.size === 0) return;
    const message = `namespace ${listSome([...this.#unseen])}: nothing was found in it, so check its spelling`;
    this.notChecked.push({ affects: FINDING_TYPES, message });
  }

  /** The commands that let the user list all that RBAC has refused. */
  get grant(): string | undefined {
    const { namespaces } = this.scope;
    const resources = [...this.#refused, ...namespaces ? [] : [NAMESPACE, LEASE]].map(resourceOf);
    return this.#refusedUser && grantCommand(this.#refusedUser, [{ verbs: ["list"], resources, namespaces }]);
  }

  /**
   * Whether a kind was listed in full, so that an unlisted object is known to be missing. With no namespace: in any.
   */
  isComplete(kind: string, namespace?: string): boolean {
    const complete = this.#complete.get(kind);
    return complete === "all" || (namespace === undefined ? !!complete?.size : !!complete?.has(namespace));
  }

  async list(kind: Kind, affects: readonly FindingType[], each: (raw: unknown) => void): Promise<void> {
    const { api, scope } = this;
    const gap = (where: string, error: Error) => {
      this.#refusedUser ??= denialIn(error)?.user;
      if (denialIn(error)) this.#refused.add(kind);
      const cause = hasCode(error, 403) ? "you may not list them" : error.message;
      this.notChecked.push({ affects, message: `${kind.plural}${where}: ${cause}` });
    };
    const served = kind.version ?? await api.discover(kind).catch(asFailure);
    if (served instanceof Error) return gap("", served);
    if (served === undefined) return;

    let count = 0;
    const listIn = (namespace?: string) =>
      api.list(kind, { namespace, whole: true }, (raw) => {
        if (scope.excludes(v.parse(NamespacedSchema, raw).metadata.namespace)) return;
        if (namespace) this.#unseen.delete(namespace);
        this.onObject(this.read[kind.plural] = ++count);
        each(raw);
      }).then(() => undefined, asFailure);

    if (scope.namespaces === undefined) {
      const error = await listIn();
      if (error === undefined) return void this.#complete.set(kind.kind, "all");
      // Roles may grant in single namespaces what no ClusterRole does.
      if (!hasCode(error, 403) || count > 0 || this.namespaces.size === 0) return gap("", error);
    }
    const names = (scope.namespaces ?? [...this.namespaces.keys()]).filter((name) => !scope.excludes(name));
    const turns = new Semaphore(LISTS_AT_ONCE);
    const outcomes = await Promise.all(
      names.map(async (name) => ({ name, error: await turns.run(1, () => listIn(name)) })),
    );
    this.#complete.set(kind.kind, new Set(outcomes.filter(({ error }) => !error).map(({ name }) => name)));
    for (const alike of Map.groupBy(outcomes, ({ error }) => hasCode(error, 403) || error?.message).values()) {
      if (alike[0]?.error) gap(` in ${listSome(alike.map(({ name }) => name))}`, alike[0].error);
    }
  }
}
