import { Buffer } from "node:buffer";
import { CA_KEY, toPem } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { Write } from "../../kube/api.ts";
import { APP_LABELS } from "../../runtime/leader/installation.ts";
import type { Change } from "../../runtime/result.ts";
import type { Observed, Step } from "./decide.ts";
import type { Pair } from "./stored.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";

type Writing = Exclude<Step, { do: "wait" }>;

const DETAILS: Record<Writing["do"], string> = {
  issue: "issues the admission webhooks' certificate",
  stage: "issues the next certificate, and adds its CA to the bundle",
  promote: "serves the next certificate",
};

export function isIssuedByKeywake({ metadata }: KubeObject): boolean {
  return metadata.labels[MANAGED_BY] === "keywake";
}

export async function changeFor(
  step: Writing,
  { ref: object, secret, ...observed }: Observed & { ref: Ref; secret: KubeObject | undefined },
  now: number,
): Promise<Change> {
  const data = Object.fromEntries(
    Object.entries(await dataAfter(step, observed, now)).filter(([, text]) => secret || text)
      .map(([key, text]) => [key, text && Buffer.from(text).toString("base64")]),
  );
  const body = { metadata: { labels: { ...APP_LABELS, [MANAGED_BY]: "keywake" } }, type: "kubernetes.io/tls", data };
  const write: Write = secret
    ? { verb: "patch", kind: SECRET, preconditions: secret.metadata, patch: { data } }
    : { verb: "create", ...object, kind: SECRET, body };
  return {
    action: secret ? "update" : "create",
    object,
    detail: DETAILS[step.do],
    desiredHash: step.do,
    writes: [write],
  };
}

/** The keys that a step sets or removes. An old CA stays in the bundle until it has expired. */
async function dataAfter(
  step: Writing,
  { authorities, names, lifetime }: Observed,
  now: number,
): Promise<Record<string, string | null>> {
  const serving = ({ cert, key }: Pick<Pair, "cert" | "key">) => (
    { "tls.crt": cert, "tls.key": key, "next.crt": null, "next.key": null }
  );
  if (step.do === "promote") return serving(step.next);
  const issued = await (await import("./issue.ts")).issue(names, lifetime, now);
  const bundle = toPem(authorities.filter(({ validTo }) => Date.parse(validTo) > now)) + issued.authority;
  return {
    [CA_KEY]: bundle,
    ...step.do === "issue" ? serving(issued) : { "next.crt": issued.cert, "next.key": issued.key },
  };
}
