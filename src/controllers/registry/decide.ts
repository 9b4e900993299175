import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref, refTo, sameRef } from "../../api/ref.ts";
import { type Login, REGISTRY, type Registry, type RegistrySpec } from "../../api/resources/registry.ts";
import type { Existing } from "../../model/owned_data.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { asReported, invalidSpec, PHASES, statusChange } from "../../model/status.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { ProbeState } from "../../runtime/reconciler.ts";
import { blocked, type Change, type Condition, noted, pending, type Result } from "../../runtime/result.ts";
import type { Source } from "./inputs.ts";
import { publication, pullSecretOf, removal } from "./pull_secret.ts";

/** What is cached of a Registry's Secrets. Their values are read again only to publish them or to log in. */
export interface Summary {
  version: string;
  /** Why the Secrets give no usable login or CA. */
  obstacle: Condition | undefined;
  warnings: Condition[];
  /** The content that the credentials give the pull Secret. */
  wanted: Fingerprint | undefined;
}

export type Observed =
  | { is: "gone"; ref: Ref; made: KubeObject[] }
  | { is: "invalid"; registry: Registry }
  | { is: "valid" } & ValidRegistry;

interface ValidRegistry extends Summary {
  registry: Registry;
  spec: RegistrySpec;
  sources: Source[];
  lastLogin: ProbeState<Login>;
  /** Another object has the pull Secret's name. */
  clash: boolean;
  existing?: Existing;
  /** The Registry's unwanted pull Secrets: under an earlier name, or from when it had credentials. */
  former: KubeObject[];
}

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "gone") return decideGone(observed.ref, observed.made);
  if (observed.is === "invalid") return decideInvalid(observed.registry, now);
  const { registry, spec, existing, sources, version } = observed;
  const verifies = spec.verify && !observed.obstacle;
  const { login, dueIn = Infinity } = verifies ? loginState(observed.lastLogin, registry.status.login, version) : {};
  const probe = { name: registry.metadata.uid, inputVersion: version, input: { spec, sources } };
  const [ref, secret] = [refTo(REGISTRY.kind, registry), pullSecretOf(registry)];
  const isPublic = spec.credentialsSecretRef === undefined;
  const notReady = whyNotReady(observed, login);
  const publish = isPublic || observed.clash || existing?.object.metadata.deletionTimestamp
    ? undefined
    : publication(registry, spec, existing, notReady ? undefined : observed.wanted, sources);
  const why = `${describe(ref)} ${isPublic ? "has no credentials" : `now keeps ${describe(secret)}`}`;
  // Pods may be using a former Secret, so it stays until its successor is verified.
  const changes = publish ? [publish] : notReady ? [] : observed.former.map((each) => removal(each, ref, why));

  const [change] = changes;
  const kept = existing !== undefined || observed.former.length > 0;
  const condition: Condition = notReady
    ? { ...notReady, message: `${notReady.message}${kept ? ". The last good pull Secret stays" : ""}` }
    : change
    ? pending("Changing", `keywake is about to ${change.action} ${describe(change.object)}`)
    : isPublic
    ? noted("Public", "It has no credentials, so it needs no pull Secret")
    : noted(login ? "Verified" : "Published", `${describe(secret)} holds its credentials`);
  const warns = notReady !== undefined && !["Verifying", "Terminating"].includes(notReady.reason ?? "");
  const linked = asReported(condition);
  const conditions = [
    { object: ref, ...linked, warn: warns ? ref : undefined },
    ...observed.warnings.map((warning) => ({ object: ref, ...warning, warn: ref })),
    ...sources.map(({ ref: source }) => ({ object: ref, source, ...linked })),
    ...isPublic ? [] : [{ object: secret, source: ref, ...linked, disconnected: observed.clash }],
  ];
  const secretName = (existing?.object ?? observed.former[0])?.metadata.name;
  const status = statusOf(registry, condition, { secretName, login }, now);
  // Read the Registry live first. If it was just deleted with orphaning, adopting the Secret would get that collected.
  const confirm = existing && !isOwnedBy(existing.object, registry) ? [{ kind: REGISTRY, object: ref }] : [];
  return { changes: [...changes, ...status], conditions, confirm, ...dueIn > 0 ? { requeueAfter: dueIn } : { probe } };
}

/** This leader's last login with these inputs, or else the status's, and the milliseconds until the next, if any. */
export function loginState(
  { last, triggered }: ProbeState<Login>,
  recorded: Login | undefined,
  inputs: string,
): { login?: Login; dueIn?: number } {
  const login = last?.output ?? (recorded?.inputs === inputs ? recorded : undefined);
  // While a trigger's retry runs, report only an outage. An earlier result would end the wait, and the password may
  // have been set or revoked since.
  if (!login || triggered) return { login: login?.result === "Unreachable" ? login : undefined, dueIn: 0 };
  if (login.result === "Accepted") return { login };
  // Repeating a wrong password could lock the account.
  if (login.result === "Refused") return { login };
  // A recorded result may come from a process with other flags, so even NotAllowed is checked once more.
  if (last === undefined) return { login, dueIn: 0 };
  return login.result === "Unreachable" ? { login, dueIn: last.retryAfter - last.age } : { login };
}

/**
 * Deletes a deleted Registry's Secrets, except orphaned ones. The garbage collector does too, so there is no finalizer.
 */
function decideGone(ref: Ref, made: KubeObject[]): Result {
  const isOwned = ({ metadata }: KubeObject) =>
    metadata.ownerReferences?.some(({ kind, name }) => kind === ref.kind && name === ref.name);
  const changes = made.filter(isOwned).map((secret) => removal(secret, ref, `${describe(ref)} was deleted`));
  return { changes, conditions: [], confirm: changes.length > 0 ? [{ kind: REGISTRY, object: ref }] : [] };
}

/** Nothing is published or removed while the spec is not valid. */
function decideInvalid(registry: Registry, now: number): Result {
  const ref = refTo(REGISTRY.kind, registry);
  const condition = invalidSpec(registry);
  const changes = statusOf(registry, condition, { secretName: registry.status.secretName }, now);
  return { changes, conditions: [{ object: ref, ...condition, warn: ref }] };
}

function statusOf(registry: Registry, condition: Condition, fields: Registry["status"], now: number): Change[] {
  return [statusChange(REGISTRY, registry, { phase: PHASES[condition.state], condition, fields }, now) ?? []].flat();
}

function whyNotReady(
  { registry, spec, sources, obstacle, clash, existing }: ValidRegistry,
  login: Login | undefined,
): Condition | undefined {
  const secret = describe(pullSecretOf(registry));
  if (clash) {
    const why = sources.some(({ ref }) => sameRef(ref, pullSecretOf(registry)))
      ? "is one that this Registry reads; set secretName to name the pull Secret"
      : "exists and is not this Registry's, so it is left alone; delete it, or set secretName";
    return blocked("NameClash", `${secret} ${why}`);
  }
  if (obstacle !== undefined) return obstacle;
  if (existing?.object.metadata.deletionTimestamp) return pending("Terminating", `${secret} waits for its finalizers`);
  if (!spec.verify || login?.result === "Accepted") return undefined;
  if (login === undefined) return pending("Verifying", "keywake is yet to log in with these credentials");
  return login.result === "Unreachable"
    ? pending("Unreachable", `${login.message}; keywake keeps trying`)
    : blocked(`Login${login.result}`, login.message);
}
