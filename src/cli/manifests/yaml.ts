// YAML and JSON as kubectl reads them, with the line of each key. js-yaml parses. The values are built here, since its
// own builder keeps no positions, counts no alias's size, and differs from Go's on merge keys, tags and numbers.
import { Buffer } from "node:buffer";
import { type Event, EVENT_ID, getScalarValue, parseEvents, SCALAR_STYLE, YAMLException } from "js-yaml";
import { UserError } from "../../errors.ts";
import { isMap } from "../../kube/merge_patch.ts";
import type { Path } from "../../query/plan/apply/manifest.ts";
import { LARGEST_FILE } from "../../text_file.ts";

export const TOO_LARGE = `the manifests are larger than ${LARGEST_FILE >> 20} MiB together, with their aliases ` +
  "written out; plan for fewer at a time";
const DEEPEST = 100;
/** Limits the YAML nodes, since each takes far more memory than its few bytes of text. */
const MOST_ITEMS = 1_000_000;
const RENDER_FIRST = "{{ begins a template that is not rendered; plan for the output of helm template, or quote it";

/** Causes that show in the line of a syntax error, or in the one above. */
const SIGNS: [RegExp, string][] = [
  [/^(?! *#).*\{\{/m, RENDER_FIRST],
  [/^```/m, "``` is Markdown, and no YAML; remove those lines"],
  [/^(<{7}|={7}|>{7})/m, "a merge conflict is marked here; resolve it"],
  [/\u00a0/, "a no-break space stands here or above, as in text from a web page; type a plain one"],
];

/** Our own advice for each of js-yaml's errors. Its messages are never shown, since they quote the input. */
const ADVICE: [RegExp, string][] = [
  [/^tab char/, "a tab indents this line; use spaces"],
  [/^deficient|^unexpected end|^missed comma/, "a quote or bracket here or above is not closed, or a comma is missing"],
  [/escape|hexadecimal|code point/, "a backslash in double quotes begins no known escape; use single quotes"],
  [/non-printable|null byte|valid JSON char/, "it has control characters; save it as UTF-8, and binary data as base64"],
  [/^nesting/, `it is nested more than ${DEEPEST} deep; flatten it`],
  [/tag|alias|anchor|directive/i, "a value begins with !, &, * or %; put it in quotes"],
  [/^/, 'this is not valid YAML; check the indentation here and above, and quote a value that has ": " in it'],
];

/** A mistake at a line. Its message never holds the input, which may be a Secret's value. */
export function mistake(file: string, line: number, message: string): UserError {
  return new UserError(`${file}:${line}: ${message}`);
}

/** What is left of the limits that all files share. */
export class InputLimits {
  items = MOST_ITEMS;
  /** In characters. */
  size = LARGEST_FILE;
  reparsing = LARGEST_FILE;
}

export interface Document {
  value: unknown;
  /** The line of a field, or else of the nearest one above it that exists. */
  lineOf(path: Path): number;
}

/** Leaves out the documents that are empty. */
export function documentsIn(file: string, text: string, limits: InputLimits): Document[] {
  if ((limits.size -= text.length) < 0) throw new UserError(`${file}: ${TOO_LARGE}`);
  for (const _ of text.matchAll(/[\n,[{]|- /g)) {
    if (--limits.items >= 0) continue;
    throw new UserError(
      `${file}: the manifests have over a million lines and items together; plan for fewer at a time`,
    );
  }
  let first = 1;
  // `cat` leaves the byte-order mark of each file that it joins.
  return split(text.replace(/\n\ufeff/g, "\n")).flatMap((part) => {
    const documents = new Reader(file, part, first, limits).read();
    first += part.length - part.replaceAll("\n", "").length;
    return documents;
  });
}

/** Splits the text at each `---`, and between the objects of a JSON stream. */
function split(text: string): string[] {
  return text.split(/(?<=\n)(?=---\s)/).flatMap((part) => {
    if (!/^\s*\{\s*"/.test(part)) return part;
    const objects: string[] = [];
    let [start, depth, isQuoted] = [0, 0, false];
    for (const { 0: token, index } of part.matchAll(/\\.|["{}]/g)) {
      if (token === '"') isQuoted = !isQuoted;
      else if (!isQuoted && token === "{") depth++;
      else if (!isQuoted && token === "}" && --depth === 0) objects.push(part.slice(start, start = index + 1));
    }
    return [...objects, part.slice(start)];
  });
}

/** A value, with its size and depth once its aliases are written out. */
interface Node {
  value: unknown;
  line: number;
  size: number;
  depth: number;
  /** It is the key `<<`. In quotes, as in JSON, that is an ordinary key. */
  isMerge?: boolean;
}

class Reader {
  readonly #lines = new WeakMap<object, Map<string | number, number>>();
  readonly #anchors = new Map<string, Node>();
  #events: Event[] = [];
  #next = 0;
  /** How far the lines have been counted. */
  #counted = 0;

  constructor(private readonly file: string, private text: string, private line: number, private limits: InputLimits) {}

  read(): Document[] {
    this.#events = this.#parse();
    const documents: Document[] = [];
    while (this.#events[this.#next++]?.type === EVENT_ID.DOCUMENT) {
      for (const { value, line } of this.#children()) {
        if (value !== null) documents.push({ value, lineOf: (path) => this.#lineOf(value, line, path) });
      }
    }
    this.#events = [];
    return documents;
  }

  #lineOf(value: unknown, line: number, [step, ...rest]: Path): number {
    const own = step === undefined ? undefined : this.#lines.get(Object(value))?.get(step);
    return step === undefined || own === undefined ? line : this.#lineOf(Object(value)[step], own, rest);
  }

  /**
   * Go's parser allows any indentation inside brackets and quotes, and js-yaml does not. So indent such a line and
   * retry.
   */
  #parse(): Event[] {
    for (let first: UserError | undefined;;) {
      try {
        return parseEvents(this.text, { maxDepth: DEEPEST });
      } catch (error) {
        if (!(error instanceof YAMLException)) throw error;
        const { text } = this;
        const { line = 0, position = 0 } = error.mark ?? {};
        const start = text.lastIndexOf("\n", position - 1) + 1;
        const near = text.split("\n").slice(Math.max(0, line - 1), line + 1).join("\n");
        const [, advice = ""] = SIGNS.find(([sign]) => sign.test(near)) ?? ADVICE.find(([it]) =>
          it.test(error.reason)
        ) ?? [];
        first ??= mistake(this.file, this.line + line, advice);
        if (error.reason !== "deficient indentation" || position - start > DEEPEST || position >= text.length) {
          throw first;
        }
        if ((this.limits.reparsing -= text.length) < 0) throw first;
        this.text = text.slice(0, start) + " ".repeat(DEEPEST + 1) + text.slice(start);
      }
    }
  }

  #children(): Node[] {
    const nodes: Node[] = [];
    for (let event; (event = this.#events[this.#next++]) && event.type !== EVENT_ID.POP;) {
      if (event.type !== EVENT_ID.DOCUMENT) nodes.push(this.#node(event));
    }
    return nodes;
  }

  #node(event: Extract<Event, { anchorStart: number }>): Node {
    const anchor = this.text.slice(event.anchorStart, event.anchorEnd);
    const line = this.#lineAt(
      "start" in event ? event.start : "valueStart" in event ? event.valueStart : event.anchorStart,
    );
    if (event.type === EVENT_ID.ALIAS) {
      const node = this.#anchors.get(anchor);
      if (!node) {
        throw mistake(this.file, line, "* begins an alias that has no anchor above it; put the value in quotes");
      }
      if ((this.limits.size -= node.size) < 0) throw mistake(this.file, line, TOO_LARGE);
      return { ...node, line };
    }
    let node: Node;
    if (event.type === EVENT_ID.SCALAR) {
      const [text, tag] = [getScalarValue(this.text, event), this.text.slice(event.tagStart, event.tagEnd)];
      const isTyped = tag === "" ? event.style === SCALAR_STYLE.PLAIN : /^!!(int|float|bool|null)$/.test(tag);
      const value = isTyped ? typed(text) : tag === "!!binary" ? Buffer.from(text, "base64").toString() : text;
      const isMerge = text === "<<" && (isTyped || tag === "!!merge");
      node = { value, line, size: text.length + 8, depth: 0, isMerge };
    } else node = this.#collection(event.type === EVENT_ID.MAPPING, line);
    if (anchor !== "") this.#anchors.set(anchor, node);
    return node;
  }

  #collection(isMapping: boolean, line: number): Node {
    const children = this.#children();
    const size = children.reduce((sum, { size }) => sum + size, 8);
    const depth = children.reduce((most, { depth }) => Math.max(most, depth + 1), 1);
    if (depth > DEEPEST) throw mistake(this.file, line, `its aliases nest it more than ${DEEPEST} deep; flatten it`);
    const entries = isMapping ? this.#entries(children) : children.map((child, at) => [at, child] as const);
    const values = entries.map(([key, { value }]) => [key, value]);
    const value = isMapping ? Object.fromEntries(values) : values.map(([, value]) => value);
    this.#lines.set(value, new Map(entries.map(([key, { line }]) => [key, line])));
    return { value, line, size, depth };
  }

  /** As in Go, the later of two equal keys wins, even if it comes from `<<`. Within one `<<`, the earlier does. */
  #entries(children: Node[]): (readonly [string, Pick<Node, "value" | "line">])[] {
    return children.flatMap(({ value: key, line, isMerge }, at) => {
      if (at % 2 === 1) return [];
      const value = children[at + 1]?.value;
      if (typeof key === "object" && key !== null) throw mistake(this.file, line, RENDER_FIRST);
      if (!isMerge) return [[String(key), { value, line }] as const];
      const maps = [value].flat().reverse();
      if (!maps.every(isMap)) {
        throw mistake(this.file, line, "<< merges maps only; point it at one, or at a list of them");
      }
      return maps.flatMap((map) =>
        Object.entries(map).map(([key, value]) => [key, { value, line: this.#lineOf(map, line, [key]) }] as const)
      );
    });
  }

  /** Offsets only grow, apart from the -1 of an empty value. */
  #lineAt(offset: number): number {
    for (; this.#counted < offset; this.#counted++) if (this.text[this.#counted] === "\n") this.line++;
    return this.line;
  }
}

/** What Go's YAML 1.1 makes of a scalar without quotes. Dates, and numbers such as 1:30, stay text. */
function typed(text: string): unknown {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (/^([yY]|yes|Yes|YES|on|On|ON|true|True|TRUE)$/.test(text)) return true;
  if (/^([nN]|no|No|NO|off|Off|OFF|false|False|FALSE)$/.test(text)) return false;
  if (!/^[-+.\d]/.test(text)) return text;
  const [, sign = "", digits = ""] = /^([-+]?)(.*)$/s.exec(text.replaceAll("_", "")) ?? [];
  const number = /^[.\d]\S*$/.test(digits) ? Number(digits.replace(/^0(?=[0-7]+$)/, "0o")) : NaN;
  return Number.isFinite(number) ? sign === "-" ? -number : number : text;
}
