import { CLAIM } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refTo } from "../../api/ref.ts";
import type { Keyring } from "../../model/keyring.ts";
import { type Consumer, idOf } from "../../model/workload/consumer.ts";
import { follow } from "../../model/workload/follow.ts";
import { readStaging } from "../../model/workload/rollout_policy.ts";
import { type Context, type Watch, watch } from "../../runtime/reconciler.ts";
import { selects } from "./inspect.ts";
import type { StateObserver } from "./observe_state.ts";
import { ownerOf } from "./pods.ts";
import { STAGES_KEY } from "./stages.ts";

/** The stages' key goes through every staged workload, so it is queued only for events that can change its result. */
export function watchesOf(context: Context, observer: StateObserver, keyring: Keyring): Watch[] {
  const { consumers, sources, pods } = observer;

  function keysOf(found: Consumer[], withStages = true): string[] {
    const concerned = found.filter(({ ref, rules }) => ref.kind !== JOB.kind || rules.optedIn);
    const staged = withStages && concerned.some((each) => observer.isStaged(each));
    return [...concerned.map(({ ref }) => keyOf(ref)), ...staged ? [STAGES_KEY] : []];
  }

  function keysForData(ref: Ref, object: KubeObject): string[] {
    const { values, problems } = readStaging(object);
    const hasPolicy = problems.length > 0 || Object.keys(values).length > 0;
    // A source that is created again releases the restarts that its copies held while it was gone.
    const mayGovern = hasPolicy || context.settings.defaultRolloutBatch !== undefined || sources.wasJustCreated(object);
    const reached = mayGovern && consumers.optedIn.size > 0 ? sources.lineage.withCopies(ref) : [ref];
    const readers = reached.flatMap((data) =>
      consumers.mayRead(data).filter((consumer) =>
        consumer.template.references.some((each) => idOf(each) === idOf(data)) ||
        follow(consumer, idOf(data), undefined, false)
      )
    );
    return [...problems.length > 0 ? [keyOf(ref)] : [], ...hasPolicy ? [STAGES_KEY] : [], ...keysOf(readers)];
  }

  /** For events that can change only a workload's health, which the stages need only for holders of a slot. */
  function healthKeys(found: Consumer[]): string[] {
    const holding = found.some(({ rules }) => rules.baseline?.restart?.holding);
    return [...found.map(({ ref }) => keyOf(ref)), ...holding ? [STAGES_KEY] : []];
  }

  const ownerKeys = (owners: Ref[]) =>
    healthKeys(owners.filter((ref) => consumers.optedIn.has(keyOf(ref))).flatMap((ref) => consumers.find(ref) ?? []));
  const anyOptedIn = () => consumers.optedIn.size > 0;
  return [
    ...consumers.informers.map((informer) =>
      watch({
        informer,
        keys(object) {
          const consumer = consumers.consumer(informer.kind.kind, object);
          // While the stages are idle, the consumer's own result wakes them if it needs a slot.
          return keysOf([consumer, ...consumers.borrowers(consumer.ref)], !context.isIdle(STAGES_KEY));
        },
      })
    ),
    ...sources.informers.map((informer) =>
      watch({ informer, keys: (object) => keysForData(refTo(informer.kind.kind, object), object) })
    ),
    keyring.watch(() => [...consumers.optedIn, STAGES_KEY]),
    watch({ informer: pods.informer, while: anyOptedIn, keys: (pod) => ownerKeys(ownerOf(pod)) }),
    watch({
      informer: pods.claims,
      while: anyOptedIn,
      keys: (claim) => ownerKeys(pods.of(refTo(CLAIM.kind, claim)).flatMap(ownerOf)),
    }),
    watch({
      informer: pods.services,
      while: anyOptedIn,
      keys: (service) =>
        healthKeys(
          consumers.optedInWithin(service.metadata.namespace).filter((each) => selects(service, each.template.labels)),
        ),
    }),
  ];
}
