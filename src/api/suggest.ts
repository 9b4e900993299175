import { distance } from "fastest-levenshtein";
import { quote } from "./text.ts";

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.max(2, Math.floor(word.length / 2)) + 1;
  for (const candidate of candidates) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    // Of two that are as near, the one that begins like the word is the likelier.
    const isLikelier = best !== undefined && edits === least && sharedStart(word, candidate) > sharedStart(word, best);
    if (edits < least || isLikelier) [best, least] = [candidate, edits];
  }
  return best;
}

function sharedStart(a: string, b: string): number {
  return [...a, ""].findIndex((letter, at) => letter !== b[at]);
}

/** The end of a message about an unknown word: a guess at what was meant, or else the hint. */
export function suggestion(word: string, candidates: Iterable<string>, hint: string): string {
  const guess = nearest(word, candidates);
  return guess === undefined ? hint : `did you mean ${quote(guess)}?`;
}
