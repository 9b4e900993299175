import { join } from "node:path";
import { legacyHookDecode as decodeText } from "@exodus/bytes/encoding-lite.js";
import { messageOf, UserError } from "./errors.ts";
import { readUpTo } from "./streams.ts";

/** The Encoding Standard's "decode": UTF-8, or UTF-16 after a byte-order mark, as PowerShell writes it. */
export { decodeText };

/** A kubeconfig with a thousand clusters has about 6 MiB. */
export const LARGEST_FILE = 16 << 20;

/** `what` names the file in the error. */
export async function readTextFile(path: string, what: string): Promise<string> {
  refuseContent(path, what);
  try {
    const bytes = await readUpTo((await Deno.open(path)).readable, LARGEST_FILE);
    if (bytes === undefined) throw new Error(`it is larger than ${LARGEST_FILE >> 20} MiB; is it the right file?`);
    return decodeText(bytes);
  } catch (error) {
    throw new UserError(`Cannot read ${what} "${path}": ${whyUnreadable(error)}`, { cause: error });
  }
}

/** Keeps credentials out of errors, which quote the path: in CI, a secret is often passed in place of its file. */
export function refuseContent(path: string, what: string): void {
  // A run of 150 characters is base64 or a token.
  if (!/[\r\n]|-----BEGIN|"clusters"|[\w+=-]{150}|^[A-Za-z0-9+/]{150,}=*$/.test(path.trim())) return;
  throw new UserError(
    `Cannot read ${what}: its content was given in place of its path; save it in a file and name that`,
  );
}

/** No shell expands the tilde in `--flag=~/file` or in a quoted variable. */
export function expandHome(path: string, home: string | undefined): string {
  return home && path.startsWith("~/") ? join(home, path.slice(2)) : path;
}

export function isMissingFile(error: unknown): boolean {
  return error instanceof UserError && error.cause instanceof Deno.errors.NotFound;
}

export function isNameTooLong(error: unknown): boolean {
  const cause = error instanceof UserError && error.cause;
  return cause instanceof Error && "code" in cause && cause.code === "ENAMETOOLONG";
}

function whyUnreadable(error: unknown): string {
  if (error instanceof Deno.errors.NotFound) return "there is no such file";
  if (error instanceof Deno.errors.IsADirectory) return "it is a folder; name the file itself";
  if (error instanceof Deno.errors.PermissionDenied) return "this user may not read it";
  return messageOf(error);
}
