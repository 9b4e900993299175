// Which annotations and labels the caches leave out. Other tools may put 256 KiB of annotations on every object.
import { KUBED, REFLECTOR, REPLICATOR } from "../dialects/keys.ts";
import { mayBePeerKey } from "../dialects/stray_keys.ts";
import type { Kind } from "../kind.ts";
import { isAccessKind } from "../kinds/access.ts";
import { CERTIFICATE_NAME } from "../kinds/certificate.ts";
import { DATA_KINDS } from "../kinds/core.ts";
import { type KubeObject, type Metadata, NO_STRINGS, type StringMap } from "../object.ts";
import type { Settings } from "../settings.ts";
import { PREFIX } from "./field.ts";

const MIRRORING = [PREFIX, REFLECTOR, REPLICATOR, KUBED];

/** The names that only share or stage a source, and neither carry its annotations nor let keywake replace it. */
const OF_PLAIN_SOURCE =
  /\/(mirror-(to|as|keys|labels)|allow-pull|on-(delete|failure)|rollout-|reflection-|replicate-to|replication-)/;

/** The label of the Secrets that the Secrets Store CSI driver syncs, and that of the Secrets that keywake makes. */
const READ_LABEL = /^(secrets-store\.csi\.k8s\.io\/|app\.kubernetes\.io\/managed-by=keywake$)/;

type InForce = Pick<Settings, "reloaderKeys" | "resourceLabelSelector">;

/** Takes what nothing reads off an object that has just been parsed, and off its pod template. */
export function dropUnread(kind: Kind, object: KubeObject & { template?: { annotations: StringMap } }, to: InForce) {
  const { metadata, template } = object;
  if (template) template.annotations = read(template.annotations, to);
  const kept = read(metadata.annotations, to);
  if (kept !== metadata.annotations && !needsAll(kind, metadata)) metadata.annotations = kept;
  if (holdsData(kind) && !to.resourceLabelSelector && !needsLabels(kind, metadata)) metadata.labels = NO_STRINGS;
}

function read(annotations: StringMap, settings: InForce): StringMap {
  if (annotations === NO_STRINGS) return annotations;
  const all = Object.entries(annotations);
  const kept = all.filter(([key]) =>
    key.toLowerCase().startsWith(PREFIX) || key === CERTIFICATE_NAME || mayBePeerKey(key, settings)
  );
  return kept.length === 0 ? NO_STRINGS : kept.length === all.length ? annotations : Object.fromEntries(kept);
}

function holdsData(kind: Kind): boolean {
  return DATA_KINDS.some((each) => each === kind);
}

/** Any source may carry its labels to its copies. */
function needsLabels(kind: Kind, metadata: Metadata): boolean {
  return Object.keys(metadata.annotations).some((key) => isMirroring(key.toLowerCase())) ||
    Object.entries(metadata.labels).some(([key, value]) => READ_LABEL.test(`${key}=${value}`)) ||
    needsAll(kind, metadata);
}

function isMirroring(key: string): boolean {
  return MIRRORING.some((prefix) => key.startsWith(prefix));
}

/**
 * A source may carry any annotation to its copies, and an object that keywake fills may have to be created anew with
 * all of its own. So a mark that is not known to mean neither keeps them all.
 */
function needsAll(kind: Kind, { annotations, labels, ownerReferences = [] }: Metadata): boolean {
  if (!isAccessKind(kind) && !holdsData(kind)) return false;
  const isMark = (key: string) => isMirroring(key) && !OF_PLAIN_SOURCE.test(key);
  return [...Object.keys(annotations), ...Object.keys(labels)].some((key) => isMark(key.toLowerCase())) ||
    ownerReferences.some(({ apiVersion }) => apiVersion?.startsWith(PREFIX));
}
