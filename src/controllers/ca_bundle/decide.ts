import { CA_KEY } from "../../api/certificates.ts";
import type { Kind } from "../../api/kind.ts";
import type { WebhookConfiguration } from "../../api/kinds/webhooks.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref, refTo } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { blocked, type Change, type Condition, pending, type Result } from "../../runtime/result.ts";

interface Observed {
  kind: Kind;
  configuration: WebhookConfiguration;
  source: Ref;
  /** Whether keywake watches the source's namespace. */
  covered: boolean;
  /** The source, with the certificates of its `ca.crt`; empty if there are none. */
  secret?: { object: KubeObject; caBundle: string } | undefined;
}

/** Without a certificate to put there, the bundle that a webhook has stays: blanking it would cut the webhook off. */
export function decide({ kind, configuration, source, covered, secret }: Observed): Result {
  const object = refTo(kind.kind, configuration);
  const stopped = (condition: Condition): Result => ({
    changes: [],
    conditions: [{ object, source, ...condition, warn: object }],
  });
  if (!covered) {
    return stopped(blocked(
      "SourceOutOfScope",
      `keywake does not watch ${describe(source)}; check --exclude-namespaces and its RBAC rules`,
    ));
  }
  if (secret === undefined) {
    return stopped(pending("SourceMissing", `${describe(source)} does not exist; create it, or correct the name`));
  }
  const { caBundle } = secret;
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
    desiredHash: `${preconditions.uid} ${secret.object.metadata.resourceVersion}`,
    writes: [{ verb: "patch", kind, preconditions, patch }],
  };
  return {
    changes: [change],
    conditions: [{ object, source, ...pending("Changing", "keywake is about to set its caBundle") }],
  };
}
