import { type Kind, kindSpelled, noSuchKind } from "../api/kind.ts";
import { DATA_KINDS, SERVICE_ACCOUNT } from "../api/kinds/core.ts";
import { CRON_JOB } from "../api/kinds/jobs.ts";
import { WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import { isObjectName } from "../api/names.ts";
import { describe, type Ref } from "../api/ref.ts";
import { CRDS } from "../api/resources/all.ts";
import { quote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import { readFlags } from "./flag.ts";
import { SCOPE_FLAGS, SUBJECT_FLAGS } from "./flags.ts";
import type { Invocation } from "./query.ts";
import { type Named, NotFound } from "./service/service.ts";

/** The kinds that most traces and waits start from. */
export const USUAL_KINDS: readonly Kind[] = [...DATA_KINDS, ...WORKLOAD_KINDS, CRON_JOB, SERVICE_ACCOUNT, ...CRDS];

/** Reads `secret/db` or `secret db`, and -n, as kubectl does. `only` is for a command that takes a bare name. */
export function subjectOf({ args, given, env }: Invocation, only?: Kind): Named {
  const parts = args.join("/").toLowerCase().split("/").map((part) => part.trim());
  const [kind = "", name = "", ...extra] = only && parts.length === 1 ? [only.plural, ...parts] : parts;
  if (extra.length > 0 || !/^\w/.test(kind) || !isObjectName(name)) {
    const example = only ? `${only.kind.toLowerCase()}/db` : "secret/db";
    throw new UserError(
      `${quote(args.join(" "))} does not name an object; write KIND/NAME, such as ${example}, and -n NAMESPACE`,
    );
  }
  if (only && !kindSpelled(kind, [only])) {
    throw new UserError(`${quote(args.join(" "))} is no ${only.kind}; name one, as ${only.kind.toLowerCase()}/${name}`);
  }
  if (given.allNamespaces) throw new UserError("An object is not looked up across namespaces; name its own with -n");
  return { kind, name, ...readFlags(SUBJECT_FLAGS, given, env) };
}

/**
 * The one namespace that a command about everything is narrowed to. KEYWAKE_NAMESPACE and the context's do not count:
 * they are set for other commands, and would hide what is blocked elsewhere. As in kubectl, -A wins over -n.
 */
export function scopeOf({ given }: Invocation): string | undefined {
  const { namespace, allNamespaces } = readFlags(SCOPE_FLAGS, given, {});
  return allNamespaces ? undefined : namespace;
}

export function resolve({ kind: spelling, namespace, name }: Named, kinds: Kind[], defaultNamespace: string): Ref {
  const kind = kindSpelled(spelling, kinds);
  if (kind === undefined) throw new UserError(noSuchKind(spelling, kinds));
  return { kind: kind.kind, namespace: kind.namespaced ? namespace ?? defaultNamespace : "", name };
}

export function notFound(ref: Ref): never {
  throw new NotFound(`${describe(ref)} does not exist, or is outside the namespaces that keywake serves`);
}
