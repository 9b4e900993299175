import * as v from "valibot";
import { formatDuration, parseDuration } from "../api/duration.ts";
import { parseNameFilter } from "../api/names.ts";
import { quote } from "../api/text.ts";
import { boolean, typed } from "../api/values.ts";

const LONGEST_WAIT = 3600_000;

/** What someone who waits can ask for, over HTTP and on the command line. */
export const WAIT_FIELDS = {
  timeout: v.pipe(
    typed(parseDuration),
    v.minValue(1, "it must be longer than 0s"),
    v.maxValue(LONGEST_WAIT, `the longest wait is ${formatDuration(LONGEST_WAIT)}`),
  ),
  strict: boolean,
  namespaces: v.pipe(typed(parseNameFilter), v.check(({ entries }) => entries.length > 0, "it names no namespace")),
  after: v.pipe(
    typed((text) => text),
    v.regex(
      /^[1-9]\d{0,18}$/,
      ({ input }) => `${quote(input)} is not a resourceVersion; take it from the object's metadata`,
    ),
  ),
};
