import assert from "node:assert/strict";
import { RELOADER_KEYS } from "../../../src/api/dialects/reloader_options.ts";
import { strayKeys } from "../../../src/api/dialects/stray_keys.ts";
import { DEFAULT_DIALECTS } from "../../../src/api/settings.ts";
import { readReloader } from "../../../src/model/workload/reloader.ts";

const R = "reloader.stakater.com/";
const REFLECTS = "reflector.v1.k8s.emberstack.com/reflects";
const said = (key, place, more = {}) =>
  strayKeys({ [key]: "true" }, place, { compat: new Set(DEFAULT_DIALECTS), ...more }).map(({ message }) => message)
    .join();

Deno.test("a key that is nearly a peer's, or in the wrong place, is answered with the right one", () => {
  for (
    const [key, place, ending] of [
      [`${R}reload`, "Deployment", `write secret.${R}reload or configmap.${R}reload instead`],
      [`secrets.${R}reload`, "Deployment", `write secret.${R}reload instead`],
      [`configmaps.${R}auto`, "template", `write configmap.${R}auto instead`],
      [`secret.exclude.${R}reload`, "DaemonSet", `write secrets.exclude.${R}reload instead`],
      [`secret.${R}search`, "Deployment", `write ${R}search instead`],
      ["reloader.stakater.io/auto", "Deployment", `write ${R}auto instead`],
      ["reloader.stackater.com/auto", "Deployment", `write ${R}auto instead`],
      ["realoder.stakater.com/auto", "Deployment", `write ${R}auto instead`],
      ["reloader.stakater.com.auto", "Deployment", `write ${R}auto instead`],
      ["stakater.com/auto", "Deployment", `write ${R}auto instead`],
      ["Reloader.Stakater.com/Auto", "Deployment", `write ${R}auto instead`],
      [`${R}pause-period`, "Deployment", `write deployment.${R}pause-period instead`],
      [`${R}ignored`, "Deployment", `write ${R}ignore on a Secret or ConfigMap`],
      [`${R}something-quite-else`, "Deployment", "has no effect; remove it"],
      [`${R}rollout-strategy`, "Deployment", "put it on an Argo Rollout's own metadata"],
      [`${R}match`, "StatefulSet", "put it on a Secret or ConfigMap"],
      [`${R}auto`, "data", "put it on the workload's own metadata or its pod template"],
      [`secrets.exclude.${R}reload`, "template", "put it on the workload's own metadata"],
      [`deployment.${R}pause-period`, "template", "put it on a Deployment's own metadata"],
      [REFLECTS, "Deployment", "put it on a Secret or ConfigMap"],
      ["reflector.v1.emberstack.com/reflects", "data", `write ${REFLECTS} instead`],
      ["replicator.mittwald.de/replicate-to", "data", "write replicator.v1.mittwald.de/replicate-to instead"],
    ]
  ) assert.ok(said(key, place).endsWith(ending), `${key} on ${place}: ${said(key, place)}`);
});

Deno.test("right keys, other products' keys and dialects that are off make no noise", () => {
  for (
    const [key, place] of [
      ...[[`${R}auto`, "template"], [`${R}last-reloaded-from`, "template"], [`${R}rollout-strategy`, "Rollout"]],
      ...[[`deployment.${R}paused-at`, "Deployment"], [`${R}ignore`, "data"], [REFLECTS, "data"]],
      ...[["forecastle.stakater.com/expose", "Deployment"], ["config.xposer.stakater.com/Domain", "Deployment"]],
      ...[["secret-generator.v1.mittwald.de/autogenerate", "data"], ["checksum/config-reloader", "template"]],
      ...[["reloader.external-secrets.io/last-reloaded", "data"], ["reloader.example.com/auto", "Deployment"]],
      // The mirror controller reports this one.
      [`${REFLECTS}s`, "data"],
    ]
  ) assert.equal(said(key, place), "", key);
  assert.equal(said(`${R}reload`, "Deployment", { compat: new Set(["reflector"]) }), "");
});

Deno.test("a renamed key takes the standard one's place", () => {
  const renamed = { reloaderKeys: { ...RELOADER_KEYS, autoAnnotation: "x.io/auto" } };
  assert.equal(said("x.io/auto", "template", renamed), "");
  assert.match(
    said(`${R}auto`, "Deployment", renamed),
    /since --auto-annotation renames it.*write x\.io\/auto instead/,
  );
  assert.match(said("x.io/Auto", "Deployment", renamed), /write x\.io\/auto instead/);
  assert.match(said("x.io/auto", "data", renamed), /no effect here/);
});

Deno.test("a template's key is reported only if the workload's own keys overrule it for every kind", () => {
  const [auto, list] = [{ [`${R}auto`]: "true" }, { [`secret.${R}reload`]: "db" }];
  const count = (own, template) => readReloader("Deployment", own, template).issues.length;
  assert.deepEqual([count(auto, list), count(list, auto), count(auto, auto), count({}, list)], [1, 0, 0, 0]);
});
