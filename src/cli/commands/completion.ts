import { Argument, type Command } from "commander";
import { until } from "../../time.ts";
import type { Environment } from "../flag.ts";
import type { Output } from "../output.ts";

const EPILOGUE = `
Examples:
  source <(keywake completion bash)   In ~/.bashrc; it needs the package bash-completion
  source <(keywake completion zsh)    In ~/.zshrc, after compinit
  keywake completion fish | source    In ~/.config/fish/config.fish`;

/** How long completion waits for a cluster, in milliseconds. */
const PATIENCE = 5000;
/** The last line of an answer in Cobra's completion protocol, which kubectl also uses for plugins. */
const DIRECTIVES = { files: ":0", done: ":4", more: ":6" };

export function addCompletionCommands(program: Command, env: Environment, output: Output): void {
  program.command("completion")
    .description("Print a script with which a shell completes commands, flags and names")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .addHelpText("after", EPILOGUE)
    .action(async (shell: string) => (await import("../completion/scripts.ts")).printScript(shell));

  program.command("complete", { hidden: true }).argument("[words...]").action(async (typed: string[]) => {
    const [{ suggest }, { namesFor }] = [
      await import("../completion/suggest.ts"),
      await import("../completion/names.ts"),
    ];
    // An error cannot be shown in the middle of a prompt. The command itself names it, once it is run.
    const found = await until(suggest(program, typed, namesFor(env)), AbortSignal.timeout(PATIENCE)).catch(() => {});
    const lines = found?.words.map((pair) => pair.filter(Boolean).join("\t")) ?? [];
    output.writeOut([...lines, DIRECTIVES[found?.next ?? "done"]].join("\n"));
  });
}
