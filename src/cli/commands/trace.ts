import { Tracer } from "../../query/tracer.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, TRACE_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderTrace } from "../render/trace.ts";
import { notFound, USUAL_KINDS, withSubject } from "../subject.ts";

export const TRACE: Query = {
  name: "trace",
  description: "Show where an object comes from, and all that depends on it",
  epilogue: "\nExamples:\n  keywake trace secret/db -n platform --pods\n  keywake trace deploy/api -n team-a -o json",
  takesObject: USUAL_KINDS,
  flags: [SUBJECT_FLAGS, TRACE_FLAGS],
  async run(invocation) {
    const options = readFlags(TRACE_FLAGS, invocation.given, invocation.env);
    return await withSubject(invocation, async (manager, ref) => {
      const trace = await new Tracer(manager).trace(ref, options);
      if (trace === undefined) throw notFound(ref);
      return { json: trace, lines: [renderTrace(trace, invocation.paint)] };
    });
  },
};
