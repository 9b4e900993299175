// Liquid, made strict and bounded. It runs on the operator's one thread, and any tenant may write a template.
import {
  AssignTag,
  CaseTag,
  Context,
  defaultOperators,
  type Emitter,
  filters,
  Liquid,
  type Tag,
  type Template,
  Value,
} from "liquidjs";
import { UserError } from "../../errors.ts";
import { FILTERS, textOf } from "./filters.ts";

/** For all the keys of one target. `comparisons` bounds one search, which can take the product of two lengths. */
const LIMITS = { milliseconds: 250, bytes: 6 << 20, listed: 10_000, comparisons: 64e6 };

export const TOO_SLOW = `it takes more than ${LIMITS.milliseconds}ms; shorten its loops`;
export const TOO_LONG = `its ranges or a list have more than ${LIMITS.listed} entries; shorten them`;

export const TAGS = "assign break capture case comment continue echo for if liquid raw unless".split(" ");

/** The built-in filters that stay. The others read the clock or random numbers, assume UTF-16, or evade the limits. */
const KEPT_FILTERS = ("append capitalize default divided_by downcase escape first join last lstrip minus modulo plus " +
  "prepend remove remove_first remove_last replace replace_first replace_last reverse rstrip size slice sort split " +
  "strip strip_newlines times uniq upcase").split(" ");

const SEARCHES = /^(contains|remove|replace|split)/;

/** Limits the bytes that filters handle and templates write. */
class ByteLimit {
  #used = 0;

  use(bytes: number): void {
    if ((this.#used += Math.max(bytes, 0)) <= LIMITS.bytes) return;
    throw new UserError(
      `it handles more than ${LIMITS.bytes >> 20} MiB; shorten its loops, or use copy for large values`,
    );
  }
}

/** Counts bytes itself, so that Liquid's `memoryLimit` counts only the entries of ranges. */
class BoundedContext extends Context {
  byteLimit = new ByteLimit();

  /** Checks the limits before each filter and operator. Liquid itself checks the time only between tags. */
  admit(name: string, operands: unknown[]): void {
    this.renderLimit.check();
    if (operands.some((each) => Array.isArray(each) && each.length > LIMITS.listed)) throw new UserError(TOO_LONG);
    const [within = 0, sought = 0] = operands.map((each) =>
      [each].flat().reduce((sum: number, one) => sum + (typeof one === "string" ? one.length : 1), 0)
    );
    if (SEARCHES.test(name) && within * sought > LIMITS.comparisons) {
      throw new UserError("it searches for too long a text; shorten that");
    }
  }
}

/** Liquid does not count what a template writes, so a loop could fill the memory. */
class CountingEmitter implements Emitter {
  buffer = "";

  constructor(private readonly byteLimit: ByteLimit) {}

  write(value: unknown): void {
    const text = textOf(value);
    this.byteLimit.use(text.length);
    this.buffer += text;
  }
}

type TagClass = new (...parts: ConstructorParameters<typeof CaseTag>) => Tag & Pick<CaseTag, "arguments" | "render">;

/** Makes a tag fail on a missing key. `if` and `default` need `lenientIf`, which would hide that error here too. */
function strict(Base: TagClass): TagClass {
  return class extends Base {
    constructor(...parts: ConstructorParameters<TagClass>) {
      super(...parts);
      for (const argument of this.arguments()) {
        if (argument instanceof Value) {
          argument.value = (context) => Value.prototype.value.call(argument, context, false);
        }
      }
    }
  };
}

function createEngine(): Liquid {
  const operators = Object.fromEntries(
    Object.entries(defaultOperators).map(([name, operate]) => [name, (...all: unknown[]) => {
      (all.at(-1) as BoundedContext).admit(name, all.slice(0, -1));
      return Reflect.apply(operate, undefined, all);
    }]),
  );
  const limits = { renderLimit: LIMITS.milliseconds, memoryLimit: LIMITS.listed };
  const engine = new Liquid({
    strictVariables: true,
    strictFilters: true,
    lenientIf: true,
    templates: {},
    operators,
    ...limits,
  });

  for (const name in engine.tags) if (name !== "#" && !TAGS.includes(name)) delete engine.tags[name];
  engine.registerTag("assign", strict(AssignTag));
  engine.registerTag("case", strict(CaseTag));

  for (const name in engine.filters) engine.unregisterFilter(name);
  for (const name of [...KEPT_FILTERS, ...Object.keys(FILTERS)]) {
    const filter = FILTERS[name] ?? filters[name];
    engine.registerFilter(name, function (...operands: unknown[]) {
      const context = this.context as BoundedContext;
      context.admit(name, operands);
      const counting = { ...this, context: Object.create(context, { memoryLimit: { value: context.byteLimit } }) };
      const result = Reflect.apply(
        typeof filter === "function" ? filter : filter?.handler as () => unknown,
        counting,
        operands,
      );
      if (Array.isArray(result) && result.length > LIMITS.listed) throw new UserError(TOO_LONG);
      if (name in FILTERS) context.byteLimit.use(result.length);
      return result;
    });
  }

  const { renderer, renderer: { renderTemplates } } = engine;
  renderer.renderTemplates = (
    templates,
    context,
    emitter = new CountingEmitter((context as BoundedContext).byteLimit),
  ) => renderTemplates.call(renderer, templates, context, emitter);
  return engine;
}

export const engine = createEngine();

/** Gives a function that renders one template on its own variables. All its calls share the limits. */
export function withinLimits(): (templates: Template[], scope: object) => unknown {
  const { memoryLimit, renderLimit, byteLimit } = new BoundedContext({}, engine.options);
  return (templates, scope) => {
    const context = new BoundedContext(scope, engine.options, { sync: true }, {
      memoryLimit,
      renderLimit,
      liquid: engine,
    });
    return engine.renderSync(templates, Object.assign(context, { byteLimit }));
  };
}
