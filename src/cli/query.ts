import type { Command } from "commander";
import { addFlags, type Environment, type FlagGroup, type Given, readFlags } from "./flag.ts";
import { CONNECTION_FLAGS, OUTPUT_FLAGS, SETTINGS_FLAGS } from "./flags.ts";
import type { Output } from "./output.ts";
import { RELOADER_FLAGS } from "./reloader_flags.ts";
import { jsonPieces } from "./render/json.ts";
import { type Paint, painter } from "./render/paint.ts";

export interface Invocation extends Pick<Output, "showProgress" | "ask"> {
  args: string[];
  given: Given;
  env: Environment;
  paint: Paint;
}

/** A command that asks the cluster something, and prints its answer as text or JSON. */
export interface Query {
  name: string;
  description: string;
  /** Ends the command's help. */
  epilogue: string;
  takesObject?: boolean;
  /** The flags beside those that every query has. */
  flags?: FlagGroup[];
  run(invocation: Invocation): Promise<{ json: unknown; lines: string[]; exitCode?: number }>;
}

export function addQuery(program: Command, query: Query, env: Environment, output: Output): void {
  const command = program.command(query.name).description(query.description).addHelpText("after", query.epilogue);
  if (query.takesObject) command.argument("<object...>", "the object, as KIND/NAME");
  const settings = { ...SETTINGS_FLAGS, title: "Behaviour (default: as the installed keywake's)" };
  const reloader = { ...RELOADER_FLAGS, hidden: true };
  addFlags(command, [...query.flags ?? [], OUTPUT_FLAGS, CONNECTION_FLAGS, settings, reloader]).action(async () => {
    const [given, { showProgress, ask, colour }] = [command.opts(), output];
    const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
    const answer = await query.run({ args: command.args, given, env, paint: painter(colour), showProgress, ask })
      .finally(() => showProgress?.(""));
    for (const piece of format === "json" ? jsonPieces(answer.json) : [answer.lines.join("\n")]) output.writeOut(piece);
    output.exitCode = answer.exitCode;
  });
}
