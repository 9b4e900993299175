import { createHash } from "node:crypto";
import type { Kind } from "../api/kind.ts";
import { shellWord } from "../api/text.ts";

export interface Grant {
  verbs: readonly string[];
  /** As kubectl takes them: `secrets`, `jobs.batch`, `pods/log`. It refuses one that the cluster does not serve. */
  resources: readonly string[];
  /** Absent for the whole cluster. */
  namespaces?: readonly string[];
}

export function resourceOf({ plural, group }: Kind): string {
  return group ? `${plural}.${group}` : plural;
}

/** The kubectl commands that give a user these rights, on one line. Their names differ from those of other advice. */
export function grantCommand(user: string, grants: readonly Grant[]): string {
  return grants.flatMap((grant) => {
    const { verbs, resources, namespaces } = grant;
    const name = `keywake-${
      createHash("sha256").update(JSON.stringify([user, grants, grant])).digest("hex").slice(0, 8)
    }`;
    const binding = `${name} --clusterrole=${name} --user=${shellWord(user)}`;
    return [
      `kubectl create clusterrole ${name} --verb=${verbs} --resource=${resources}`,
      ...namespaces?.map((each) => `kubectl -n ${each} create rolebinding ${binding}`) ??
        [`kubectl create clusterrolebinding ${binding}`],
    ];
  }).join(" && ");
}
