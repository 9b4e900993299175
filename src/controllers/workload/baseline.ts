import type { Baseline, BaselineEntry } from "../../api/annotations/restart.ts";
import { shortHash } from "../../api/kinds/pod_template.ts";
import { isNewer } from "../../api/object.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";

export const MOST_FOLLOWED = 500;

/** Someone's edit of a copy, such as a placeholder from Git, and the resourceVersions between which it stood. */
export interface TransientEdit {
  content: Fingerprint;
  from: string;
  until: string;
}

export interface Existing {
  content: Fingerprint;
  version: string;
  createdAt: string;
  justCreated: boolean;
  transientEdit?: TransientEdit;
}

/** A followed object as it is now. */
export interface Input extends Followed {
  existing?: Existing;
}

/** What is known of when a consumer's pods started. */
export interface Evidence {
  /**
   * The template changed after every write up to this version. `survivors`: pods of an earlier template were still
   * there, and a rollback to that template would keep them.
   */
  templateChange?: { version: string; survivors: boolean; created: boolean } | undefined;
  /** The last rollout began at one of these versions, or between them. */
  rolledAt?: { earliest: string; latest: string } | undefined;
  /** The creation time of the oldest pod, by the server's clock. */
  oldestPod?: string;
  /** The workload is known to have no pod. */
  podless?: boolean;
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
  alreadyRolledOut: Id[];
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
  const drift: Drift = { kept, current, changed: [], alreadyRolledOut: [], keyLost };

  const hasChanged = (input: Input, existing: Existing, old: BaselineEntry | undefined, { count }: BaselineEntry) => {
    const { id, read, creationCounts } = input;
    // A pattern matches the object for the first time. Unless the patterns were edited, the object was just created.
    if (old === undefined) return before?.lists === head.lists && !read && creationCounts && !!rules.on?.matches(id);
    if (old.digest === null) return count !== 0 && (creationCounts || (read && mayHaveChangedUnseen(old, existing)));
    return old.digest !== entryFor(consumer, key, id, existing.content, old.keys).digest;
  };

  for (const input of inputs) {
    const { id, existing } = input;
    const old = before?.objects[id];
    if (existing === undefined || input.required.some((name) => !existing.content.entries.has(name))) {
      // A deletion is no change, since no new pod could start. The old digest stays, to compare with what comes back.
      const awaited = { digest: null, keys: existing && input.required };
      kept.objects[id] = current.objects[id] = old === undefined || old.digest === null ? awaited : old;
      continue;
    }
    const entry = entryFor(consumer, key, id, existing.content, input.keys);
    kept.objects[id] = current.objects[id] = entry;
    if (input.muted) continue;

    const differs = hasChanged(input, existing, old, entry);
    // An object that the template has only begun to read has no old digest. It needs proof that the pods got its value.
    const unproven = workload !== undefined && !evidence.podless && newlyReads && input.read &&
      (old === undefined || readsMore(input.keys, old.keys)) &&
      !(existing.justCreated && !input.creationCounts);
    const edit = workload && old && editAtRollout(existing, evidence);
    const startedOnEdit = edit && entryFor(consumer, key, id, edit, input.keys).digest !== entry.digest;
    if (!differs && !unproven && !startedOnEdit) continue;

    const templateMoved = before?.template !== head.template;
    // A new template starts no Job, so for a CronJob it proves nothing.
    const counts = workload !== undefined || evidence.templateChange?.created === true;
    if (counts && podsStartedLater(existing, old, evidence, templateMoved, differs)) {
      if (differs) drift.alreadyRolledOut.push(id);
    } else {
      drift.changed.push(id);
      // A digest that matches nothing keeps the restart owed.
      kept.objects[id] = differs && old ? old : { digest: "", keys: input.keys };
    }
  }
  // A new template hash alone is not worth a write. It is stored with the next change.
  if (before && JSON.stringify({ ...kept, template: "" }) === JSON.stringify({ ...before, template: "" })) {
    drift.kept = before;
  }
  return drift;
}

/** An awaited object was edited after its creation, so pods may have started on a value that keywake never saw. */
function mayHaveChangedUnseen(awaited: BaselineEntry, { content, createdAt }: Existing): boolean {
  return awaited.keys === undefined && (content.writtenAt ?? "") > createdAt;
}

/** The content of a transient edit, if a rollout may have begun while it stood. */
function editAtRollout({ transientEdit }: Existing, { rolledAt }: Evidence): Fingerprint | undefined {
  if (transientEdit === undefined || rolledAt === undefined) return undefined;
  const overlaps = isNewer(rolledAt.latest, transientEdit.from) && isNewer(transientEdit.until, rolledAt.earliest);
  return overlaps ? transientEdit.content : undefined;
}

function readsMore(keys: string[] | undefined, before: string[] | undefined): boolean {
  return before !== undefined && (keys?.some((key) => !before.includes(key)) ?? true);
}

/** An extra restart is better than a missed one, so this says yes only on proof. */
function podsStartedLater(
  { version, content }: Existing,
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
