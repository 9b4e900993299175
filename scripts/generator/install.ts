import { UserError } from "../../src/errors.ts";

const NAMESPACE = "keywake-system";
/** The oldest version that keywake supports, so that the manifest has no field which that one refuses. */
const KUBERNETES = "1.29.0";
/** Lines that would make the objects look like a Helm release's. */
const HELM_MARKS = /^ *(# Source: |# Written by |helm\.sh\/chart: |app\.kubernetes\.io\/managed-by: ).*\n/gm;

const NAMESPACE_MANIFEST = `---
apiVersion: v1
kind: Namespace
metadata:
  name: ${NAMESPACE}
  labels:
    app.kubernetes.io/name: keywake
    pod-security.kubernetes.io/enforce: restricted
`;

/** The chart with its default values, for those without Helm. */
export async function renderInstall(chart: string): Promise<string> {
  const args = ["template", "keywake", chart, "--namespace", NAMESPACE, "--kube-version", KUBERNETES];
  const { success, stdout, stderr } = await new Deno.Command("helm", { args }).output();
  const decoder = new TextDecoder();
  if (!success) throw new UserError(`the chart does not render: ${decoder.decode(stderr).trim()}`);
  // Versions of Helm differ in the blank lines and empty documents that they keep.
  const documents = decoder.decode(stdout).replace(HELM_MARKS, "").split(/^---\n/m).map((text) => text.trim());
  return NAMESPACE_MANIFEST + documents.filter(Boolean).map((text) => `---\n${text}\n`).join("");
}
