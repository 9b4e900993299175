import type { State } from "../../runtime/result.ts";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

export type Style = keyof typeof CODES;
export type Paint = (style: Style, text: string) => string;

/** How to print. `wide` folds and shortens nothing. */
export interface Look {
  paint: Paint;
  wide?: boolean;
}

export const STATE_STYLES: Record<State, Style> = { Current: "green", Pending: "yellow", Blocked: "red" };

export function painter(colour = false): Paint {
  return (style, text) => colour ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text;
}

/** Removes control characters: messages quote user input, which could hold terminal escapes. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, " ");
}
