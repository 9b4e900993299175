// Finds misspellings of other tools' annotations, and valid ones on the wrong object. Those tools ignore both silently.
import { distance } from "fastest-levenshtein";
import type { ValidationIssue } from "../issue.ts";
import type { StringMap } from "../object.ts";
import type { ForeignDialect, Settings } from "../settings.ts";
import { nearest } from "../suggest.ts";
import { flagName } from "../text.ts";
import { KUBED, KUBED_NAMES, REFLECTOR, REFLECTOR_NAMES, RELOADER, REPLICATOR, REPLICATOR_NAMES } from "./keys.ts";
import { RELOADER_KEYS, type Renaming, RENAMINGS } from "./reloader_options.ts";
import { MOST_UNKNOWN_KEYS } from "./unknown_keys.ts";

const PLACES = {
  data: "a Secret or ConfigMap",
  workload: "the workload's own metadata",
  template: "its pod template",
  Deployment: "a Deployment's own metadata",
  Rollout: "an Argo Rollout's own metadata",
};

/** `data`, `template`, or a workload's kind, which stands for its own metadata. */
type Location = keyof typeof PLACES | string & Record<never, never>;

interface PeerKey {
  key: string;
  /** Where the key belongs. Absent for a key that the tool itself writes. */
  places?: (keyof typeof PLACES)[];
  renamedBy?: Renaming;
}

interface Peer {
  dialect: ForeignDialect;
  prefix: string;
  /** The two words of the tool's prefix. They tell a misspelling from another product's key. */
  tool: string;
  vendor: string;
  keys: PeerKey[];
  /** The mirror controller already reports mistakes under this exact prefix on a Secret or ConfigMap. */
  mirrors?: boolean;
}

function mirroring(dialect: ForeignDialect, prefix: string, vendor: string, names: readonly string[]): Peer {
  const keys = names.map((name): PeerKey => ({ key: prefix + name, places: ["data"] }));
  return { dialect, prefix, tool: dialect, vendor, keys, mirrors: true };
}

function placesOf(flag: Renaming): PeerKey["places"] {
  if (flag === "ignoreAnnotation" || flag === "searchMatchAnnotation") return ["data"];
  if (flag === "pauseDeploymentTimeAnnotation") return undefined;
  if (flag === "pauseDeploymentAnnotation") return ["Deployment"];
  return flag.includes("Exclude") ? ["workload"] : ["workload", "template"];
}

const PEERS: Peer[] = [
  mirroring("reflector", REFLECTOR, "emberstack", REFLECTOR_NAMES),
  mirroring("replicator", REPLICATOR, "mittwald", REPLICATOR_NAMES),
  mirroring("kubed", KUBED, "appscode", KUBED_NAMES),
  {
    dialect: "reloader",
    prefix: RELOADER,
    tool: "reloader",
    vendor: "stakater",
    keys: [
      ...RENAMINGS.map((flag) => ({ key: RELOADER_KEYS[flag], places: placesOf(flag), renamedBy: flag })),
      { key: `${RELOADER}rollout-strategy`, places: ["Rollout"] },
      { key: `${RELOADER}last-reloaded-from` },
    ],
  },
];

/** A cheap first test, since every annotation of every object passes through here. */
const HINT = new RegExp(PEERS.flatMap(({ tool, vendor }) => [tool, vendor]).join("|"), "i");

type InForce = Pick<Settings, "compat" | "reloaderKeys">;

/** Whether a key may be one of the other tools', or a misspelling of one. */
export function mayBePeerKey(key: string, { reloaderKeys }: Pick<Settings, "reloaderKeys">): boolean {
  return HINT.test(key) || Object.values(reloaderKeys ?? {}).some((each) => each.toLowerCase() === key.toLowerCase());
}

export function strayKeys(annotations: StringMap, place: Location, settings: InForce): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  for (const key of Object.keys(annotations)) {
    if (!mayBePeerKey(key, settings)) continue;
    const [message] = PEERS.filter(({ dialect }) => settings.compat.has(dialect))
      .flatMap((peer) => faultOf(key, place, peer, settings) ?? []);
    if (message && issues.push({ level: "ignored", message }) === MOST_UNKNOWN_KEYS) break;
  }
  return issues;
}

function faultOf(key: string, place: Location, peer: Peer, { reloaderKeys }: InForce): string | undefined {
  if (peer.mirrors && place === "data" && key.toLowerCase().startsWith(peer.prefix)) return undefined;
  const inForce = ({ key, renamedBy }: PeerKey) => renamedBy && reloaderKeys ? reloaderKeys[renamedBy] : key;
  const fits = ({ places }: PeerKey) =>
    places?.some((each) => each === place || (each === "workload" && place !== "data" && place !== "template")) ?? true;
  const home = ({ places = [] }: PeerKey) => places.map((each) => PLACES[each]).join(" or ");

  const exact = peer.keys.filter((known) => inForce(known) === key);
  if (exact.some(fits)) return undefined;
  if (exact[0]) return `${key} has no effect here; remove it, or put it on ${home(exact[0])}`;

  const inOtherCase = peer.keys.filter((known) => inForce(known).toLowerCase() === key.toLowerCase());
  if (inOtherCase.length === 0 && !resembles(key, peer)) return undefined;
  const meant = inOtherCase.length > 0 ? inOtherCase : meantBy(key, peer);
  const [first] = meant;
  if (first === undefined) return `${key} has no effect; remove it`;
  const why = first.key === key && first.renamedBy ? `, since ${flagName(first.renamedBy)} renames it` : "";
  const where = fits(first) ? "instead" : `on ${home(first)}`;
  return `${key} has no effect${why}; remove it, or write ${meant.map(inForce).join(" or ")} ${where}`;
}

const nameOf = (key: string) => key.slice(key.search(/[/.][^/.]*$/) + 1).toLowerCase();

/** A vendor has other products, and a tool's name is a common word, so one of the two words is not enough. */
function resembles(key: string, { tool, vendor, keys }: Peer): boolean {
  const words = key.toLowerCase().split("/")[0]?.split(/[^a-z]+/) ?? [];
  const has = (word: string) => words.some((each) => distance(each, word) <= 2);
  const isCutShort = words[0] === vendor || words.join() === tool;
  return (has(tool) && has(vendor)) || (isCutShort && keys.some((known) => nameOf(known.key) === nameOf(key)));
}

/**
 * Matches the name before the prefix, or a bare `reload` would be corrected to `auto`, which is merely closer in
 * spelling.
 */
function meantBy(key: string, { prefix, keys }: Peer): PeerKey[] {
  const name = nearest(nameOf(key), keys.map((known) => nameOf(known.key)));
  const edits = (known: PeerKey) => distance(key.toLowerCase(), known.key);
  const named = keys.filter((known) => nameOf(known.key) === name).sort((a, b) => edits(a) - edits(b));
  const lacksKind = named[0] && distance(key.toLowerCase(), prefix + name) < edits(named[0]);
  return named.slice(0, lacksKind ? 2 : 1);
}
