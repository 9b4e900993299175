// Renders a SecretTemplate from its inputs' values. This module is pure, and is loaded with the first template.
import { Buffer, isUtf8 } from "node:buffer";
import type { RecordedInput } from "../../api/annotations/template.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { TemplateSpec } from "../../api/resources/secret_template.ts";
import { listSome, quote } from "../../api/text.ts";
import { type Content, parseContent, type Values } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { keysLackingFor } from "../secret_types.ts";
import { parse, type Parsed, render, TemplateError } from "./liquid.ts";

/** The API server's limit for the values of one object. */
const LARGEST = 1 << 20;
/** A record lists at most this many pairs of keys for one input. */
const MOST_READS = 100;

export interface Input {
  ref: Ref;
  type?: string;
  values: Values;
}

/** A spec whose templates parse. */
export interface Compiled {
  /** For the target's record. */
  inputs: RecordedInput[];
  /** The same inputs always give the same answer. */
  render(inputs: Map<string, Input>): Content | Condition;
}

export function compile(spec: TemplateSpec, refs: Map<string, Ref>): Compiled | Condition {
  try {
    const parsed = Object.entries(spec.data ?? {}).map(([key, text]) => parse(key, text, [...refs.keys()]));
    return {
      inputs: [...refs].map(([name, ref]) => recordOf(name, ref, spec, parsed)),
      render: (inputs) => contentOf(spec, parsed, inputs),
    };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return blocked("InvalidTemplate", error.message);
  }
}

function recordOf(name: string, ref: Ref, { copy }: TemplateSpec, parsed: Parsed[]): RecordedInput {
  const reads = parsed.flatMap(({ key, uses }) =>
    [...new Set(uses.filter(({ input }) => input === name).map((use) => use.key ?? "*"))].sort()
      .map((read): [string, string] => [key, read])
  );
  const kind = ref.kind === SECRET.kind ? "Secret" : "ConfigMap";
  return {
    kind,
    name: ref.name,
    copied: copy?.includes(name) || undefined,
    reads: reads.length > MOST_READS ? undefined : reads,
  };
}

function bytesIn({ ref, values: { data, binaryData } }: Input): Map<string, Buffer> {
  return new Map([
    ...Object.entries(data).map(([key, text]) =>
      [key, Buffer.from(text, ref.kind === SECRET.kind ? "base64" : "utf8")] as const
    ),
    ...Object.entries(binaryData).map(([key, text]) => [key, Buffer.from(text, "base64")] as const),
  ].sort(([a], [b]) => a < b ? -1 : 1));
}

/** Whether a Secret's key must stay out of a ConfigMap target. Templates cannot see such a key at all. */
function isHidden({ inputs, target }: TemplateSpec, input: string, key: string): boolean {
  const { secret, reveal = [] } = inputs[input] ?? {};
  return secret !== undefined && target.kind !== SECRET.kind && !reveal.includes(key);
}

function notRevealed(input: string, keys: string[]): Condition {
  const fix = `if anyone may see that, list it in spec.inputs.${input}.reveal`;
  return blocked("KeyNotRevealed", `It would put the Secret's key ${listSome(keys)} into a ConfigMap; ${fix}`);
}

function contentOf(spec: TemplateSpec, parsed: Parsed[], inputs: Map<string, Input>): Content | Condition {
  const all = new Map([...inputs].map(([name, input]) => [name, bytesIn(input)]));
  for (const { input, key } of parsed.flatMap(({ uses }) => uses)) {
    if (key !== undefined && all.get(input)?.has(key) && isHidden(spec, input, key)) return notRevealed(input, [key]);
  }
  const copied = copiedKeys(spec, all);
  if ("state" in copied) return copied;
  const visible = [...all].map(([name, values]) =>
    [name, new Map([...values].filter(([key]) => !isHidden(spec, name, key)))] as const
  );
  const rendered = renderAll(parsed, new Map(visible), inputs);
  if ("state" in rendered) return rendered;
  const values = new Map([...copied, ...rendered]);

  const type = spec.target.type ?? spec.copy?.map((name) => inputs.get(name)?.type).find(Boolean) ?? "Opaque";
  const isSecret = spec.target.kind === SECRET.kind;
  const lacking = isSecret ? keysLackingFor(type, values) : [];
  if (lacking.length > 0) {
    return blocked(
      "InvalidTemplate",
      `A Secret of the type ${type} needs the key ${listSome(lacking)}; add it to spec.data`,
    );
  }
  if ([...values.values()].reduce((sum, { length }) => sum + length, 0) > LARGEST) {
    return blocked("InvalidTemplate", "The target would hold more than 1 MiB, which the API server refuses; split it");
  }
  const isText = ([, bytes]: [string, Buffer]) => !isSecret && isUtf8(bytes);
  const encoded = (entries: [string, Buffer][]) =>
    Object.fromEntries(entries.map((entry) => [entry[0], entry[1].toString(isText(entry) ? "utf8" : "base64")]));
  const { data = [], binaryData = [] } = Object.groupBy(
    values,
    (entry) => isSecret || isText(entry) ? "data" : "binaryData",
  );
  return parseContent({
    metadata: {},
    type: isSecret ? type : undefined,
    data: encoded(data),
    binaryData: encoded(binaryData),
  });
}

function copiedKeys(spec: TemplateSpec, all: Map<string, Map<string, Buffer>>): Map<string, Buffer> | Condition {
  const copied = new Map<string, Buffer>();
  for (const name of new Set(spec.copy)) {
    const entries = [...all.get(name) ?? []].filter(([key]) => !Object.hasOwn(spec.data ?? {}, key));
    const hidden = entries.map(([key]) => key).filter((key) => isHidden(spec, name, key));
    if (hidden.length > 0) return notRevealed(name, hidden);
    for (const [key, bytes] of entries) {
      if (copied.has(key)) {
        return blocked("KeyClash", `Two copied inputs have the key ${quote(key)}; say in spec.data which one to take`);
      }
      copied.set(key, bytes);
    }
  }
  return copied;
}

/** A pause of the whole process can use up the time limit, so a template that does gets a second try. */
function renderAll(
  parsed: Parsed[],
  values: Map<string, Map<string, Buffer>>,
  inputs: Map<string, Input>,
  tries = 2,
): Map<string, Buffer> | Condition {
  try {
    return render(parsed, values);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    if (error.isTimeout && tries > 1) return renderAll(parsed, values, inputs, tries - 1);
    const { input = "", key } = error.use ?? {};
    const found = inputs.get(input);
    if (!found || key === undefined || values.get(input)?.has(key)) return blocked("InvalidTemplate", error.message);
    const keys = [...bytesIn(found).keys()];
    const dotted = keys.find((each) => each.startsWith(`${key}.`));
    const fix = dotted
      ? `write ${input}[${quote(dotted)}] for a key with a dot`
      : `it has ${listSome(keys) || "no keys"}`;
    return blocked("InputKeyMissing", `${error.where}: ${describe(found.ref)} has no key ${quote(key)}; ${fix}`);
  }
}
