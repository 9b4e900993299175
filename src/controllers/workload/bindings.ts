import type { Baseline } from "../../api/annotations/restart.ts";
import { type Ref, refOf } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { isOnHold, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import { entryFor } from "./entry.ts";
import type { Sources } from "./sources.ts";
import { isPromoted, type Origin, type PolicyBinding, SHORTEST_PATIENCE } from "./state.ts";
import type { Waits } from "./waits.ts";

interface Subject {
  consumer: Consumer;
  followed: (Followed & { origins: Origin[] })[];
  waits: Waits;
  restart: Baseline["restart"];
  now: number;
}

/** Proves that keywake gave this consumer a slot of that source, whatever the source holds by now. */
function sealOf(consumer: Ref, source: string, key: DigestKey): string {
  return key.digest(consumer, ["slot", source]).slice(0, 11);
}

/** Drops slots with no valid seal. Anyone can write a baseline, and a forged slot would stall others' rotation. */
export function withSealedSlots(baseline: Baseline | undefined, consumer: Ref, key: DigestKey): Baseline | undefined {
  const claimed = Object.entries(baseline?.restart?.sources ?? {});
  const sealed = claimed.every(([source, rotation]) => rotation.startsWith(sealOf(consumer, source, key)));
  return baseline?.restart && !sealed ? { ...baseline, restart: { at: baseline.restart.at } } : baseline;
}

/** A policy as it applies while a rotation is promoted or rolled back. */
function inRotation(policy: RolloutPolicy, { root = "", rotation, shield }: Origin, sources: Sources): RolloutPolicy {
  if (shield?.phase === "rejected") {
    // The restart would bring the held value of a template's other input along.
    const hold = policy.hold && policy.root !== root && sources.lineage.between(policy.ref, refOf(root)).length === 0;
    // The last good value has had its soak, so this one only has to outlast a crash at start-up.
    return { ...policy, soak: Math.min(policy.soak, SHORTEST_PATIENCE), hold };
  }
  if (!isPromoted(rotation)) return policy;
  const isOverridden = rotation?.promoted?.pastHold && policy.key === root;
  return { ...policy, batch: undefined, soaks: false, hold: policy.hold && !isOverridden };
}

/** The policies on the chains of what a consumer reads, and those of sources in which it still holds a slot. */
export async function bindingsOf(subject: Subject, sources: Sources, key: DigestKey): Promise<PolicyBinding[]> {
  const { consumer, followed, waits, restart, now } = subject;
  const bindings = new Map<string, PolicyBinding>();
  const bind = async (policy: RolloutPolicy): Promise<PolicyBinding> => {
    const content = await sources.content(policy);
    const rotation = sealOf(consumer.ref, policy.key, key) + entryFor(consumer, key, policy.key, content).digest;
    // A deleted source's stages do not apply to what a user has written into its copy since.
    const lostSource = content.edited ? undefined : policy.lostSource;
    const isClosed = policy.window && policy.window.from(now).opens > now;
    const binding = { ...policy, lostSource, isClosed, via: [], rotation, copyLag: 0 };
    bindings.set(policy.key, binding);
    return binding;
  };

  for (const { id, keys, origins } of followed.filter(({ muted }) => !muted)) {
    const ref = refIn(consumer.ref.namespace, id);
    for (const declared of sources.policies(ref, keys)) {
      const policy = origins.reduce((policy, origin) => inRotation(policy, origin, sources), declared);
      const latest = { ref: policy.ref, object: sources.lineage.find(policy.ref) ?? policy.object };
      const lags = await sources.lags(ref, policy.ref);
      const lag = lags && await sources.isCutOff(ref, policy.ref) ? 0 : waits.forCopyOf(latest, lags);
      // A tenant can forge a copy's annotations but not the source's value, so such a copy is left out of the stages.
      const givenUp = lag === 0;
      if (givenUp && !isOnHold(policy) && (await sources.read(ref))?.content.edited) continue;
      const binding = bindings.get(policy.key) ?? await bind(policy);
      if (!binding.via.includes(id)) binding.via.push(id);
      binding.copyLag = Math.max(binding.copyLag, lag ?? 0);
      if (givenUp) binding.staleCopy = ref;
      if (origins.some(({ shield }) => shield?.keepsRejected)) {
        Object.assign(binding, { keepsRejected: true, soaks: false, batch: undefined });
      }
    }
  }

  // A consumer keeps its slot while its copy is deleted or being replaced, or a wrong value would reach the next one.
  const cutOff = Object.keys(restart?.holding && restart.sources || {}).filter((source) => !bindings.has(source))
    .flatMap((source) => sources.policies(refOf(source)).filter((policy) => policy.key === source));
  const patience = cutOff.length > 0 ? waits.forLostCopy() : 0;
  for (const policy of patience > 0 ? cutOff : []) (await bind(policy)).copyLag = patience;
  return [...bindings.values()];
}
