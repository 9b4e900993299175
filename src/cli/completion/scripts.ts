import { script } from "@bomb.sh/tab";

/** For each shell: the text before and after the library's script, and the command that the script calls. */
const MENDED: Record<string, { before?: string; after?: string; ask?: string }> = {
  bash: {
    // The script declares constants, which Bash refuses to declare again.
    before: "if ! declare -F __keywake_complete >/dev/null; then",
    // Bash ends a word at a colon, which the names of EKS contexts have. "-o default" lets it offer files.
    after: `fi
_keywake() {
  local cur
  __keywake_complete
  _get_comp_words_by_ref -n =: cur
  __ltrim_colon_completions "$cur"
}
complete -o default -F _keywake keywake`,
  },
  // zsh takes what follows a colon for a description.
  zsh: {
    before: String.raw`#compdef keywake
__keywake_escaped() { keywake "$@" | sed '$!s/:/\\:/g'; }`,
    ask: "__keywake_escaped",
  },
};

/** Prints the script that makes a shell ask `keywake complete`. The library can only print it. */
export function printScript(shell: string): void {
  const { before, after, ask = "keywake" } = MENDED[shell] ?? {};
  if (before) console.log(before);
  script(shell, "keywake", ask);
  if (after) console.log(after);
}
