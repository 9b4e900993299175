import { loadAll } from "js-yaml";
import { run } from "./command.ts";
import { eventually } from "./eventually.ts";
import { KEYWAKE } from "./paths.ts";

/** Installs what `keywake crds` prints for these kinds, before a file's tests. Call it after `useCluster`. */
export function useCrds(cluster, ...kinds) {
  Deno.test.beforeAll(() => installCrds(cluster, ...kinds));
}

export async function installCrds({ admin }, ...kinds) {
  const printed = loadAll(await run(KEYWAKE, ["crds"]));
  for (const crd of printed.filter((each) => kinds.includes(each?.spec.names.kind))) {
    await admin.apply(crd, { force: true });
  }
  for (const kind of kinds) await eventually(() => admin.list(kind));
}

/** Installs a schemaless stand-in for the kind that `build` makes, and returns its definition. */
export async function installStandIn(admin, build) {
  const { kind, apiVersion } = build("", "");
  const [group, version] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { "type": "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  const definition = await admin.create({
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  }, { keep: true });
  await eventually(() => admin.list({ kind, apiVersion }));
  return definition;
}
