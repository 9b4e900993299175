import { DATA_KINDS } from "../../api/kinds/core.ts";
import { refOf } from "../../api/ref.ts";
import { counter, gauge } from "../../metrics.ts";
import { DigestKey, Keyring, KEYRING_KEY } from "../../model/keyring.ts";
import { readStaging } from "../../model/workload/rollout_policy.ts";
import type { Context, Reconciler, View } from "../../runtime/reconciler.ts";
import { TimeSlice } from "../../time.ts";
import { decide, type Observed } from "./decide.ts";
import { KEY_LOST } from "./decide_managed.ts";
import { StateObserver } from "./observe_state.ts";
import { STAGES_KEY } from "./stages.ts";
import type { WorkloadState } from "./state.ts";
import { watchesOf } from "./watches.ts";

/** Observing thousands of workloads for the stages lets other keys run this often, in milliseconds. */
const TIME_SLICE = 20;

const restarts = counter("restarts_total", "Workloads restarted, and Jobs started for CronJobs.", ["kind"]);
const resets = counter("baselines_reset_total", "Baselines started afresh because the digest key was lost.");
let stalledFor = () => 0;
gauge(
  "oldest_stalled_rotation_seconds",
  "Age of the oldest rotation that waits for an unhealthy workload, or for a write that fails.",
  [],
  (age) => age.set(stalledFor() / 1000),
);

/** A queue key is one consumer, a source with invalid stage annotations, the stages, or the digest key's Secret. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, clock } = context;
  const observer = new StateObserver(context);
  const { consumers, sources } = observer;
  const keyring = new Keyring(context);
  stalledFor = () => context.stalledFor(STAGES_KEY);

  async function observeStages(view: View): Promise<Observed | undefined> {
    const digestKey = await keyring.key();
    if (settings.restarts !== "enforce" || !(digestKey instanceof DigestKey)) return undefined;
    const states: WorkloadState[] = [];
    const slice = new TimeSlice(clock, TIME_SLICE);
    for (const key of [...consumers.optedIn]) {
      if (slice.over) await slice.yield();
      const consumer = consumers.find(refOf(key));
      if (!consumer?.workload || consumer.object.metadata.deletionTimestamp || !observer.isStaged(consumer)) continue;
      const found = await observer.observe(consumer, digestKey, view);
      if ("drift" in found) states.push(found);
      // Slots cannot be counted with a consumer missing. The Pod cache wakes this key when it has synced.
      else if (found.state === "Pending") return undefined;
    }
    return { is: "stages", states };
  }

  async function observe(key: string, view: View): Promise<Observed | undefined> {
    if (key === STAGES_KEY) return await observeStages(view);
    if (key === KEYRING_KEY) {
      return consumers.optedIn.size > 0 && keyring.isMissing ? { is: "missingKey", ref: keyring.ref } : undefined;
    }
    const ref = refOf(key);
    if (DATA_KINDS.some(({ kind }) => kind === ref.kind)) {
      const source = sources.lineage.find(ref);
      return source && { is: "source", ref, problems: readStaging(source).problems };
    }
    const consumer = consumers.find(ref);
    if (consumer === undefined || consumer.object.metadata.deletionTimestamp !== undefined) return undefined;
    const about = { consumer, settings };
    if (!consumers.optedIn.has(key) || consumer.rules.invalid) {
      return { is: "unmanaged", ...about, followed: consumer.rules.invalid ? sources.followedBy(consumer) : [] };
    }
    const digestKey = await keyring.key();
    const found = digestKey instanceof DigestKey ? await observer.observe(consumer, digestKey, view) : digestKey;
    return "drift" in found
      ? { is: "managed", ...about, state: found, stagesIdle: context.isIdle(STAGES_KEY) }
      : { is: "unknown", ...about, followed: sources.followedBy(consumer), why: found };
  }

  return {
    watches: watchesOf(context, observer, keyring),
    observe,
    decide,
    applied({ action, object, event }) {
      if (action === "restart") restarts.inc({ kind: object.kind });
      if (event?.reason === KEY_LOST) resets.inc();
    },
  };
}
