import { POD } from "../../api/kinds/pods.ts";
import type { Trace } from "../../query/schema.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, TRACE_FLAGS, WATCH_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderTrace } from "../render/trace.ts";
import { withService } from "../service/open.ts";
import { subjectOf, USUAL_KINDS } from "../subject.ts";
import { answerOrWatch } from "../watch.ts";

export const TRACE: Query = {
  name: "trace",
  description: "Show where an object comes from, and all that depends on it",
  epilogue: `
The trace of a pod is that of its workload.

Examples:
  keywake trace secret/db -n platform --pods --watch
  keywake trace deploy/api -n team-a -o json`,
  takesObject: [...USUAL_KINDS, POD],
  flags: [SUBJECT_FLAGS, TRACE_FLAGS, WATCH_FLAGS],
  run(invocation) {
    const named = subjectOf(invocation);
    const pods = invocation.wide || readFlags(TRACE_FLAGS, invocation.given, invocation.env).pods;
    return withService(invocation, (service) =>
      answerOrWatch<Trace>(
        invocation,
        // A watch of a pod stays with its workload, since a rollout replaces the pod.
        (last) => service.trace(last?.object ?? named, { pods }),
        (trace) => ({ json: trace, lines: [renderTrace(trace, invocation)] }),
      ));
  },
};
