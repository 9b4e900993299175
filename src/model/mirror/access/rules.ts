// RBAC rules as sets of rights. `*/scale` counts as a name like any other, which errs towards granting less.
import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../../../api/kinds/access.ts";

const has = (names: string[], name: string) => names.includes("*") || names.includes(name);

/** Whether `held` grants all that `wanted` does. The work grows with the product of the lists in `wanted`. */
export function covers(held: Rule[], wanted: Rule[]): boolean {
  return wanted.every(({ apiGroups, resources, resourceNames, verbs }) =>
    apiGroups.every((group) =>
      resources.every((resource) =>
        verbs.every((verb) => {
          const rules = held.filter((rule) =>
            has(rule.apiGroups, group) && has(rule.resources, resource) && has(rule.verbs, verb)
          );
          return rules.some((rule) => rule.resourceNames.length === 0) ||
            (resourceNames.length > 0 &&
              resourceNames.every((name) => rules.some((rule) => rule.resourceNames.includes(name))));
        })
      )
    )
  );
}

/** `held` without the rights that `allowed` lacks. A rule that needs no narrowing stays as it is written. */
export function narrowed(held: Rule[], allowed: Rule[]): Rule[] {
  return held.flatMap((rule) => {
    const parts = allowed.flatMap((other) => common(rule, other) ?? []);
    return parts.some((part) => isDeepStrictEqual(part, rule)) ? [rule] : parts;
  });
}

function common(a: Rule, b: Rule): Rule | undefined {
  const both = (field: keyof Rule, isAll = (names: string[]) => names.includes("*")) =>
    isAll(b[field]) ? a[field] : isAll(a[field]) ? b[field] : a[field].filter((name) => b[field].includes(name));
  const [apiGroups, resources, verbs] = [both("apiGroups"), both("resources"), both("verbs")];
  const resourceNames = both("resourceNames", ({ length }) => length === 0);
  // An empty list of names would mean every name.
  const hasNames = resourceNames.length > 0 || a.resourceNames.length + b.resourceNames.length === 0;
  const isEmpty = !hasNames || [apiGroups, resources, verbs].some(({ length }) => length === 0);
  return isEmpty ? undefined : { apiGroups, resources, resourceNames, verbs };
}
