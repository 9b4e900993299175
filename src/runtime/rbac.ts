import { CUSTOM_RESOURCE_DEFINITION, EVENT, NAMESPACE } from "../api/kinds/core.ts";
import { LEASE } from "../api/kinds/lease.ts";
import type { Settings } from "../api/settings.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "./reconciler.ts";

/** What a replica needs whichever controllers it runs. */
export const RUNTIME_RBAC: readonly PolicyRule[] = [
  { kind: EVENT, verbs: ["get", "create", "patch"] },
  // To find other installations, and its own namespace.
  { kind: LEASE, verbs: ["list"] },
  { kind: NAMESPACE, verbs: ["get"], ownNamespace: true },
  // For leader election, and for a standby's triggers.
  { kind: LEASE, verbs: [...READ, "create", "patch"], ownNamespace: true },
  { kind: LEASE, verbs: ["create", "delete"], ownNamespace: true },
];

/** What a controller declares. If it uses an optional kind, the runtime watches CRDs to see that kind come and go. */
export function rbacOf(controller: ControllerDefinition, settings: Settings): PolicyRule[] {
  const declared = controller.rbac(settings);
  const discovery: PolicyRule = { kind: CUSTOM_RESOURCE_DEFINITION, verbs: ["list", "watch"] };
  return declared.some(({ kind }) => kind.version === undefined) ? [...declared, discovery] : declared;
}
