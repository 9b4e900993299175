import { isIP } from "node:net";
import { certificatesIn } from "../../api/certificates.ts";
import type { WebhookConfiguration } from "../../api/kinds/webhooks.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { isIssuedByKeywake, isTrusted, type Pair } from "../../model/webhook_tls.ts";
import { type Condition, CURRENT, noted, pending, type Result } from "../../runtime/result.ts";
import { changeFor, type ServingSecret, type Step } from "./change.ts";

/**
 * How long to wait for a new caBundle to reach every API server. Each has its own watch, which keywake cannot observe.
 */
const LONGEST_SETTLING = 30_000;

export interface Observed extends ServingSecret {
  /** The webhook configurations that take their CA from the Secret. */
  consumers: { ref: Ref; webhooks: WebhookConfiguration["webhooks"] }[];
  /** How long the `trustTimer` of the next certificate has run. */
  trustedFor?: number;
}

/** Runs while every consumer trusts this certificate. A new leader restarts it, which only lengthens the overlap. */
export function trustTimer({ certificate }: Pair): string {
  return `trusted ${certificate.fingerprint256}`;
}

export function decide(observed: Observed, now: number): Result {
  const { object, secret, current, next, bundle, names, lifetime, consumers, trustedFor = 0 } = observed;
  if (secret !== undefined && !isIssuedByKeywake(secret)) {
    const message = "keywake serves this certificate, but did not issue it and will not renew it";
    return { changes: [], conditions: [{ object, ...noted("NotIssued", message) }] };
  }
  const distrusting = consumers.filter(({ webhooks }) =>
    next && webhooks.some(({ clientConfig }) => !isTrusted(next, certificatesIn(clientConfig.caBundle)))
  ).map(({ ref }) => describe(ref));
  const timers = next && distrusting.length === 0 ? [trustTimer(next)] : [];
  const take = (step: Step): Result => {
    const change = changeFor(step, observed, now);
    return { changes: [change], conditions: [{ object, ...pending("Issuing", change.detail) }], timers };
  };
  // A certificate from an installation with a longer lifetime could overflow a timeout.
  const wait = (delay: number, condition: Condition = CURRENT): Result => (
    { changes: [], conditions: [{ object, ...condition }], timers, requeueAfter: Math.min(lifetime, delay) }
  );

  const renewal = (pair: Pair) => pair.expires - lifetime / 3;
  const isGood = (pair: Pair) => now < renewal(pair) && isTrusted(pair, bundle) && hasNames(pair, names);
  if (current === undefined || current.expires <= now || !isTrusted(current, bundle)) return take({ do: "issue" });
  if (isGood(current)) return wait(renewal(current) - now);
  if (next === undefined || !isGood(next)) return take({ do: "stage" });
  const settling = Math.min(LONGEST_SETTLING, lifetime / 10);
  const left = Math.min(distrusting.length === 0 ? settling - trustedFor : Infinity, current.expires - settling - now);
  if (left <= 0) return take({ do: "promote", next });
  if (distrusting.length === 0) return wait(left);
  const message = `The next certificate waits until its CA is in the caBundle of ${listSome(distrusting)}`;
  return wait(left, pending("AwaitingTrust", message));
}

function hasNames({ certificate }: Pair, names: readonly string[]): boolean {
  return names.every((name) => isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name));
}
