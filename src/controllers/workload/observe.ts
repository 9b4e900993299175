import { DATA_KINDS } from "../../api/kinds/core.ts";
import { isClass } from "../../api/kinds/csi.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { counter, gauge } from "../../metrics.ts";
import { DigestKey, Keyring, KEYRING_KEY } from "../../model/keyring.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import type { Context, Reconciler, View } from "../../runtime/reconciler.ts";
import { withSealedSlots } from "./bindings.ts";
import { decide, type Observed, type Unjudged } from "./decide.ts";
import { KEY_LOST } from "./decide_managed.ts";
import { StateObserver } from "./observe_state.ts";
import { Members } from "./rotation/members.ts";
import { RotationObserver } from "./rotation/observe.ts";
import { rootOfKey } from "./rotation/summary.ts";
import { observeClass } from "./synced.ts";
import { watchesOf } from "./watches.ts";

const restarts = counter("restarts_total", "Workloads restarted, and Jobs started for CronJobs.", ["kind"]);
const resets = counter("baselines_reset_total", "Baselines started afresh because the digest key was lost.");
let stalledFor = () => 0;
gauge(
  "oldest_stalled_rotation_seconds",
  "Age of the oldest rotation that waits for a workload, or for a restart or a read that fails or hangs.",
  [],
  (age) => age.set(stalledFor() / 1000),
);

/** A queue key is one consumer, one source's rotation, a source with mistakes in its annotations, or the digest key. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings } = context;
  const observer = new StateObserver(context);
  const { consumers, sources } = observer;
  const members = new Members(consumers, sources, context);
  const keyring = new Keyring(context);
  if (!context.dryRun) stalledFor = () => context.stalledFor();

  /** What the stages must know of a consumer for which nothing can be decided. */
  async function unjudged(consumer: Consumer): Promise<Unjudged> {
    const { ref, rules: { baseline } } = consumer;
    const followed = sources.followedBy(consumer);
    const key = baseline?.restart?.holding && await keyring.key();
    const restart = key instanceof DigestKey ? withSealedSlots(baseline, ref, key)?.restart : undefined;
    const ids = new Set([...followed.map(({ id }) => id), ...Object.keys(baseline?.objects ?? {})]);
    const roots = [...ids].flatMap((id) => sources.lineage.branches(refIn(ref.namespace, id)))
      .flatMap(({ chain }) => chain.slice(-1));
    const slots = Object.keys(!consumer.rules.skip && restart?.holding && restart.sources || {});
    return { followed, roots: roots.map(({ ref }) => keyOf(ref)), slots };
  }

  async function observe(key: string, view: View): Promise<Observed | undefined> {
    const root = rootOfKey(key);
    if (root !== undefined) {
      const digestKey = await keyring.key();
      if (settings.restarts !== "enforce" || !(digestKey instanceof DigestKey)) return undefined;
      return {
        is: "rotation",
        ...await new RotationObserver(context, observer, members, digestKey, view).observe(root),
      };
    }
    if (key === KEYRING_KEY) {
      return consumers.optedIn.size > 0 && keyring.isMissing ? { is: "missingKey", ref: keyring.ref } : undefined;
    }
    const ref = refOf(key);
    if (DATA_KINDS.some(({ kind }) => kind === ref.kind) || isClass(ref)) {
      const source = sources.lineage.find(ref);
      const found = isClass(ref) ? await keyring.key() : undefined;
      const csi = found && await observeClass(context, observer, ref, found instanceof DigestKey ? found : undefined);
      return source && { is: "source", ref, issues: sources.issuesOf(source), csi };
    }
    const consumer = consumers.find(ref);
    if (consumer === undefined || consumer.object.metadata.deletionTimestamp !== undefined) return undefined;
    const about = { consumer, settings };
    if (consumer.rules.invalid) return { is: "invalid", ...about, ...await unjudged(consumer) };
    if (!consumers.optedIn.has(key)) {
      const { leftOut } = consumer.rules;
      const named = leftOut ? sources.followedBy(consumer).map((each) => ({ ...each, muted: true, leftOut })) : [];
      return { is: "unmanaged", ...about, named };
    }
    const digestKey = await keyring.key();
    const found = digestKey instanceof DigestKey ? await observer.observe(consumer, digestKey, view) : digestKey;
    return "drift" in found
      ? { is: "managed", ...about, state: found }
      : { is: "unknown", ...about, ...await unjudged(consumer), why: found };
  }

  return {
    watches: watchesOf(context, observer, members, keyring),
    observe,
    decide,
    applied({ action, object, event }) {
      if (action === "restart") restarts.inc({ kind: object.kind });
      if (event?.reason === KEY_LOST) resets.inc();
    },
  };
}
