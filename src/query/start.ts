import { CUSTOM_RESOURCE_DEFINITION, SECRET } from "../api/kinds/core.ts";
import { UserError } from "../errors.ts";
import { ignoring } from "../kube/errors.ts";
import { KEY_SECRET } from "../model/keyring.ts";
import type { Manager } from "../runtime/manager.ts";

const MOST_FAILURES = 5;

/**
 * Starts a manager for a command that answers once. The operator works on without a kind that it cannot read; a
 * command must stop, since its answer would be wrong. `otherwise` is advice for a user who lacks a right.
 */
export async function startReading(manager: Manager, otherwise?: string): Promise<void> {
  const { systemNamespace } = manager.settings;
  const forbidden = (what: string) =>
    new UserError(
      `This command needs to ${what}, and you may not; get that right, ` +
        `${otherwise === undefined ? "" : `${otherwise}, `}or narrow it with --namespaces or --controllers`,
    );
  // A list of metadata does not prove the right to read content.
  const mayRead = await manager.api.get(SECRET, systemNamespace, KEY_SECRET).then(() => true, ignoring(403));
  if (!mayRead) throw forbidden(`read Secrets in ${systemNamespace}, where keywake keeps its key`);
  await manager.start();
  for (;;) {
    const syncing = manager.syncing.length > 0;
    for (const { source: { kind, namespace }, status, failures, lastError } of manager.informers.watchers) {
      if (kind === CUSTOM_RESOURCE_DEFINITION) continue;
      const subject = `${kind.plural} ${namespace === undefined ? "cluster-wide" : `in ${namespace}`}`;
      if (status === "forbidden") throw forbidden(`read ${subject}`);
      if (status === "failing" && (!syncing || failures >= MOST_FAILURES)) {
        throw new UserError(`Cannot read ${subject}: ${lastError}`);
      }
    }
    if (!syncing) return;
    await manager.clock.sleep(20);
  }
}
