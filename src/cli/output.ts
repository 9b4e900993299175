import { Buffer } from "node:buffer";
import process from "node:process";
import { createInterface } from "node:readline";

export interface Output {
  writeOut(text: string): void;
  writeErr(text: string): void;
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
    colour: Deno.stdout.isTerminal() && !Deno.noColor,
    showProgress: Deno.stderr.isTerminal() ? showProgress : undefined,
    ask,
  };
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
