import { isDeepStrictEqual } from "node:util";
import type { Resource } from "../../api/resources/resource.ts";
import type { SecretVersion } from "../../api/resources/secret_version.ts";
import { conditionOf } from "../../model/status.ts";
import { blocked, type Condition, CURRENT, pending } from "../../runtime/result.ts";
import { failure } from "./condition_error.ts";

export const ATTACHMENTS_CONDITION = "AttachmentsCurrent";

const WAITING = ["Reconciling", "StoreMissing", "StoreNotReady"];

type WithSecrets = Resource<unknown, { secrets: SecretVersion[] }>;

/**
 * The condition that a status holds, if it describes the present spec and Secrets. A standby and the command line
 * never ask a gateway, and go by this.
 */
export function recordedVerdict(object: WithSecrets, secrets: SecretVersion[]): Condition | undefined {
  const { metadata, status } = object;
  const ready = conditionOf(object);
  if (!ready || status.observedGeneration !== metadata.generation) return undefined;
  if (!isDeepStrictEqual(status.secrets ?? [], secrets)) return undefined;
  if (status.phase !== "Ready") {
    return (WAITING.includes(ready.reason) ? pending : failure)(ready.reason, ready.message);
  }
  const attachments = conditionOf(object, ATTACHMENTS_CONDITION);
  return attachments?.status === "False" ? blocked(attachments.reason, attachments.message) : CURRENT;
}
