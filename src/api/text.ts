const LONGEST_QUOTE = 80;
/** `quote` escapes these, so that a message shows why text that looks right is refused. */
const INVISIBLE = /[\u00a0\u00ad\u200b-\u200f\u2028-\u202f\u2060-\u2069\ufeff]/g;
/** Text in straight or curly quotes. */
const QUOTED = /^["'\u201c\u2018]([^"'\u201c\u201d\u2018\u2019]*)["'\u201d\u2019]$/;

/** Quotes a user's text for a message, on one line and at a readable length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text)
    .replace(INVISIBLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Drops the spaces around a value, and a pair of quotes that no shell removed, as in an env file. */
export function unquote(text: string): string {
  return text.trim().replace(QUOTED, "$1").trim();
}

/** `a, b, c and 7 more`. */
export function listSome(items: readonly string[], most = 5): string {
  const rest = items.length - most;
  return items.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** `logLevel` gives `--log-level`. */
export function flagName(key: string): string {
  return `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
}

/** Quotes text for a shell, unless it needs no quotes. */
export function shellWord(text: string): string {
  return /^[-\w=,./:]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
