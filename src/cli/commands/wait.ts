import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { revocationOf, storeRecordOf, storeRef } from "../../model/rotating/store.ts";
import { summaryOf } from "../../query/progress.ts";
import type { Progress } from "../../query/schema.ts";
import { Tracer } from "../../query/tracer.ts";
import type { Manager } from "../../runtime/manager.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, WAIT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { type Paint, plain } from "../render/paint.ts";
import { renderBar, renderItems } from "../render/trace.ts";
import { notFound, USUAL_KINDS, withSubject } from "../subject.ts";

export const WAIT: Query = {
  name: "wait",
  description: "Wait until all that depends on an object has its present value",
  epilogue: `
The exit code is 0 once the value has landed, and 1 if it is blocked or time runs out.

Example:
  kubectl apply -f db.yaml && keywake wait secret/db -n platform --timeout 2m`,
  takesObject: USUAL_KINDS,
  flags: [SUBJECT_FLAGS, WAIT_FLAGS],
  run(invocation) {
    const { given, env, paint, showProgress } = invocation;
    const { only: namespaces, ...options } = readFlags(WAIT_FLAGS, given, env);
    return withSubject(invocation, async (manager, ref) => {
      if (options.after === undefined && manager.informers.find(ref) === undefined) throw notFound(ref);
      const progress = await new Tracer(manager).wait(ref, {
        ...options,
        namespaces,
        onProgress: (now) => showProgress?.(renderBar(now)),
      });
      return answerOfWait(manager, progress, options.strict, paint);
    });
  },
};

export function answerOfWait(
  { informers }: Manager,
  progress: Progress,
  strict: boolean,
  paint: Paint,
): Awaited<ReturnType<Query["run"]>> {
  const items = strict ? progress.outstanding : [...progress.outstanding, ...progress.advisories];
  const isDone = progress.status === "done";
  // The store is what the wait went by. The resource's status may lag behind it.
  const store = isDone && progress.object.kind === ROTATING_SECRET.kind && informers.find(storeRef(progress.object));
  const lastRotation = store ? storeRecordOf(store)?.last : undefined;
  const revocation = lastRotation && revocationOf(lastRotation);
  const lines = [...renderItems(items, paint), plain(summaryOf(progress)), ...revocation ? [revocation] : []];
  return { json: { ...progress, lastRotation }, lines, exitCode: isDone ? 0 : 1 };
}
