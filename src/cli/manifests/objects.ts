// Parses the Kubernetes objects in a file. The fields that keywake reads are validated as the API server would.
import * as v from "valibot";
import { isDataKey, isLabelKey, isLabelValue, isNamespaceName, isObjectName } from "../../api/names.ts";
import { MetadataSchema } from "../../api/object.ts";
import type { Json } from "../../kube/api.ts";
import { isMap } from "../../kube/merge_patch.ts";
import type { Manifest, Path } from "../../query/plan/apply/manifest.ts";
import { type Document, documentsIn, type InputLimits, mistake } from "./yaml.ts";

const NOT_TEXT = "Kubernetes needs text here, and this is empty or reads as something else; put it in quotes";
const IF_TEMPLATE = "If this is a template, plan for the output of helm template";
const NO_OBJECT = "this is no Kubernetes object, which has apiVersion, kind and metadata. If it is a patch or a " +
  "chart's values, plan for the output of kubectl kustomize or helm template";

/** Every schema has a message of its own, since valibot's defaults quote the input. */
const text = (isValid: (text: string) => boolean, message: string) =>
  v.pipe(v.string(NOT_TEXT), v.check(isValid, message));

/** Not `v.record`, which passes over keys such as "constructor". */
const strings = (key: v.GenericSchema<string>, value: v.GenericSchema<string> = v.string(NOT_TEXT)) =>
  v.nullish(v.pipe(
    v.custom<Json>(isMap, "Kubernetes needs a map here; write key: value on each line, with a space after the colon"),
    v.transform((map) => new Map(Object.entries(map))),
    v.map(key, v.nullable(value)),
  ));

const fields = <E extends v.ObjectEntries>(what: string, entries: E) =>
  v.strictObject(
    entries,
    ({ expected }) =>
      expected === "never"
        ? `${what} has no such field; check its spelling and indentation`
        : expected === "Object"
        ? `${what} must be a map; check its indentation`
        : `${what} lacks ${expected}; add it`,
  );
const listed = (schema: v.GenericSchema, message: string) => v.nullish(v.custom((list) => v.is(schema, list), message));
const unread = (...names: string[]) => Object.fromEntries(names.map((name) => [name, v.optional(v.unknown())]));

const KEY_RULE = "a key may have letters, digits, -, _ and . only; correct it";
const dataKey = text(isDataKey, KEY_RULE);
const base64 = text(
  (value) => /^[A-Za-z0-9+/]*={0,2}$/.test(value = value.replace(/[\r\n]/g, "")) && value.length % 4 === 0,
  "this value is not base64; encode it, or give it as text: under a Secret's stringData, or a ConfigMap's data",
);

const HeadSchema = v.object({
  apiVersion: text((it) => /^([-a-z0-9.]+\/)?v[a-z0-9]+$/.test(it), "write an apiVersion such as v1 or apps/v1"),
  kind: text((it) => /^[A-Za-z][-\w]{0,62}$/.test(it), "write a kind such as Secret"),
}, NO_OBJECT);

const metadataOf = (isName: (name: string) => boolean) =>
  fields("metadata", {
    name: text(isName, `a name may have small letters, digits, - and . only. ${IF_TEMPLATE}`),
    namespace: v.nullish(text((it) => it === "" || isNamespaceName(it), `this is no namespace's name. ${IF_TEMPLATE}`)),
    labels: strings(text(isLabelKey, KEY_RULE), text(isLabelValue, `this is no value for a label. ${IF_TEMPLATE}`)),
    annotations: strings(text((key) => isLabelKey(key.toLowerCase()), KEY_RULE)),
    ...unread("generateName", "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp"),
    ...unread("deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"),
    finalizers: listed(MetadataSchema.entries.finalizers, "write a list of names"),
    ownerReferences: listed(MetadataSchema.entries.ownerReferences, "write a list of owners, with kind, name and uid"),
  });

const DATA_FIELDS = {
  ...HeadSchema.entries,
  metadata: metadataOf(isObjectName),
  immutable: v.nullish(v.boolean("write true or false, without quotes")),
};

const SCHEMAS = new Map<string, v.GenericSchema>([
  [
    "v1 Secret",
    fields("a Secret", {
      ...DATA_FIELDS,
      type: v.nullish(v.string(NOT_TEXT)),
      data: strings(dataKey, base64),
      stringData: strings(dataKey),
    }),
  ],
  [
    "v1 ConfigMap",
    fields("a ConfigMap", { ...DATA_FIELDS, data: strings(dataKey), binaryData: strings(dataKey, base64) }),
  ],
]);

/** A Role's name may have capitals and colons. */
const OtherSchema = v.object({
  metadata: metadataOf((name) => /^\w[-\w.:@]*$/.test(name)),
  annotations: v.optional(v.never("annotations belong under metadata; indent them")),
}, NO_OBJECT);

export function manifestsIn(file: string, text: string, limits: InputLimits): Manifest[] {
  return documentsIn(file, text, limits).flatMap((document) => objectsIn(file, document));
}

function objectsIn(file: string, { value, lineOf }: Document): Manifest[] {
  const check = <S extends v.GenericSchema>(schema: S): v.InferOutput<S> => {
    const { success, output, issues } = v.safeParse(schema, value, { abortEarly: true });
    if (success) return output;
    throw mistake(file, lineOf((issues[0].path?.map(({ key }) => key) ?? []) as Path), issues[0].message);
  };
  const { apiVersion, kind } = check(HeadSchema);
  const body = value as Json;
  if (kind.endsWith("List") && "items" in body) {
    const { items } = check(v.object({ items: v.nullable(v.array(v.unknown(), "items must be a list"), []) }));
    // The items of a SecretList, as the API server sends it, do not repeat their kind.
    const head = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
    return items.flatMap((item, at) =>
      objectsIn(file, {
        value: isMap(item) ? { ...head, ...item } : item,
        lineOf: (path) => lineOf(["items", at, ...path]),
      })
    );
  }
  if (apiVersion.startsWith("kustomize.config.k8s.io/")) {
    throw mistake(file, lineOf([]), "this is for kustomize; run: kubectl kustomize FOLDER | keywake plan -f -");
  }
  if ("sops" in body) {
    throw mistake(file, lineOf(["sops"]), "SOPS has encrypted this; run: sops decrypt FILE | keywake plan -f -");
  }
  check(SCHEMAS.get(`${apiVersion} ${kind}`) ?? OtherSchema);
  const { name, namespace } = body.metadata as { name: string; namespace?: string | null };
  return [{ apiVersion, kind, name, namespace: namespace || undefined, body, file, lineOf }];
}
