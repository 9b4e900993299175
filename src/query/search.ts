import { MIRROR_LABEL } from "../api/annotations/mirror.ts";
import { NOTIFICATION } from "../api/annotations/notification.ts";
import { ROTATION } from "../api/annotations/rotation.ts";
import { LAST_GOOD } from "../api/annotations/staging.ts";
import type { KubeObject } from "../api/object.ts";
import { namespacedName, type Ref, refTo } from "../api/ref.ts";

const OWN = [ROTATION, LAST_GOOD, NOTIFICATION];

/**
 * The objects whose `namespace/name` contains the text. Exact names come first, and copies last, since
 * thousands of those can share the name of the one that is wanted. keywake's own records are left out.
 */
export function search(objects: [kind: string, Iterable<KubeObject>][], text: string, most: number): Ref[] {
  const ranks: Ref[][] = [[], [], [], []];
  for (const [kind, ofKind] of objects) {
    for (const object of ofKind) {
      const { metadata } = object;
      const name = namespacedName(metadata);
      if (!name.includes(text) || OWN.some((label) => label in metadata.labels)) continue;
      const rank = ranks[([metadata.name, name].includes(text) ? 0 : 1) + (MIRROR_LABEL in metadata.labels ? 2 : 0)];
      if (rank && rank.length < most) rank.push(refTo(kind, object));
    }
  }
  return ranks.flat().slice(0, most);
}
