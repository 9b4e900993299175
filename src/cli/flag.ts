import { type Command, Option } from "commander";
import * as v from "valibot";
import { flagName, unquote } from "../api/text.ts";
import type { TextSchema } from "../api/values.ts";
import { UserError } from "../errors.ts";

export type Environment = Record<string, string | undefined>;
/** The flags on the command line, as commander parsed them. */
export type Given = Record<string, unknown>;

export interface Flag {
  /** The placeholder in the help: `<file>`, or `[true|false]` for a value that may be left out. A switch has none. */
  value?: string;
  help: string;
  short?: string;
  /** A second name for the flag on the command line, as a key. The help leaves it out. */
  alias?: string;
  schema: TextSchema;
  /** The default, as a user would type it. */
  fallback?: string;
  /** A repeated flag adds to the list. */
  list?: boolean;
  /** An empty value has a meaning. Otherwise an empty variable counts as unset, and an empty flag is a mistake. */
  mayBeEmpty?: boolean;
  /** An empty flag counts as unset too. */
  emptyIsUnset?: boolean;
  /** The flag's spelling, if that does not follow from its key. */
  name?: string;
}

/** Flags that commands share. The key `logLevel` gives `--log-level` and `KEYWAKE_LOG_LEVEL`. */
export interface FlagGroup {
  title: string;
  flags: Record<string, Flag>;
  /** The help leaves these flags out. */
  hidden?: boolean;
}

export type Values<Group extends FlagGroup> = {
  [Key in keyof Group["flags"]]:
    | v.InferOutput<Group["flags"][Key]["schema"]>
    | (Group["flags"][Key] extends { fallback: string } ? never : undefined);
};

export { flagName };

export function variableName(key: string): string {
  return `KEYWAKE_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

const DECLARED = new WeakMap<Option, Flag>();

export function flagOf(option: Option): Flag | undefined {
  return DECLARED.get(option);
}

export function addFlags(command: Command, groups: readonly FlagGroup[]): Command {
  for (const { title, flags, hidden = false } of groups) {
    for (const [key, flag] of Object.entries(flags)) {
      const { value, help, short, alias, fallback, list, name = flagName(key) } = flag;
      const description = fallback === undefined ? help : `${help} (default: ${fallback})`;
      const option = new Option(
        `${short ? `-${short}, ` : ""}${name}${value ? ` ${value}` : ""}`,
        description,
      );
      DECLARED.set(option, flag);
      if (list) option.argParser((text, earlier?: string) => earlier ? `${earlier},${text}` : text);
      command.addOption(option.helpGroup(`${title}:`).hideHelp(hidden));
      if (alias) command.addOption(new Option(`${flagName(alias)} ${value ?? ""}`.trim()).hideHelp());
    }
  }
  return command;
}

/** A flag wins over its environment variable, which wins over the default. */
export function readFlags<Group extends FlagGroup>(group: Group, given: Given, env: Environment): Values<Group> {
  const values = Object.entries(group.flags).map((
    [key, flag],
  ) => [key, readFlag(key, flag, givenFor(key, flag, given), env)]);
  return Object.fromEntries(values) as Values<Group>;
}

/** The flags that are set, on the command line or in the environment, as environment variables. */
export function asVariables(group: FlagGroup, given: Given, env: Environment): Record<string, string> {
  const pairs = Object.entries(group.flags)
    .map(([key, flag]) => [variableName(key), givenFor(key, flag, given) ?? env[variableName(key)]]);
  return Object.fromEntries(pairs.filter(([, text]) => text !== undefined).map(([name, text]) => [name, String(text)]));
}

export function readVariable(env: Environment, name: string): string | undefined {
  const text = env[name];
  return text && unquote(text);
}

function givenFor(key: string, { alias }: Flag, given: Given): unknown {
  return given[key] ?? (alias === undefined ? undefined : given[alias]);
}

function readFlag(key: string, flag: Flag, given: unknown, env: Environment): unknown {
  if (given !== undefined) {
    const text = unquote(String(given));
    if (text === "" && flag.emptyIsUnset) return undefined;
    // An empty flag is an error: ignoring --namespaces="$UNSET" would mean the whole cluster.
    if (text === "" && !flag.mayBeEmpty) {
      throw new UserError(`${flagName(key)} is empty; give a value, or leave it out`);
    }
    return parseSetting(flagName(key), flag.schema, text);
  }
  const variable = readVariable(env, variableName(key));
  if (variable || (variable === "" && flag.mayBeEmpty)) return parseSetting(variableName(key), flag.schema, variable);
  return flag.fallback === undefined ? undefined : v.parse(flag.schema, flag.fallback);
}

export function parseSetting<Output>(origin: string, schema: TextSchema<Output>, text: string): Output {
  const result = v.safeParse(schema, text, { abortEarly: true });
  if (result.success) return result.output;
  throw new UserError(`Invalid ${origin}: ${result.issues[0].message}`);
}
