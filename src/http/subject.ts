import * as v from "valibot";
import { type Kind, kindSpelled, noSuchKind } from "../api/kind.ts";
import { isNamespaceName, isObjectName } from "../api/names.ts";
import { describe, type Ref } from "../api/ref.ts";
import { quote } from "../api/text.ts";
import type { Backend } from "./backend.ts";
import { HttpError } from "./http_error.ts";

/** The object that a request is about. */
export interface Subject {
  kind: Kind;
  ref: Ref;
}

/** In a path, the namespace of a cluster-scoped object. */
export const NO_NAMESPACE = "-";

const segment = v.pipe(v.string(), v.trim(), v.toLowerCase());

const SubjectPathSchema = v.object({
  kind: segment,
  namespace: v.pipe(
    segment,
    v.check(
      (text) => text === NO_NAMESPACE || isNamespaceName(text),
      ({ input }) => `${quote(input)} is not a namespace name; use letters, digits and "-"`,
    ),
  ),
  name: v.pipe(
    segment,
    v.check(isObjectName, ({ input }) => `${quote(input)} is not an object name; use letters, digits, "-" and "."`),
  ),
});

/** Parses `{kind}/{namespace}/{name}`, of a watched kind or one of `others`. The lookup comes after authorisation. */
export function parseSubject(params: Record<string, string>, backend: Backend, others: Kind[] = []): Subject {
  const path = v.safeParse(SubjectPathSchema, params);
  if (!path.success) throw new HttpError(400, "InvalidName", path.issues[0].message);
  const { namespace, name } = path.output;
  const kind = parseKind(path.output.kind, backend, others);
  if (kind.namespaced === (namespace === NO_NAMESPACE)) {
    const fix = kind.namespaced
      ? `lives in a namespace; name it in place of "${NO_NAMESPACE}"`
      : `has no namespace; write "${NO_NAMESPACE}" in its place`;
    throw new HttpError(400, "InvalidName", `The kind ${kind.kind} ${fix}`);
  }
  return { kind, ref: { kind: kind.kind, namespace: kind.namespaced ? namespace : "", name } };
}

/** Like `parseSubject`, for a route that takes one kind only. */
export function parseSubjectOf(kind: Kind, params: Record<string, string>, backend: Backend): Subject {
  const subject = parseSubject(params, backend);
  if (subject.kind === kind) return subject;
  throw new HttpError(400, "InvalidName", `${describe(subject.ref)} is no ${kind.kind}; name one`);
}

export function parseKind(spelling: string, backend: Backend, others: Kind[] = []): Kind {
  const kind = kindSpelled(spelling, [...backend.kinds(), ...others]);
  if (kind) return kind;
  if (backend.kinds().length === 0 && !backend.readiness().ready) {
    throw new HttpError(503, "NotReady", "keywake is still starting; try again once /readyz answers 200");
  }
  throw new HttpError(404, "UnknownKind", noSuchKind(spelling, backend.kinds()));
}

export function notFound({ ref }: Subject): HttpError {
  return new HttpError(
    404,
    "NotFound",
    `${describe(ref)} does not exist, or is outside the namespaces that keywake serves`,
  );
}
