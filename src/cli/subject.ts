import { type Kind, kindSpelled, noSuchKind } from "../api/kind.ts";
import { DATA_KINDS, SERVICE_ACCOUNT } from "../api/kinds/core.ts";
import { CRON_JOB } from "../api/kinds/jobs.ts";
import { POD } from "../api/kinds/pods.ts";
import { WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import { isObjectName } from "../api/names.ts";
import { describe, type Ref } from "../api/ref.ts";
import { CRDS } from "../api/resources/all.ts";
import { quote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import type { Manager } from "../runtime/manager.ts";
import { withManager } from "./cluster.ts";
import { readFlags } from "./flag.ts";
import { SUBJECT_FLAGS } from "./flags.ts";
import type { Invocation } from "./query.ts";

/** The kinds that most traces and waits start from. */
export const USUAL_KINDS: readonly Kind[] = [...DATA_KINDS, ...WORKLOAD_KINDS, CRON_JOB, POD, SERVICE_ACCOUNT, ...CRDS];

/** Reads the arguments `secret/db` or `secret db` as kubectl does. `kind` is for a command that takes a bare name. */
export function parseSubject(args: string[], kind?: Kind): { spelling: string; name: string } {
  const parts = args.join("/").toLowerCase().split("/").map((part) => part.trim());
  const [spelling = "", name = "", ...extra] = kind && parts.length === 1 ? [kind.plural, ...parts] : parts;
  if (extra.length === 0 && isObjectName(name)) return { spelling, name };
  const example = kind ? `${kind.kind.toLowerCase()}/db` : "secret/db";
  throw new UserError(
    `${quote(args.join(" "))} does not name an object; write KIND/NAME, such as ${example}, and -n NAMESPACE`,
  );
}

/** Connects, and resolves the arguments to an object. Bad syntax is refused first. */
export function withSubject<T>(
  { args, given, env }: Invocation,
  use: (manager: Manager, ref: Ref) => Promise<T>,
  bare?: Kind,
): Promise<T> {
  const { spelling, name } = parseSubject(args, bare);
  const { namespace } = readFlags(SUBJECT_FLAGS, given, env);
  return withManager(given, env, (manager, defaultNamespace) => {
    const kind = kindSpelled(spelling, manager.kinds);
    if (kind === undefined) throw new UserError(noSuchKind(spelling, manager.kinds));
    return use(manager, { kind: kind.kind, namespace: kind.namespaced ? namespace ?? defaultNamespace : "", name });
  });
}

export function notFound(ref: Ref): UserError {
  return new UserError(`${describe(ref)} does not exist, or is outside the namespaces that keywake serves; check -n`);
}
