// How far the copies and templates below a source have followed it.
import { type Ref, sameRef } from "../api/ref.ts";
import type { Caches } from "../runtime/reconciler.ts";
import { lineageOf, type Link, templatedOf } from "./lineage.ts";
import { assign } from "./mirror/assign.ts";
import { mirrorCacheOf } from "./mirror/cache.ts";
import { unsharedOf } from "./mirror/unshared.ts";
import type { StagedCopy } from "./staging/staged_copy.ts";
import { guardsOf, isAnyBehind, offerTo, stagedCopyAt, stepAt } from "./staging/supply.ts";
import { isOffer } from "./step.ts";

/**
 * Whether an object lacks the value of `source` that it should hold now. Without staging, that is the present value.
 */
export async function lagsBehind(caches: Caches, ref: Ref, source: Ref): Promise<boolean> {
  const links = lineageOf(caches).between(ref, source);
  return links.length > 0 && await lagsAlong(caches, links, await stagedCopyAt(caches, ref));
}

/** Whether an object lacks the present value of `source`, even if it is only waiting for its turn. */
export async function lacksNewValue(caches: Caches, ref: Ref, source: Ref): Promise<boolean> {
  const links = lineageOf(caches).between(ref, source);
  const staged = await stagedCopyAt(caches, ref);
  const isOnTheWay = (stager: Ref) => sameRef(stager, source) || links.some((link) => sameRef(link.ref, stager));
  const isHeld = staged?.shares.some(({ side, stage }) =>
    side === "same" || (side !== "new" && isOnTheWay(stage.source.ref))
  );
  return isHeld || await lagsAlong(caches, links, staged);
}

/** A staged object takes its value from the top, so the staged links above it do not matter. */
async function lagsAlong(caches: Caches, links: Link[], staged: StagedCopy | undefined): Promise<boolean> {
  if (staged === undefined) return await isAnyBehind(caches, links);
  const isUnstaged = ({ ref }: Link) => guardsOf(caches, [ref]).every((stager) => sameRef(stager, ref));
  return staged.lags || await isAnyBehind(caches, links.slice(1).filter(isUnstaged));
}

/** Whether the value of `source` cannot reach an object until a person acts, so that there is no use in waiting. */
export async function isCutOff(caches: Caches, ref: Ref, source: Ref): Promise<boolean> {
  const links = lineageOf(caches).between(ref, source);
  if (links.some((link) => isFrozen(caches, link.ref))) return true;
  const templated = links.filter(({ object }) => templatedOf(object));
  for (const link of templated.length > 0 ? new Set([...links.slice(0, 1), ...templated]) : []) {
    const step = await stepAt(caches, link.ref);
    const offer = step && (await offerTo(caches, step)).offer;
    if (step ? offer && !isOffer(offer) : templated.includes(link)) return true;
  }
  return false;
}

/**
 * Whether the mirror controller has stopped syncing this copy until a person acts, as for a pull that is not allowed.
 */
function isFrozen(caches: Caches, ref: Ref): boolean {
  if (!caches.settings.controllers.includes("mirror")) return false;
  const { task, conditions } = assign(mirrorCacheOf(caches).target(ref));
  return task.do === "nothing" && conditions.some(({ state, disconnected }) => state === "Blocked" && !disconnected);
}

function unsharedAlong(caches: Caches, ref: Ref, source: Ref) {
  const links = caches.settings.controllers.includes("mirror") ? lineageOf(caches).between(ref, source) : [];
  return links.flatMap((link) => unsharedOf(mirrorCacheOf(caches).target(link.ref)) ?? []);
}

/**
 * Whether a link on the way is a copy only by its own annotations. Any tenant can write those, so such a link must not
 * hold up the source.
 */
export function isStranger(caches: Caches, ref: Ref, source: Ref): boolean {
  return unsharedAlong(caches, ref, source).some((unshared) => unshared !== "before");
}

/** The first object below a source that passes `test`. Objects that the source does not share with are skipped. */
export async function findBelow(
  caches: Caches,
  source: Ref,
  test: (caches: Caches, ref: Ref, source: Ref) => Promise<boolean>,
): Promise<Ref | undefined> {
  for (const ref of lineageOf(caches).withDerived(source).slice(1)) {
    if (await test(caches, ref, source) && unsharedAlong(caches, ref, source).length === 0) return ref;
  }
}
