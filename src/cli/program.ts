import process from "node:process";
import { Command, CommanderError } from "commander";
import { UserError } from "../errors.ts";
import { VERSION } from "../version.ts";
import { likeKubectl } from "./arguments.ts";
import { AUDIT } from "./commands/audit.ts";
import { addCompletionCommands } from "./commands/completion.ts";
import { addCrdsCommand } from "./commands/crds.ts";
import { HISTORY } from "./commands/history.ts";
import { NOTIFY_TEST } from "./commands/notify.ts";
import { PLAN } from "./commands/plan.ts";
import { ROLLOUT } from "./commands/rollout.ts";
import { ROTATE } from "./commands/rotate.ts";
import { addRunCommand } from "./commands/run.ts";
import { SNAPSHOTS } from "./commands/snapshots.ts";
import { STATUS } from "./commands/status.ts";
import { TRACE } from "./commands/trace.ts";
import { WAIT } from "./commands/wait.ts";
import type { Environment } from "./flag.ts";
import { consoleOutput } from "./output.ts";
import { calledAs } from "./plugin.ts";
import { addQuery, type Query } from "./query.ts";

const EPILOGUE = `
Examples:
  keywake audit                        Find copies, old pods and expiring certificates, with nothing installed
  keywake plan                         See what keywake would do in kubectl's current cluster
  keywake run                          Do it, and keep doing it
  keywake trace secret/db -n platform  See who uses a Secret
  keywake run --help                   List every flag`;

/** Runs one command line and returns the exit code. It throws only for a bug in keywake. */
export async function main(typed: string[], env: Environment, output = consoleOutput()): Promise<number> {
  const { args, reword } = calledAs(process.argv0, typed);
  const printError = (sentence: string) =>
    output.writeErr(`keywake: ${sentence.trim().replace(/\s*\p{Cc}+\s*/gu, " ")}\n`);
  const program = new Command("keywake")
    .description("Change a Secret once, and everything that depends on it follows.")
    .version(VERSION, "-V, --version", "print the version")
    .addHelpText("after", EPILOGUE)
    .configureOutput({
      writeOut: (help) => output.writeOut(reword(help)),
      writeErr: (help) => output.writeErr(reword(help)),
      outputError: (text) => printError(withHelpHint(text.replace(/^error: /, ""))),
    })
    .exitOverride();
  const add = (parent: Command, ...queries: Query[]) => queries.forEach((each) => addQuery(parent, each, env, output));
  add(program.commandsGroup("Reading commands:"), AUDIT, PLAN, STATUS, TRACE, WAIT, HISTORY, SNAPSHOTS);
  add(program.commandsGroup("Steering commands:"), ROTATE);
  add(program.command("rollout").description("See or steer the rotation of a source's value"), ...ROLLOUT);
  addRunCommand(program.commandsGroup("Operating commands:"), env);
  addCrdsCommand(program, output);
  add(program.command("notify").description("Check the destinations of notifications"), NOTIFY_TEST);
  addCompletionCommands(program.commandsGroup("Other commands:").helpCommand(true), env, output);

  try {
    await program.parseAsync(likeKubectl(program, args), { from: "user" });
    return output.exitCode ?? 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    if (!(error instanceof UserError)) throw error;
    printError(error.message);
    return 1;
  }
}

/** Also drops the value from commander's error for an unknown `--flag=value`, since that may be a token. */
function withHelpHint(message: string): string {
  const sentence = message.trim().replace(/^(unknown option '[^=']*)=.*'/, "$1'").replace(/\.$/, "");
  return sentence.includes("Did you mean") ? sentence : `${sentence}; see --help`;
}
