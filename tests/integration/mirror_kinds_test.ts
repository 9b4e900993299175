// Mirroring of Roles, RoleBindings and ServiceAccounts. Each module registers its tests here, so that all share one
// control plane.
import "./mirror_kinds/replicator.ts";
import "./mirror_kinds/roles.ts";
import "./mirror_kinds/service_accounts.ts";
import "./mirror_kinds/escalation.ts";
