import { ACCESS_KINDS } from "../../src/api/kinds/access.ts";
import { NAMESPACE } from "../../src/api/kinds/core.ts";
import type { Settings } from "../../src/api/settings.ts";
import { readSettings } from "../../src/cli/settings.ts";
import { mirrorKindsRbac } from "../../src/controllers/mirror/controller.ts";
import { UserError } from "../../src/errors.ts";
import { REVIEW_RBAC } from "../../src/http/auth/reviewer.ts";
import { rbacOf, RUNTIME_RBAC } from "../../src/runtime/rbac.ts";
import type { ControllerDefinition, PolicyRule } from "../../src/runtime/reconciler.ts";

/** Which settings have to be on (true, or given) and which off. */
type Conditions = Record<string, boolean>;

/** One line of the table that templates/_rbac.tpl turns into roles. */
export interface Grant {
  /** `served`: wherever keywake works. `cluster`: only a ClusterRole can grant it. `own`: in keywake's namespace. */
  scope: "served" | "cluster" | "own";
  group: string;
  resource: string;
  verbs: readonly string[];
  when?: Conditions;
}

const DEFAULTS: Record<string, unknown> = { ...readSettings({}, {})() };

function grantOf({ kind, verbs, subresource, ownNamespace }: PolicyRule): Grant {
  // A Role can grant access to the Namespace that it is in.
  const scope = ownNamespace ? "own" : kind.namespaced || kind === NAMESPACE ? "served" : "cluster";
  return { scope, group: kind.group, resource: kind.plural + (subresource ? `/${subresource}` : ""), verbs };
}

/** The chart cannot call `access`, so it is called here for every case that it tells apart. */
function explore(access: (settings: Settings) => PolicyRule[], fixed: Conditions = {}): [Conditions, PolicyRule[]][] {
  let open: string | undefined;
  const settings = new Proxy({} as Settings, {
    get(_, key: string) {
      const isSwitch = typeof DEFAULTS[key] === "boolean";
      if (!isSwitch && DEFAULTS[key] !== undefined) {
        throw new UserError(`a controller's access reads "${key}"; the chart can follow only on/off and set/unset`);
      }
      if (!(key in fixed)) open ??= key;
      return isSwitch ? fixed[key] ?? false : fixed[key] ? ["given"] : undefined;
    },
  });
  const declared = access(settings);
  const key = open;
  if (key === undefined) return [[fixed, declared]];
  return [false, true].flatMap((value) => explore(access, { ...fixed, [key]: value }));
}

function grantsOf(controller: ControllerDefinition): Grant[] {
  const cases = explore((settings) => rbacOf(controller, settings))
    .map(([when, declared]) => ({ when, grants: declared.map(grantOf) }));
  const isAlways = (grant: Grant) =>
    cases.every(({ grants }) => grants.some((each) => JSON.stringify(each) === JSON.stringify(grant)));
  return cases.flatMap(({ when, grants }, at) =>
    grants.flatMap((grant) => !isAlways(grant) ? [{ ...grant, when }] : at === 0 ? [grant] : [])
  );
}

export function accessTable(controllers: readonly ControllerDefinition[]) {
  return {
    runtime: { replica: RUNTIME_RBAC.map(grantOf), http: REVIEW_RBAC.map(grantOf) },
    controllers: Object.fromEntries(controllers.map((controller) => [controller.name, grantsOf(controller)])),
    mirrorKinds: Object.fromEntries(ACCESS_KINDS.map(({ plural }) => [plural, mirrorKindsRbac([plural]).map(grantOf)])),
    // The chart needs these to judge a condition on a setting that is left alone.
    onByDefault: Object.keys(DEFAULTS).filter((key) => DEFAULTS[key] === true),
  };
}
