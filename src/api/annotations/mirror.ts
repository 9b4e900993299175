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
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** Labels the objects that keywake syncs, for listing: `copy` if keywake owns one, `pull` if the user does. */
export const MIRROR_LABEL = `${PREFIX}mirror`;
export const MIRRORED_ANNOTATION = `${PREFIX}mirrored`;

const MirroredSchema = v.object({
  v: v.literal(1),
  role: v.picklist(["copy", "pull"]),
  source: typed((text) => namespacedName(parseNamespacedName(text))),
  /** Distinguishes a source that stopped mirroring from a re-created one that has no annotations yet. */
  sourceUid: v.optional(v.string()),
  /** On a pull target, the source's UID. A namespace that was never filled cannot know it, so it proves the pull. */
  pulledUid: v.optional(v.string()),
  /** The annotated object's own `namespace/name`, so that a user's clone of a copy is not taken for a copy. */
  at: v.string(),
  dialect: v.string(),
  onDelete: v.picklist(["delete", "keep"]),
  /** The data keys that keywake owns, where it shares the object with someone else. */
  keys: v.optional(v.array(v.string())),
  /** The label and annotation keys that keywake copied from the source. */
  labels: v.optional(v.array(v.string())),
  annotations: v.optional(v.array(v.string())),
});

/** What keywake records on an object that it syncs. */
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

const { "mirror-keys": _keys, ...KEYLESS } = MIRROR_FIELDS;
const { "mirror-annotations": _annotations, ...UNANNOTATED } = KEYLESS;

export const ROLE_FIELDS = {
  ...KEYLESS,
  /** The namespaces whose own RoleBindings may name a copy while it gains rights. */
  "allow-bindings": typed(parseNameFilter),
};

export const BINDING_FIELDS = KEYLESS;

/** No annotation is carried: any may stand for an identity in some cloud, and no list of those is complete. */
export const ACCOUNT_MIRROR_FIELDS = UNANNOTATED;

export const NAMESPACE_FIELDS = {
  "accept-from": typed(parseNameFilter),
};

export const MIRROR_DOCS: TopicDocs = {
  settings: {
    "mirror-to": {
      meaning: "Pushes a copy of this source into each of these namespaces.",
      value: "a list of namespaces",
      default: "none",
      guide: "mirroring.md#push-copies",
    },
    "mirror-to-selector": {
      meaning: "Also pushes to the namespaces with these labels. An exclusion in `mirror-to` still wins.",
      value: "a label selector, as for `kubectl -l`",
      default: "none",
      guide: "mirroring.md#push-copies",
    },
    "mirror-as": {
      meaning: "Gives pushed copies another name. The source's own namespace can then get one too.",
      value: "an object name",
      default: "the source's name",
      guide: "mirroring.md#push-copies",
    },
    "mirror-keys": {
      meaning: "Shares only these data keys, by push and by pull.",
      value: "a list of keys",
      default: "all keys",
      guide: "mirroring.md#choose-what-is-copied",
    },
    "mirror-labels": {
      meaning: "Copies these labels of the source.",
      value: "a list of keys",
      default: "none",
      guide: "mirroring.md#choose-what-is-copied",
    },
    "mirror-annotations": {
      meaning: "Copies these annotations of the source.",
      value: "a list of keys",
      default: "none",
      guide: "mirroring.md#choose-what-is-copied",
    },
    "on-delete": {
      meaning: "Whether pushed copies outlive their source.",
      value: "`delete` or `keep`",
      default: "`delete`",
      guide: "mirroring.md#withdraw-copies",
    },
    "allow-pull": {
      meaning: "Lets objects in these namespaces pull from this source. Its own namespace has to be listed too.",
      value: "a list of namespaces",
      default: "none",
      guide: "mirroring.md#pull-into-your-own-object",
    },
    "mirror-from": {
      meaning: "Fills this object from a source of the same kind.",
      value: "`namespace/name`",
      default: "none",
      guide: "mirroring.md#pull-into-your-own-object",
    },
    "accept-from": {
      meaning: "This Namespace takes pushed or pulled data only from these namespaces.",
      value: "a list of namespaces",
      default: "all, unless the Namespace is protected",
      guide: "mirroring.md#who-may-write-where",
    },
    "allow-bindings": {
      meaning: "In these namespaces, a copy of the Role may gain rights even while it has a binding that is not " +
        "mirrored.",
      value: "a list of namespaces",
      default: "none",
      guide: "rbac-copies.md#roles-and-their-bindings",
    },
  },
  records: {
    "mirrored": {
      meaning: "Names the source, and the keys that keywake owns.",
      on: "A copy or pull target",
      guide: "mirroring.md#what-keywake-writes",
    },
  },
  labels: {
    "mirror": {
      meaning: "Lets you list what keywake fills.",
      on: "A copy or pull target",
      value: "`copy` or `pull`",
      setBy: "keywake",
      guide: "mirroring.md#what-keywake-writes",
    },
  },
};
