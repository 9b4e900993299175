// Prints a command's answer as text, JSON or YAML: once, or again and again for --watch.
import type { Output } from "./output.ts";
import { jsonPieces, yamlPieces } from "./render/pieces.ts";

const CLEAR_SCREEN = "\x1b[H\x1b[2J";

export interface Answer {
  json: unknown;
  lines: string[];
  exitCode?: number;
}

/** The output of --watch. A frame is one printed answer. */
export interface Frames {
  /** Each frame replaces the one before on the screen. */
  redraws: boolean;
  format(answer: Answer): string;
  write(text: string): Promise<void>;
}

/** The answer's text in pieces, so that a large one is never held as one string. */
export function piecesOf({ json, lines }: Answer, format: string): Iterable<string> {
  return format === "json" ? jsonPieces(json) : format === "yaml" ? yamlPieces(json) : [lines.join("\n")];
}

/** JSON has a line for each answer, and YAML a document. Text is redrawn on a terminal, and dated in a pipe. */
export function framesOf(format: string, { isTerminal = false, writeFrame, writeOut }: Output): Frames {
  const isText = format !== "json" && format !== "yaml";
  const redraws = isText && isTerminal;
  const head = () =>
    redraws ? CLEAR_SCREEN : isText ? `--- ${new Date().toISOString()}\n` : format === "yaml" ? "---\n" : "";
  return {
    redraws,
    format: (answer) => format === "json" ? JSON.stringify(answer.json) : [...piecesOf(answer, format)].join("\n"),
    write: async (text) => await (writeFrame ?? writeOut)(`${head()}${text}\n`),
  };
}
