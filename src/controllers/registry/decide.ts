import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref, refTo, sameRef } from "../../api/ref.ts";
import { type Login, REGISTRY, type Registry, type RegistrySpec } from "../../api/resources/registry.ts";
import {
  blocked,
  type Call,
  type Change,
  type Condition,
  noted,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import type { ProbeState } from "../../runtime/reconciler.ts";
import { asReported, invalidSpec, statusChange } from "../../model/status.ts";
import { type Present, publication, pullSecretOf, removal } from "./pull_secret.ts";

interface LoginState {
  /** The result for the present inputs, under `verify`. */
  login?: Login | undefined;
  /** Milliseconds until the next login, if there is to be one. */
  dueIn?: number;
}

export type Observed =
  | { is: "gone"; ref: Ref; made: KubeObject[] }
  | { is: "invalid"; registry: Registry }
  | { is: "valid" } & ValidRegistry;

interface ValidRegistry extends LoginState {
  registry: Registry;
  spec: RegistrySpec;
  /** The Secrets that it reads. */
  sources: Ref[];
  /** Why those give no usable login or CA. */
  obstacle?: Condition | undefined;
  warnings: Condition[];
  /** What the credentials make of `.dockerconfigjson`; it may be left out if the pull Secret holds that. */
  config?: string | undefined;
  /** The call that logs in. */
  probe: Call;
  /** Another object has the pull Secret's name. */
  clash: boolean;
  present?: Present | undefined;
  /** Its pull Secrets that are not wanted: under an earlier name, or from when it had credentials. */
  former: KubeObject[];
}

const PHASES = { Current: "Ready", Pending: "Pending", Blocked: "Blocked" };

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "gone") return decideGone(observed.ref, observed.made);
  if (observed.is === "invalid") return decideInvalid(observed.registry, now);
  const { registry, spec, present, login, probe, dueIn = Infinity } = observed;
  const [ref, secret] = [refTo(REGISTRY.kind, registry), pullSecretOf(registry)];
  const isPublic = spec.credentialsSecretRef === undefined;
  const hindrance = hindranceOf(observed);
  const publish = isPublic || observed.clash || present?.object.metadata.deletionTimestamp
    ? undefined
    : publication(registry, spec, present, hindrance ? undefined : observed.config);
  const why = `${describe(ref)} ${isPublic ? "has no credentials" : `now keeps ${describe(secret)}`}`;
  // Pods may be using a former Secret, so it stays until what follows it is known to be good.
  const changes = publish ? [publish] : hindrance ? [] : observed.former.map((each) => removal(each, ref, why));

  const [change] = changes;
  const kept = present !== undefined || observed.former.length > 0;
  const condition: Condition = hindrance
    ? { ...hindrance, message: `${hindrance.message}${kept ? ". The last good pull Secret stays" : ""}` }
    : change
    ? pending("Changing", `keywake is about to ${change.action} ${describe(change.object)}`)
    : isPublic
    ? noted("Public", "It has no credentials, so it needs no pull Secret")
    : noted(login ? "Verified" : "Published", `${describe(secret)} holds its credentials`);
  const warns = hindrance !== undefined && !["Verifying", "Terminating"].includes(hindrance.reason ?? "");
  const linked = asReported(condition);
  const conditions: ObjectCondition[] = [
    { object: ref, ...linked, warn: warns ? ref : undefined },
    ...observed.warnings.map((warning) => ({ object: ref, ...warning, warn: ref })),
    ...observed.sources.map((source) => ({ object: ref, source, ...linked })),
    ...isPublic ? [] : [{ object: secret, source: ref, ...linked, disconnected: observed.clash }],
  ];
  const secretName = (present?.object ?? observed.former[0])?.metadata.name;
  const status = statusOf(registry, condition, { secretName, login }, now);
  // Taking back a Secret that was orphaned a moment ago would hand it to the garbage collector.
  const confirm = present && !isOwnedBy(present.object, registry) ? [{ kind: REGISTRY, object: ref }] : [];
  return { changes: [...changes, ...status], conditions, confirm, ...dueIn > 0 ? { requeueAfter: dueIn } : { probe } };
}

/** Goes by this leader's last login with these inputs, or else by the one in the status. */
export function loginState(
  { last, triggered }: ProbeState<Login>,
  recorded: Login | undefined,
  inputs: string,
): LoginState {
  const login = last?.output ?? (recorded?.inputs === inputs ? recorded : undefined);
  if (login?.result === "Accepted") return { login };
  // An outage stays on show while it is retried; a refusal does not, or a waiting trigger would fail on it.
  if (!login || triggered) return { login: login?.result === "Unreachable" ? login : undefined, dueIn: 0 };
  // Repeating a wrong password could lock the account.
  if (login.result === "Refused") return { login };
  // The status may come from a process with other flags, so even NotAllowed is checked once.
  if (last === undefined) return { login, dueIn: 0 };
  return login.result === "Unreachable" ? { login, dueIn: last.retryAfter - last.age } : { login };
}

/** The garbage collector does this too, so no finalizer is needed. A Secret that was orphaned on purpose stays. */
function decideGone(ref: Ref, made: KubeObject[]): Result {
  const changes = made
    .filter(({ metadata }) =>
      metadata.ownerReferences?.some(({ kind, name }) => kind === ref.kind && name === ref.name)
    )
    .map((secret) => removal(secret, ref, `${describe(ref)} was deleted`));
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
  return [statusChange(REGISTRY, registry, { phase: PHASES[condition.state], condition, fields }, new Date(now)) ?? []]
    .flat();
}

function hindranceOf(
  { registry, spec, sources, obstacle, clash, present, login }: ValidRegistry,
): Condition | undefined {
  const secret = describe(pullSecretOf(registry));
  if (clash && sources.some((source) => sameRef(source, pullSecretOf(registry)))) {
    return blocked("NameClash", `${secret} is one that this Registry reads; set secretName to name the pull Secret`);
  }
  if (clash) {
    return blocked(
      "NameClash",
      `${secret} exists and is not this Registry's, so it is left alone; delete it, or set secretName`,
    );
  }
  if (obstacle !== undefined) return obstacle;
  if (present?.object.metadata.deletionTimestamp) return pending("Terminating", `${secret} waits for its finalizers`);
  if (!spec.verify || login?.result === "Accepted") return undefined;
  if (login === undefined) return pending("Verifying", "keywake is yet to log in with these credentials");
  return login.result === "Unreachable"
    ? pending("Unreachable", `${login.message}; keywake keeps trying`)
    : blocked(`Login${login.result}`, login.message);
}
