// Parses and renders one key's template. No error quotes a value, or the template's text, which may hold one.
import { Buffer } from "node:buffer";
import { LiquidError, type Template, UndefinedVariableError } from "liquidjs";
import { suggestion } from "../../api/suggest.ts";
import { quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { engine, TAGS, TOO_LONG, TOO_SLOW, withinLimits } from "./engine.ts";
import { bytesOf, byteString, FILTERS, textOf } from "./filters.ts";

/** A variable in a template. `key` is absent for a whole input, or for a key that is computed. */
export interface Use {
  input: string;
  key?: string;
  line: number;
  column: number;
}

export interface Parsed {
  key: string;
  templates: Template[];
  uses: Use[];
}

export class TemplateError extends UserError {
  /** `use` is the variable that had no value. */
  constructor(readonly where: string, readonly why: string, readonly use?: Use) {
    super(`${where}: ${why}`);
  }

  get isTimeout(): boolean {
    return this.why === TOO_SLOW;
  }
}

function positionOf(key: string, [line, column]: number[] = []): string {
  return `spec.data[${quote(key)}]${line ? `, line ${line}, column ${column}` : ""}`;
}

/** Throws a `TemplateError`. */
export function parse(key: string, text: string, inputs: string[]): Parsed {
  try {
    const templates = engine.parse(byteString(Buffer.from(text)));
    const { variables, globals } = engine.analyzeSync(templates, { partials: false });
    for (const [name, [first]] of Object.entries(globals).filter(([name]) => !inputs.includes(name))) {
      const where = positionOf(key, first && [first.location.row, first.location.col]);
      throw new TemplateError(where, `it names no input; ${suggestion(name, inputs, `use ${inputs.join(", ")}`)}`);
    }
    const uses = inputs.flatMap((input) =>
      (Object.hasOwn(variables, input) && variables[input] || []).map(({ segments: [, name], location }): Use => (
        {
          input,
          key: typeof name === "object" ? undefined : name?.toString(),
          line: location.row,
          column: location.col,
        }
      ))
    );
    return { key, templates, uses };
  } catch (error) {
    throw explained({ key, uses: [] }, error);
  }
}

/** Renders all of a target's keys from the bytes of each input's keys. Throws a `TemplateError`. */
export function render(all: Parsed[], inputs: Map<string, Map<string, Uint8Array>>): Map<string, Buffer> {
  const variables = [...inputs].map(([name, values]) => [name, variableOf(values)] as const);
  const renderOne = withinLimits();
  return new Map(all.map((parsed) => {
    // Expose only the inputs that the template names. One reached by a computed name would be missing from the record.
    const named = variables.filter(([name]) => parsed.uses.some(({ input }) => input === name));
    try {
      return [parsed.key, bytesOf(renderOne(parsed.templates, Object.fromEntries(named)))];
    } catch (error) {
      throw explained(parsed, error);
    }
  }));
}

function variableOf(values: Map<string, Uint8Array>): object {
  const variable = Object.fromEntries([...values].map(([key, bytes]) => [key, byteString(bytes)]));
  // Liquid would answer a missing key named size with the number of keys.
  if (!values.has("size")) Object.defineProperty(variable, "size", { value: undefined });
  return Object.defineProperty(variable, Symbol.toPrimitive, { value: () => textOf(variable) });
}

function explained({ key, uses }: Pick<Parsed, "key" | "uses">, error: unknown): TemplateError {
  if (error instanceof TemplateError) return error;
  const position = LiquidError.is(error) ? error.token.getPosition() : undefined;
  const cause = LiquidError.is(error) ? error.originalError ?? error : error;
  const use = error instanceof UndefinedVariableError
    ? uses.find(({ line, column }) => line === position?.[0] && column === position[1])
    : undefined;
  return new TemplateError(
    positionOf(key, position),
    cause instanceof UserError ? cause.message : whyOf(String(cause)),
    use,
  );
}

/** Rewords Liquid's error, which may quote the template or a key computed from a Secret's value. */
function whyOf(message: string): string {
  const [, filter] = /^AssertionError: undefined filter: (\w{1,32})$/.exec(message) ?? [];
  const [, tag] = /^AssertionError: tag "(\w{1,32})" not found$/.exec(message) ?? [];
  const filters = Object.keys(engine.filters);
  if (filter) {
    const near = Object.keys(FILTERS).find((name) => filter.startsWith(name)) ?? filter;
    return `there is no filter ${filter}; ${suggestion(near, filters, `use one of ${filters.sort().join(", ")}`)}`;
  }
  if (tag) return `the tag ${tag} is unknown or out of place; use ${TAGS.join(", ")}`;
  if (message.includes("UndefinedVariableError")) return "it reads a key that is not there";
  if (message.endsWith("template render limit exceeded")) return TOO_SLOW;
  if (message.endsWith("memory alloc limit exceeded")) return TOO_LONG;
  if (/not closed(, line:\d+, col:\d+)?$/.test(message)) {
    return "a tag or {{ is not closed; close it, or wrap it in raw";
  }
  return 'it is not valid Liquid; a key is written {{ input.key }} or {{ input["tls.crt"] | base64 }}';
}
