// kubectl runs a file named kubectl-keywake for "kubectl keywake", and kubectl_complete-keywake to complete it.
import { basename } from "node:path";

/** The arguments implied by the executable's name, and a function that puts that name into the help. */
export function calledAs(executable: string, args: string[]): { args: string[]; reword(help: string): string } {
  const name = basename(executable);
  return {
    args: name === "kubectl_complete-keywake" ? ["complete", "--", ...args] : args,
    reword: (help) =>
      name === "kubectl-keywake" ? help.replace(/(?<=^Usage: |^ {2}|[&|] )keywake /gm, "kubectl $&") : help,
  };
}
