import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { filterOf, type NameFilter, requireIncludes, splitList } from "../names.ts";
import { quote } from "../text.ts";
import { typed } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

export const ATTACH_TO = `${PREFIX}attach-to`;
export const ATTACHED_ANNOTATION = `${PREFIX}attached`;
export const REGISTRY_ANNOTATION = `${PREFIX}registry`;
/** On a Namespace, with the value "true": its new Pods get pull Secrets from the mutating webhook. */
export const INJECT_LABEL = `${PREFIX}inject-pull-secrets`;

/** Parses ServiceAccount names and globs. An empty list is valid: on a copy it overrides the source's. */
export function parseAccountFilter(text: string): NameFilter {
  return requireIncludes(filterOf(splitList(text.toLowerCase()), (entry) => {
    if (/^[-a-z0-9.*?]+$/.test(entry)) return;
    const fix = 'list names with no namespace, such as "default, ci-*"';
    throw new UserError(`${quote(entry)} is neither a ServiceAccount name nor a glob; ${fix}`);
  }));
}

export const ATTACH_FIELDS = {
  "attach-to": typed(parseAccountFilter),
};

/** On a Registry's pull Secret. `at` is its own `namespace/name`, so that a user's clone is not taken for it. */
export const REGISTRY_FIELDS = {
  "registry": stored(v.object({ v: v.literal(1), name: v.string(), at: v.string() })),
};

/** On a ServiceAccount: the entries of `imagePullSecrets` that keywake added, and so may remove. */
export const ACCOUNT_FIELDS = {
  "attached": stored(v.object({ v: v.literal(1), secrets: v.array(v.string()) })),
};

export const PULL_SECRET_DOCS: TopicDocs = {
  settings: {
    "attach-to": {
      meaning: "Adds this pull Secret to `imagePullSecrets` of these ServiceAccounts, in its own namespace and " +
        "beside each copy.",
      on: "Secret",
      value: "a list of names, which may be empty",
      default: "on a copy, the source's; else none",
      guide: "registries.md#attach-to",
    },
  },
  records: {
    "registry": {
      meaning: "Names the Registry.",
      on: "A Registry's pull Secret",
      guide: "registries.md#the-registry",
    },
    "attached": {
      meaning: "Lists the `imagePullSecrets` that keywake added.",
      guide: "registries.md#attach-to",
    },
  },
  labels: {
    "inject-pull-secrets": {
      meaning: "New Pods get their pull Secrets from the webhook.",
      on: "Namespace",
      value: "`true`",
      setBy: "you",
      guide: "admission.md#pull-secrets-for-early-pods",
    },
  },
};
