import * as v from "valibot";
import type { Reads } from "./models.ts";
import { type KubeObject, ObjectSchema } from "./object.ts";
import { suggestion } from "./suggest.ts";
import { quote } from "./text.ts";

/** A kind of object. `T` is what keywake caches of it, and `Model` is client-node's type for the whole object. */
export interface Kind<T extends KubeObject = KubeObject, Model = unknown> {
  kind: string;
  group: string;
  /** Absent for a kind that a cluster may not serve: discovery then finds the version. */
  version?: string;
  plural: string;
  shortNames?: readonly string[];
  namespaced: boolean;
  /** The server is asked to leave out everything but metadata. */
  metadataOnly?: boolean;
  /** Must accept an object that has only metadata. */
  schema: v.GenericSchema<unknown, T>;
  /** Never set: it only carries the type. */
  model?: Model;
}

/** Declares a v1 kind of Kubernetes itself, by default namespaced and in the core group. `Model` checks its schema. */
export function builtIn<Model>(kind: string, options: Partial<Omit<Kind, "schema" | "model">> = {}) {
  return <S extends v.GenericSchema<unknown, KubeObject>>(
    schema: S & Reads<S, Model>,
  ): Kind<v.InferOutput<S>, Model> => {
    return { kind, group: "", version: "v1", plural: `${kind.toLowerCase()}s`, namespaced: true, ...options, schema };
  };
}

/** Reduces a raw object to its cached form. A malformed one is kept as metadata, so that a cache never misses it. */
export function transform<T extends KubeObject>(kind: Kind<T>, raw: unknown): T {
  const result = v.safeParse(kind.schema, raw);
  if (result.success) return result.output;
  const metadata = v.safeParse(ObjectSchema, raw);
  // Valibot's own messages quote the input, which may be a Secret's value.
  if (!metadata.success) throw new Error(`The API server sent a ${kind.kind} without valid metadata`);
  return { ...v.parse(kind.schema, metadata.output), malformed: v.getDotPath(result.issues[0]) ?? "its body" };
}

/** The API's own name for a kind. keywake's name for one from --workload-kinds ends in its group. */
export function plainName({ kind }: { kind: string }): string {
  return kind.replace(/\..*/, "");
}

export function isDeclared(kind: { kind: string }): boolean {
  return plainName(kind) !== kind.kind;
}

/** Finds a kind by any spelling that kubectl accepts: `Deployment`, `deployments.apps`, `deploy`. */
export function kindSpelled(spelling: string, kinds: readonly Kind[]): Kind | undefined {
  const [resource = "", ...rest] = spelling.trim().toLowerCase().split(".");
  const group = rest.join(".").replace(/^v\d\w*(\.|$)/, "");
  const found = kinds.filter((kind) =>
    (group === "" || group === kind.group) &&
    [plainName(kind).toLowerCase(), kind.plural, ...kind.shortNames ?? []].includes(resource)
  );
  return found.find((kind) => !isDeclared(kind)) ?? found[0];
}

/** The error message for a spelling that `kindSpelled` does not know. */
export function noSuchKind(spelling: string, kinds: readonly { kind: string }[]): string {
  if (/^(spc|secretproviderclass(es)?)(\.|$)/i.test(spelling.trim())) {
    return "keywake watches SecretProviderClasses only with --csi, and with its workload controller";
  }
  const known = kinds.map(({ kind }) => kind.toLowerCase());
  return `keywake watches no kind ${quote(spelling)}; ${suggestion(spelling, known, `it watches ${known.join(", ")}`)}`;
}
