import { describe, namespacedName, type Ref, sameRef } from "../../api/ref.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import type { World } from "./view.ts";

export const LONGEST_CHAIN = 16;

/** Why `target` cannot be filled from `source`, given where the source's own data comes from. */
export function chainProblem(world: World, target: Ref, source: Ref): Condition | undefined {
  const path = [target, source];
  for (let link = source; !sameRef(link, target);) {
    const { pull, origin } = world.find(link)?.policy ?? {};
    const upstream = (pull ?? origin)?.source;
    if (upstream === undefined) return undefined;
    link = { kind: target.kind, ...upstream };
    // A cycle further up is reported by its own members.
    if (path.slice(1).some((seen) => sameRef(seen, link))) return undefined;
    if (path.push(link) > LONGEST_CHAIN + 1) {
      return blocked(
        "ChainTooLong",
        `${describe(target)} is more than ${LONGEST_CHAIN} copies from its source; mirror it from nearer the top`,
      );
    }
  }
  return blocked(
    "Cycle",
    `${describe(target)} would be filled from itself (${path.map(namespacedName).join(" <- ")}); remove one link`,
  );
}
