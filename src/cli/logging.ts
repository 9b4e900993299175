import { nearest } from "../api/suggest.ts";
import { configureLogging, getLogger } from "../log.ts";
import { type Environment, type Given, readFlags, variableName } from "./flag.ts";
import { ALL_FLAGS, LOG_FLAGS, TOKEN_VARIABLE } from "./flags.ts";

const PREFIX = "KEYWAKE_";
/** Kubernetes sets these variables in a pod for each Service whose name starts with keywake. */
const SERVICE_LINK = /_(SERVICE_HOST|PORT)(_|$)/;

export function startLogging(given: Given, env: Environment): void {
  const { logLevel, logFormat } = readFlags(LOG_FLAGS, given, env);
  configureLogging({ level: logLevel, format: logFormat ?? (Deno.stderr.isTerminal() ? "text" : "json") });
  for (const [name, meant] of misspeltVariables(env)) {
    getLogger("cli").warn(`Ignoring the unknown variable ${name}; did you mean ${meant}?`);
  }
}

/** Pairs each variable that looks like a misspelt setting with that setting. */
export function misspeltVariables(env: Environment): [string, string][] {
  const known = [TOKEN_VARIABLE, ...ALL_FLAGS.flatMap(({ flags }) => Object.keys(flags).map(variableName))];
  return Object.keys(env)
    .filter((name) => name.startsWith(PREFIX) && !known.includes(name) && !SERVICE_LINK.test(name))
    .flatMap((name) => {
      const meant = nearest(name.slice(PREFIX.length), known.map((variable) => variable.slice(PREFIX.length)));
      return meant ? [[name, PREFIX + meant] as [string, string]] : [];
    });
}
