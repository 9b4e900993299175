// A notice as the receivers of Reloader's webhook and alerts expect it. Its text holds Kubernetes names alone.
import type { Notice } from "../../api/annotations/notification.ts";
import type { Hook } from "../../api/hooks.ts";
import { bodyOf, escaped } from "./formats.ts";

export const JSON_TYPE = "application/json; charset=utf-8";

export function hookBody({ format, info }: Hook, notice: Notice): { type: string; body: string } {
  const title = info ? `${info} : ${notice.title}` : notice.title;
  const text = `${title}. ${notice.cause}`;
  if (format === "text") return { type: "text/plain; charset=utf-8", body: text };
  if (format === "teams") return { type: JSON_TYPE, body: bodyOf(format, { ...notice, title }) };
  const body = format === "slack"
    ? { attachments: [{ text: escaped(text), color: "good", author_name: "keywake" }] }
    : format === "google-chat"
    ? { text }
    : notice.event === "changed"
    ? change(notice)
    : restart(notice, info);
  return { type: JSON_TYPE, body: JSON.stringify(body) };
}

/** Reloader 1's one constant field, and Reloader 2's without the hash, against which one could guess the value. */
function change({ object: { kind, namespace, name }, at, related = [] }: Notice): unknown {
  const type = kind.toLowerCase();
  return {
    webhook: "update successful",
    kind: type,
    namespace,
    resourceName: name,
    resourceType: type,
    timestamp: at,
    workloads: related,
  };
}

function restart({ object, at, related: [resource] = [] }: Notice, additional: string | undefined): unknown {
  return {
    event: "reload",
    workloadKind: object.kind,
    workloadName: object.name,
    workloadNamespace: object.namespace,
    resourceKind: resource?.kind,
    resourceName: resource?.name,
    resourceNamespace: resource?.namespace,
    timestamp: at,
    additional,
  };
}
