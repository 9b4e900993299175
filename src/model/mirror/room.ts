// A copy counts against the memory limit of the namespace that holds it. So that no source can take another namespace
// over that limit, a large copy is made, or grows, only while that namespace stays within half of it.
import { describe, type Ref } from "../../api/ref.ts";
import { merged } from "../../kube/merge_patch.ts";
import { excessOf } from "../../runtime/cache/footprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { blocked, type Change, type Condition, Stale } from "../../runtime/result.ts";
import type { Edit } from "../owned_data.ts";

export const TOO_LARGE = "CopyTooLarge";

export function roomFor({ informers: { quota } }: Caches, target: Ref, source: Ref) {
  const { namespace } = target;
  const needed = (edit: Edit) => namespace === source.namespace ? 0 : growthBy(edit);
  return {
    refusal(edit: Edit): Condition | undefined {
      const bytes = needed(edit);
      if (bytes <= 0 || quota.hasRoom(namespace, bytes)) return undefined;
      return blocked(
        TOO_LARGE,
        `${describe(target)} would take namespace ${namespace} past half of keywake's --namespace-memory-limit; ` +
          `mirror fewer keys, labels or annotations of ${describe(source)}, or raise that limit`,
      );
    },

    reserving(change: Change, edit: Edit): Change {
      const bytes = needed(edit);
      if (bytes <= 0) return change;
      return {
        ...change,
        async writes(applier) {
          if (!applier.dryRun && !quota.reserve(namespace, bytes)) throw new Stale();
          return typeof change.writes === "function" ? await change.writes(applier) : change.writes;
        },
      };
    },
  };
}

function growthBy({ existing, content, metadata }: Edit): number {
  const { labels, annotations } = existing?.object.metadata ?? {};
  const after = [merged(labels, metadata.labels), merged(annotations, metadata.annotations)];
  return excessOf(after, content.entries.size) - excessOf([labels, annotations], existing?.content.entries.size ?? 0);
}
