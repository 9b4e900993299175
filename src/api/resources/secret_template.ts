import { Buffer } from "node:buffer";
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { kindSpelled } from "../kind.ts";
import { DATA_KINDS, SECRET } from "../kinds/core.ts";
import type { StringMap } from "../object.ts";
import type { Ref } from "../ref.ts";
import { suggestion } from "../suggest.ts";
import { quote } from "../text.ts";
import { cel, described, objectName, optional, parsable, parsedBy } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";
import { requireDataKeys, stringMap, TARGET_FIELDS } from "./target.ts";

const MOST_INPUTS = 16;
const MOST_KEYS = 256;
/** In bytes, for all the templates of one resource. */
const MOST_TEXT = 64 << 10;

const ONE_SOURCE = "give either secret or configMap";

const InputSchema = v.pipe(
  v.object({
    secret: optional("The name of a Secret in this namespace.", objectName),
    configMap: optional("The name of a ConfigMap in this namespace.", objectName),
    reveal: optional(
      "The keys of the Secret that may go into a target that is a ConfigMap.",
      v.pipe(v.array(v.pipe(v.string(), v.trim())), v.maxLength(MOST_KEYS), parsable(requireDataKeys)),
    ),
  }),
  v.check(({ secret, configMap }) => (secret === undefined) !== (configMap === undefined), ONE_SOURCE),
  cel({ rule: "has(self.secret) != has(self.configMap)", message: ONE_SOURCE }),
);

function checkInputs(inputs: Record<string, v.InferOutput<typeof InputSchema>>): void {
  const names = Object.keys(inputs);
  if (names.length === 0) throw new UserError("it is empty; name one, such as db: {secret: database}");
  if (names.length > MOST_INPUTS) {
    throw new UserError(`the most is ${MOST_INPUTS}; join some in another SecretTemplate`);
  }
  const wrong = names.find((name) => !/^(?!(true|false|nil|null|empty|blank|forloop)$)[a-z_][-\w]{0,62}$/i.test(name));
  if (wrong !== undefined) throw new UserError(`a template cannot say ${quote(wrong)}; choose a name such as "db"`);
}

function checkData(data: StringMap): void {
  if (Object.keys(data).length > MOST_KEYS) throw new UserError(`it may have ${MOST_KEYS} keys`);
  requireDataKeys(Object.keys(data));
  if (Buffer.byteLength(Object.values(data).join("")) <= MOST_TEXT) return;
  throw new UserError(`its templates may have ${MOST_TEXT >> 10} KiB in all; move fixed text into a ConfigMap input`);
}

function parseTargetKind(text: string): string {
  const kind = kindSpelled(text, DATA_KINDS);
  if (kind === undefined) throw new UserError(`${quote(text)} is neither Secret nor ConfigMap`);
  return kind.kind;
}

const FieldsSchema = v.object({
  inputs: described(
    "The Secrets and ConfigMaps to read, by the names that templates call them.",
    v.pipe(v.record(v.string(), InputSchema), parsable(checkInputs)),
  ),
  copy: optional(
    "The inputs whose keys all go into the target, byte for byte.",
    v.pipe(v.array(v.pipe(v.string(), v.trim())), v.maxLength(MOST_INPUTS)),
  ),
  data: optional("A Liquid template for each key. It wins over a copied key.", stringMap(checkData)),
  target: optional(
    "The object to keep.",
    v.object({ kind: optional("Secret, or ConfigMap.", parsedBy(parseTargetKind), SECRET.kind), ...TARGET_FIELDS }),
    {},
  ),
});

export type TemplateSpec = v.InferOutput<typeof FieldsSchema>;

function checkSpec({ inputs, copy = [], data = {}, target }: TemplateSpec): void {
  const known = Object.keys(inputs);
  for (const name of copy.filter((each) => !known.includes(each))) {
    throw new UserError(
      `copy names ${quote(name)}, which is no input; ${suggestion(name, known, `use ${known.join(", ")}`)}`,
    );
  }
  if (copy.length + Object.keys(data).length === 0) throw new UserError("the target would be empty; give data or copy");
  if (target.kind !== SECRET.kind && target.type) throw new UserError("a ConfigMap has no type; remove target.type");
}

export const SECRET_TEMPLATE = resourceKind({
  kind: "SecretTemplate",
  plural: "secrettemplates",
  namespaced: true,
  description: "Keeps one Secret or ConfigMap that is made from others of its namespace.",
  spec: v.pipe(FieldsSchema, v.description("What to read, and what to make of it."), parsable(checkSpec)),
  phases: ["Ready", "Pending", "Blocked"],
  status: { target: described("The object that it keeps, as Secret/name.", v.string()) },
  columns: [
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "Target", type: "string", jsonPath: ".status.target" },
  ],
});

export type SecretTemplate = ObjectOf<typeof SECRET_TEMPLATE>;

export function targetOf({ metadata: { namespace, name }, spec }: SecretTemplate): Ref | undefined {
  return spec && { kind: spec.target.kind, namespace, name: spec.target.name ?? name };
}

/** By the names that its templates use. */
export function inputsOf({ metadata: { namespace }, spec }: SecretTemplate): Map<string, Ref> {
  return new Map(
    Object.entries(spec?.inputs ?? {}).map(([input, { secret, configMap = "" }]) => [
      input,
      { kind: secret === undefined ? "ConfigMap" : SECRET.kind, namespace, name: secret ?? configMap },
    ]),
  );
}
