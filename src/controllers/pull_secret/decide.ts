import { ACCOUNT_FIELDS, ATTACHED_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { invalid } from "../../api/issue.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { SERVICE_ACCOUNT, type ServiceAccount } from "../../api/kinds/service_account.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import {
  blocked,
  type Change,
  CURRENT,
  issueConditions,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import type { Wish } from "../../model/attach/policy.ts";

/** The Secrets that ask for an account of this name, in a stable order. */
export function wantedBy(account: string, wishes: ReadonlyMap<string, Wish>): string[] {
  return [...wishes].flatMap(([name, wish]) => wish.do === "attach" && wish.accounts.matches(account) ? name : [])
    .sort();
}

/** Adds the entries that are wanted, and removes those that keywake added and are wanted no more. */
export function decide(account: ServiceAccount, wishes: ReadonlyMap<string, Wish>): Result {
  const { metadata, imagePullSecrets: entries } = account;
  const ref = refTo(SERVICE_ACCOUNT.kind, account);
  const secret = (name: string): Ref => ({ kind: SECRET.kind, namespace: ref.namespace, name });
  const wanted = wantedBy(metadata.name, wishes);
  const { values, problems } = readAnnotations("ServiceAccount", ACCOUNT_FIELDS, metadata.annotations);
  if (problems.length > 0) {
    const condition = blocked("InvalidAnnotation", "It has an annotation that is not valid; its Events give the fix");
    const links = wanted.map((name) => ({ object: ref, source: secret(name), ...condition }));
    return { changes: [], conditions: [...issueConditions(ref, invalid(problems)), ...links] };
  }

  const listed = new Set(entries.map(({ name }) => name));
  const recorded = values.attached?.secrets ?? [];
  const added = wanted.filter((name) => !listed.has(name));
  const kept = recorded.filter((name) =>
    listed.has(name) && (wanted.includes(name) || wishes.get(name)?.do === "freeze")
  );
  const removed = recorded.filter((name) => listed.has(name) && !kept.includes(name));
  const conditions = [...new Set([...wanted, ...kept, ...removed])].map((name): ObjectCondition => ({
    object: ref,
    source: secret(name),
    ...added.includes(name) || removed.includes(name)
      ? pending("Changing", `keywake is about to ${added.includes(name) ? "add" : "remove"} the pull Secret ${name}`)
      : CURRENT,
  }));
  if (added.length === 0 && kept.length === recorded.length) return { changes: [], conditions };

  const secrets = [...kept, ...added].sort();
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
      "forgets an entry that is gone",
    desiredHash: `${metadata.uid} ${secrets}`,
    writes: [{ verb: "patch", kind: SERVICE_ACCOUNT, preconditions: metadata, patch }],
  };
  return { changes: [change], conditions };
}
