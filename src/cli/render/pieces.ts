// JSON and YAML in pieces of whole lines. Printing one long string takes eight times its size in memory, and an audit's
// lists run to megabytes.
import { dump } from "js-yaml";

const PIECE_LENGTH = 32 << 10;
const ITEMS_IN_PIECE = 100;

/** `answer` is an object. Each part goes through JSON, so that both formats have the same fields. */
export function* yamlPieces(answer: unknown): Generator<string> {
  const yamlOf = (part: unknown) => dump(JSON.parse(JSON.stringify(part)), { lineWidth: -1 }).trimEnd();
  for (const [key, value] of Object.entries(Object(answer))) {
    if (Array.isArray(value) && value.length > 0) {
      yield `${key}:`;
      for (let at = 0; at < value.length; at += ITEMS_IN_PIECE) yield yamlOf(value.slice(at, at + ITEMS_IN_PIECE));
    } else if (value !== undefined) yield yamlOf({ [key]: value });
  }
}

/** The text of `JSON.stringify(answer, undefined, 2)`. */
export function* jsonPieces(answer: unknown): Generator<string> {
  let piece = "";
  for (const lines of linesOf(answer, 2)) {
    if (piece.length > PIECE_LENGTH) {
      yield piece;
      piece = "";
    }
    piece += piece === "" ? lines : `\n${lines}`;
  }
  yield piece;
}

/** Takes objects and lists apart down to `depth`. The first line begins with `before`, and the last ends with `after`. */
function* linesOf(value: unknown, depth: number, indent = "", before = "", after = ""): Generator<string> {
  const isList = Array.isArray(value);
  const isPlain = typeof value === "object" && value !== null && !("toJSON" in value);
  const entries = depth > 0 && isPlain ? Object.entries(value).filter(([, each]) => isList || each !== undefined) : [];
  if (entries.length === 0) {
    const text = JSON.stringify(value, undefined, 2) ?? "null";
    return yield indent + before + text.replaceAll("\n", `\n${indent}`) + after;
  }
  yield indent + before + (isList ? "[" : "{");
  for (const [at, [key, each]] of entries.entries()) {
    const name = isList ? "" : `${JSON.stringify(key)}: `;
    yield* linesOf(each, depth - 1, `${indent}  `, name, at < entries.length - 1 ? "," : "");
  }
  yield indent + (isList ? "]" : "}") + after;
}
