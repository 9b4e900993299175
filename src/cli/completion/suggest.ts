// What may come next on a command line. The shell library's own parser can neither wait for a cluster nor offer files.
import type { Command, Option } from "commander";
import { type Kind, kindSpelled } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { wordsOf } from "../../api/values.ts";
import { flagOf, type Given } from "../flag.ts";
import { kindsOf } from "../query.ts";

export interface Suggestions {
  /** Each with a description, or an empty one. */
  words: [word: string, description: string][];
  /** `more`: the word goes on, so no space follows. `files`: the shell offers file names. */
  next?: "more" | "files";
}

/** The names that only the user's kubeconfig or cluster knows. `given` holds the flags typed so far. */
export interface Names {
  objects(kind: Kind, prefix: string, given: Given): Promise<string[]>;
  contexts(given: Given): Promise<string[]>;
}

/** `typed` are the words after the program's name. The last is the one to complete, and may be empty. */
export async function suggest(program: Command, typed: string[], names: Names): Promise<Suggestions> {
  const last = typed.at(-1) ?? "";
  const [command, before] = descend(program, typed.slice(0, -1));
  const [, flag, afterEquals] = /^(--[^=]+)=(.*)/.exec(last) ?? [];
  const named = (text?: string) => command.options.find(({ long, short }) => text && [long, short].includes(text));
  const awaiting = named(before.at(-1))?.required ? named(before.pop()) : undefined;
  const { operands } = command.parseOptions(before);
  const option = awaiting ?? named(flag);
  const prefix = afterEquals ?? last;

  const found = option
    ? await valuesOf(option, prefix, command.opts(), names)
    : last.startsWith("-")
    ? flagsOf(command)
    : await operandsOf(command, operands, prefix, names);
  // Bash expands what it is offered, and a Role or a context may have any name.
  return { ...found, words: found.words.filter(([word]) => word.startsWith(prefix) && /^[\w.:@/-]+$/.test(word)) };
}

/** The command that these words name, and the other words. */
function descend(command: Command, words: string[]): [Command, string[]] {
  for (const [at, word] of words.entries()) {
    const inner = command.commands.find((each) => each.name() === word);
    if (inner) return descend(inner, words.toSpliced(at, 1));
  }
  return [command, words];
}

const plain = (words: readonly string[]): Suggestions => ({ words: words.map((word) => [word, ""]) });

function flagsOf(command: Command): Suggestions {
  const options = command.createHelp().visibleOptions(command);
  return { words: options.flatMap(({ long, description }) => long ? [[long, description]] : []) };
}

async function valuesOf(option: Option, prefix: string, given: Given, names: Names): Promise<Suggestions> {
  const { value, schema } = flagOf(option) ?? {};
  if (/file|path/.test(value ?? "")) return { words: [], next: "files" };
  if (option.long === "--context") return plain(await names.contexts(given));
  if (option.long?.endsWith("namespace")) return plain(await names.objects(NAMESPACE, prefix, given));
  return plain((schema && wordsOf(schema)?.choices) ?? []);
}

async function operandsOf(command: Command, operands: string[], prefix: string, names: Names): Promise<Suggestions> {
  const inner = command.createHelp().visibleCommands(command);
  if (inner.length > 0) return { words: inner.map((each) => [each.name(), each.description()]) };
  const [kinds, choices] = [kindsOf(command), command.registeredArguments[operands.length]?.argChoices];
  if (choices) return plain(choices);

  // An object is typed as KIND/NAME, as KIND NAME, or as NAME where only one kind will do.
  const [, spelling = operands[0], start = prefix] = /^(.*)\/(.*)/.exec(prefix) ?? [];
  if (operands.length > (prefix.includes("/") ? 0 : 1)) return plain([]);
  if (spelling === undefined && kinds.length > 1) {
    return { ...plain(kinds.map(({ kind }) => `${kind.toLowerCase()}/`)), next: "more" };
  }
  const kind = spelling === undefined ? kinds[0] : kindSpelled(spelling, kinds);
  const found = kind ? await names.objects(kind, start, command.opts()) : [];
  return plain(found.map((name) => prefix.slice(0, prefix.length - start.length) + name));
}
