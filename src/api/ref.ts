/** Names one object. The namespace is empty for a cluster-scoped kind. */
export interface Ref {
  kind: string;
  namespace: string;
  name: string;
}

/** Where an object is, whatever its kind. */
export type NamespacedName = Pick<Ref, "namespace" | "name">;

export function refTo(kind: string, { metadata }: { metadata: NamespacedName }): Ref {
  return { kind, namespace: metadata.namespace, name: metadata.name };
}

export function keyOf({ kind, namespace, name }: Ref): string {
  return `${kind}/${namespace}/${name}`;
}

export function refOf(key: string): Ref {
  const [kind = "", namespace = "", name = ""] = key.split("/");
  return { kind, namespace, name };
}

export function sameRef(a: Ref | undefined, b: Ref | undefined): boolean {
  return a !== undefined && b !== undefined && a.name === b.name && a.namespace === b.namespace && a.kind === b.kind;
}

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function namespacedName({ namespace, name }: NamespacedName): string {
  return namespace === "" ? name : `${namespace}/${name}`;
}

/** The form used in messages: `Secret platform/db`. */
export function describe(ref: Ref): string {
  return `${ref.kind} ${namespacedName(ref)}`;
}
