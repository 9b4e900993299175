import { typed } from "../values.ts";
import { PREFIX } from "./field.ts";

export const CONFIRMED = `${PREFIX}confirmed`;

/** The value is the time of one request, so that a confirmation which Git brings back confirms nothing. */
export const TOPIC_FIELDS = { confirmed: typed((text) => text.toUpperCase()) };
