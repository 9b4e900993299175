import { describe } from "../../api/ref.ts";
import { HttpError } from "../http_error.ts";
import type { Subject } from "../subject.ts";
import type { KubernetesUser, ResourceAttributes, Reviewer } from "./reviewer.ts";

/** The API server serves no Secrets in this group, so a rule for it grants nothing but calls to keywake. */
const RBAC_GROUP = "keywake.dev";

/** The RBAC resource for calls about all objects, so that a role needs no wildcard. `*` covers it too. */
export const EVERYTHING = "all";

export interface Action {
  /** The RBAC verb in keywake's group. */
  verb: string;
  /** Whoever has one of these verbs on the object itself may do this action too. */
  impliedBy: readonly string[];
}

export interface Caller {
  readonly name: string;
  /** Throws a 403 unless the caller may act on this object or, given none, on everything. */
  authorize(action: Action, subject?: Subject): Promise<void>;
}

export const STATIC_CALLER: Caller = { name: "static token", authorize: () => Promise.resolve() };

export function kubernetesCaller(user: KubernetesUser, reviewer: Reviewer): Caller {
  return {
    name: user.username,
    async authorize(action, subject) {
      for (const attributes of sufficientAccess(action, subject)) {
        if (await reviewer.allows(user, attributes)) return;
      }
      const role = subject?.ref.namespace ? `a Role in the namespace "${subject.ref.namespace}"` : "a ClusterRole";
      throw new HttpError(
        403,
        "Forbidden",
        `"${user.username}" may not ${action.verb} ${subject ? describe(subject.ref) : "everything"}; bind it to ` +
          `${role} with apiGroups: [${RBAC_GROUP}], resources: ["${subject?.kind.plural ?? EVERYTHING}"], ` +
          `verbs: [${action.verb}]`,
      );
    },
  };
}

function sufficientAccess({ verb, impliedBy }: Action, subject?: Subject): ResourceAttributes[] {
  const object = subject && { namespace: subject.ref.namespace, name: subject.ref.name };
  const real = { group: subject?.kind.group ?? "", resource: subject?.kind.plural ?? "secrets", ...object };
  return [
    { verb, group: RBAC_GROUP, resource: subject?.kind.plural ?? EVERYTHING, ...object },
    ...impliedBy.map((verb) => ({ verb, ...real })),
  ];
}
