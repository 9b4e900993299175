import { type Destination, parseDestinations } from "../api/notifications.ts";
import { expandHome, readTextFile } from "../text_file.ts";
import { type Environment, type Given, readFlags } from "./flag.ts";
import { NOTIFY_FLAGS } from "./flags.ts";

/** `undefined` if no file is named. */
export async function readDestinations(given: Given, env: Environment): Promise<Destination[] | undefined> {
  const { notifyFile } = readFlags(NOTIFY_FLAGS, given, env);
  if (notifyFile === undefined) return undefined;
  const text = await readTextFile(expandHome(notifyFile, env.HOME), "the file of destinations");
  return parseDestinations(text, `"${notifyFile}"`);
}
