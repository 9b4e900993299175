import { DATA_KINDS } from "../../api/kinds/core.ts";
import { Tracer } from "../../query/tracer.ts";
import { SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderHistory } from "../render/rotation.ts";
import { notFound, withSubject } from "../subject.ts";

export const HISTORY: Query = {
  name: "history",
  description: "List a source's last 10 rotations, and how each ended",
  epilogue: "\nExample:\n  keywake history secret/db -n platform",
  takesObject: DATA_KINDS,
  flags: [SUBJECT_FLAGS],
  run: (invocation) =>
    withSubject(invocation, async (manager, ref) => {
      const history = await new Tracer(manager).history(ref);
      if (history === undefined) throw notFound(ref);
      return { json: history, lines: renderHistory(history, invocation.paint) };
    }),
};
