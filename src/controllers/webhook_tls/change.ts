import { Buffer } from "node:buffer";
import { CA_KEY, toPem } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { createWrite, patchWrite } from "../../kube/api.ts";
import { MANAGED_BY, type Pair, type Stored } from "../../model/webhook_tls.ts";
import { APP_LABELS } from "../../runtime/leader/installation.ts";
import type { Change } from "../../runtime/result.ts";

/** What a plan writes for a certificate or private key. It is not base64, so no real Secret can hold it. */
const NOT_GENERATED = "(not generated)";
/** What a plan adds to the bundle, so that it lists the caBundle updates too. Its private key was never kept. */
const STAND_IN_CA = `-----BEGIN CERTIFICATE-----
MIHVMIGIAgEBMAUGAytlcDAXMRUwEwYDVQQDDAxrZXl3YWtlIHBsYW4wHhcNMjYx
MjI1MTk1MzEwWhcNMjYxMjI2MTk1MzEwWjAXMRUwEwYDVQQDDAxrZXl3YWtlIHBs
YW4wKjAFBgMrZXADIQClBgG61Z50bfXkgzoxKghVcf+PUemxfPSF3vAAAN6KCTAF
BgMrZXADQQBy7QZ4ZEDLquO961/CjBwRo00NuM0c+47Lxu77eYcpR9xpJ+U+y61D
0x5/Txut+y+79sZ/2Hu8sQREVwsZT6sK
-----END CERTIFICATE-----
`;

export type Step =
  /** No valid certificate is being served, so there is nothing to overlap with. */
  | { do: "issue" }
  /** Put the next certificate's CA in the bundle, beside the current one. */
  | { do: "stage" }
  | { do: "promote"; next: Pair };

const DETAILS: Record<Step["do"], string> = {
  issue: "issues the admission webhooks' certificate",
  stage: "issues the next certificate, and adds its CA to the bundle",
  promote: "serves the next certificate",
};

export interface ServingSecret extends Stored {
  object: Ref;
  secret?: KubeObject;
  names: readonly string[];
  lifetime: number;
}

/** Whether a plan has written this data, and so has nothing more to do. */
export function isDryRunResult(data: StringMap): boolean {
  return Object.values(data).includes(NOT_GENERATED);
}

export function changeFor(step: Step, serving: ServingSecret, now: number): Change {
  const { object, secret } = serving;
  const writes: Change["writes"] = async ({ dryRun }) => {
    const data = await dataAfter(step, serving, now, dryRun);
    const retired = step.do === "stage" ? {} : { "next.crt": null, "next.key": null };
    if (secret) return [patchWrite(SECRET, secret.metadata, { data: { ...data, ...retired } })];
    const body = { metadata: { labels: { ...APP_LABELS, [MANAGED_BY]: "keywake" } }, type: "kubernetes.io/tls", data };
    return [createWrite(SECRET, object, body)];
  };
  return { action: secret ? "update" : "create", object, detail: DETAILS[step.do], desiredHash: step.do, writes };
}

/** The data keys that a step sets. An old CA stays in the bundle until it has expired. */
async function dataAfter(step: Step, serving: ServingSecret, now: number, dryRun: boolean): Promise<StringMap> {
  const encode = (text: string) => Buffer.from(text).toString("base64");
  if (step.do === "promote") return { "tls.crt": encode(step.next.cert), "tls.key": encode(step.next.key) };
  const issued = dryRun ? undefined : await (await import("./issue.ts")).issue(serving.names, serving.lifetime, now);
  const unexpired = serving.bundle.filter(({ validTo }) => Date.parse(validTo) > now);
  const stem = step.do === "issue" ? "tls" : "next";
  return {
    [CA_KEY]: encode(toPem(unexpired) + (issued?.ca ?? STAND_IN_CA)),
    [`${stem}.crt`]: issued ? encode(issued.cert) : NOT_GENERATED,
    [`${stem}.key`]: issued ? encode(issued.key) : NOT_GENERATED,
  };
}
