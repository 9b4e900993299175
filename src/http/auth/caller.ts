import type { Kind } from "../../api/kind.ts";
import { POD } from "../../api/kinds/pods.ts";
import { describe } from "../../api/ref.ts";
import { HttpError } from "../http_error.ts";
import type { Subject } from "../subject.ts";
import type { KubernetesUser, ResourceAttributes, Reviewer } from "./reviewer.ts";

/** The API server serves no Secrets in this group, so a rule for it grants nothing but calls to keywake. */
const RBAC_GROUP = "keywake.dev";

/** The RBAC resource for calls about all objects, so that a role needs no wildcard. `*` covers it too. */
const EVERYTHING = "all";

export interface Action {
  /** The RBAC verb in keywake's group. */
  verb: string;
  /** The wording for a refusal, where "may not VERB …" would not be a sentence. */
  phrase?: string;
  /** Whoever has one of these verbs on the object itself may do this action too. */
  impliedBy: readonly string[];
}

/** One object, or all of a namespace: of one kind, or of every kind. */
export type Scope = Subject | { kind?: Kind; ref: { namespace: string; name?: undefined } };

export interface Caller {
  readonly name: string;
  /** Whether the caller may act on this scope or, given none, on everything. */
  may(action: Action, scope?: Scope): Promise<boolean>;
  /** Throws a 403 unless the caller may. */
  authorize(action: Action, scope?: Scope): Promise<void>;
}

export const STATIC_CALLER: Caller = {
  name: "static token",
  may: () => Promise.resolve(true),
  authorize: () => Promise.resolve(),
};

export function kubernetesCaller(user: KubernetesUser, reviewer: Reviewer): Caller {
  async function may(action: Action, scope?: Scope): Promise<boolean> {
    for (const attributes of sufficientAccess(action, scope)) {
      if (await reviewer.allows(user, attributes)) return true;
    }
    return false;
  }
  return {
    name: user.username,
    may,
    async authorize(action, scope) {
      if (await may(action, scope)) return;
      const ref = scope?.ref;
      const what = ref?.name === undefined ? `everything${ref ? ` in ${ref.namespace}` : ""}` : describe(ref);
      const role = ref?.namespace ? `a Role in the namespace "${ref.namespace}"` : "a ClusterRole";
      // Suggest "*" for a namespace, where "all" would hide the causes, and for a pod, whose trace needs its workload's
      // kind.
      const resource = !scope ? EVERYTHING : scope.kind && scope.kind !== POD ? scope.kind.plural : "*";
      throw new HttpError(
        403,
        "Forbidden",
        `"${user.username}" may not ${action.phrase ?? action.verb} ${what}; bind it to ` +
          `${role} with apiGroups: [${RBAC_GROUP}], resources: ["${resource}"], verbs: [${action.verb}]`,
      );
    },
  };
}

function sufficientAccess({ verb, impliedBy }: Action, scope?: Scope): ResourceAttributes[] {
  const object = scope && { namespace: scope.ref.namespace, name: scope.ref.name };
  const real = { group: scope?.kind?.group ?? "", resource: scope?.kind?.plural ?? "secrets", ...object };
  return [
    { verb, group: RBAC_GROUP, resource: scope?.kind?.plural ?? EVERYTHING, ...object },
    ...impliedBy.map((verb) => ({ verb, ...real })),
  ];
}
