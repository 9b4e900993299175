import * as v from "valibot";
import { UserError } from "../../errors.ts";
import {
  isObjectName,
  type NameFilter,
  parseKeyFilter,
  parseNameEntries,
  parseNameFilter,
  parseNamespacedName,
} from "../names.ts";
import { namespacedName } from "../ref.ts";
import { parseSelector, type Selector } from "../selector.ts";
import { quote } from "../text.ts";
import { oneOf, typed } from "../values.ts";
import { PREFIX, stored } from "./field.ts";

/** Marks what keywake fills, so that it can be listed: `copy` if keywake owns it, `pull` if the user does. */
export const MIRROR_LABEL = `${PREFIX}mirror`;
export const MIRRORED_ANNOTATION = `${PREFIX}mirrored`;

const MirroredSchema = v.object({
  v: v.literal(1),
  role: v.picklist(["copy", "pull"]),
  source: typed((text) => namespacedName(parseNamespacedName(text))),
  /** Tells a source that stopped mirroring from a new object of that name that has no annotations yet. */
  sourceUid: v.optional(v.string()),
  /** The place of the object that carries the record, so that a user's clone of a copy is not taken for one. */
  at: v.string(),
  dialect: v.string(),
  onDelete: v.picklist(["delete", "keep"]),
  /** The data keys that keywake owns, where it shares the object with someone else. */
  keys: v.optional(v.array(v.string())),
  /** The label and annotation keys that keywake carried over. */
  labels: v.optional(v.array(v.string())),
  annotations: v.optional(v.array(v.string())),
});

/** What keywake records on an object that it fills. */
export type Mirrored = v.InferOutput<typeof MirroredSchema>;

function parseTargetSelector(text: string): Selector {
  if (/[^\s,]/.test(text)) return parseSelector(text);
  throw new UserError(`it is empty; name a label, or write ${PREFIX}mirror-to: "*" for every namespace`);
}

function parseCopyName(text: string): string {
  if (isObjectName(text.toLowerCase())) return text.toLowerCase();
  throw new UserError(`${quote(text)} is not an object name; use letters, digits, "-" and "."`);
}

function parseDataKeys(text: string): NameFilter {
  const filter = parseKeyFilter(text);
  if (filter.entries.length > 0) return filter;
  throw new UserError("it names no key; list the keys to mirror, or remove it to mirror all");
}

/** How a source is mirrored. */
export const SOURCE_FIELDS = {
  "mirror-to": typed(parseNameEntries),
  "mirror-to-selector": typed(parseTargetSelector),
  "mirror-as": typed(parseCopyName),
  "mirror-keys": typed(parseDataKeys),
  "mirror-labels": typed(parseKeyFilter),
  "mirror-annotations": typed(parseKeyFilter),
  "on-delete": oneOf(["keep", "delete"]),
  "allow-pull": typed(parseNameFilter),
};

export const MIRROR_FIELDS = {
  ...SOURCE_FIELDS,
  "mirror-from": typed(parseNamespacedName),
  "mirrored": stored(MirroredSchema),
};

export const NAMESPACE_FIELDS = {
  "accept-from": typed(parseNameFilter),
};
