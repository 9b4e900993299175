import * as v from "valibot";
import { finite } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** Labels the object that keeps a staged source's last good value, and names the annotation that has its record. */
export const LAST_GOOD = `${PREFIX}last-good`;
/** On a copy that got a new value in its turn. */
export const RELEASED = `${PREFIX}released`;

const LastGoodSchema = v.object({
  v: v.literal(1),
  /** The source's name. It has the same kind and namespace. */
  source: v.string(),
  /** When the value became the last good one, and the number of the source's newest rotation then, or 0. */
  since: v.string(),
  rotation: finite,
  /** The source's own. The keeper is a plain, mutable object, so that no other controller takes an interest in it. */
  type: v.optional(v.string()),
  immutable: v.boolean(),
  /** An HMAC of all the rest, of the values, and of the object's name. */
  seal: v.string(),
});

export type LastGoodRecord = v.InferOutput<typeof LastGoodSchema>;

const TurnSchema = v.object({
  /** The consumer whose turn it was, as `Deployment/web`. */
  for: v.string(),
  /** HMACs of the source's values and of the copy's, at that time. Neither holds once the last good value has changed. */
  source: v.string(),
  copy: v.string(),
});

export type Turn = v.InferOutput<typeof TurnSchema>;

/** Below a template an object can have several staged sources, and so `more` turns. */
const ReleasedSchema = v.object({ v: v.literal(1), ...TurnSchema.entries, more: v.optional(v.array(TurnSchema)) });

export type Released = v.InferOutput<typeof ReleasedSchema>;

export const STAGING_FIELDS = { "last-good": stored(LastGoodSchema), "released": stored(ReleasedSchema) };

export const STAGING_DOCS: TopicDocs = {
  records: {
    "last-good": {
      meaning: "Says whose last good value this is.",
      on: "`keywake-last-good-<name>`",
      guide: "staged-copies.md#the-last-good-value",
    },
    "released": {
      meaning: "Records that this copy has had its turn.",
      on: "A staged copy",
      guide: "staged-copies.md#turns",
    },
  },
  labels: {
    "last-good": {
      meaning: "Marks a last good value.",
      on: "`keywake-last-good-<name>`",
      value: "`v1`",
      setBy: "keywake",
      guide: "staged-copies.md#the-last-good-value",
    },
  },
};
