import * as v from "valibot";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";
import { SOURCE_FIELDS } from "./mirror.ts";
import { STAGE_FIELDS } from "./restart.ts";

export const FROM_CERTIFICATE = `${PREFIX}from-certificate`;

/** The annotations that keywake copies from a cert-manager Certificate to its Secret. */
export const CERTIFICATE_FIELDS = { ...SOURCE_FIELDS, ...STAGE_FIELDS };

/** On a Secret: which of its annotations keywake wrote, and for which Certificate. */
export const ISSUED_FIELDS = {
  "from-certificate": stored(v.object({ v: v.literal(1), name: v.string(), annotations: v.array(v.string()) })),
};

export const CERTIFICATE_DOCS: TopicDocs = {
  records: {
    "from-certificate": {
      meaning: "Lists the annotations taken from the Certificate.",
      on: "A Certificate's Secret",
      guide: "certificates.md#what-is-shared",
    },
  },
};
