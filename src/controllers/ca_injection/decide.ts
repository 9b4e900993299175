import { CA_KEY } from "../../api/certificates.ts";
import { invalid } from "../../api/issue.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { readCaFrom, type WebhookConfiguration, type WebhookKind } from "../../api/kinds/webhooks.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { patchWrite } from "../../kube/api.ts";
import { blocked, type Change, type Condition, issueConditions, pending, type Result } from "../../runtime/result.ts";

export interface Observed {
  kind: WebhookKind;
  configuration: WebhookConfiguration;
  /** Whether keywake watches the source's namespace. */
  inScope: boolean;
  /** Set if the source's namespace is out of scope for being over its memory limit. */
  overLimit: Condition | undefined;
  secret: KubeObject | undefined;
  /** The certificates in the Secret's `ca.crt`; empty if there are none. */
  caBundle: string;
}

/**
 * While the source has no certificate, a webhook keeps its caBundle. An empty one would make the webhook unreachable.
 */
export function decide({ kind, configuration, inScope, overLimit, secret, caBundle }: Observed): Result {
  const object = refTo(kind.kind, configuration);
  const { values: { "ca-from": name }, problems } = readCaFrom(configuration);
  if (name === undefined || problems.length > 0) {
    return { changes: [], conditions: issueConditions(object, invalid(problems)) };
  }
  const source = { kind: SECRET.kind, ...name };
  const stopped = (condition: Condition): Result => ({
    changes: [],
    conditions: [{ object, source, ...condition, warn: object }],
  });
  if (overLimit) return stopped(overLimit);
  if (!inScope) {
    const fix = "check --exclude-namespaces and its RBAC rules";
    return stopped(blocked("SourceOutOfScope", `keywake does not watch ${describe(source)}; ${fix}`));
  }
  if (secret === undefined) {
    return stopped(pending("SourceMissing", `${describe(source)} does not exist; create it, or correct the name`));
  }
  if (caBundle === "") {
    return stopped(
      blocked("NoCertificate", `${describe(source)} has no PEM certificate under ${CA_KEY}; put the CA there`),
    );
  }

  const { metadata: preconditions, webhooks } = configuration;
  const outdated = webhooks.filter(({ clientConfig }) => clientConfig.caBundle !== caBundle);
  if (outdated.length === 0) return { changes: [], conditions: [{ object, source, state: "Current" }] };
  const patch = { webhooks: webhooks.map((each) => ({ ...each, clientConfig: { ...each.clientConfig, caBundle } })) };
  const change: Change = {
    action: "update",
    object,
    source,
    detail: `from ${describe(source)}; sets the caBundle of ${listSome(outdated.map(({ name }) => name))}`,
    desiredHash: `${preconditions.uid} ${secret.metadata.resourceVersion}`,
    writes: [patchWrite(kind, preconditions, patch)],
  };
  return {
    changes: [change],
    conditions: [{ object, source, ...pending("Changing", "keywake is about to set its caBundle") }],
  };
}
