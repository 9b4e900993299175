import { isDeclared } from "../../api/kind.ts";
import { CLAIM } from "../../api/kinds/core.ts";
import { isClass } from "../../api/kinds/csi.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { targetOf } from "../../api/resources/secret_template.ts";
import type { Keyring } from "../../model/keyring.ts";
import { isStripped, recordedSources } from "../../model/lineage.ts";
import { withDisplacedIn } from "../../model/mirror/cache.ts";
import { sourceKeptBy } from "../../model/staging/last_good.ts";
import { asksForStaging, stagingOf } from "../../model/staging/staging.ts";
import { templatesOf } from "../../model/template/templates.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import { classOf, endedMounts } from "../../model/workload/mounts.ts";
import { readStaging } from "../../model/workload/rollout_policy.ts";
import { type Context, type Watch, watch } from "../../runtime/reconciler.ts";
import { selects } from "./inspect.ts";
import type { StateObserver } from "./observe_state.ts";
import { resembles } from "./pods.ts";
import type { Members } from "./rotation/members.ts";
import { rotationKey } from "./rotation/summary.ts";

/** A rotation's key is woken by its source and its record. Of its consumers it learns through their summaries. */
export function watchesOf(context: Context, observer: StateObserver, members: Members, keyring: Keyring): Watch[] {
  const { consumers, sources, pods, records } = observer;
  const templates = templatesOf(context);
  const withDisplaced = withDisplacedIn(context);
  const anyOptedIn = () => consumers.optedIn.size > 0;

  function keysOf(found: Consumer[]): string[] {
    return found.filter(({ ref, rules }) => ref.kind !== JOB.kind || rules.optedIn).map(({ ref }) => keyOf(ref));
  }

  function keysForData(ref: Ref, object: KubeObject): string[] {
    const kept = sourceKeptBy({ ref, object });
    const staged = kept && stagingOf(context)?.find(kept);
    if (staged) return keysForData(staged.ref, staged.object);
    const { values, problems } = readStaging(object);
    const hasPolicy = problems.length > 0 || Object.keys(values).length > 0;
    // A source that is created again, or annotated again, releases the restarts that its copies held meanwhile.
    const mayGovern = hasPolicy || context.settings.defaultRolloutBatch !== undefined ||
      sources.wasJustCreated(object) || isStripped(object);
    // Those further down may be waiting for this link, though their own values will stay the same.
    const isLink = recordedSources({ ref, object }).length > 0 || Boolean(templates?.reading(ref).length);
    const reached = (mayGovern || isLink) && anyOptedIn() ? sources.lineage.withDerived(ref) : [ref];
    const key = keyOf(ref);
    const readers = reached.flatMap((data) => consumers.readersOf(data));
    // Nearly every Secret of a cluster has neither, and is not worth the search for a tree.
    const mayBeRead = () => readers.length > 0 || sources.lineage.dependentsOf(ref).length > 0;
    const rotates = records.objectsOf(key).length > 0 || asksForStaging(object) ||
      (anyOptedIn() && mayBeRead() && sources.lineage.chain(ref).length === 1 && members.treeOf(key).readers.size > 0);
    return [
      ...sources.issuesOf(object).length > 0 || isClass(ref) ? [key] : [],
      ...sources.mounts?.syncing(ref).map(keyOf) ?? [],
      ...rotates ? [rotationKey(key)] : [],
      ...keysOf(readers),
      // A holder whose copy is gone is no reader, and shows its slot only while the source is there.
      ...mayGovern ? keysOf(consumers.holdersOf(key)) : [],
    ];
  }

  /** The keys that say what the consumers of this object wait for. */
  function stagesOf(ref: Ref): string[] {
    const policies = anyOptedIn() ? sources.policies(ref) : [];
    return policies.filter(({ batch }) => batch !== undefined).map(({ root }) => rotationKey(root));
  }

  /** The declared workloads that may have this pod, though their declarations do not find it. */
  function resembledBy(pod: Pod): Ref[] {
    if (!context.settings.workloadKinds || pods.ownersOf(pod).some(isDeclared)) return [];
    return consumers.optedInWithin(pod.metadata.namespace)
      .filter(({ workload, template }) => workload?.declared && resembles(pod, template)).map(({ ref }) => ref);
  }

  /** The status of a pod that has ended no longer counts against a class's versions. */
  function keysOnceEnded(pod: Pod): string[] {
    return (sources.mounts ? endedMounts(pod) : []).flatMap(keysForClass);
  }

  function keysForClass(ref: Ref): string[] {
    const object = sources.lineage.find(ref);
    return object ? keysForData(ref, object) : [];
  }

  const ownerKeys = (owners: Ref[]) => owners.map(keyOf).filter((key) => consumers.optedIn.has(key));
  return [
    ...consumers.informers.map((informer) =>
      watch({
        informer,
        keys(object) {
          const consumer = consumers.consumer(informer.kind.kind, object);
          const isManaged = consumers.optedIn.has(keyOf(consumer.ref));
          const listing = isManaged ? [] : records.listing(consumer.ref).map(rotationKey);
          const lender = consumer.lender?.consumer ?? [];
          const bound = [...consumers.borrowers(consumer.ref), ...consumers.childrenOf(consumer.ref)];
          return [...keysOf([consumer, lender, bound].flat()), ...listing];
        },
        reporters(object) {
          const consumer = consumers.consumer(informer.kind.kind, object);
          const followed = consumer.rules.optedIn ? sources.followedBy(consumer) : [];
          return followed.flatMap(({ id }) => stagesOf(refIn(consumer.ref.namespace, id)));
        },
      })
    ),
    ...consumers.lenders.map((informer) =>
      watch({
        informer,
        while: () => consumers.borrowsFrom(informer.kind.kind),
        keys: (lender) => keysOf(consumers.borrowers(refTo(informer.kind.kind, lender))),
      })
    ),
    ...sources.informers.map((informer) =>
      watch({
        informer,
        keys: (changed) =>
          withDisplaced(informer.kind.kind, changed).flatMap(({ ref, object }) => keysForData(ref, object)),
        reporters: (object) => stagesOf(refTo(informer.kind.kind, object)),
      })
    ),
    ...[sources.mounts ?? []].flat().map(({ statuses }) =>
      watch({
        informer: statuses,
        keys: (status) => keysForClass(classOf(status)),
      })
    ),
    ...[templates ?? []].flat().map(({ informer }) =>
      watch({
        informer,
        keys(template) {
          const target = anyOptedIn() ? targetOf(template) : undefined;
          return keysOf(
            (target ? sources.lineage.withDerived(target) : []).flatMap((data) => consumers.readersOf(data)),
          );
        },
      })
    ),
    watch({
      informer: records.informer,
      keys(object) {
        const root = records.claimOf(object)?.source;
        if (root === undefined) return [];
        const classes = sources.mounts?.syncing(refOf(root)).map(keyOf) ?? [];
        return [rotationKey(root), ...classes, ...records.onlyProgressed(object) ? [] : members.of(root)];
      },
    }),
    ...[consumers.namespaces ?? []].flat().map((informer) =>
      watch({
        informer,
        required: true,
        keys: ({ metadata: { name } }) =>
          consumers.within(name).flatMap((each) => [...keysOf([each]), ...records.listing(each.ref).map(rotationKey)]),
      })
    ),
    keyring.watch(() => [...consumers.optedIn, ...stagingOf(context)?.sources().map(keyOf).map(rotationKey) ?? []]),
    watch({
      informer: pods.informer,
      // The pods of a last consumer that was deleted still keep a rotation from landing.
      while: () => anyOptedIn() || records.anyUnderWay,
      keys: (pod) => ownerKeys([...pods.ownersOf(pod), ...resembledBy(pod)]).concat(keysOnceEnded(pod)),
    }),
    watch({
      informer: pods.claims,
      while: anyOptedIn,
      keys: (claim) => ownerKeys(pods.of(refTo(CLAIM.kind, claim)).flatMap((pod) => pods.ownersOf(pod))),
    }),
    watch({
      informer: pods.services,
      while: anyOptedIn,
      keys: (service) =>
        keysOf(
          consumers.optedInWithin(service.metadata.namespace).filter((each) => selects(service, each.template.labels)),
        ),
    }),
  ];
}
