import type { Settings } from "../api/settings.ts";
import type { ControllerDefinition, PolicyRule } from "./reconciler.ts";
import { EVENT_RBAC } from "./report/events.ts";
import { DISCOVERY_RBAC } from "./cache/informers.ts";
import { INSTALLATION_RBAC } from "./leader/installation.ts";
import { ELECTION_RBAC } from "./leader/elector.ts";
import { FORWARDER_RBAC } from "./leader/trigger_forwarder.ts";

/** What a replica needs whichever controllers it runs. */
export const RUNTIME_RBAC: readonly PolicyRule[] = [
  ...EVENT_RBAC,
  ...INSTALLATION_RBAC,
  ...ELECTION_RBAC,
  ...FORWARDER_RBAC,
];

/** What a controller declares, and what the runtime needs on its behalf. */
export function rbacOf(controller: ControllerDefinition, settings: Settings): PolicyRule[] {
  const declared = controller.rbac(settings);
  return declared.some(({ kind }) => kind.version === undefined) ? [...declared, ...DISCOVERY_RBAC] : declared;
}
