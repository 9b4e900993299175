import { describe } from "../../api/ref.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { UserError } from "../../errors.ts";
import { Tracer } from "../../query/tracer.ts";
import { requestAbort, requestRotation } from "../../rollout/rotate.ts";
import { readFlags } from "../flag.ts";
import { ROTATE_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderBar } from "../render/trace.ts";
import { notFound, withSubject } from "../subject.ts";
import { answerOfWait } from "./wait.ts";

export const ROTATE: Query = {
  name: "rotate",
  description: "Start a rotation of a RotatingSecret",
  epilogue: `
With --wait, the exit code is 0 once the new value has landed, and the revoke hook, if there is one, has succeeded.
The last line says whether a hook has revoked the old value.

Examples:
  keywake rotate db -n platform --wait
  keywake rotate db -n platform --abort`,
  takesObject: [ROTATING_SECRET],
  flags: [SUBJECT_FLAGS, ROTATE_FLAGS],
  run(invocation) {
    const { given, paint, showProgress } = invocation;
    const { wait, timeout, abort } = readFlags(ROTATE_FLAGS, given, {});
    if (abort && wait) {
      throw new UserError("--abort returns at once; leave out --wait, and follow it with keywake wait");
    }
    return withSubject(invocation, async (manager, object) => {
      if (object.kind !== ROTATING_SECRET.kind) {
        throw new UserError(`${describe(object)} is no RotatingSecret; name one, as in keywake rotate ${object.name}`);
      }
      const requested = await (abort ? requestAbort : requestRotation)(manager, object);
      if (requested === undefined) throw notFound(object);
      if (!wait) return { json: { object, ...requested }, lines: [requested.message] };
      const progress = await new Tracer(manager).wait(object, {
        timeout,
        begin: () => Promise.resolve({ object, number: requested.rotation }),
        onProgress: (now) => showProgress?.(renderBar(now)),
      });
      return answerOfWait(manager, progress, false, paint);
    }, ROTATING_SECRET);
  },
};
