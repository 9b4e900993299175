import { MIRROR_LABEL, MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import type { Metadata } from "../../api/object.ts";
import { namespacedName, type Ref, sameRef } from "../../api/ref.ts";
import type { ObjectCondition } from "../../runtime/result.ts";
import { namespaceProblem, namespaceRefusal, pushDenial } from "../permission.ts";
import { chainProblem } from "./chain.ts";
import { hasIssue } from "./policy.ts";
import type { Push } from "./dialect.ts";
import type { Known, World } from "./view.ts";

/** A source that wants a copy in some place, and may have one there. */
export interface Claim {
  source: Known;
  push: Push;
}

/** The claims on a place, oldest source first, and conditions for the sources that asked for it in vain. */
export function claimsOn(
  world: World,
  target: Ref,
  namespace: Metadata,
): { claims: Claim[]; refused: ObjectCondition[] } {
  const claims: Claim[] = [];
  const refused: ObjectCondition[] = [];
  const existing = world.find(target);
  for (const source of world.pushersOf(target)) {
    const pushes = source.policy.pushes.filter(({ reaches }) => reaches(namespace));
    const [push] = pushes;
    if (push === undefined || sameRef(source.ref, target)) continue;
    // These two are reported once, on the source.
    if (hasIssue(source.policy, "invalid") || pushDenial(world, source)) continue;

    const refusal = namespaceRefusal(world, namespace, source.ref.namespace, !mayBeCopyOf(existing, source.ref));
    if (refusal && !pushes.some(({ listed }) => listed.includes(namespace.name))) continue;
    const condition = namespaceProblem(namespace) ?? refusal ?? chainProblem(world, target, source.ref);
    if (condition === undefined) claims.push({ source, push });
    else refused.push({ object: target, source: source.ref, ...condition, warn: source.ref, disconnected: true });
  }
  const age = ({ source }: Claim) =>
    `${source.object.metadata.creationTimestamp} ${source.ref.namespace} ${source.ref.name}`;
  return { claims: claims.sort((a, b) => age(a) < age(b) ? -1 : 1), refused };
}

/** Only its label still shows that it is a copy. A clone of a copy does not count: it has its original's record. */
export function lostRecord({ object: { metadata: { labels, annotations } } }: Known): boolean {
  return labels[MIRROR_LABEL] === "copy" && !(MIRRORED_ANNOTATION in annotations);
}

function mayBeCopyOf(existing: Known | undefined, source: Ref): boolean {
  if (existing === undefined) return false;
  const { origin, unnamedCopy } = existing.policy;
  return origin === undefined
    ? unnamedCopy || lostRecord(existing)
    : namespacedName(origin.source) === namespacedName(source);
}
