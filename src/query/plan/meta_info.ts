// The flags that Reloader runs with, from its ConfigMap. They are shown, and never used for the plan itself.
import * as v from "valibot";
import { CONFIG_MAP } from "../../api/kinds/core.ts";
import { SUBJECT_ACCESS_REVIEW } from "../../api/kinds/reviews.ts";
import { DEPLOYMENT } from "../../api/kinds/workloads.ts";
import { isObjectName } from "../../api/names.ts";
import { MetadataSchema, type StringMap, StringMapSchema } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import { UserError } from "../../errors.ts";
import { type Api, createWrite } from "../../kube/api.ts";
import { ignoring } from "../../kube/errors.ts";
import { noted } from "../../runtime/result.ts";
import type { PlanNote } from "./notes.ts";
import { type Option, optionsIn } from "./reloader_options.ts";

const NAME = "reloader-meta-info";

const ConfigMapSchema = v.object({ metadata: MetadataSchema, data: StringMapSchema });
const DeploymentInfoSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ name: v.pipe(v.string(), v.check(isObjectName)) }),
);
const AccountSchema = v.object({
  spec: v.object({ template: v.object({ spec: v.object({ serviceAccountName: v.optional(v.string(), "default") }) }) }),
});
const AllowedSchema = v.object({ status: v.object({ allowed: v.literal(true) }) });

interface Found {
  namespace: string;
  options: Option[] | undefined;
  isTrusted: boolean;
}

/** Notes on the flags that Reloader runs with. `chosen` is the namespace whose ConfigMap the user says to trust. */
export async function reloaderNotes(api: Api, settings: Settings, chosen?: string): Promise<PlanNote[]> {
  if (!settings.compat.has("reloader") || !settings.controllers.includes("workload")) return [];
  const found: Found[] = [];
  for (const { metadata: { namespace }, data } of await configMaps(api, chosen ? [chosen] : settings.namespaces)) {
    const isTrusted = chosen !== undefined || await servesCluster(api, namespace, data);
    found.push({ namespace, options: optionsIn(data, settings), isTrusted });
  }
  if (chosen && found.length === 0) {
    throw new UserError(`--reloader-namespace: ${chosen} has no ConfigMap ${NAME} that you may read; check the name`);
  }
  const variants = new Set(found.filter(({ isTrusted }) => isTrusted).map(({ options }) => JSON.stringify(options)));
  return found.flatMap((each) => notesFor(each, variants.size > 1));
}

async function configMaps(api: Api, namespaces: readonly (string | undefined)[] = [undefined]) {
  const all: v.InferOutput<typeof ConfigMapSchema>[] = [];
  for (const namespace of namespaces) {
    const options = { namespace, fieldSelector: `metadata.name=${NAME}`, whole: true };
    await api.list(CONFIG_MAP, options, (raw) => all.push(v.parse(ConfigMapSchema, raw))).catch(ignoring(403));
  }
  return all;
}

/**
 * Whether the ConfigMap belongs to a cluster-wide Reloader. Any tenant can create the ConfigMap and a Deployment, but
 * only an administrator can let that Deployment patch workloads everywhere. A SubjectAccessReview stores nothing.
 */
async function servesCluster(api: Api, namespace: string, data: StringMap): Promise<boolean> {
  const info = v.safeParse(DeploymentInfoSchema, data.deploymentInfo);
  const raw = info.success && await api.get(DEPLOYMENT, namespace, info.output.name).catch(ignoring(403));
  const deployment = v.safeParse(AccountSchema, raw);
  if (!deployment.success) return false;
  const user = `system:serviceaccount:${namespace}:${deployment.output.spec.template.spec.serviceAccountName}`;
  const spec = { user, resourceAttributes: { verb: "patch", group: DEPLOYMENT.group, resource: DEPLOYMENT.plural } };
  const review = createWrite(SUBJECT_ACCESS_REVIEW, { namespace: "", name: "" }, { spec });
  return v.is(AllowedSchema, await api.write(review).catch(ignoring(403)));
}

function notesFor({ namespace, options, isTrusted }: Found, disagree: boolean): PlanNote[] {
  const about = { controller: "workload", kind: CONFIG_MAP.kind, namespace, name: NAME };
  const aside = (message: string) => [{ ...about, ...noted("NotChecked", message) }];
  if (options === undefined) return aside("Its options cannot be read; take the flags from Reloader's arguments");
  const missing = options.filter(({ inForce }) => !inForce);
  if (missing.length === 0) return [];
  if (isTrusted && !disagree) {
    return missing.map(({ flag, advice }) => ({
      ...about,
      ...noted(
        "FlagNeeded",
        `Reloader runs with ${flag}, and this plan was made without it${advice ? `. ${advice}` : ""}`,
      ),
      flags: [flag],
    }));
  }
  const doubt = isTrusted
    ? "Another Reloader has other options, and keywake has one set"
    : "Nothing shows that a Reloader which serves the whole cluster wrote it";
  const flags = missing.map(({ flag }) => flag.replace(/=.*/s, "")).join(", ");
  return aside(`It has values for ${flags}. ${doubt}; to see them, add --reloader-namespace ${namespace}`);
}
