// Advice for a user whom RBAC has refused. It lists every right that the command needs, so that one grant is enough.
import { NAMESPACE, SECRET } from "../api/kinds/core.ts";
import { LEASE } from "../api/kinds/lease.ts";
import type { Settings } from "../api/settings.ts";
import { CONTROLLERS } from "../controllers/all.ts";
import { messageOf, UserError } from "../errors.ts";
import type { Api } from "../kube/api.ts";
import { ApiError, denialIn } from "../kube/errors.ts";
import { type Grant, grantCommand, resourceOf } from "../kube/grant.ts";
import { READ } from "../runtime/reconciler.ts";

export interface Needs {
  /** The command reads all that the operator reads. */
  readsAll: boolean;
  /** The other rights that the command needs. */
  grants?: Grant[];
  /** The command works with --server too. */
  hasRoute?: boolean;
}

class Advised extends UserError {}

/** For `.catch`: adds the advice to RBAC's refusal, and passes on any other error. */
export function advising(cluster: { api: Api; settings: Settings }, needs: Needs): (error: unknown) => Promise<never> {
  return async (error) => {
    const denial = error instanceof Advised ? undefined : denialIn(error);
    if (denial === undefined) throw error;
    const wasRead = READ.some((verb) => verb === denial.verb);
    const reading = needs.readsAll && wasRead ? await readingGrants(cluster.api, cluster.settings) : [];
    const cause = error instanceof ApiError && wasRead ? `Cannot read the cluster: ${error.message}` : messageOf(error);
    const instead = needs.hasRoute
      ? "Ask a running keywake with --server URL, which takes no right to read Secrets. Or have"
      : "Have";
    const grant = grantCommand(denial.user, [...reading, ...needs.grants ?? []]);
    const warning = reading.length > 0 ? ", which lets you read Secrets" : "";
    throw new Advised(`${cause}. ${instead} an administrator run this${warning}: ${grant}`);
  };
}

async function readingGrants(api: Api, settings: Settings): Promise<Grant[]> {
  const rules = CONTROLLERS.filter(({ name }) => settings.controllers.includes(name))
    .flatMap(({ rbac }) => rbac(settings)).filter(({ verbs }) => READ.some((verb) => verbs.includes(verb)));
  const resources: string[] = [];
  // The Lease is needed because it holds the installed keywake's settings.
  for (const kind of new Set([SECRET, NAMESPACE, LEASE, ...rules.map(({ kind }) => kind)])) {
    const isServed = kind.version !== undefined || await api.discover(kind).catch(() => undefined);
    if (isServed) resources.push(resourceOf(kind));
  }
  const namespaces = settings.namespaces && [...new Set([...settings.namespaces, settings.systemNamespace])];
  return [{ verbs: READ, resources: [...new Set(resources)], namespaces }];
}
