import { SCOPE_FLAGS, WATCH_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderStatus } from "../render/trace.ts";
import { withService } from "../service/open.ts";
import { scopeOf } from "../subject.ts";
import { answerOrWatch } from "../watch.ts";

export const STATUS: Query = {
  name: "status",
  description: "List all that is not Current, and why",
  epilogue: `
It covers the whole cluster unless -n is given. KEYWAKE_NAMESPACE and the context's namespace do not narrow it.

Examples:
  keywake status
  keywake status -n team-a --watch`,
  flags: [SCOPE_FLAGS, WATCH_FLAGS],
  run(invocation) {
    const namespace = scopeOf(invocation);
    return withService(invocation, (service) =>
      answerOrWatch(
        invocation,
        () => service.status(namespace),
        (status) => ({ json: status, lines: [renderStatus(status, invocation)] }),
      ));
  },
};
