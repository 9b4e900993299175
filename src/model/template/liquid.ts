// Parses and renders one key's template. No error quotes a value, or the template's text, which may hold one.
import { Buffer } from "node:buffer";
import { Context, type Emitter, Liquid, LiquidError, type Template, UndefinedVariableError } from "liquidjs";
import { suggestion } from "../../api/suggest.ts";
import { quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { bytesOf, byteString, FILTERS, textOf } from "./filters.ts";

/** For all the keys of one target: the bytes that filters and loops may handle, and the milliseconds. */
const LIMITS = { memoryLimit: 6 << 20, renderLimit: 250 };

/** The others read files, the clock or random numbers, take bytes for UTF-16, or build lists past the limit. */
const KEPT = {
  tags: "# assign break capture case comment continue echo for if liquid raw unless".split(" "),
  filters: ("append capitalize default divided_by downcase escape first join last lstrip minus modulo plus prepend " +
    "remove remove_first remove_last replace replace_first replace_last reverse rstrip size slice sort split strip " +
    "strip_newlines times uniq upcase").split(" "),
};

/** Liquid's own limit does not count what a template writes, so a loop could fill the memory. */
class CountingEmitter implements Emitter {
  buffer = "";

  constructor(private readonly context: Context) {}

  write(value: unknown): void {
    const text = textOf(value);
    this.context.memoryLimit.use(text.length);
    this.buffer += text;
  }
}

function createEngine(): Liquid {
  const engine = new Liquid({ strictVariables: true, strictFilters: true, lenientIf: true, templates: {}, ...LIMITS });
  for (const name in engine.tags) if (!KEPT.tags.includes(name)) delete engine.tags[name];
  for (const name in engine.filters) if (!KEPT.filters.includes(name)) engine.unregisterFilter(name);
  for (const [name, filter] of Object.entries(FILTERS)) {
    engine.registerFilter(name, function (value: unknown) {
      const text = filter(value);
      this.context.memoryLimit.use(Math.max(text.length, typeof value === "string" ? value.length : 0));
      return text;
    });
  }
  const { renderer, renderer: { renderTemplates } } = engine;
  renderer.renderTemplates = (templates, context, emitter = new CountingEmitter(context)) =>
    renderTemplates.call(renderer, templates, context, emitter);
  return engine;
}

const engine = createEngine();

/** A variable in a template. `key` is absent if it stands for a whole input, or a key that is worked out. */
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

const TOO_SLOW = `it takes more than ${LIMITS.renderLimit}ms; shorten its loops`;

function placeOf(key: string, [line, column]: number[] = []): string {
  return `spec.data[${quote(key)}]${line ? `, line ${line}, column ${column}` : ""}`;
}

/** Throws a `TemplateError`. */
export function parse(key: string, text: string, inputs: string[]): Parsed {
  try {
    const templates = engine.parse(byteString(Buffer.from(text)));
    const { variables, globals } = engine.analyzeSync(templates, { partials: false });
    for (const [name, [first]] of Object.entries(globals).filter(([name]) => !inputs.includes(name))) {
      const where = placeOf(key, first && [first.location.row, first.location.col]);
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
  const scope = Object.fromEntries([...inputs].map(([name, values]) => [name, variableOf(values)]));
  const shared = new Context(scope, engine.options, { sync: true }, { liquid: engine });
  return new Map(all.map((parsed) => {
    try {
      return [parsed.key, bytesOf(engine.renderSync(parsed.templates, shared.spawn(scope)))];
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
    placeOf(key, position),
    cause instanceof UserError ? cause.message : whyOf(String(cause)),
    use,
  );
}

/** Liquid's own messages quote the template, and a key that was worked out from a value. */
function whyOf(message: string): string {
  const [, filter] = /^AssertionError: undefined filter: (\w{1,32})$/.exec(message) ?? [];
  const [, tag] = /^AssertionError: tag "(\w{1,32})" not found$/.exec(message) ?? [];
  const filters = Object.keys(engine.filters);
  if (filter) {
    const near = Object.keys(FILTERS).find((name) => filter.startsWith(name)) ?? filter;
    return `there is no filter ${filter}; ${suggestion(near, filters, `use one of ${filters.sort().join(", ")}`)}`;
  }
  if (tag) return `the tag ${tag} is unknown or out of place; use ${KEPT.tags.slice(1).join(", ")}`;
  if (message.includes("UndefinedVariableError")) return "it reads a key that is not there";
  if (message.endsWith("template render limit exceeded")) return TOO_SLOW;
  if (message.endsWith("memory alloc limit exceeded")) {
    return `it handles more than ${LIMITS.memoryLimit >> 20} MiB; shorten its loops, or use copy for large values`;
  }
  if (/not closed(, line:\d+, col:\d+)?$/.test(message)) {
    return "a tag or {{ is not closed; close it, or wrap it in raw";
  }
  return 'it is not valid Liquid; a key is written {{ input.key }} or {{ input["tls.crt"] | base64 }}';
}
