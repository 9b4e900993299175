import { HOOK_FOR } from "../../api/annotations/rotating.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { CRON_JOB, JOB, JOB_NAME } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret, secretOf } from "../../api/resources/rotating_secret.ts";
import { isStranger } from "../../model/following.ts";
import { lineageOf, templatedOf } from "../../model/lineage.ts";
import { parsePolicy } from "../../model/mirror/policy.ts";
import { isReserved } from "../../model/reserved.ts";
import {
  readStore,
  requestWrite,
  rotatedOf,
  rotationFor,
  storeRecordOf,
  storeRef,
} from "../../model/rotating/store.ts";
import { causeOfRollback } from "../../model/staging/conditions.ts";
import { stageAt } from "../../model/staging/staging.ts";
import { withContent } from "../../model/step.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { type Context, type Reconciler, type View, type Watch, watch } from "../../runtime/reconciler.ts";
import { blocked, pending } from "../../runtime/result.ts";
import { decide } from "./decide.ts";
import { hookLabelOf } from "./hook_job.ts";
import type { Hooks, LandingCheck, Observed, Store, Target } from "./observed.ts";
import { consumedObjectsOf, landingProber } from "./proof.ts";
import { holds, publishedEntries } from "./publish.ts";
import { consumedIn } from "./slots.ts";

const STALL_PATIENCE = 2000;
const UNDER_WAY = "under way";

const HOOKS_OFF = blocked(
  "HooksOff",
  "It has hooks, and keywake may not create Jobs; upgrade the chart with --set settings.rotationHooks=true",
);

/** A queue key is one RotatingSecret, which may be gone. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { informers, contents, settings } = context;
  const [resources, secrets, pods] = [informers.of(ROTATING_SECRET), informers.of(SECRET), informers.of(POD)];
  const batch = settings.rotationHooks ? { jobs: informers.of(JOB), cronJobs: informers.of(CRON_JOB) } : undefined;
  const consumedInStore = contents.deriving(SECRET, consumedIn);
  const stores = secrets.store.index((secret) => storeRecordOf(secret)?.run ? [UNDER_WAY] : []);
  const naming = keysNaming(resources, (each) => [secretOf(each), storeRef(each.metadata)]);
  const labelling = keysNaming(resources, ({ metadata }) => [{ ...metadata, name: hookLabelOf(metadata.name) }]);
  const hooking = keysNaming(
    resources,
    ({ metadata, spec }) => Object.values(spec?.hooks ?? {}).map((hook) => hook && { ...metadata, name: hook.cronJob }),
  );

  function keysForHook<T extends KubeObject>(object: T): string[] {
    const name = object.metadata.labels[HOOK_FOR];
    return name === undefined ? [] : labelling({ metadata: { ...object.metadata, name } });
  }

  function hooksOf({ metadata: { namespace, name } }: RotatingSecret): Hooks {
    const label = hookLabelOf(name);
    const own = <T extends KubeObject>(informer: Informer<T> | undefined) =>
      informer?.store.within(namespace).filter(({ metadata }) => metadata.labels[HOOK_FOR] === label) ?? [];
    const unread = [batch?.cronJobs, batch?.jobs].find((each) => !each?.inScope(namespace));
    const refusal = !batch
      ? HOOKS_OFF
      : unread?.hasSynced && unread.held
      ? blocked("HooksOff", `keywake may not read ${unread.kind.plural} here; its log gives the RBAC rule to grant`)
      : unread && pending("Syncing", `keywake is reading ${unread.kind.plural}`);
    return {
      refusal,
      cronJobs: new Map(batch?.cronJobs.store.within(namespace).map((each) => [each.metadata.name, each])),
      jobs: own(batch?.jobs),
      secrets: own(secrets),
      running: own(pods).filter(({ ended }) => !ended).map(({ metadata }) =>
        metadata.labels[JOB_NAME] ?? metadata.name
      ),
    };
  }

  async function storeOf(resource: Ref): Promise<Store | undefined> {
    const ref = storeRef(resource);
    const object = informers.find(ref);
    const record = object && storeRecordOf(object);
    if (!object || record?.name !== resource.name) return undefined;
    return { ...await withContent(context, { ref, object }), record, consumed: await consumedInStore(object) };
  }

  async function targetAt(ref: Ref, resource: string): Promise<Target | undefined> {
    const object = informers.find(ref);
    if (object === undefined) return undefined;
    const rotated = rotatedOf(object);
    const target = await withContent(context, { ref, object });
    return {
      ...target,
      rotated: rotated?.name === resource ? rotated : undefined,
      takenBy: keeperOf(object, resource),
    };
  }

  /** Who else writes this Secret, so that it cannot be adopted. */
  function keeperOf(secret: KubeObject, resource: string): string | undefined {
    const { pull, origin, unnamedCopy } = parsePolicy(secret.metadata, settings.compat);
    if (pull || origin || unnamedCopy) return "a copy";
    if (templatedOf(secret)) return "a SecretTemplate's";
    if (isReserved(secret)) return "keywake's own";
    const { name = resource } = rotatedOf(secret) ?? {};
    if (name !== resource && resources.get(secret.metadata.namespace, name)) return `the RotatingSecret ${name}'s`;
  }

  /**
   * Why the value was rolled back, if it was: by the target's own staging, or by that of a template target below it.
   */
  async function rejectionOf(target: Ref, since: string): Promise<string | undefined> {
    for (const ref of lineageOf(context).withDerived(target)) {
      const { phase, rotation, lastGood } = await stageAt(context, ref) ?? {};
      const rollback = phase === "rejected" ? rotation?.rollback : undefined;
      // Ignore a rollback from before this step, or at a target that has accepted this value since.
      const isOurs = rollback && lastGood && rollback.at >= since && lastGood.record.since < since;
      if (isOurs && rollback.done && !isStranger(context, ref, target)) return causeOfRollback(rollback);
    }
  }

  async function observe(key: string, view: View): Promise<Observed | undefined> {
    const ref = refOf(key);
    if (!resources.inScope(ref.namespace) || !secrets.inScope(ref.namespace)) return undefined;
    const resource = resources.get(ref.namespace, ref.name);
    const occupant = informers.find(storeRef(ref));
    const store = await storeOf(ref);
    if (resource === undefined) {
      const target = store && await targetAt({ ...store.ref, name: store.record.target }, ref.name);
      const isSpare = store !== undefined && !store.record.run && target !== undefined &&
        holds(target, publishedEntries(store));
      return { is: "gone", ref, store: store?.object, isSpare };
    }
    const { spec, metadata: { uid, deletionTimestamp } } = resource;
    if (deletionTimestamp) return { is: "deleting", ref };
    if (spec === undefined) return { is: "invalid", resource };

    const secret = secretOf(resource);
    const target = await targetAt(secret, ref.name);
    const { run, number } = store?.record ?? {};
    // A proof holds only for these inputs. Each attempt of a hook needs a new one.
    const inputVersion = [
      number,
      target?.object.metadata.uid,
      target?.object.metadata.resourceVersion,
      run?.failed?.times,
      store?.consumed.length,
    ].join();
    const [proof, failedWrites] = [view.lastCall<LandingCheck>(uid, inputVersion), context.failedWrites(key)];
    const check = proof.last?.output;
    const inTheWay = new Map(
      [...failedWrites.keys(), ...check?.hasLanded === false ? [keyOf(check.obstacle.object)] : []].map(
        (object) => {
          const timer = `in the way ${uid} ${number} ${object} ${check?.hasLanded === false && check.obstacle.state}`;
          return [object, { timer, elapsed: view.elapsed(timer) }];
        },
      ),
    );
    const stage = run && await stageAt(context, secret);
    return {
      is: "valid",
      ...{ resource, spec, occupant, store, target },
      rejection: run && await rejectionOf(secret, run.since),
      lacksLastGood: stage !== undefined && stage.lastGood === undefined,
      hooks: hooksOf(resource),
      consumed: run && pods.held && pods.hasSynced ? consumedObjectsOf(context, secret) : undefined,
      ...{ failedWrites, inTheWay },
      triggeredAt: view.triggeredAt(),
      proof: { ...proof, inputVersion },
      patience: STALL_PATIENCE + settings.restartDebounce,
    };
  }

  const anyExists = () => !resources.store.isEmpty;
  const batchWatches: Watch[] = batch
    ? [
      watch({ informer: batch.jobs, while: anyExists, keys: keysForHook }),
      watch({ informer: batch.cronJobs, while: anyExists, keys: hooking }),
    ]
    : [];
  return {
    watches: [
      watch({ informer: resources, required: true, keys: (resource) => [keyFor(ROTATING_SECRET, resource)] }),
      watch({
        informer: secrets,
        required: true,
        keys(secret) {
          const name = storeRecordOf(secret)?.name;
          const stored = name ? [keyOf({ ...refTo(ROTATING_SECRET.kind, secret), name })] : [];
          return [...naming(secret), ...stored, ...keysForHook(secret)];
        },
      }),
      watch({ informer: pods, while: () => anyExists() && stores(UNDER_WAY).length > 0, keys: keysForHook }),
      ...batchWatches,
    ],
    observe,
    decide,
    prober: landingProber(context),

    async requested(object) {
      const resource = object.kind === ROTATING_SECRET.kind ? resources.get(object.namespace, object.name) : undefined;
      if (resource === undefined) return undefined;
      const number = rotationFor(resource, await readStore(context, resource));
      return { object, number, write: requestWrite(resource, "rotate", number) };
    },
  };
}
