import { parseNamespacedName } from "../names.ts";
import { typed } from "../values.ts";
import type { TopicDocs } from "./docs.ts";

export const WEBHOOK_FIELDS = {
  "ca-from": typed(parseNamespacedName),
};

export const CA_BUNDLE_DOCS: TopicDocs = {
  settings: {
    "ca-from": {
      meaning: "Keeps each webhook's `caBundle` equal to `ca.crt` of this Secret.",
      value: "`namespace/name`",
      default: "none",
      guide: "admission.md#ca-bundles-for-any-webhook",
    },
  },
};
