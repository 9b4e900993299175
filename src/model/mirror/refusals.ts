import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import type { Kind } from "../../api/kind.ts";
import type { Metadata } from "../../api/object.ts";
import { describe, namespacedName, type Ref, sameRef } from "../../api/ref.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import type { Dialect } from "./dialect.ts";
import type { MirrorObject } from "./policy.ts";
import { LONGEST_CHAIN } from "./target.ts";

export const SCOPE_FIX = "check --namespaces, --exclude-namespaces and its RBAC rules";

export function pullDenial(source: MirrorObject, namespace: Metadata, dialect: Dialect): Condition | undefined {
  if (source.policy.grants.some((grant) => grant(namespace))) return undefined;
  const { name } = namespace;
  const annotations: Partial<Record<Dialect, string>> = {
    keywake: `${PREFIX}allow-pull: "${name}"`,
    reflector: `${REFLECTOR}reflection-allowed: "true" and ${REFLECTOR}reflection-allowed-namespaces: "${name}"`,
    replicator: `${REPLICATOR}replication-allowed: "true" and ${REPLICATOR}replication-allowed-namespaces: "${name}"`,
  };
  const fix = `annotate it with ${annotations[dialect]}`;
  return blocked("PullNotAllowed", `${describe(source.ref)} does not let namespace ${name} pull; ${fix}`);
}

/** Why `target` cannot sync from a source with this ancestry. A cycle further up is reported by its own members. */
export function chainRefusal(target: Ref, ancestry: Ref[]): Condition | undefined {
  const at = ancestry.findIndex((link) => sameRef(link, target));
  if (at >= 0 && at < LONGEST_CHAIN) {
    const cycle = [target, ...ancestry.slice(0, at + 1)].map(namespacedName).join(" <- ");
    return blocked("Cycle", `${describe(target)} would be filled from itself (${cycle}); remove one link`);
  }
  if (ancestry.length <= LONGEST_CHAIN) return undefined;
  const fix = "mirror it from nearer the top";
  return blocked("ChainTooLong", `${describe(target)} is more than ${LONGEST_CHAIN} copies from its source; ${fix}`);
}

export function outOfScope(source: Ref): Condition {
  return blocked("SourceOutOfScope", `keywake does not watch ${describe(source)}; ${SCOPE_FIX}`);
}

export function unreadable({ plural }: Kind, namespace: string): Condition {
  return blocked("Forbidden", `keywake may not read ${plural} in ${namespace}; its log gives the RBAC rule to grant`);
}

/** Gives the object's first mistake. */
export function invalidAnnotations({ ref, policy }: MirrorObject): Condition {
  const first = (wanted: string) => policy.issues().find(({ level }) => level === wanted)?.message;
  const mistake = first("invalid") ?? first("doubtful");
  return blocked("InvalidAnnotation", `${describe(ref)} has an annotation that is not valid: ${mistake}`);
}

/** For a namespace that the source has never shared with, and that may therefore not read its annotations. */
export function invalidElsewhere(source: Ref): Condition {
  const fix = "ask its owner to correct it, and to let this namespace pull";
  return blocked("InvalidAnnotation", `${describe(source)} has an annotation that is not valid; ${fix}`);
}
