import { Buffer } from "node:buffer";
import process from "node:process";
import { createInterface } from "node:readline";

export interface Output {
  writeOut(text: string): void;
  writeErr(text: string): void;
  /** Writes to stdout as it is, and rejects with `BrokenPipe` once nobody reads. */
  writeFrame?(text: string): Promise<void>;
  /** Whether stdout is a terminal. */
  isTerminal?: boolean;
  /** Whether `writeOut` takes ANSI colours. */
  colour?: boolean;
  /** Replaces the progress line; empty text removes it. Absent without a terminal. */
  showProgress?: (text: string) => void;
  /** Resolves to a line of input, or to nothing if there is none. */
  ask?(question: string): Promise<string | undefined>;
  exitCode?: number;
}

export function consoleOutput(): Output {
  return {
    writeOut: (text) => console.log("%s", text.trimEnd()),
    writeErr: (text) => console.error("%s", text.trimEnd()),
    writeFrame,
    isTerminal: Deno.stdout.isTerminal(),
    colour: Deno.stdout.isTerminal() && !Deno.noColor,
    showProgress: Deno.stderr.isTerminal() ? showProgress : undefined,
    ask,
  };
}

/** `console.log` passes over a closed pipe in silence. */
async function writeFrame(text: string): Promise<void> {
  for (let rest = Buffer.from(text); rest.length > 0;) rest = rest.subarray(await Deno.stdout.write(rest));
}

/** The question goes to stderr, so that stdout holds the answer alone. */
async function ask(question: string): Promise<string | undefined> {
  Deno.stderr.writeSync(Buffer.from(question));
  for await (const line of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return line;
  }
}

function showProgress(text: string): void {
  // A line that wraps cannot be drawn over.
  const width = (Deno.consoleSize().columns || 80) - 1;
  Deno.stderr.writeSync(Buffer.from(`\r\x1b[K${text.slice(0, width)}`));
}
