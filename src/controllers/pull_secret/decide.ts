import { ACCOUNT_FIELDS, ATTACHED_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { invalid } from "../../api/issue.ts";
import { SECRET, SERVICE_ACCOUNT, type ServiceAccount } from "../../api/kinds/core.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { patchWrite } from "../../kube/api.ts";
import { type AttachPolicy, readAttachment, typeIssues, wantedBy } from "../../model/attach.ts";
import { type Link, upstreamOf } from "../../model/lineage.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import {
  blocked,
  type Change,
  CURRENT,
  issueConditions,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";

interface ObservedAccount {
  account: ServiceAccount;
  /** For the Secrets in its namespace, by name. */
  policies: ReadonlyMap<string, AttachPolicy>;
}

interface ObservedSecret extends Link {
  /** Set if the object has `attach-to` itself. */
  content: Fingerprint | undefined;
  policy: AttachPolicy | undefined;
  /** The state of the ServiceAccount cache for the Secret's namespace. */
  accounts: "synced" | "syncing" | "forbidden";
}

export type Observed = ObservedAccount | ObservedSecret;

export function decide(observed: Observed): Result {
  return "account" in observed ? decideAccount(observed) : { changes: [], conditions: secretConditions(observed) };
}

function secretConditions({ ref, object, content, policy, accounts }: ObservedSecret): ObjectCondition[] {
  const issues = content ? [...invalid(readAttachment(object).problems), ...typeIssues(content.type)] : [];
  const conditions = issueConditions(ref, issues);
  if (policy?.do === "freeze" && policy.refusal) {
    conditions.push({ object: ref, ...policy.refusal.condition, warn: policy.refusal.carrier });
  } else if (policy?.do === "attach" && accounts === "syncing") {
    conditions.push({ object: ref, ...pending("Syncing", "keywake is reading ServiceAccounts") });
  } else if (policy?.do === "attach" && accounts === "forbidden") {
    const message = "keywake may not read ServiceAccounts; grant it get, list, watch and patch on serviceaccounts";
    conditions.push({ object: ref, ...blocked("Forbidden", message), warn: policy.carrier });
  }
  return conditions;
}

/** Adds the entries that are wanted, and removes those that keywake added and are wanted no more. */
function decideAccount({ account, policies }: ObservedAccount): Result {
  const { metadata, imagePullSecrets: entries } = account;
  const ref = refTo(SERVICE_ACCOUNT.kind, account);
  const secret = (name: string): Ref => ({ kind: SECRET.kind, namespace: ref.namespace, name });
  const wanted = wantedBy(metadata.name, policies);
  const { values, problems } = readAnnotations("ServiceAccount", ACCOUNT_FIELDS, metadata.annotations);
  if (problems.length > 0) {
    const condition = blocked("InvalidAnnotation", `It has an annotation that is not valid: ${problems[0]}`);
    const links = wanted.map((name) => ({ object: ref, source: secret(name), ...condition }));
    return { changes: [], conditions: [...issueConditions(ref, invalid(problems)), ...links] };
  }

  const listed = new Set(entries.map(({ name }) => name));
  const recorded = values.attached?.secrets ?? [];
  // The mirror controller may have recorded the same entry. It is then removed only when neither controller wants it.
  const mirrored = upstreamOf(account)?.keys ?? [];
  const added = wanted.filter((name) => !listed.has(name));
  const shared = wanted.filter((name) => listed.has(name) && mirrored.includes(name) && !recorded.includes(name));
  const kept = recorded.filter((name) =>
    listed.has(name) && (wanted.includes(name) || policies.get(name)?.do === "freeze")
  );
  const removed = recorded.filter((name) => listed.has(name) && !kept.includes(name) && !mirrored.includes(name));
  const conditions = [...new Set([...wanted, ...kept, ...removed])].map((name): ObjectCondition => ({
    object: ref,
    source: secret(name),
    ...added.includes(name) || removed.includes(name)
      ? pending("Changing", `keywake is about to ${added.includes(name) ? "add" : "remove"} the pull Secret ${name}`)
      : CURRENT,
  }));
  if (added.length + shared.length === 0 && kept.length === recorded.length) return { changes: [], conditions };

  const secrets = [...kept, ...added, ...shared].sort();
  const imagePullSecrets = [
    ...entries.filter(({ name = "" }) => !removed.includes(name)),
    ...added.map((name) => ({ name })),
  ];
  const record = secrets.length > 0 ? JSON.stringify({ v: 1, secrets }) : null;
  const patch = { metadata: { annotations: { [ATTACHED_ANNOTATION]: record } }, imagePullSecrets };
  const parts = Object.entries({ adds: added, removes: removed }).filter(([, names]) => names.length > 0);
  const [first] = [...added, ...removed];
  const change: Change = {
    action: first === undefined ? "record" : "update",
    object: ref,
    source: first === undefined ? undefined : secret(first),
    detail: parts.map(([verb, names]) => `${verb} the pull Secret ${listSome(names)}`).join("; ") ||
      (mirrored.length > 0 ? "notes which entries it shares with a mirrored account" : "forgets an entry that is gone"),
    desiredHash: `${metadata.uid} ${secrets}`,
    writes: [patchWrite(SERVICE_ACCOUNT, metadata, patch)],
  };
  return { changes: [change], conditions };
}
