import { CRDS } from "../../src/api/resources/all.ts";

/** A patch for Argo CD's ConfigMap. Its keys take no wildcard, so each kind has one, and all share one script. */
export function argoCdHealth(): string {
  const script = Deno.readTextFileSync(new URL("argocd_health.lua", import.meta.url)).replace(/^(?=.)/gm, "    ");
  const entries = CRDS.map(({ group, kind }, at) =>
    `  resource.customizations.health.${group}_${kind}: ${at === 0 ? `&keywake |\n${script}` : "*keywake\n"}`
  );
  return "# Argo CD's health checks for keywake's resources: a patch for argocd-cm, as docs/gitops.md shows.\n" +
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm\ndata:\n${entries.join("")}`;
}
