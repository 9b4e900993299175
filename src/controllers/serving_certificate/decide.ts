import { isIP } from "node:net";
import { isTrusted, type Pair, type Stored } from "./stored.ts";

/** Each API server learns of a new caBundle by a watch of its own, which keywake cannot see. */
const LONGEST_SETTLING = 30_000;

export interface Observed extends Stored {
  names: readonly string[];
  lifetime: number;
  /** Since when every webhook configuration that takes its CA from the Secret has trusted `next`. */
  trustedSince?: number | undefined;
}

export type Step =
  /** Nothing that works is being served, so there is nothing to overlap with. */
  | { do: "issue" }
  /** Put the next certificate's CA in the bundle, beside the present one. */
  | { do: "stage" }
  | { do: "promote"; next: Pair }
  | { do: "wait"; for: "renewal" | "trust"; requeueAfter: number };

export function nextStep({ current, next, authorities, names, lifetime, trustedSince }: Observed, now: number): Step {
  const renewal = (pair: Pair) => pair.expires - lifetime / 3;
  const isGood = (pair: Pair) => now < renewal(pair) && isTrusted(pair, authorities) && hasNames(pair, names);
  if (current === undefined || current.expires <= now || !isTrusted(current, authorities)) return { do: "issue" };
  // A certificate from an installation with a longer lifetime could overflow a timer.
  if (isGood(current)) return { do: "wait", for: "renewal", requeueAfter: Math.min(lifetime, renewal(current) - now) };
  if (next === undefined || !isGood(next)) return { do: "stage" };
  const settling = Math.min(LONGEST_SETTLING, lifetime / 10);
  const due = Math.min((trustedSince ?? Infinity) + settling, current.expires - settling);
  return due <= now
    ? { do: "promote", next }
    : { do: "wait", for: "trust", requeueAfter: Math.min(lifetime, due - now) };
}

function hasNames({ certificate }: Pair, names: readonly string[]): boolean {
  return names.every((name) => isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name));
}
