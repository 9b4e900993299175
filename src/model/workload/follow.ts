import { isRequired, type PodTemplate, type Reference } from "../../api/kinds/pod_template.ts";
import type { StringMap } from "../../api/object.ts";
import { type Consumer, type Id, idOf, refIn } from "./consumer.ts";
import { isAnnotated, listedNames } from "./reloader.ts";
import type { Rules } from "./rules.ts";

/** A Secret or ConfigMap whose values a consumer's baseline tracks. */
export interface Followed {
  id: Id;
  /** The data keys that are followed, sorted; absent for the whole object. */
  keys?: string[];
  /** The keys without which no pod can start. */
  required: string[];
  /** The pods read the object, as opposed to an annotation only naming it. */
  read: boolean;
  /** The pods read the object only through environment variables, so a restarted container gets the latest value. */
  byEnvironment: boolean;
  /** The pods cannot start without the object. */
  vital: boolean;
  /** Creating the object counts as a change: in keywake's dialect or by a flag, and only if pods can start without it. */
  creationCounts: boolean;
  /**
   * Reloader's `ignore` or `match` excludes the object. It is still tracked, so that editing either restarts nothing.
   */
  muted: boolean;
  /** The flag that excludes the object, as the end of a sentence. */
  leftOut?: string;
  /** Only with `--reload-on-delete`. The restart is `withheld` while an object that the pods need is missing. */
  deletion?: "restarts" | "withheld";
}

/** The Secrets and ConfigMaps of the consumer's namespace. */
export interface NamespaceContents {
  annotationsOf(id: Id): StringMap | undefined;
  ids(): Id[];
}

/** The objects that the rules name exactly. `open` is true if a pattern can match others too. */
export function listed({ on, reloader }: Rules): { ids: Id[]; open: boolean } {
  const entries = on?.entries.filter((entry) => !entry.startsWith("!")) ?? [];
  const ids = entries.filter((entry) => !/[*?]/.test(entry));
  let open = ids.length < entries.length;
  for (const [kind, rule] of Object.entries(reloader.kinds)) {
    const list = rule && listedNames(rule);
    ids.push(...list?.names.map((name) => idOf({ kind, name })) ?? []);
    open ||= list?.open === true;
  }
  return { ids, open };
}

export function followedBy(consumer: Consumer, namespace: NamespaceContents, obeysIgnore: boolean): Followed[] {
  const { ids, open } = listed(consumer.rules);
  const candidates = new Set([...consumer.template.references.map(idOf), ...ids]);
  if (open) {
    for (const id of [...namespace.ids(), ...Object.keys(consumer.rules.baseline?.objects ?? {})]) {
      candidates.add(id);
    }
  }
  return [...candidates].sort().flatMap((id) => follow(consumer, id, namespace.annotationsOf(id), obeysIgnore) ?? []);
}

export function follow(
  { template, rules }: { template: Pick<PodTemplate, "references" | "mounted">; rules: Rules },
  id: Id,
  annotations: StringMap | undefined,
  obeysIgnore: boolean,
): Followed | undefined {
  const { kind, name } = refIn("", id);
  const foreign = rules.reloader.kinds[kind];
  if (rules.except?.matches(id) || foreign?.excluded.includes(name)) return undefined;

  const all = template.references.filter((reference) => reference.kind === kind && reference.name === name);
  const native = rules.on?.matches(id) === true || (rules.auto[kind] === "keywake" && all.length > 0);
  const references = native ? all : all.filter(({ unmounted }) => !unmounted);
  const whole = rules.on?.matches(id) === true || foreign?.list?.matches(name) === true;
  const automatic = rules.auto[kind] !== undefined && references.length > 0;
  const searched = foreign?.search === true && references.length > 0;
  if (!whole && !automatic && !searched) return undefined;

  const keys = whole || references.some((each) => each.keys === undefined) ? undefined : keysOf(references);
  return {
    id,
    keys,
    required: keysOf(all.filter(isRequired)),
    read: all.length > 0,
    byEnvironment: all.length > 0 && !template.mounted.includes(id),
    vital: all.some(isRequired),
    creationCounts: (native || rules.reloadOnCreate === true) && all.every(({ optional }) => optional),
    muted: (obeysIgnore && isAnnotated(annotations, rules.keys.ignoreAnnotation)) ||
      (!whole && !automatic && !isAnnotated(annotations, rules.keys.searchMatchAnnotation)),
  };
}

function keysOf(references: Reference[]): string[] {
  return [...new Set(references.flatMap(({ keys }) => keys ?? []))].sort();
}
