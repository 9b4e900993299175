import { describe, keyOf, type Ref, sameRef } from "../../api/ref.ts";
import {
  inputsOf,
  SECRET_TEMPLATE,
  type SecretTemplate,
  targetOf,
  type TemplateSpec,
} from "../../api/resources/secret_template.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { type Caches, perCaches } from "../../runtime/reconciler.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { lineageOf, type Link, MOST_ANCESTORS, templatedOf, upstreamOf } from "../lineage.ts";
import { mirrorCacheOf } from "../mirror/cache.ts";
import { declaredSource } from "../mirror/policy.ts";
import { unsharedOf } from "../mirror/unshared.ts";
import { isOwnedBy } from "../ownership.ts";
import { isReserved, isReservedName } from "../reserved.ts";
import { invalidSpec } from "../status.ts";
import type { Compiled } from "./render.ts";

/** What is cached for one generation of a spec. */
interface Cached {
  generation: number | undefined;
  compiled: Compiled | Condition;
  /** The results for recent inputs, by their digests. */
  rendered: Map<string, Fingerprint | Condition>;
}

/** A SecretTemplate that has all it needs, as far as metadata can tell. */
export interface Recipe extends Pick<Cached, "rendered"> {
  template: SecretTemplate;
  spec: TemplateSpec;
  target: Ref;
  inputs: Map<string, Link>;
  compiled: Compiled;
}

/** The cached SecretTemplates, by what they read and make. */
export class Templates {
  readonly informer: Informer<SecretTemplate>;
  readonly #by: Index<SecretTemplate>;
  /** By UID, since each write of a status makes a new object. */
  readonly #cached = new Map<string, Cached>();

  constructor(private readonly caches: Caches) {
    this.informer = caches.informers.of(SECRET_TEMPLATE);
    this.#by = this.informer.store.index((template) => [
      ...[targetOf(template) ?? []].flat().map((ref) => `makes ${keyOf(ref)}`),
      ...[...inputsOf(template).values()].map((ref) => `reads ${keyOf(ref)}`),
    ]);
    this.informer.store.subscribe((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#cached.delete(before.metadata.uid);
    });
  }

  get isEmpty(): boolean {
    return this.informer.store.isEmpty;
  }

  making(ref: Ref): SecretTemplate[] {
    return this.isEmpty ? [] : this.#by(`makes ${keyOf(ref)}`);
  }

  reading(ref: Ref): SecretTemplate[] {
    return this.isEmpty ? [] : this.#by(`reads ${keyOf(ref)}`);
  }

  /** The template that owns this object. A matching target name alone is not enough. */
  ownerOf(ref: Ref): SecretTemplate | undefined {
    return this.making(ref).find((template) => {
      const object = lineageOf(this.caches).find(ref);
      return object && (templatedOf(object)?.name === template.metadata.name || isOwnedBy(object, template));
    });
  }

  /** Whether the name of the template's target is taken by something else. */
  clashes(template: SecretTemplate): boolean {
    const target = targetOf(template);
    if (target === undefined) return false;
    return isReservedName(target.name) ||
      (lineageOf(this.caches).find(target) !== undefined && this.ownerOf(target) !== template);
  }

  /** A condition says why the template's target stays as it is. */
  async recipeOf(template: SecretTemplate): Promise<Recipe | Condition> {
    const { spec, metadata: { deletionTimestamp } } = template;
    const target = targetOf(template);
    if (!spec || !target) return invalidSpec(template);
    if (deletionTimestamp) return pending("Terminating", "The SecretTemplate is being deleted");
    const { compiled, rendered } = await this.#cachedFor(template, spec);
    if ("state" in compiled) return compiled;
    const refusal = this.#loopIn(template, target);
    if (refusal) return refusal;
    if (this.clashes(template)) {
      const why = isReservedName(target.name)
        ? "has a name that keywake keeps for itself;"
        : "exists and is not this SecretTemplate's, so it is left alone; delete it, or";
      return blocked("NameClash", `${describe(target)} ${why} set target.name`);
    }
    const inputs = new Map<string, Link>();
    for (const [name, ref] of inputsOf(template)) {
      const object = lineageOf(this.caches).find(ref);
      if (!object) {
        return pending(
          "InputMissing",
          `The input ${name}, ${describe(ref)}, does not exist; create it, or correct the name`,
        );
      }
      if (isReserved(object)) {
        return blocked("InputNotAllowed", `${describe(ref)} is keywake's own; read the Secret that it is kept for`);
      }
      inputs.set(name, { ref, object });
    }
    return { template, spec, target, inputs, compiled, rendered };
  }

  async #cachedFor(template: SecretTemplate, spec: TemplateSpec): Promise<Cached> {
    const { uid, generation, namespace, name } = template.metadata;
    const { compile } = await import("./render.ts");
    const known = this.#cached.get(uid);
    if (known && known.generation === generation) return known;
    const memory = { generation, compiled: compile(spec, inputsOf(template)), rendered: new Map() };
    if (this.informer.get(namespace, name)?.metadata.uid === uid) this.#cached.set(uid, memory);
    return memory;
  }

  /**
   * Detects a cycle. It follows specs and annotations, not records, since in a cycle no target may ever have been
   * written.
   */
  #loopIn(template: SecretTemplate, target: Ref): Condition | undefined {
    const paths = new Map([...inputsOf(template).values()].map((ref) => [keyOf(ref), [ref]]));
    for (const path of paths.values()) {
      const ref = path.at(-1) as Ref;
      if (sameRef(ref, target)) {
        const fix = path.length === 1 ? "set target.name" : "remove one link";
        const cycle = [target, ...path].map(describe).join(" <- ");
        return blocked("Cycle", `${describe(target)} would be made from itself (${cycle}); ${fix}`);
      }
      if (paths.size > MOST_ANCESTORS) {
        return blocked(
          "ChainTooLong",
          `It would come from more than ${MOST_ANCESTORS} objects; read from nearer the top`,
        );
      }
      for (const above of this.#declaredSourcesOf(ref)) {
        if (!paths.has(keyOf(above))) paths.set(keyOf(above), [...path, above]);
      }
    }
  }

  #declaredSourcesOf(ref: Ref): Ref[] {
    const { caches } = this;
    const object = lineageOf(caches).find(ref);
    const makers = object ? [this.ownerOf(ref) ?? []].flat() : this.making(ref);
    if (makers.length > 0) return makers.flatMap((each) => [...inputsOf(each).values()]);
    if (!caches.settings.controllers.includes("mirror")) return [];
    const cache = mirrorCacheOf(caches);
    if (!object) return cache.target(ref).pushers.map(({ source }) => source.ref);
    // Follow only pulls that the source allows, or an annotation could reveal another namespace's chain.
    return upstreamOf(object) && !unsharedOf(cache.target(ref)) ? [declaredSource(cache.find(ref)) ?? []].flat() : [];
  }
}

/** `undefined` if the template controller is off. */
export const templatesOf = perCaches((caches) =>
  caches.settings.controllers.includes("template") ? new Templates(caches) : undefined
);
