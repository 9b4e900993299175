import { summaryOf } from "../../query/progress.ts";
import type { Progress } from "../../query/schema.ts";
import { Tracer } from "../../query/tracer.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, WAIT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { type Paint, plain } from "../render/paint.ts";
import { renderBar, renderItems } from "../render/trace.ts";
import { notFound, withSubject } from "../subject.ts";

export const WAIT: Query = {
  name: "wait",
  description: "Wait until all that depends on an object has its present value",
  epilogue: `
The exit code is 0 once the value has landed, and 1 if it is blocked or time runs out.

Example:
  kubectl apply -f db.yaml && keywake wait secret/db -n platform --timeout 2m`,
  takesObject: true,
  flags: [SUBJECT_FLAGS, WAIT_FLAGS],
  async run(invocation) {
    const { given, env, paint, showProgress } = invocation;
    const { only: namespaces, ...options } = readFlags(WAIT_FLAGS, given, env);
    const progress = await withSubject(invocation, (manager, ref) => {
      if (options.after === undefined && manager.informers.find(ref) === undefined) throw notFound(ref);
      return new Tracer(manager).wait(ref, {
        ...options,
        namespaces,
        onProgress: (now) => showProgress?.(renderBar(now)),
      });
    });
    return answerOfWait(progress, options.strict, paint);
  },
};

export function answerOfWait(progress: Progress, strict: boolean, paint: Paint): Awaited<ReturnType<Query["run"]>> {
  const items = strict ? progress.outstanding : [...progress.outstanding, ...progress.advisories];
  const lines = [...renderItems(items, paint), plain(summaryOf(progress))];
  return { json: progress, lines, exitCode: progress.status === "done" ? 0 : 1 };
}
