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
