// The moves between rotations: making the store, and beginning the next rotation.
import type { StoreRecord } from "../../api/annotations/rotating.ts";
import { NO_STRINGS, type StringMap } from "../../api/object.ts";
import { describe } from "../../api/ref.ts";
import { rotatedKeys, type RotatingSpec, scheduleIn, secretOf } from "../../api/resources/rotating_secret.ts";
import { listSome } from "../../api/text.ts";
import { highestRequest, revocationOf, rotateCommand, storeRef } from "../../model/rotating/store.ts";
import { ROLLED_BACK } from "../../model/staging/conditions.ts";
import { blocked, noted } from "../../runtime/result.ts";
import { nextValues } from "./generate.ts";
import { cronJobFor } from "./hooks.ts";
import type { Move, Store, Valid } from "./observed.ts";
import { entriesIn, fitsStore, type Slots, type StoreEdit, writing } from "./slots.ts";
import { UNDER_WAY } from "./steps.ts";

/** The longest requeue for a schedule, which may not be due for months. */
const LONGEST_SLEEP = 3600_000;

/** Sorts a target's values into those that the spec rotates and the others. */
function sorted(spec: RotatingSpec, values: StringMap): Pick<Slots, "present" | "other"> {
  const keys = rotatedKeys(spec);
  const { present = [], other = [] } = Object.groupBy(
    Object.entries(values),
    ([key]) => keys.includes(key) ? "present" : "other",
  );
  return { present: Object.fromEntries(present), other: Object.fromEntries(other.filter(([key]) => fitsStore(key))) };
}

/**
 * The move when there is no store, because the resource is new or the store is lost. A target's values are taken over.
 */
export function withoutStore(observed: Valid, now: number): Move {
  const { resource, resource: { status }, spec, target } = observed;
  const number = Math.max(target?.rotated?.number ?? 0, status.rotation ?? 0);
  const record = {
    target: secretOf(resource).name,
    type: target?.content.type ?? spec.target.type ?? "Opaque",
    number,
  };
  if (target && rotatedKeys(spec).some((key) => target.content.entries.has(key))) {
    const at = new Date(now).toISOString();
    const isAnnounced = (key: string) => /\.(next|previous)$/.test(key) && Boolean(target.rotated?.keys.includes(key));
    const wasUnderWay = UNDER_WAY.includes(status.phase ?? "") || target.rotated?.underWay;
    return writing(observed, {
      detail: `the present values are those of ${describe(target.ref)}`,
      // An interrupted rotation must land first: pods may still use the account whose password the next one would
      // change.
      record: { ...record, run: wasUnderWay ? { step: "land", began: at, since: at, lost: true } : undefined },
      slots: (_, published) =>
        sorted(spec, Object.fromEntries(Object.entries(published).filter(([key]) => !isAnnounced(key)))),
    });
  }
  const hadValues = status.secretName !== undefined || target?.rotated !== undefined;
  if (!hadValues || highestRequest(resource) > number) return beginning(observed, record, now, hadValues || undefined);
  const message =
    `Its values are lost, with ${describe(storeRef(resource.metadata))}. Restore either Secret, or have ` +
    `new ones made with ${rotateCommand(resource)}`;
  return { condition: blocked("ValuesLost", message) };
}

/** Begins a rotation. Both hooks are checked first, so that a visible mistake cannot stop the rotation half way. */
function beginning(observed: Valid, before: StoreEdit["record"], now: number, lost?: boolean): Move {
  const { resource, spec } = observed;
  for (const hook of ["create", "revoke"] as const) {
    const found = cronJobFor(observed, hook);
    if (found && "condition" in found) return found;
  }
  const at = new Date(now).toISOString();
  const number = Math.max(before.number + 1, highestRequest(resource, before));
  return writing(observed, {
    detail: `rotation ${number} begins, with new values`,
    record: { ...before, number, requested: undefined, run: { step: "create", began: at, since: at, lost } },
    slots: ({ present }, _, dryRun) => ({
      next: nextValues(spec, present, dryRun, resource.status.turns),
      previous: NO_STRINGS,
    }),
  });
}

/** When the schedule is next due, in epoch milliseconds. It counts from when keywake first saw it. */
export function nextDue(spec: RotatingSpec, { schedule }: StoreRecord): number {
  return schedule?.text === scheduleText(spec) && schedule
    ? scheduleIn(spec)?.(Date.parse(schedule.after)) ?? Infinity
    : Infinity;
}

function scheduleText({ schedule = "", timeZone }: RotatingSpec): string | undefined {
  return schedule.trim() === "" ? undefined : `${schedule.trim()} ${timeZone}`;
}

export function atRest(observed: Valid, store: Store, now: number): Move {
  const { resource, spec } = observed;
  const { record, record: { last, number } } = store;
  const [keys, present, other] = [rotatedKeys(spec), entriesIn(store, "present"), entriesIn(store, "other")];
  if (present.keys().some((key) => !keys.includes(key)) || keys.some((key) => !present.has(key) && other.has(key))) {
    return writing(observed, {
      detail: "other keys are rotated now",
      record,
      slots: ({ present, other }) => sorted(spec, { ...other, ...present }),
    });
  }
  const text = scheduleText(spec);
  if (text !== record.schedule?.text) {
    const schedule = text === undefined ? undefined : { text, after: new Date(now).toISOString() };
    return writing(observed, { detail: "its schedule has changed", record: { ...record, schedule } });
  }
  // Without the present value, the create hook might change the password of the very account that is in use.
  const unknown = Object.keys(spec.hooks.create && spec.alternate || {}).find((key) => !present.has(key));
  if (unknown !== undefined) {
    const message = `${describe(secretOf(resource))} does not say which ${unknown} is in use; add that key to it`;
    return { condition: blocked("KeyMissing", message) };
  }
  const left = nextDue(spec, record) - now;
  if (left <= 0 || highestRequest(resource, record) > number) return beginning(observed, record, now);

  const missing = keys.filter((key) => !present.has(key));
  const again = `run ${rotateCommand(resource)}`;
  const revocation = last && revocationOf(last);
  const andRevocation = (text: string) => revocation ? `${text}. ${revocation}` : text;
  const condition = missing.length > 0
    ? blocked(
      "KeyMissing",
      `${describe(secretOf(resource))} has no ${listSome(missing)} until the next rotation; ${again}`,
    )
    : last?.outcome === "RolledBack"
    ? blocked(
      ROLLED_BACK,
      andRevocation(`Rotation ${number} was rolled back, so the old value is still in use. ${last.cause}`) +
        `. To try again, ${again}`,
    )
    : last?.outcome === "ValuesLost"
    ? blocked(
      "ValuesLost",
      `The store was lost before rotation ${number} was over, so an earlier value may still be valid. ` +
        `No pod uses it: revoke it by hand, and ${again}`,
    )
    : noted("Published", andRevocation(`${describe(secretOf(resource))} has the present values`));
  return { condition, requeueAfter: Math.min(left, left < Infinity ? LONGEST_SLEEP : Infinity) };
}
