import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR } from "../../api/dialects/keys.ts";
import { strayKeys } from "../../api/dialects/stray_keys.ts";
import { type Kind, transform } from "../../api/kind.ts";
import { ACCESS_KINDS } from "../../api/kinds/access.ts";
import type { Metadata } from "../../api/object.ts";
import { serves, type Settings } from "../../api/settings.ts";
import type { Api } from "../../kube/api.ts";
import { ignoring } from "../../kube/errors.ts";
import { parsePolicy } from "../../model/mirror/policy.ts";
import { isTrusted } from "../../model/permission.ts";
import { noted } from "../../runtime/result.ts";
import type { PlanNote } from "./notes.ts";

/** Notes for the objects that ask to be mirrored, though `--mirror-kinds` leaves their kind out. */
export async function unmirroredKinds(api: Api, settings: Settings): Promise<PlanNote[]> {
  const notes: PlanNote[] = [];
  for (const kind of ACCESS_KINDS.filter(({ plural }) => !settings.mirrorKinds?.includes(plural))) {
    const about = (namespace: string, name: string) => ({ controller: "mirror", kind: kind.kind, namespace, name });
    const check = (raw: unknown) => {
      const { metadata } = transform(kind, raw);
      const needed = serves(settings, metadata.namespace) &&
        (flagsNeeded(kind, metadata, settings) ?? unsupported(kind, metadata) ?? misspelt(metadata, settings));
      if (needed) notes.push({ ...about(metadata.namespace, metadata.name), ...needed });
    };
    for (const namespace of settings.namespaces ?? [undefined]) {
      const listed = await api.list({ ...kind, metadataOnly: true }, { namespace }, check).catch(ignoring(403));
      if (listed !== undefined || !settings.compat.has("replicator")) continue;
      const message = `You may not list ${kind.plural}, so any that replicator copies are not shown; ` +
        "keywake mirrors them only with --mirror-kinds";
      notes.push({ ...about(namespace ?? "", "*"), ...noted("NotChecked", message) });
    }
  }
  return notes;
}

/** Each note's `--mirror-kinds` adds only the kind that the note is about. This replaces them with one that adds all. */
export function mergeMirrorKinds(flags: string[], settings: Settings): string[] {
  const needed = ACCESS_KINDS.filter((kind) => flags.includes(flagFor(kindsWith(settings, kind))));
  if (needed.length === 0) return flags;
  const replaced = needed.map((kind) => flagFor(kindsWith(settings, kind)));
  return [...flags.filter((flag) => !replaced.includes(flag)), flagFor(kindsWith(settings, ...needed).sort())];
}

const flagFor = (plurals: string[]) => `--mirror-kinds=${plurals.join(",")}`;

/** A flag replaces the installed value, so it has to repeat the kinds that are on. */
function kindsWith({ mirrorKinds = [] }: Settings, ...added: Kind[]): string[] {
  return [...mirrorKinds, ...added.map(({ plural }) => plural)];
}

function unsupported({ kind }: Kind, { annotations }: Metadata) {
  if (!Object.keys(annotations).some((key) => key.startsWith(REFLECTOR))) return undefined;
  const fix = `write ${PREFIX}mirror-to or ${PREFIX}mirror-from, and set --mirror-kinds`;
  return noted("Unsupported", `Reflector's annotations do nothing on a ${kind}, as in Reflector; ${fix}`);
}

function misspelt({ annotations }: Metadata, settings: Settings) {
  const [stray] = strayKeys(annotations, "data", settings);
  return stray && noted("IgnoredAnnotation", stray.message);
}

function flagsNeeded(kind: Kind, metadata: Metadata, settings: Settings) {
  const { pushes, pull } = parsePolicy(metadata, settings.compat, kind.kind);
  if (pushes.length === 0 && pull === undefined) return undefined;
  const sources = new Set([...pull ? [pull.source.namespace] : [], ...pushes.length > 0 ? [metadata.namespace] : []]);
  const untrusted = [...sources].filter((namespace) => !isTrusted(settings, namespace));
  const flags = [flagFor(kindsWith(settings, kind))];
  let message = `It asks to be ${pull ? "filled" : "copied"}, but ${kind.kind}s are mirrored only with --mirror-kinds`;
  if (untrusted.length > 0) {
    // Use a placeholder, so that a tenant cannot get its namespace into a line that an administrator pastes. "*" keeps
    // all namespaces' Secrets flowing.
    flags.push(`--source-namespaces=${[...settings.sourceNamespaces?.entries ?? ["*"], "<trusted namespaces>"]}`);
    message += `, from a namespace that --source-namespaces names. That trusts ${untrusted.join(" and ")} with ` +
      "keywake's own rights, and any tenant can write such an annotation, so name only namespaces that administrators " +
      "alone write to. The flag also limits who may push Secrets and ConfigMaps, unless it has a glob such as " +
      '"*" too, which counts for those two kinds alone';
  }
  return { ...noted("FlagNeeded", message), flags };
}
