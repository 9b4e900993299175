import { cpSync } from "node:fs";
import { dump, load } from "js-yaml";
import * as v from "valibot";
import { webhookDefinitions } from "../../src/admission/configuration.ts";
import { CRDS } from "../../src/api/resources/all.ts";
import { crdOf } from "../../src/api/resources/crd.ts";
import { CONTROLLERS } from "../../src/controllers/all.ts";
import { UserError } from "../../src/errors.ts";
import { APP_LABELS } from "../../src/runtime/leader/installation.ts";
import { VERSION } from "../../src/version.ts";
import { accessTable } from "./access_table.ts";
import { annotationsPage } from "./annotations_page.ts";
import { argoCdHealth } from "./argocd_health.ts";
import { renderInstall } from "./install.ts";
import { choices, valuesSchema } from "./values_schema.ts";

const CHART = "deploy/helm/keywake";
const NOTICE = "# Written by scripts/generate; do not edit.\n";

function crds(): string {
  return CRDS.map((kind) => {
    const crd = v.parse(v.looseObject({ metadata: v.looseObject({}) }), crdOf(kind));
    return "---\n" + dump({ ...crd, metadata: { ...crd.metadata, labels: APP_LABELS } }, { noRefs: true });
  }).join("");
}

function requireSwitches(): void {
  const values = load(Deno.readTextFileSync(`${CHART}/values.yaml`));
  const { controllers } = v.parse(v.object({ controllers: v.record(v.string(), v.boolean()) }), values);
  for (const { name } of CONTROLLERS) {
    if (!(name in controllers)) throw new UserError(`add "${name}: true" (or false) to controllers in values.yaml`);
  }
}

/** The text of each generated file, by its path. */
async function generate(): Promise<Map<string, string>> {
  requireSwitches();
  const files = new Map([
    [
      `${CHART}/Chart.yaml`,
      Deno.readTextFileSync(`${CHART}/Chart.yaml`).replace(/^(version|appVersion): .*/gm, `$1: "${VERSION}"`),
    ],
    [`${CHART}/generated/access.yaml`, NOTICE + dump(accessTable(CONTROLLERS), { flowLevel: 3, noRefs: true })],
    [`${CHART}/generated/choices.yaml`, NOTICE + dump(choices(), { flowLevel: 1 })],
    [`${CHART}/generated/crds.yaml`, NOTICE + crds()],
    [`${CHART}/generated/webhooks.yaml`, NOTICE + dump(webhookDefinitions(), { flowLevel: 4, noRefs: true })],
    [`${CHART}/values.schema.json`, JSON.stringify(valuesSchema(), null, 2) + "\n"],
  ]);
  // Rendered from a copy, so that a check writes nothing to the checkout.
  const copy = await Deno.makeTempDir({ prefix: "keywake-generate-" });
  try {
    cpSync(CHART, `${copy}/${CHART}`, { recursive: true });
    for (const [path, text] of files) await Deno.writeTextFile(`${copy}/${path}`, text);
    files.set("docs/annotations.md", await annotationsPage());
    files.set("deploy/argocd-health.yaml", NOTICE + argoCdHealth());
    return files.set("deploy/install.yaml", NOTICE + await renderInstall(`${copy}/${CHART}`));
  } finally {
    await Deno.remove(copy, { recursive: true });
  }
}

try {
  const stale: string[] = [];
  for (const [path, text] of await generate()) {
    if (text === await Deno.readTextFile(path).catch(() => undefined)) continue;
    if (Deno.args.includes("--check")) stale.push(path);
    else await Deno.writeTextFile(path, text).then(() => console.error(`generate: wrote ${path}`));
  }
  if (stale.length > 0) throw new UserError(`out of date: ${stale.join(", ")}; run scripts/generate`);
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`generate: ${error.message}`);
  Deno.exit(1);
}
