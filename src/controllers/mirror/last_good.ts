// Keeps one source's last good value, and says how far its present value has come.
import { PREFIX } from "../../api/annotations/field.ts";
import { dataKindNamed } from "../../api/kinds/core.ts";
import { describe, keyOf, type Ref } from "../../api/ref.ts";
import { findBelow, isCutOff, lacksNewValue } from "../../model/following.ts";
import { createKey, DigestKey } from "../../model/keyring.ts";
import { isStripped, lineageOf, type Link, templatedOf } from "../../model/lineage.ts";
import { awaitsCertificate } from "../../model/mirror/assign.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { hasIssue } from "../../model/mirror/policy.ts";
import { type Existing, writesFor } from "../../model/owned_data.ts";
import { heldSource } from "../../model/staging/conditions.ts";
import { isLastGood, keeping, lastGoodRef } from "../../model/staging/last_good.ts";
import { asksForStaging, type Stage, stagingOf } from "../../model/staging/staging.ts";
import { sameEntries } from "../../runtime/cache/fingerprint.ts";
import type { Caches, Context, View } from "../../runtime/reconciler.ts";
import { blocked, type Change, changing, type Condition, noted, type Result } from "../../runtime/result.ts";

const KEY_PREFIX = "last-good ";
/** While there is no last good value, the copies are compared with the source this often, in milliseconds. */
const RECHECK = 5000;

export const keeperKey = (source: Ref) => KEY_PREFIX + keyOf(source);
export const isKeeperKey = (key: string) => key.startsWith(KEY_PREFIX);

export type ObservedKeeper =
  & { keeps: Ref }
  & (
    | { is: "unstaged"; keeper?: Link; ignored?: Condition; grace?: { timer: string; remaining: number } }
    | { is: "keyless"; why: Condition; missing?: Ref }
    /** `isSettled`: every copy has the source's value, and no rotation is under way. */
    | { is: "staged"; stage: Stage; key: DigestKey; keeper?: Existing; isSettled: boolean }
  );

export async function observeKeeper(context: Context, keeps: Ref, view: View): Promise<ObservedKeeper | undefined> {
  const [cache, staging] = [mirrorCacheOf(context), stagingOf(context)];
  if (!cache.lineage.inScope(keeps)) return undefined;
  const keeper = cache.find(lastGoodRef(keeps));
  const source = staging?.find(keeps);
  if (!staging || !source) return observeUnstaged(context, keeps, keeper, view);
  const key = await staging.keyring.key();
  if (!(key instanceof DigestKey)) {
    return { keeps, is: "keyless", why: key, missing: staging.keyring.isMissing ? staging.keyring.ref : undefined };
  }
  const stage = await staging.stageOf(source);
  const { lastGood, rotations, rotation } = stage;
  const isSettled = !lastGood && (rotations.length === 0 || rotation?.ended !== undefined) &&
    !await findBelow(context, keeps, awaitsValue);
  const content = keeper && await context.contents.fingerprint(dataKindNamed(keeps.kind), keeper.object);
  return { keeps, is: "staged", stage, key, isSettled, keeper: keeper && content && { ...keeper, content } };
}

/** A template that fails may do so for good, and on any value. That must not keep a source from having a good one. */
async function awaitsValue(caches: Caches, ref: Ref, source: Ref): Promise<boolean> {
  const isTemplated = () => lineageOf(caches).between(ref, source).some(({ object }) => templatedOf(object));
  return await lacksNewValue(caches, ref, source) && !(isTemplated() && await isCutOff(caches, ref, source));
}

function observeUnstaged(context: Context, keeps: Ref, found: Link | undefined, view: View): ObservedKeeper {
  const { settings } = context;
  const source = mirrorCacheOf(context).source(keeps);
  // The mistake may be in the name of the very annotation, and the copies stay as they are too.
  const isUnclear = source && hasIssue(source.policy, "invalid");
  const keeper = found && isLastGood(found.object) && !isUnclear ? found : undefined;
  const mayReturn = !source || isStripped(source.object) || awaitsCertificate(source, settings);
  const timer = `unstaged ${keyOf(keeps)} ${keeper?.object.metadata.uid}`;
  const [root = keeps] = source?.ancestry.slice(-1) ?? [];
  const isMoot = stagingOf(context)?.above(keeps) && source?.ancestry.length !== 1;
  const why = stagingOf(context) === undefined
    ? "keywake restarts no workload here; run it with the workload controller and --restarts enforce"
    : `only the first source of a chain can stage; put it on ${describe(stagingOf(context)?.above(keeps) ?? root)}`;
  const isIgnored = source && asksForStaging(source.object) && !isMoot;
  return {
    keeps,
    is: "unstaged",
    keeper,
    ignored: isIgnored ? noted("IgnoredAnnotation", `${PREFIX}rollout-copies has no effect, since ${why}`) : undefined,
    grace: keeper && mayReturn ? { timer, remaining: settings.deleteGrace - view.elapsed(timer) } : undefined,
  };
}

export function decideKeeper(observed: ObservedKeeper, now: number): Result {
  const { keeps: object } = observed;
  const saying = (
    condition: Condition,
    warns = condition.state === "Blocked",
  ) => [{ object, ...condition, warn: warns ? object : undefined }];
  if (observed.is === "keyless") {
    return { changes: observed.missing ? [createKey(observed.missing)] : [], conditions: saying(observed.why) };
  }
  if (observed.is === "unstaged") {
    const { keeper, ignored, grace } = observed;
    const result = { changes: [], conditions: ignored ? saying(ignored, true) : [], timers: grace && [grace.timer] };
    if (!keeper || (grace && grace.remaining > 0)) return { ...result, requeueAfter: grace?.remaining };
    return { ...result, changes: [removal(keeper, object)], confirm: [{ kind: dataKindNamed(object.kind), object }] };
  }

  const { stage, stage: { phase, lastGood, source: { content } }, keeper, isSettled } = observed;
  if (keeper && !isLastGood(keeper.object)) {
    const message = `${describe(lastGoodRef(object))} is not keywake's, so no last good value can be kept; rename it`;
    return { changes: [], conditions: saying(blocked("NameClash", message)) };
  }
  if (phase !== "open" && !isSettled) {
    const { condition, warns, dueIn = Infinity } = heldSource(stage, now);
    return { changes: [], conditions: saying(condition, warns), requeueAfter: lastGood ? dueIn : RECHECK };
  }
  const isKept = lastGood && sameEntries(lastGood.content, content) && lastGood.content.type === content.type &&
    lastGood.content.immutable === content.immutable;
  const change = isKept ? undefined : keepingChange(observed, now);
  return change ? { changes: [change], conditions: saying(changing(change)) } : { changes: [], conditions: [] };
}

function keepingChange({ stage, keeper, key }: ObservedKeeper & { is: "staged" }, now: number): Change | undefined {
  const { source: { ref: source, object: from, content }, rotations: [latest] } = stage;
  const object = lastGoodRef(source);
  const edit = keeping(
    source,
    content,
    keeper,
    { since: new Date(now).toISOString(), rotation: latest?.number ?? 0 },
    key,
  );
  return edit && {
    action: edit.action,
    object,
    source,
    detail: `keeps the last good value of ${describe(source)}`,
    writes: async (applier) => writesFor(object, edit, await applier.values(dataKindNamed(source.kind), from)),
    desiredHash: `${from.metadata.uid} ${from.metadata.resourceVersion}`,
    conflictingManager: keeper?.content.editor,
    warn: source,
  };
}

function removal({ ref: object, object: { metadata: preconditions } }: Link, source: Ref): Change {
  return {
    action: "delete",
    object,
    detail: `${describe(source)} no longer stages its copies`,
    desiredHash: "unstaged",
    writes: [{ verb: "delete", kind: dataKindNamed(object.kind), preconditions }],
  };
}
