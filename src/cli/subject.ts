import { kindSpelled, noSuchKind } from "../api/kind.ts";
import { isObjectName } from "../api/names.ts";
import { describe, type Ref } from "../api/ref.ts";
import { quote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import type { Manager } from "../runtime/manager.ts";

/** Reads `secret/db` or `secret db`, as kubectl takes them. The function it returns needs the cluster's kinds. */
export function parseSubject(words: string[]): (manager: Manager, namespace: string) => Ref {
  const [spelling = "", name = "", ...extra] = words.join("/").toLowerCase().split("/").map((part) => part.trim());
  if (extra.length > 0 || !isObjectName(name)) {
    const given = quote(words.join(" "));
    throw new UserError(`${given} does not name an object; write KIND/NAME, such as secret/db, and -n NAMESPACE`);
  }
  return ({ kinds }, namespace) => {
    const kind = kindSpelled(spelling, kinds);
    if (kind !== undefined) return { kind: kind.kind, namespace: kind.namespaced ? namespace : "", name };
    throw new UserError(noSuchKind(spelling, kinds));
  };
}

export function notFound(ref: Ref): UserError {
  return new UserError(`${describe(ref)} does not exist, or is outside the namespaces that keywake serves; check -n`);
}
