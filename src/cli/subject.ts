import { kindSpelled, noSuchKind } from "../api/kind.ts";
import { isObjectName } from "../api/names.ts";
import { describe, type Ref } from "../api/ref.ts";
import { quote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import type { Manager } from "../runtime/manager.ts";
import { withManager } from "./cluster.ts";
import { readFlags } from "./flag.ts";
import { SUBJECT_FLAGS } from "./flags.ts";
import type { Invocation } from "./query.ts";

/** Connects, and resolves the arguments `secret/db` or `secret db` as kubectl does. Bad syntax is refused first. */
export function withSubject<T>(
  { args, given, env }: Invocation,
  use: (manager: Manager, ref: Ref) => Promise<T>,
): Promise<T> {
  const [spelling = "", name = "", ...extra] = args.join("/").toLowerCase().split("/").map((part) => part.trim());
  if (extra.length > 0 || !isObjectName(name)) {
    const typed = quote(args.join(" "));
    throw new UserError(`${typed} does not name an object; write KIND/NAME, such as secret/db, and -n NAMESPACE`);
  }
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
