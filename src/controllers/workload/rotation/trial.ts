// A value must pass its trial. That the consumer on trial was deleted, replaced or scaled to zero is no pass.
import { MOST_LISTED, type Rotation } from "../../../api/annotations/rotation.ts";
import { refOf } from "../../../api/ref.ts";
import { commandFor, VALUE_UNPROVEN } from "../../../model/staging/conditions.ts";
import type { Stage } from "../../../model/staging/staging.ts";
import { sameEntry } from "../../../runtime/cache/fingerprint.ts";
import type { Trouble } from "./observed.ts";
import type { Tally } from "./outcome.ts";

/** The keys of a staged source that do not have their last good values. */
function keysOnTrial(rotation: Rotation, { source: { content }, lastGood }: Stage): string[] {
  if (lastGood === undefined) return [...rotation.tried?.keys ?? [], ...rotation.keys ?? []];
  const [now, good] = [content.entries, lastGood.content.entries];
  return [...new Set([...now.keys(), ...good.keys()])].filter((key) => !sameEntry(now.get(key), good.get(key)));
}

/** `rotation.tried`, with what the consumers are trying now. */
export function triedIn(rotation: Rotation, stage: Stage | undefined, { statuses }: Tally): Rotation["tried"] {
  const trying = stage?.phase === "staged" ? statuses.filter(({ tries }) => tries) : [];
  if (!stage || !trying[0]) return rotation.tried;
  const read = new Set(trying.flatMap(({ tries = [] }) => tries));
  const onTrial = keysOnTrial(rotation, stage).filter((key) => read.has(key) || read.has("*"));
  const keys = [...new Set([...rotation.tried?.keys ?? [], ...onTrial])].slice(0, MOST_LISTED);
  return { by: rotation.tried?.by ?? trying[0].object, keys };
}

/** What stands against a rotation in which no consumer has anything left to do. */
export function unpassedTrial(rotation: Rotation, stage: Stage | undefined): Trouble | undefined {
  const { source, tried, failed, proved, promoted } = rotation;
  if (promoted || proved.includes("*") || proved.length >= MOST_LISTED) return undefined;
  const open = stage?.phase === "staged" ? keysOnTrial(rotation, stage).filter((key) => !proved.includes(key)) : [];
  const object = (proved.length === 0 ? failed[0] : undefined) ??
    (tried?.keys.some((key) => open.includes(key)) ? tried.by : undefined);
  const message = "Its turn ended before it had passed, and no other consumer has been healthy on the value; let it " +
    `run again, correct the value, or run ${commandFor("rollout promote", refOf(source))}`;
  return object === undefined ? undefined : { object, reason: VALUE_UNPROVEN, message };
}
