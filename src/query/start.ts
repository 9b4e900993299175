import { CUSTOM_RESOURCE_DEFINITION, SECRET } from "../api/kinds/core.ts";
import { UserError } from "../errors.ts";
import { hasCode } from "../kube/errors.ts";
import { KEY_SECRET } from "../model/keyring.ts";
import type { Manager } from "../runtime/manager.ts";

const MOST_FAILURES = 5;

/**
 * Starts a manager for a one-off command. Unlike `keywake run`, a command fails if it cannot read a kind, since its
 * answer would be wrong.
 */
export async function startReading(manager: Manager): Promise<void> {
  const { systemNamespace } = manager.settings;
  const forbidden = (what: string, cause: unknown) =>
    new UserError(`This command needs to ${what}, and you may not`, { cause });
  // Informers list metadata only, so check the right to read a Secret's content separately.
  await manager.api.get(SECRET, systemNamespace, KEY_SECRET).catch((error) => {
    throw hasCode(error, 403)
      ? forbidden(`read Secrets in ${systemNamespace}, where keywake keeps its key`, error)
      : error;
  });
  await manager.start();
  for (;;) {
    const syncing = manager.syncing.length > 0;
    for (const { source: { kind, namespace }, status, failures, lastError } of manager.informers.watchers) {
      if (kind === CUSTOM_RESOURCE_DEFINITION) continue;
      const subject = `${kind.plural} ${namespace === undefined ? "cluster-wide" : `in ${namespace}`}`;
      if (status === "forbidden") throw forbidden(`read ${subject}`, lastError);
      if (status === "failing" && (!syncing || failures >= MOST_FAILURES)) {
        throw new UserError(`Cannot read ${subject}: ${lastError}`);
      }
    }
    if (!syncing) return;
    await manager.clock.sleep(20);
  }
}
