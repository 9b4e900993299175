// Rewrites what kubectl's users type into what commander reads.
import type { Command, Option } from "commander";
import * as v from "valibot";
import { boolean } from "../api/values.ts";

const HELP = ["-h", "--help"];

/** Moves leading flags to after the command, and accepts `-o=json`, `--watch=true` and `--strict OBJECT`. */
export function likeKubectl(program: Command, args: readonly string[]): string[] {
  const [path, early, rest] = [[] as string[], [] as string[], [...args]];
  let command: Command | undefined = program;
  while (command?.commands.length && rest[0] !== undefined) {
    const word = rest.shift() ?? "";
    if (word.startsWith("-")) {
      const option = optionIn(word, everyOption(command));
      // What follows an unknown flag may be its value, such as a token, which must not be quoted as a command.
      if (option === undefined) return [...path, word, ...HELP.includes(word) ? rest : []];
      const isBare = word === option.long || word === option.short;
      const takesNext = isBare && (option.required || (option.optional && v.is(boolean, rest[0])));
      early.push(word, ...takesNext ? rest.splice(0, 1) : []);
    } else {
      path.push(word);
      command = command.commands.find((each) => each.name() === word);
    }
  }
  // Without a command, drop the command's flags, so that commander prints its help instead of "unknown option".
  if (command?.commands.length) return [...path, ...early.filter((word) => optionIn(word, program.options))];
  return [...path, ...command ? mended(command, [...early, ...rest]) : rest];
}

function everyOption({ options, commands }: Command): Option[] {
  return [...options, ...commands.flatMap(everyOption)];
}

function optionIn(word: string, options: readonly Option[]): Option | undefined {
  return options.find(({ long, short }) => long === word.split("=")[0] || short === word.slice(0, 2));
}

function mended(command: Command, words: string[]): string[] {
  const { options, registeredArguments } = command;
  const result: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === "--") return [...result, word, ...words];
    const option = optionIn(word, options);
    const [, name, value] = /^(-\w|--[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (option === undefined || name === undefined) result.push(word);
    else if (option.required) {
      result.push(...value === undefined ? [word, ...words.splice(0, 1)] : [`${option.long}=${value}`]);
    } else if (option.optional) {
      const isBeforeObject = value === undefined && registeredArguments.length > 0 && !v.is(boolean, words[0]);
      result.push(isBeforeObject ? `${option.long}=true` : word);
    } else {
      const isOn = v.safeParse(boolean, value ?? "true");
      if (!isOn.success || isOn.output) result.push(isOn.success ? name : word);
      // commander has no spelling for a switch that is off. Set it directly, so that it overrides the variable.
      else command.setOptionValue(option.attributeName(), false);
    }
  }
  return result;
}
