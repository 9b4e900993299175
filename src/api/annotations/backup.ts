import { parseConsent } from "../names.ts";
import { typed } from "../values.ts";
import { PREFIX } from "./field.ts";

/** On a ServiceAccount: the Repositories whose Jobs may run as it. */
export const BACKUPS_FOR = `${PREFIX}backups-for`;

export const CONSENT_FIELDS = { "backups-for": typed((text) => parseConsent(text, "Repository")) };
