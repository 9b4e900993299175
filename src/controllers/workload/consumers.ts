import type { CachedObject } from "../../api/annotations/restart.ts";
import { isDeclared } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { workloadKindsOf } from "../../api/kinds/declared.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import { LENDER_KINDS } from "../../api/kinds/lenders.ts";
import type { PodTemplate } from "../../api/kinds/pod_template.ts";
import { DEPLOYMENT, ROLLOUT, underEviction, type Workload } from "../../api/kinds/workloads.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { type Consumer, idOf, type Lender, refIn } from "../../model/workload/consumer.ts";
import { follow, listed } from "../../model/workload/follow.ts";
import { namespaceLeftOut } from "../../model/workload/narrowing.ts";
import { parentOf } from "../../model/workload/owners.ts";
import { readRules, type Rules, type Templated } from "../../model/workload/rules.ts";
import { perObject } from "../../per_object.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { keyFor } from "../../runtime/keys.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { Condition } from "../../runtime/result.ts";
import { borrowing, lastKnownTemplate, withoutLender } from "./borrowed.ts";
import { History } from "./history.ts";
import { servesOther } from "./stale_nodes.ts";

/** The index values that a consumer is found by. */
const INDEX = {
  naming: (namespace: string, id: string) => `${namespace}/${id}`,
  matching: (namespace: string) => `matching in ${namespace}`,
  borrowing: (namespace: string) => `borrowing in ${namespace}`,
  optedIn: (namespace: string) => `opted in ${namespace}`,
  caching: (namespace: string, id: string) => `caching ${namespace}/${id}`,
  stale: (namespace: string, id: string) => `stale ${namespace}/${id}`,
  borrowingFrom: (kind: string) => `borrowing from ${kind}`,
  holding: (source: string) => `holding ${source}`,
  madeBy: (namespace: string, id: string) => `made by ${namespace}/${id}`,
};

const withClasses = perObject((template: PodTemplate): PodTemplate => ({
  ...template,
  references: [...template.references, ...template.classes ?? []],
}));

/** Everything with a pod template, from the caches, by what it reads. */
export class Consumers {
  readonly informers: Informer<Templated>[];
  /** The caches of the kinds that only lend templates. Each runs while a Rollout that has opted in needs it. */
  readonly lenders: Informer<Templated>[];
  /** Only with `--namespace-selector`. */
  readonly namespaces?: Informer;
  /** The queue keys of the consumers that keywake manages. */
  readonly optedIn = new Set<string>();
  readonly #allLenders: Informer<Templated>[];
  readonly #indexes = new Map<string, Index<Templated>>();
  readonly #rules = new WeakMap<Templated, Rules>();
  readonly #histories = new Map<string, History>();

  constructor(private readonly context: Context) {
    this.informers = [...workloadKindsOf(context.settings), CRON_JOB, JOB].map((kind) =>
      context.informers.of<Templated>(kind)
    );
    this.lenders = LENDER_KINDS.map((kind) => context.informers.of<Templated>(kind));
    for (const informer of this.informers) {
      const { kind } = informer.kind;
      this.#indexes.set(kind, informer.store.index((object) => this.#indexValues(kind, object)));
      informer.store.subscribe((before, after) => this.#saw(informer, before, after));
    }
    this.#allLenders = [context.informers.of<Templated>(DEPLOYMENT), ...this.lenders];
    for (const informer of this.#allLenders) {
      informer.store.subscribe((before, after) => before && after && this.#sawLender(informer, before, after));
    }
    this.namespaces = context.settings.namespaceSelector && context.informers.of(NAMESPACE);
    this.namespaces?.store.subscribe((before, after) => {
      const [was, is] = [before, after].map((each) =>
        each && context.settings.namespaceSelector?.matches(each.metadata.labels)
      );
      if (was === is) return;
      const { name = "" } = (after ?? before)?.metadata ?? {};
      for (const informer of this.informers) {
        for (const object of informer.store.within(name)) this.#saw(informer, object, object);
      }
    });
  }

  find(ref: Ref): Consumer | undefined {
    const informer = this.informers.find(({ kind }) => kind.kind === ref.kind);
    const object = informer?.inScope(ref.namespace) ? informer.get(ref.namespace, ref.name) : undefined;
    return object && this.consumer(ref.kind, object);
  }

  consumer(kind: string, object: Templated): Consumer {
    const [asked, leftOut] = [this.#rulesOf(kind, object), namespaceLeftOut(this.context, object.metadata.namespace)];
    const rules = leftOut ? { ...asked, optedIn: false, invalid: false, issues: [], leftOut } : asked;
    const own = "pods" in object ? object as Workload : undefined;
    const workload = own && rules.evicts ? underEviction(own) : own;
    const consumer = { ref: refTo(kind, object), object, template: this.#ownTemplate(object), workload, rules };
    if (!workload?.templateFrom) return consumer;
    const lender = this.#lender(refIn(object.metadata.namespace, workload.templateFrom));
    return lender
      ? { ...consumer, lender, template: this.#templateOf(lender.object), workload: borrowing(workload, lender.object) }
      : { ...consumer, template: lastKnownTemplate(object.template, rules) };
  }

  /** The condition of a Rollout whose template keywake does not have. */
  lacksTemplate({ ref: { namespace }, workload, lender }: Consumer): Condition | undefined {
    if (lender || !workload?.templateFrom) return undefined;
    const informer = this.#cacheOfLender(refIn(namespace, workload.templateFrom));
    return withoutLender(workload.templateFrom, namespace, informer);
  }

  borrowsFrom(kind: string): boolean {
    return Boolean(this.#indexes.get(ROLLOUT.kind)?.(INDEX.borrowingFrom(kind)).length);
  }

  history({ object }: Consumer): History {
    return this.#histories.get(object.metadata.uid) ?? new History();
  }

  /** The consumers that read an object, or whose lists match it. */
  readersOf(data: Ref): Consumer[] {
    const id = idOf(data);
    const naming = this.#lookUp(INDEX.naming(data.namespace, id));
    return [
      ...naming,
      ...this.#lookUp(INDEX.borrowing(data.namespace)),
      ...this.#lookUp(INDEX.matching(data.namespace)),
    ].filter((each) =>
      each.template.references.some((read) => idOf(read) === id) || follow(each, id, undefined, false)
    );
  }

  /** The Rollouts that take their template from this object. */
  borrowers(ref: Ref): Consumer[] {
    return this.#borrowing(ref).map((object) => this.consumer(ROLLOUT.kind, object));
  }

  /** The workloads that one of a declared kind has made. */
  childrenOf(parent: Ref): Consumer[] {
    return isDeclared(parent) ? this.#lookUp(INDEX.madeBy(parent.namespace, idOf(parent))) : [];
  }

  within(namespace: string): Consumer[] {
    return this.informers.flatMap(({ kind, store }) =>
      store.within(namespace).map((each) => this.consumer(kind.kind, each))
    );
  }

  optedInWithin(namespace: string): Consumer[] {
    return this.#lookUp(INDEX.optedIn(namespace));
  }

  /** The workloads whose baselines claim a slot of this source. */
  holdersOf(source: string): Consumer[] {
    return this.#lookUp(INDEX.holding(source));
  }

  /** Whether some baseline has a record of what kubelets keep of this object. */
  hasCached(data: Ref): boolean {
    const value = INDEX.caching(data.namespace, idOf(data));
    return [...this.#indexes.values()].some((index) => index(value).length > 0);
  }

  /** The baselines' records of nodes that may serve other values than the object's. */
  staleRecordsOf(data: Ref): CachedObject[] {
    const id = idOf(data);
    return this.#lookUp(INDEX.stale(data.namespace, id)).flatMap(({ rules }) => rules.baseline?.cached?.[id] ?? []);
  }

  /** Changes whenever the consumer may have joined or left some source's consumers. */
  membershipOf(kind: string, object: Templated): string {
    const { invalid, on, except, reloader } = this.#rulesOf(kind, object);
    const lists = Object.values(reloader.kinds).map((rule) => [rule?.list?.entries, rule?.excluded]);
    return JSON.stringify([invalid, on?.entries, except?.entries, lists, this.#readingValues(kind, object)]);
  }

  #templateOf({ template }: Templated): PodTemplate {
    return this.context.settings.csi && template.classes ? withClasses(template) : template;
  }

  /** A parent answers for what it reads. What only an earlier revision reads is left to that revision's Deployment. */
  #ownTemplate(object: Templated): Templated["template"] {
    const [template, { namespace }] = [this.#templateOf(object), object.metadata];
    const id = parentOf(object, this.context.settings);
    const covered = id && this.find(refIn(namespace, id))?.template.references.map(idOf);
    if (!covered) return template;
    return { ...template, references: template.references.filter((each) => !covered.includes(idOf(each))) };
  }

  #borrowing(lender: Ref): Templated[] {
    return this.#indexes.get(ROLLOUT.kind)?.(INDEX.naming(lender.namespace, idOf(lender))) ?? [];
  }

  #cacheOfLender({ kind }: Ref): Informer<Templated> | undefined {
    return this.#allLenders.find((informer) => informer.kind.kind === kind);
  }

  #lender(ref: Ref): Lender | undefined {
    const informer = this.#cacheOfLender(ref);
    const object = informer?.inScope(ref.namespace) ? informer.get(ref.namespace, ref.name) : undefined;
    return object && { kind: ref.kind, object, consumer: this.find(ref), isShared: this.#borrowing(ref).length > 1 };
  }

  #lookUp(value: string): Consumer[] {
    const found: Consumer[] = [];
    for (const [kind, index] of this.#indexes) {
      for (const object of index(value)) found.push(this.consumer(kind, object));
    }
    return found;
  }

  #rulesOf(kind: string, object: Templated): Rules {
    const rules = this.#rules.get(object) ?? readRules(kind, object, this.context.settings);
    this.#rules.set(object, rules);
    return rules;
  }

  #indexValues(kind: string, object: Templated): string[] {
    const { namespace } = object.metadata;
    const { restart, cached = {}, objects } = kind !== JOB.kind && this.#rulesOf(kind, object).baseline || {};
    const records = Object.entries(cached).flatMap(([id, { immutable, replaced }]) => [
      INDEX.caching(namespace, id),
      ...servesOther(replaced, immutable?.digest ?? objects?.[id]?.digest) ? [INDEX.stale(namespace, id)] : [],
    ]);
    const slots = Object.keys(restart?.holding && restart.sources || {});
    return [...this.#readingValues(kind, object), ...slots.map(INDEX.holding), ...records];
  }

  #readingValues(kind: string, object: Templated): string[] {
    if (kind === JOB.kind) return [];
    const { namespace } = object.metadata;
    const rules = this.#rulesOf(kind, object);
    const { ids, open } = listed(rules);
    const values = [...this.#templateOf(object).references.map(idOf), ...ids].map((id) => INDEX.naming(namespace, id));
    const { templateFrom } = object as Partial<Workload>;
    if (templateFrom) values.push(INDEX.naming(namespace, templateFrom), INDEX.borrowing(namespace));
    if (templateFrom && rules.optedIn) values.push(INDEX.borrowingFrom(refIn(namespace, templateFrom).kind));
    const parent = parentOf(object, this.context.settings);
    if (parent) values.push(INDEX.madeBy(namespace, parent));
    if (open) values.push(INDEX.matching(namespace));
    if (rules.optedIn) values.push(INDEX.optedIn(namespace));
    return values;
  }

  /** A lender's new template is a new template of each Rollout that borrows it. */
  #sawLender({ kind, streaming }: Informer<Templated>, before: Templated, after: Templated): void {
    for (const borrower of this.borrowers(refTo(kind.kind, after))) {
      const workload = borrowing(borrower.object as Workload, before);
      this.#histories.get(borrower.object.metadata.uid)?.saw(
        { ...borrower, template: before.template, workload },
        { ...borrower, template: after.template },
        streaming,
        this.context.clock,
      );
    }
  }

  #saw(informer: Informer<Templated>, before: Templated | undefined, after: Templated | undefined): void {
    const { kind } = informer.kind;
    const object = after ?? before;
    if (object === undefined || kind === JOB.kind) return;
    const [old, now] = [before, after].map((each) => each && this.consumer(kind, each));
    const replaced = before?.metadata.uid !== after?.metadata.uid;
    if (before && replaced) this.#histories.delete(before.metadata.uid);
    if (now && (now.rules.optedIn || this.#histories.has(object.metadata.uid))) {
      const history = this.history(now);
      this.#histories.set(object.metadata.uid, history);
      history.saw(replaced ? undefined : old, now, informer.streaming, this.context.clock);
    }

    const key = keyFor(informer.kind, object);
    if (now?.rules.optedIn && (now.workload || this.context.settings.triggerCronjobs)) this.optedIn.add(key);
    else this.optedIn.delete(key);
  }
}
