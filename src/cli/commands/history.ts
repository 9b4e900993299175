import { DATA_KINDS } from "../../api/kinds/core.ts";
import { SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderHistory } from "../render/rotation.ts";
import { withService } from "../service/open.ts";
import { subjectOf } from "../subject.ts";

export const HISTORY: Query = {
  name: "history",
  description: "List a source's last 10 rotations, and how each ended",
  epilogue: "\nExample:\n  keywake history secret/db -n platform",
  takesObject: DATA_KINDS,
  flags: [SUBJECT_FLAGS],
  async run(invocation) {
    const named = subjectOf(invocation);
    const history = await withService(invocation, (service) => service.history(named));
    return { json: history, lines: renderHistory(history, invocation) };
  },
};
