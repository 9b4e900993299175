import { Tracer } from "../../query/tracer.ts";
import { SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderTrace } from "../render/trace.ts";
import { notFound, withSubject } from "../subject.ts";

export const TRACE: Query = {
  name: "trace",
  description: "Show where an object comes from, and all that depends on it",
  epilogue: "\nExamples:\n  keywake trace secret/db -n platform\n  keywake trace deploy/api -n team-a -o json",
  takesObject: true,
  flags: [SUBJECT_FLAGS],
  run: async (invocation) =>
    await withSubject(invocation, async (manager, ref) => {
      const trace = await new Tracer(manager).trace(ref);
      if (trace === undefined) throw notFound(ref);
      return { json: trace, lines: [renderTrace(trace, invocation.paint)] };
    }),
};
