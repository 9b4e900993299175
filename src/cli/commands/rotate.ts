import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { UserError } from "../../errors.ts";
import { readFlags } from "../flag.ts";
import { ROTATE_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { plain } from "../render/paint.ts";
import { withService } from "../service/open.ts";
import { subjectOf } from "../subject.ts";
import { waitFor } from "./wait.ts";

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
    const { wait, timeout, abort } = readFlags(ROTATE_FLAGS, invocation.given, {});
    if (abort && wait) {
      throw new UserError("--abort returns at once; leave out --wait, and follow it with keywake wait");
    }
    const named = subjectOf(invocation, ROTATING_SECRET);
    return withService(invocation, async (service) => {
      const requested = await service.rotate(named, { abort });
      if (!wait) return { json: requested, lines: [plain(requested.message)] };
      return await waitFor(service, named, { timeout, rotation: requested.rotation }, invocation);
    });
  },
};
