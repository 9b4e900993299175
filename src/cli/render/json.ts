const PIECE_LENGTH = 32 << 10;

/**
 * The text of `JSON.stringify(answer, undefined, 2)`, in pieces of whole lines. Printing one long string takes eight
 * times its size in memory, and an audit's lists run to megabytes.
 */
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
