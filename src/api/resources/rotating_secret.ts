import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { OUTCOMES } from "../annotations/rotating.ts";
import { LONGEST_PERIOD, parseDuration } from "../duration.ts";
import { SECRET } from "../kinds/core.ts";
import type { Ref } from "../ref.ts";
import { parseSchedule, parseTimeZone } from "../schedule.ts";
import { quote } from "../text.ts";
import { choose } from "../values.ts";
import {
  described,
  flag,
  message,
  nonEmpty,
  objectName,
  optional,
  parsable,
  parsedBy,
  reason,
  time,
  whole,
} from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";
import { requireDataKeys, TARGET_FIELDS } from "./target.ts";

const MOST_KEYS = 32;
/** A key gets a prefix in the store, and a suffix when it is announced. */
const LONGEST_KEY = 200;
const ENCODINGS = ["hex", "base64", "base64url"] as const;

/** Expands ranges such as `a-z0-9_`. Taken literally, those few characters would make a weak password. */
function parseCharacters(text: string): string {
  if (!/^[!-~]*$/.test(text)) throw new UserError("use printable ASCII characters, and no space");
  const spelled = text.replace(/[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d/g, (range) => {
    const [first, last] = [range.charCodeAt(0), range.charCodeAt(2)];
    if (last < first) throw new UserError(`the range ${range} runs backwards; turn it round`);
    return String.fromCharCode(...Array.from({ length: last - first + 1 }, (_, at) => first + at));
  });
  const distinct = [...new Set(spelled)].join("");
  if (distinct.length < 2) throw new UserError('give at least two characters, or ranges such as "a-z0-9"');
  return distinct;
}

const GeneratorSchema = v.pipe(
  v.object({
    length: optional(
      "How many characters; with encoding, how many random bytes.",
      v.pipe(whole, v.minValue(8), v.maxValue(4096)),
      32,
    ),
    characters: optional(
      'What to draw from, such as "a-zA-Z0-9!#%". The default is letters and digits.',
      v.pipe(v.string(), v.maxLength(256), v.trim(), parsable(parseCharacters), v.transform(parseCharacters)),
    ),
    encoding: optional(`One of ${ENCODINGS.join(", ")}.`, parsedBy((text) => choose(text, ENCODINGS))),
  }),
  v.check(({ characters, encoding }) => !characters || !encoding, "give either characters or encoding"),
);

export type Generator = v.InferOutput<typeof GeneratorSchema>;

const TurnsSchema = v.pipe(
  v.array(v.pipe(nonEmpty(1024), v.trim(), v.check((text) => text !== "", "it is empty"))),
  v.minLength(2),
  v.maxLength(16),
  v.check((values) => new Set(values).size === values.length, "it lists a value twice; each must differ"),
);

const HookSchema = v.object({
  cronJob: described("A suspended CronJob of this namespace that has keywake.dev/hook-for.", objectName),
});

const FieldsSchema = v.object({
  generate: described("The keys that get a random value in each rotation.", v.record(v.string(), GeneratorSchema)),
  alternate: optional("The keys whose values take turns, such as two user names.", v.record(v.string(), TurnsSchema)),
  schedule: optional('A cron schedule, such as "0 4 1 * *". Without one, it rotates only on request.', v.string()),
  timeZone: optional('The schedule\'s time zone, such as "Europe/Berlin".', parsedBy(parseTimeZone), "UTC"),
  hooks: optional(
    "The Jobs that tell the database, or whatever checks the value.",
    v.object({
      create: optional("Makes the next value valid, and must leave the present one so.", HookSchema),
      revoke: optional("Withdraws the previous value.", HookSchema),
    }),
    {},
  ),
  overlap: optional(
    "How long the old value stays valid after the last pod has left it.",
    parsedBy((text) => parseDuration(text, LONGEST_PERIOD)),
    "0s",
  ),
  announce: flag("For signing keys: publishes KEY.next before the switch, and KEY.previous after it."),
  adopt: flag("Takes over a Secret of the target's name that exists, with the values that it has."),
  target: optional("The Secret to keep.", v.object(TARGET_FIELDS), {}),
});

export type RotatingSpec = v.InferOutput<typeof FieldsSchema>;

export function rotatedKeys({ generate, alternate = {} }: RotatingSpec): string[] {
  return [...Object.keys(generate), ...Object.keys(alternate)];
}

/** How a hook's variables name a key, after `NEXT_`, `PRESENT_` or `PREVIOUS_`. */
export function variableFor(key: string): string {
  return key.toUpperCase().replace(/\W/g, "_");
}

export function scheduleIn({ schedule = "", timeZone }: RotatingSpec): ReturnType<typeof parseSchedule> | undefined {
  if (/^\s*(CRON_)?TZ=/i.test(schedule)) throw new UserError("schedule holds a time zone; give that in timeZone");
  return schedule.trim() === "" ? undefined : parseSchedule(schedule.trim(), timeZone);
}

function checkSpec(spec: RotatingSpec): void {
  const keys = rotatedKeys(spec);
  if (Object.keys(spec.generate).length === 0) throw new UserError("generate is empty; write password: {length: 32}");
  if (keys.length > MOST_KEYS) throw new UserError(`it may rotate ${MOST_KEYS} keys`);
  requireDataKeys(keys);
  for (const [at, key] of keys.entries()) {
    if (key.length > LONGEST_KEY) throw new UserError(`a key may have ${LONGEST_KEY} characters`);
    if (/\.(next|previous)$/.test(key)) throw new UserError(`${quote(key)} ends as an announced key does; rename it`);
    const twin = keys.slice(0, at).find((other) => variableFor(other) === variableFor(key));
    if (twin === key) throw new UserError(`${quote(key)} is in both generate and alternate; keep one`);
    if (twin) throw new UserError(`a hook could not tell ${quote(twin)} from ${quote(key)}; rename one`);
  }
  scheduleIn(spec);
}

const StallSchema = v.object({
  since: described("When it began.", time),
  object: described("What is at fault, as Kind/namespace/name.", v.string()),
  reason,
  message,
});

export const ROTATING_SECRET = resourceKind({
  kind: "RotatingSecret",
  plural: "rotatingsecrets",
  namespaced: true,
  description: "Generates a Secret's values and rotates them. The old ones are revoked once no pod holds them.",
  spec: v.pipe(FieldsSchema, v.description("What to generate, when, and whom to tell."), parsable(checkSpec)),
  phases: [
    "Ready",
    "Pending",
    "Creating",
    "Announcing",
    "Landing",
    "Overlapping",
    "Revoking",
    "Retiring",
    "RolledBack",
    "Blocked",
  ],
  status: {
    secretName: described("The Secret that it publishes.", v.string()),
    rotation: described("The number of the rotation that is under way, or else of the last.", whole),
    lastRotation: described(
      "The last rotation that ended.",
      v.object({
        number: described("Its number.", whole),
        ended: described("When.", time),
        outcome: described("How.", v.picklist(OUTCOMES)),
        revoked: optional(
          "Whether a revoke hook succeeded. Unless it is true, the value may still be valid.",
          v.boolean(),
        ),
      }),
    ),
    turns: described(
      "For each key in alternate, the place in its list of the value in use, from 0.",
      v.record(v.string(), whole),
    ),
    nextRotation: described("When the schedule is next due.", time),
    stall: described("What holds up the rotation until a person acts.", StallSchema),
  },
  columns: [
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "Rotation", type: "integer", jsonPath: ".status.rotation" },
    { name: "Last", type: "date", jsonPath: ".status.lastRotation.ended" },
    { name: "Next", type: "string", jsonPath: ".status.nextRotation" },
  ],
});

export type RotatingSecret = ObjectOf<typeof ROTATING_SECRET>;

export function secretOf({ metadata: { namespace, name }, spec, status }: RotatingSecret): Ref {
  return { kind: SECRET.kind, namespace, name: spec ? spec.target.name ?? name : status.secretName ?? name };
}
