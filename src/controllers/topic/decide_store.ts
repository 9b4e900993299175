import { OBJECT_STORE, type ObjectStore } from "../../api/resources/object_store.ts";
import type { SecretVersion } from "../../api/resources/secret_version.ts";
import { statusChange } from "../../model/status.ts";
import type { ProbeState } from "../../runtime/reconciler.ts";
import { type Call, type Condition, CURRENT, noted, pending, type Result } from "../../runtime/result.ts";
import type { GatewayRequest, GatewaySnapshot } from "./prober.ts";
import { secretsOf, storeRef } from "./resources.ts";
import { recordedCondition } from "./status.ts";

const PROBING = pending("Probing", "keywake is about to send the gateway a signed request");

export interface ObservedStore {
  store: ObjectStore;
  secrets: SecretVersion[];
  /** `--topic-check-interval`. */
  interval: number;
  /** The call that lists the gateway's topics, and what last came of it. */
  probe: Call<GatewayRequest>;
  snapshot: ProbeState<GatewaySnapshot>;
}

/** Reports the last listing, and asks for the next when it is due. That is also the periodic check of the topics. */
export function decideStore({ store, secrets, interval, probe, snapshot }: ObservedStore, now: number): Result {
  const [object, [source]] = [storeRef(store.metadata.name), secretsOf(store)];
  const reporting = (condition: Condition, rest: Partial<Result>): Result => {
    const warn = condition.state !== "Current" && condition !== PROBING ? object : undefined;
    return { changes: [], conditions: [{ object, source, ...condition, warn }], ...rest };
  };
  if (snapshot.triggered) return reporting(PROBING, { probe });
  if (snapshot.last === undefined) return reporting(recordedCondition(store, secrets) ?? PROBING, { probe });

  const { output: { listing }, age, retryAfter } = snapshot.last;
  const failed = "state" in listing;
  const condition = failed ? listing : noted(
    "Ready",
    "The gateway accepts the keys" +
      (listing.attachments ? "" : ", but shows attached buckets only over HTTPS, as some topic holds a login"),
  );
  const phase = failed ? "Failed" : "Ready";
  const change = statusChange(OBJECT_STORE, store, { phase, condition, fields: { secrets } }, now);
  if (change) return reporting(failed ? condition : PROBING, { changes: [change] });
  const requeueAfter = Math.min(retryAfter, interval) - age;
  return reporting(failed ? condition : CURRENT, requeueAfter > 0 ? { requeueAfter } : { probe });
}
