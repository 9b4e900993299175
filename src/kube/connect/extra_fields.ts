// The fields of a kubeconfig that client-node's KubeConfig drops, or passes on unchecked.
import * as v from "valibot";
import { UserError } from "../../errors.ts";

/** Stands in for an empty name, which kubectl allows and KubeConfig does not. */
export const UNNAMED = "(unnamed)";
export const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

// Each message is our own, because valibot's would quote the input, which may be a credential.
const text = v.string("must be text");
const required = v.pipe(text, v.trim(), v.nonEmpty("is empty"));
const optional = v.optional(v.pipe(v.nullable(text), v.transform((value) => value?.trim() || undefined)));
const list = <Item extends v.GenericSchema>(item: Item) => v.nullish(v.array(item, "must be a list"), []);
const record = <Value extends v.GenericSchema>(value: Value) => v.nullish(v.record(text, value, "must be a map"), {});
const map = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.object(entries, (issue) => issue.expected === "Object" ? "must be a map" : "is missing");
const flag = v.pipe(
  v.nullish(text, "false"),
  v.regex(/^(true|yes|y|on|false|no|n|off)$/i, "must be true or false"),
  v.transform((value) => /^(t|y|on)/i.test(value)),
);
const name = v.pipe(v.nullish(text, ""), v.transform((value) => value || UNNAMED));
const anything = v.optional(v.unknown());

export const EntriesSchema = v.object({
  "current-context": optional,
  contexts: list(map({ name, context: anything })),
  clusters: list(map({ name, cluster: anything })),
  users: list(map({ name, user: anything })),
}, "must be a map; check that it is the right file, and not encoded in base64");

const OMITTED = 'was left out by "kubectl config view"; save the kubeconfig again with --raw';
/** `kubectl config view` prints these two words in place of credentials. */
export const TextFields = v.objectWithRest(
  { username: v.nullish(text) },
  v.nullish(v.pipe(text, v.notValues(["REDACTED", "DATA+OMITTED"], OMITTED))),
);

export const ContextFields = map({ cluster: text, user: optional, namespace: optional });

export const ClusterExtras = map({
  server: required,
  "insecure-skip-tls-verify": flag,
  "disable-compression": flag,
  extensions: list(map({ name: text, extension: anything })),
});

export const ExecSchema = map({
  command: required,
  apiVersion: v.nullish(text, "client.authentication.k8s.io/v1"),
  args: list(text),
  env: list(map({ name: text, value: v.nullish(text, "") })),
  installHint: optional,
  provideClusterInfo: flag,
  interactiveMode: v.nullish(v.picklist(["Never", "IfAvailable", "Always"], "must be Never, IfAvailable or Always")),
});

export const UserExtras = map({
  tokenFile: optional,
  exec: v.nullish(ExecSchema),
  "auth-provider": v.nullish(map({ name: text, config: v.fallback(record(optional), {}) })),
  "as-uid": optional,
  "as-groups": list(text),
  "as-user-extra": record(list(text)),
});

export function check<S extends v.GenericSchema>(schema: S, input: unknown, subject: string): v.InferOutput<S> {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;
  const field = v.getDotPath(result.issues[0]);
  throw new UserError(`${subject} is not valid: ${field ? `"${field}"` : "its content"} ${result.issues[0].message}`);
}
