// Follows the values of staged sources down to one object.
import { RELEASED } from "../../api/annotations/staging.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import { inputsOf } from "../../api/resources/secret_template.ts";
import { sameEntries } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import type { Condition } from "../../runtime/result.ts";
import { ancestry, lineageOf, type Link, templatedOf, upstreamOf } from "../lineage.ts";
import { assign } from "../mirror/assign.ts";
import { mirrorCacheOf } from "../mirror/cache.ts";
import { declaredSource } from "../mirror/policy.ts";
import { mirrorStep } from "../mirror/step.ts";
import { isOffer, type Offer, offerOf, type Step, withContent } from "../step.ts";
import { templateStep } from "../template/step.ts";
import { templatesOf } from "../template/templates.ts";
import { isBehind } from "../workload/rollout_policy.ts";
import { StagedCopy, type Supply } from "./staged_copy.ts";
import { stageAt, stagingOf } from "./staging.ts";

/** A link above the object does not sync. It may hold a value that is on trial or has failed, which must not spread. */
export const CUT_OFF = "cutOff";

export interface Offered {
  /** Absent to leave the object as it is; a condition if a template does not render. */
  offer?: Offer | Condition;
  staged?: StagedCopy | typeof CUT_OFF;
}

/** The content that an object should be synced to now. */
export async function offerTo(caches: Caches, step: Step): Promise<Offered> {
  const staged = await stagedCopyOf(caches, step);
  if (staged === undefined) return { offer: await plainOffer(caches, step) };
  return { offer: staged === CUT_OFF ? undefined : staged.offer, staged };
}

/** The object as a copy of staged sources, if it is one and keywake keeps it in step. */
export async function stagedCopyAt(caches: Caches, ref: Ref): Promise<StagedCopy | undefined> {
  const isBelowStaged = guardsOf(caches, [ref]).some((stager) => keyOf(stager) !== keyOf(ref));
  const step = isBelowStaged ? await stepAt(caches, ref) : undefined;
  const found = step && await stagedCopyOf(caches, step);
  return found === CUT_OFF ? undefined : found;
}

/** `undefined` unless the object exists, and keywake keeps it in step with its sources. */
export async function stepAt(caches: Caches, ref: Ref): Promise<Step | undefined> {
  const templates = templatesOf(caches);
  const template = templates?.ownerOf(ref);
  if (templates && template) {
    const recipe = await templates.recipeOf(template);
    return "state" in recipe ? undefined : await templateStep(caches, recipe);
  }
  if (!caches.settings.controllers.includes("mirror")) return undefined;
  const target = mirrorCacheOf(caches).target(ref);
  const { task } = assign(target);
  return task.do === "sync" && target.existing
    ? mirrorStep(caches, ref, task, await withContent(caches, target.existing))
    : undefined;
}

/** Whether one of these links differs from what its sources hold now, whatever staging asks for. */
export async function isAnyBehind(caches: Caches, links: Link[]): Promise<boolean> {
  for (const link of links) {
    const [source] = upstreamOf(link.object) ? lineageOf(caches).sourcesOf(link) : [];
    if (source) {
      const [held, offered] = [await withContent(caches, link), await withContent(caches, source)];
      if (isBehind(link.object, held.content, source.object, offered.content)) return true;
    } else if (templatedOf(link.object)) {
      const step = await stepAt(caches, link.ref);
      const offer = step && await plainOffer(caches, step);
      if (!isOffer(offer) || !step?.existing || !sameEntries(offer.offered, step.existing.content)) return true;
    }
  }
  return false;
}

/** The sources at or above these objects that stage their copies, or did so a moment ago. */
export function guardsOf(caches: Caches, refs: Ref[]): Ref[] {
  const staging = stagingOf(caches);
  if (staging === undefined) return [];
  const cache = mirrorCacheOf(caches);
  const stagers: Ref[] = [];
  const found = new Map(refs.map((ref) => [keyOf(ref), ref]));
  for (const ref of found.values()) {
    const root = ancestry(ref, (link) => declaredSource(cache.find(link))).at(-1) ?? ref;
    const template = templatesOf(caches)?.ownerOf(root);
    if (staging.find(root) || staging.isSuspended(root)) stagers.push(root);
    else for (const input of template ? inputsOf(template).values() : []) found.set(keyOf(input), input);
  }
  return stagers;
}

async function plainOffer(caches: Caches, step: Step): Promise<Offer | Condition> {
  const offers: Offer[] = [];
  for (const source of step.sources) offers.push(offerOf(await withContent(caches, source)));
  return await step.derive(offers);
}

/** `undefined` if no staged source is above the object. */
async function stagedCopyOf(caches: Caches, step: Step): Promise<Offered["staged"]> {
  if (guardsOf(caches, step.sources.map(({ ref }) => ref)).length === 0) return undefined;
  const supply = await new Walk(caches).to(step);
  return supply === CUT_OFF ? supply : supply.stages.length > 0 ? await StagedCopy.of(step, supply) : undefined;
}

/** One walk up a chain. An object that several paths lead to is read once. */
class Walk {
  readonly #supplies = new Map<string, Supply | typeof CUT_OFF>();

  constructor(private readonly caches: Caches) {}

  /** The supply that a step gets from its sources. */
  async to(step: Step): Promise<Supply | typeof CUT_OFF> {
    const supplies: Supply[] = [];
    for (const source of step.sources) {
      const key = keyOf(source.ref);
      if (!this.#supplies.has(key)) {
        // A cycle that closes during the walk ends here.
        this.#supplies.set(key, CUT_OFF);
        this.#supplies.set(key, await this.#from(source));
      }
      const supply = this.#supplies.get(key) ?? CUT_OFF;
      if (supply === CUT_OFF) return supply;
      supplies.push(supply);
    }
    const stages = [...new Set(supplies.flatMap(({ stages }) => stages))];
    const offers = new Map<string, Promise<Offer | Condition>>();
    const derive: Supply["offer"] = async (sideOf) => {
      const all = await Promise.all(supplies.map(({ offer }) => offer(sideOf)));
      return all.find((each) => !isOffer(each)) ?? step.derive(all as Offer[]);
    };
    return {
      stages,
      isTemplated: step.isTemplate || supplies.some(({ isTemplated }) => isTemplated),
      offer(sideOf) {
        const sides = stages.map(sideOf).join();
        const offer = offers.get(sides) ?? derive(sideOf);
        offers.set(sides, offer);
        return offer;
      },
    };
  }

  /** The supply that one link passes on. */
  async #from(link: Link): Promise<Supply | typeof CUT_OFF> {
    const { caches } = this;
    const stage = await stageAt(caches, link.ref);
    if (stage) {
      const { source, lastGood } = stage;
      const offers = { new: offerOf(source), lastGood: lastGood ? offerOf(lastGood, true) : offerOf(source) };
      return { stages: [stage], isTemplated: false, offer: (sideOf) => Promise.resolve(offers[sideOf(stage)]) };
    }
    const stagers = guardsOf(caches, [link.ref]);
    if (stagers.some((stager) => !stagingOf(caches)?.find(stager))) return CUT_OFF;
    const step = stagers.length > 0 ? await stepAt(caches, link.ref) : undefined;
    if (step === undefined && await this.#mayHoldTrialValue(link, stagers)) return CUT_OFF;
    const supply = step && await this.to(step);
    if (supply === CUT_OFF) return supply;

    const held = offerOf(await withContent(caches, link));
    if (!step || !supply?.stages.length) return { stages: [], isTemplated: false, offer: () => Promise.resolve(held) };
    return {
      ...supply,
      async offer(sideOf) {
        const offer = await supply.offer(sideOf);
        // If the template fails and no value is on trial, its copies follow what the target holds now.
        if (!isOffer(offer)) return supply.stages.every(({ phase }) => phase === "open") ? held : offer;
        return {
          offered: step.plan(offer).edit?.content ?? held.offered,
          holders: [...offer.holders, ...held.holders],
        };
      },
    };
  }

  /**
   * Whether a link that does not sync may hold an unproven value: one on trial, or one that its source has since
   * replaced.
   */
  async #mayHoldTrialValue(link: Link, stagers: Ref[]): Promise<boolean> {
    const { caches } = this;
    for (const stager of stagers) {
      if ((await stageAt(caches, stager))?.phase !== "open") return true;
      if (!(RELEASED in link.object.metadata.annotations)) continue;
      if (await isAnyBehind(caches, lineageOf(caches).between(link.ref, stager))) return true;
    }
    return false;
  }
}
