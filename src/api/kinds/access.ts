// The kinds that say who may do what. They are mirrored only under --mirror-kinds.
import type { V1Role, V1RoleBinding } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn, type Kind } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { dataKindNamed, SERVICE_ACCOUNT } from "./core.ts";
import { list, struct, text } from "./fields.ts";

const group = "rbac.authorization.k8s.io";
const names = list(v.string());

const RuleSchema = v.object({ apiGroups: names, resources: names, resourceNames: names, verbs: names });
const RoleSchema = v.object({ metadata: MetadataSchema, rules: list(RuleSchema) });

export type Rule = v.InferOutput<typeof RuleSchema>;
export type Role = v.InferOutput<typeof RoleSchema>;

export const ROLE = builtIn<V1Role>("Role", { group })(RoleSchema);

const SubjectSchema = v.object({
  apiGroup: v.optional(v.string()),
  kind: v.string(),
  namespace: v.optional(v.string()),
  name: v.string(),
});

const BindingSchema = v.object({
  metadata: MetadataSchema,
  roleRef: struct({ apiGroup: text, kind: text, name: text }),
  subjects: list(SubjectSchema),
});

export type Subject = v.InferOutput<typeof SubjectSchema>;
export type RoleBinding = v.InferOutput<typeof BindingSchema>;

export const ROLE_BINDING = builtIn<V1RoleBinding>("RoleBinding", { group })(BindingSchema);

/** No cluster serves this, so the right to it grants nothing. A Role that names it is locked while keywake fills it. */
export const ROLE_LOCK: Kind = { ...ROLE, kind: "RoleLock", group: "locks.keywake.dev", plural: "rolelocks" };

export const ACCESS_KINDS: readonly Kind[] = [ROLE, ROLE_BINDING, SERVICE_ACCOUNT];

export function isAccessKind({ kind }: { kind: string }): boolean {
  return ACCESS_KINDS.some((each) => each.kind === kind);
}

/** The kinds for these words of `--mirror-kinds`. */
export function accessKindsIn(plurals: readonly string[] = []): Kind[] {
  return ACCESS_KINDS.filter(({ plural }) => plurals.includes(plural));
}

/** The kinds that mirroring these reads. A Role and its bindings grant rights together, so each needs the other. */
export function accessKindsReadFor(plurals: readonly string[] = []): Kind[] {
  const mirrored = accessKindsIn(plurals);
  const grants = mirrored.some((kind) => kind.group === group);
  return ACCESS_KINDS.filter((kind) => mirrored.includes(kind) || (grants && kind.group === group));
}

export function mirroredKindNamed(kind: string): Kind {
  return ACCESS_KINDS.find((each) => each.kind === kind) ?? dataKindNamed(kind);
}
