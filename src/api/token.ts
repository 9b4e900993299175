import { UserError } from "../errors.ts";
import { unquote } from "./text.ts";

/** Validates a bearer token. Errors name its `origin`, since they must not quote the token. */
export function parseToken(text: string, origin: string): string {
  const token = unquote(text);
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  throw new UserError(
    token === ""
      ? `${origin} is empty; put a token there`
      : `${origin} has a space, a line break or a character outside ASCII; it must be one token and nothing else`,
  );
}
