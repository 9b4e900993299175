import type { Command } from "commander";
import type { Kind } from "../api/kind.ts";
import { UserError } from "../errors.ts";
import { type Answer, type Frames, framesOf, piecesOf } from "./answer.ts";
import { addFlags, type Environment, type FlagGroup, flagName, type Given, readFlags } from "./flag.ts";
import { CONNECTION_FLAGS, OUTPUT_FLAGS, SCOPE_FLAGS, SETTINGS_FLAGS } from "./flags.ts";
import type { Output } from "./output.ts";
import { RELOADER_FLAGS } from "./reloader_flags.ts";
import { type Paint, painter } from "./render/paint.ts";
import { SERVER_FLAGS, serverOf, WITHOUT_SERVER } from "./server_flags.ts";

export interface Invocation extends Pick<Output, "showProgress" | "ask"> {
  args: string[];
  given: Given;
  env: Environment;
  paint: Paint;
  /** With `-o wide`. */
  wide: boolean;
  /** For --watch, which prints one answer after another. */
  frames: Frames;
}

/** A command that asks the cluster something, and prints its answer as text, JSON or YAML. */
export interface Query {
  name: string;
  description: string;
  /** Ends the command's help. */
  epilogue: string;
  /** Set if the command takes an object. Shell completion offers objects of these kinds. */
  takesObject?: readonly Kind[];
  /** The flags beside those that every query has. */
  flags?: FlagGroup[];
  /** Why the command cannot work through --server, with no full stop. A function if that depends on the flags. */
  refusesServer?: string | ((given: Given) => string | undefined);
  run(invocation: Invocation): Promise<Answer>;
}

/** A command about one object accepts -A only so that it can explain why -A does not apply. */
const NO_SCOPE = { ...SCOPE_FLAGS, flags: { allNamespaces: SCOPE_FLAGS.flags.allNamespaces }, hidden: true };

const TAKEN = new WeakMap<Command, readonly Kind[] | undefined>();

export function kindsOf(command: Command): readonly Kind[] {
  return TAKEN.get(command) ?? [];
}

export function addQuery(program: Command, query: Query, env: Environment, output: Output): void {
  const command = program.command(query.name).description(query.description);
  command.addHelpText("after", () => `${behaviourHelp(command)}\n${query.epilogue}`);
  TAKEN.set(command, query.takesObject);
  if (query.takesObject) command.argument("<object...>", "the object, as KIND/NAME");
  const own = [...query.flags ?? [], ...query.takesObject ? [NO_SCOPE] : []];
  const server = { ...SERVER_FLAGS, hidden: typeof query.refusesServer === "string" };
  const ofRun = [SETTINGS_FLAGS, RELOADER_FLAGS].map((group) => ({ ...group, hidden: true }));
  addFlags(command, [...own, OUTPUT_FLAGS, server, CONNECTION_FLAGS, ...ofRun]).action(async () => {
    const [given, { showProgress, ask, colour }] = [command.opts(), output];
    const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
    checkServerFlags(query, given, env);
    const context = { paint: painter(colour), wide: format === "wide", frames: framesOf(format, output) };
    try {
      const answer = await query.run({ args: command.args, given, env, showProgress, ask, ...context })
        .finally(() => showProgress?.(""));
      for (const piece of piecesOf(answer, format)) output.writeOut(piece);
      output.exitCode = answer.exitCode;
    } catch (error) {
      // A closed pipe ends --watch normally, as with `| head`.
      if (!(given.watch && error instanceof Deno.errors.BrokenPipe)) throw error;
    }
  });
}

/** Lists the settings by name only, since their descriptions would push a command's own flags off the screen. */
function behaviourHelp(command: Command): string {
  const names = command.createHelp().boxWrap(Object.keys(SETTINGS_FLAGS.flags).map(flagName).join(" "), 78);
  return `\nBehaviour (default: as the installed keywake's; see keywake run --help):\n${names.replace(/^/gm, "  ")}`;
}

function checkServerFlags({ refusesServer }: Query, given: Given, env: Environment): void {
  if (serverOf(given, env) === undefined) {
    if (given.tokenFile === undefined && given.certificateAuthority === undefined) return;
    throw new UserError("--token-file and --certificate-authority are for a running keywake; name it with --server");
  }
  const reason = typeof refusesServer === "function" ? refusesServer(given) : refusesServer;
  if (reason !== undefined) throw new UserError(`${reason}. To use your kubeconfig, ${WITHOUT_SERVER}`);
}
