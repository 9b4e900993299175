import type { Baseline, BaselineEntry } from "../../api/annotations/restart.ts";
import { shortHash } from "../../api/kinds/pod_template.ts";
import { isNewer } from "../../api/object.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Consumer, Id } from "./consumer.ts";
import type { Followed } from "./follow.ts";

export const MOST_FOLLOWED = 500;

/** Someone's edit of a copy, which stood from one version until another replaced it. */
export interface Interlude {
  content: Fingerprint;
  from: string;
  until: string;
}

interface Present {
  content: Fingerprint;
  version: string;
  createdAt: string;
  justCreated: boolean;
  interlude?: Interlude | undefined;
}

/** A followed object as it is now. */
export interface Input extends Followed {
  present?: Present | undefined;
}

/** What is known of when a consumer's pods started. */
export interface Evidence {
  /**
   * The template changed after every write up to this version. `survivors`: older pods were still there, and may
   * belong to the template that came back.
   */
  templateChange?: { version: string; survivors: boolean; created: boolean } | undefined;
  /** Its last rollout began at one of these versions, or between them. */
  rolledAt?: { earliest: string; latest: string } | undefined;
  /** The creation time of its oldest pod, by the server's clock. */
  oldestPod?: string | undefined;
  /** It is known to have no pod at all. */
  podless?: boolean | undefined;
}

/** How the values now compare with those that the pods were started with. */
export interface Drift {
  /** The baseline to keep if the consumer is not restarted. */
  kept: Baseline;
  /** The baseline after a restart. */
  current: Baseline;
  /** Changes that call for a restart. */
  changed: Id[];
  /** Changes that the pods have provably picked up by a rollout of their own. */
  overtaken: Id[];
  /** The baseline was made with another key, and so starts afresh. */
  keyLost: boolean;
}

export function entryFor(
  consumer: Consumer,
  key: DigestKey,
  id: Id,
  content: Fingerprint,
  keys?: string[],
): BaselineEntry {
  const values = [...content.entries].filter(([name]) => keys?.includes(name) ?? true)
    .map(([name, { digest }]) => `${name}=${digest}`).sort();
  return { digest: key.digest(consumer.ref, [id, values]), keys, count: values.length };
}

export function compare(
  consumer: Consumer,
  stored: Baseline | undefined,
  inputs: Input[],
  key: DigestKey,
  evidence: Evidence,
): Drift {
  const { template, rules, workload } = consumer;
  const keyLost = stored !== undefined && stored.key !== key.id;
  const before = keyLost ? undefined : stored;
  const head = {
    v: 1,
    key: key.id,
    template: template.hash,
    reads: shortHash(template.references),
    lists: shortHash([
      rules.on?.entries,
      rules.except?.entries,
      Object.values(rules.reloader.kinds).map((rule) => rule?.excluded),
    ]),
  } as const;
  const newlyReads = before
    ? before.reads !== head.reads
    : stored === undefined && evidence.templateChange?.created === true;
  const kept: Baseline = { ...head, objects: {}, restart: stored?.restart, excused: stored?.excused };
  const current: Baseline = { ...head, objects: {} };
  const drift: Drift = { kept, current, changed: [], overtaken: [], keyLost };

  const hasChanged = (input: Input, present: Present, old: BaselineEntry | undefined, { count }: BaselineEntry) => {
    const { id, read, creationCounts } = input;
    // A pattern matches it for the first time: because it is new, unless the lists were edited.
    if (old === undefined) return before?.lists === head.lists && !read && creationCounts && !!rules.on?.matches(id);
    if (old.digest === null) return count !== 0 && (creationCounts || (read && mayHaveChangedUnseen(old, present)));
    return old.digest !== entryFor(consumer, key, id, present.content, old.keys).digest;
  };

  for (const input of inputs) {
    const { id, present } = input;
    const old = before?.objects[id];
    if (present === undefined || input.required.some((name) => !present.content.entries.has(name))) {
      // No new pod could start, so a deletion alone is no change; what comes back is compared with what was there.
      const awaited = { digest: null, keys: present && input.required };
      kept.objects[id] = current.objects[id] = old === undefined || old.digest === null ? awaited : old;
      continue;
    }
    const entry = entryFor(consumer, key, id, present.content, input.keys);
    kept.objects[id] = current.objects[id] = entry;
    if (input.muted) continue;

    const differs = hasChanged(input, present, old, entry);
    // What the template only now reads has no old digest, so it has to be shown that the pods got this value.
    const unproven = workload !== undefined && !evidence.podless && newlyReads && input.read &&
      (old === undefined || readsMore(input.keys, old.keys)) &&
      !(present.justCreated && !input.creationCounts);
    const edit = workload && old && editAtRollout(present, evidence);
    const startedOnEdit = edit && entryFor(consumer, key, id, edit, input.keys).digest !== entry.digest;
    if (!differs && !unproven && !startedOnEdit) continue;

    const templateMoved = before?.template !== head.template;
    // A new template starts no Job, so for a CronJob it proves nothing.
    const counts = workload !== undefined || evidence.templateChange?.created === true;
    if (counts && podsStartedLater(present, old, evidence, templateMoved, differs)) {
      if (differs) drift.overtaken.push(id);
    } else {
      drift.changed.push(id);
      // A digest that matches nothing keeps the restart owed.
      kept.objects[id] = differs && old ? old : { digest: "", keys: input.keys };
    }
  }
  // Only a change of substance is worth a write; the template's hash then catches up with it.
  if (before && JSON.stringify({ ...kept, template: "" }) === JSON.stringify({ ...before, template: "" })) {
    drift.kept = before;
  }
  return drift;
}

/** An awaited object was edited after its creation, so pods may have started on a value that keywake never saw. */
function mayHaveChangedUnseen(awaited: BaselineEntry, { content, createdAt }: Present): boolean {
  return awaited.keys === undefined && (content.writtenAt ?? "") > createdAt;
}

/** What a copy held for a while, such as a placeholder from Git, if a rollout may have begun in that time. */
function editAtRollout({ interlude }: Present, { rolledAt }: Evidence): Fingerprint | undefined {
  if (interlude === undefined || rolledAt === undefined) return undefined;
  const overlaps = isNewer(rolledAt.latest, interlude.from) && isNewer(interlude.until, rolledAt.earliest);
  return overlaps ? interlude.content : undefined;
}

function readsMore(keys: string[] | undefined, before: string[] | undefined): boolean {
  return before !== undefined && (keys?.some((key) => !before.includes(key)) ?? true);
}

/** An extra roll beats a missed one, so this says yes only on proof. */
function podsStartedLater(
  { version, content }: Present,
  old: BaselineEntry | undefined,
  { templateChange, oldestPod }: Evidence,
  templateMoved: boolean,
  valueChanged: boolean,
): boolean {
  if (templateChange && !(valueChanged && templateChange.survivors) && !isNewer(version, templateChange.version)) {
    return true;
  }
  const keyRemoved =
    (old?.keys?.filter((key) => content.entries.has(key)).length ?? content.entries.size) < (old?.count ?? 0);
  return templateMoved && !keyRemoved && oldestPod !== undefined && content.writtenAt !== undefined &&
    content.writtenAt < oldestPod;
}
