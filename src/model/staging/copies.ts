// Reads the copies of staged sources from the caches.
import { RELEASED } from "../../api/annotations/staging.ts";
import { dataKindNamed } from "../../api/kinds/core.ts";
import type { Ref } from "../../api/ref.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { lineageOf, type Link } from "../lineage.ts";
import { assign, type Sync } from "../mirror/assign.ts";
import { mirrorCacheOf } from "../mirror/cache.ts";
import type { MirrorObject } from "../mirror/policy.ts";
import type { Offer } from "../mirror/sync.ts";
import { unsharedOf } from "../mirror/unshared.ts";
import { isBehind } from "../workload/rollout_policy.ts";
import { StagedCopy, type Step } from "./offer.ts";
import { stagingOf } from "./staging.ts";

export async function stepOf(caches: Caches, ref: Ref, task: Sync, existing: MirrorObject | undefined): Promise<Step> {
  return { ref, task, existing: existing && { ...existing, content: await contentOf(caches, existing) } };
}

/**
 * `undefined` if the copy simply follows its source. `cutOff` if a link above it does not sync, and may hold a value
 * that is on trial or never passed one. That value must not go further.
 */
async function stagedCopyOf(caches: Caches, step: Step): Promise<StagedCopy | "cutOff" | undefined> {
  const staging = stagingOf(caches);
  const { ancestry } = step.task.source;
  const root = ancestry.at(-1);
  if (staging === undefined || root === undefined) return undefined;
  const source = staging.find(root);
  if (source === undefined) return ancestry.length > 1 && staging.isSuspended(root) ? "cutOff" : undefined;
  const stage = await staging.stageOf(source);
  const above: Step[] = [];
  for (const ref of ancestry.slice(0, -1)) {
    const link = await syncingStep(caches, ref);
    if (link === undefined) return stage.phase !== "open" || await keepsTrialValue(caches, ref) ? "cutOff" : undefined;
    above.unshift(link);
  }
  return new StagedCopy(stage, above, step);
}

/** Whether a copy got its value in a turn, and its source no longer has that value. */
async function keepsTrialValue(caches: Caches, ref: Ref): Promise<boolean> {
  const chain = lineageOf(caches).chain(ref);
  return RELEASED in (chain[0]?.object.metadata.annotations ?? {}) && await isBehindIn(caches, chain);
}

/** What a target is to be synced from now. There is no offer if staging leaves it exactly as it is. */
export async function offerTo(caches: Caches, step: Step): Promise<{ offer?: Offer; staged?: StagedCopy | "cutOff" }> {
  const staged = await stagedCopyOf(caches, step);
  if (staged !== undefined) return { offer: staged === "cutOff" ? undefined : staged.offer, staged };
  const { source } = step.task;
  const offered = await contentOf(caches, source);
  return { offer: { offered, holders: [{ object: source.object, content: offered }] } };
}

/** The object as a copy of a staged source, if it is one and the mirror controller keeps it in step. */
export async function stagedCopyAt(caches: Caches, chain: Link[]): Promise<StagedCopy | undefined> {
  const [copy, root] = [chain[0], chain.at(-1)];
  if (!copy || !root || copy === root || !stagingOf(caches)?.find(root.ref)) return undefined;
  const step = await syncingStep(caches, copy.ref);
  const found = step && await stagedCopyOf(caches, step);
  return found === "cutOff" ? undefined : found;
}

/** Whether the first object of a chain lacks what it is to hold. Without staging, that is the value of the last. */
export async function lagsIn(caches: Caches, chain: Link[], upTo = chain.length): Promise<boolean> {
  const staged = await stagedCopyAt(caches, chain);
  return staged ? staged.lags : await isBehindIn(caches, chain, upTo);
}

async function isBehindIn(caches: Caches, chain: Link[], upTo = chain.length): Promise<boolean> {
  for (const [at, link] of chain.slice(0, upTo - 1).entries()) {
    const next = chain[at + 1] as Link;
    if (isBehind(link.object, await contentOf(caches, link), next.object, await contentOf(caches, next))) return true;
  }
  return false;
}

/** Whether a link of the chain only claims to be a copy. Any tenant can, so it must not hold up the source. */
export function isStranger(caches: Caches, chain: Link[]): boolean {
  if (!caches.settings.controllers.includes("mirror")) return false;
  const cache = mirrorCacheOf(caches);
  return chain.slice(0, -1).some(({ ref }) => ["never", "claims"].includes(unsharedOf(cache.target(ref)) ?? ""));
}

/** The first copy of a source for which `test` holds, among those that it shares with. */
export async function findCopy(
  caches: Caches,
  root: Ref,
  test: (chain: Link[]) => Promise<boolean>,
): Promise<Ref | undefined> {
  const [lineage, mirrors] = [lineageOf(caches), caches.settings.controllers.includes("mirror")];
  const isShared = ({ ref }: Link) => unsharedOf(mirrorCacheOf(caches).target(ref)) === undefined;
  for (const ref of mirrors ? lineage.withCopies(root).slice(1) : []) {
    const chain = lineage.chain(ref);
    if (await test(chain) && chain.slice(0, -1).every(isShared)) return ref;
  }
}

/** Whether a copy lacks its source's present value, be it in wait for its turn. */
export async function lacksNewValue(caches: Caches, chain: Link[]): Promise<boolean> {
  const staged = await stagedCopyAt(caches, chain);
  return staged ? staged.side !== "new" || staged.lags : await lagsIn(caches, chain);
}

async function syncingStep(caches: Caches, ref: Ref): Promise<Step | undefined> {
  const target = mirrorCacheOf(caches).target(ref);
  const { task } = assign(target);
  return task.do === "sync" && target.existing ? await stepOf(caches, ref, task, target.existing) : undefined;
}

function contentOf({ contents }: Caches, { ref, object }: Link) {
  return contents.fingerprint(dataKindNamed(ref.kind), object);
}
