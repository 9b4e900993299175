import { kindSpelled } from "../../api/kind.ts";
import { POD } from "../../api/kinds/pods.ts";
import { UserError } from "../../errors.ts";
import { revocationOf } from "../../model/rotating/store.ts";
import { summaryOf } from "../../query/progress.ts";
import type { Answer } from "../answer.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, WAIT_FLAGS } from "../flags.ts";
import type { Invocation, Query } from "../query.ts";
import { plain } from "../render/paint.ts";
import { renderBar, renderItems } from "../render/trace.ts";
import { withService } from "../service/open.ts";
import type { Named, Service, WaitRequest } from "../service/service.ts";
import { subjectOf, USUAL_KINDS } from "../subject.ts";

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
    const named = subjectOf(invocation);
    if (kindSpelled(named.kind, [POD])) {
      throw new UserError(
        `A pod has no wait; wait for the source that changed, which keywake trace pod/${named.name} names`,
      );
    }
    const { only: namespaces, ...options } = readFlags(WAIT_FLAGS, invocation.given, invocation.env);
    return withService(invocation, (service) => waitFor(service, named, { ...options, namespaces }, invocation));
  },
};

export async function waitFor(
  service: Service,
  named: Named,
  request: WaitRequest,
  invocation: Invocation,
): Promise<Answer> {
  const waited = await service.wait(named, {
    ...request,
    onProgress: (now) => invocation.showProgress?.(renderBar(now)),
  });
  const items = request.strict ? waited.outstanding : [...waited.outstanding, ...waited.advisories];
  const revocation = waited.lastRotation && revocationOf(waited.lastRotation);
  const lines = [...renderItems(items, invocation), plain(summaryOf(waited)), ...revocation ? [revocation] : []];
  return { json: waited, lines, exitCode: waited.status === "done" ? 0 : 1 };
}
