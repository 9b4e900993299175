import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { refOf } from "../../../src/api/ref.ts";
import { SECRET_TEMPLATE } from "../../../src/api/resources/secret_template.ts";
import { awaitsRepair } from "../../../src/model/repair.ts";
import { certificate, copy, loadMirror, ONE, own, source, TARGET, TO_B } from "../../support/mirrors.ts";
import { native, secret } from "../../support/objects.ts";
import { urlTemplate } from "../../support/templates.ts";

const PLACEHOLDER = { password: "changeme" };
const by = (manager) => ({ metadata: { managedFields: [{ manager, time: "2025-01-01T00:00:00Z" }] } });
const edited = (data, more) => copy({ data, ...by("argocd"), ...more });
const NARROWED = source({ "keywake.dev/mirror-to": "c" });
const issued = source({ ...TO_B, "cert-manager.io/certificate-name": "web" });

for (
  const [what, objects, expected, controllers = ["mirror"]] of [
    ["an edited value", [source(), edited(PLACEHOLDER)], true],
    ["an added key", [source(), edited({ ...ONE, extra: "x" })], true],
    ["a removed key", [source(), edited({})], true],
    ["a shared copy that is to be released", [
      NARROWED,
      edited({ ...ONE, mine: "m" }, { record: { keys: ["password"] } }),
    ], true],
    ["an edit of metadata alone", [source(), edited(ONE, { record: { onDelete: "keep" } })], false],
    ["an older value that keywake wrote", [source(), copy({ data: PLACEHOLDER, ...by("keywake") })], false],
    ["an edited copy of a deleted source", [edited(PLACEHOLDER)], false],
    ["an edited copy that is to be deleted", [NARROWED, edited(PLACEHOLDER)], false],
    ["a Secret that is no copy", [source(), own({}, PLACEHOLDER, by("argocd"))], false],
    ["an edited copy whose source awaits its Certificate", [certificate(TO_B), issued, edited(PLACEHOLDER)], false],
    ["an edited copy while mirroring is off", [source(), edited(PLACEHOLDER)], false, ["workload"]],
  ]
) {
  Deno.test(`${what} ${expected ? "awaits" : "does not await"} repair`, async () => {
    const { informers, contents } = await loadMirror(objects);
    const ref = refOf(TARGET);
    const content = await contents.fingerprint(SECRET, informers.find(ref));
    assert.equal(await awaitsRepair({ informers, contents, settings: { controllers } }, ref, content), expected);
  });
}

for (
  const [what, objects, expected, inputs] of [
    ["is there", [source(), copy()], true],
    ["is a copy that is about to be made", [source()], true],
    ["is missing for good", [NARROWED], false],
    ["would be a copy of no keys", [source(native({ "mirror-to": "b", "mirror-keys": "typo" }))], false],
    ["is about to be made, while another is missing", [source()], false, { other: { secret: "other" } }],
  ]
) {
  Deno.test(`an edited template's target ${expected ? "awaits" : "does not await"} repair if its input ${what}`, async () => {
    const templated = JSON.stringify({ v: 1, name: "url", at: "b/url", inputs: [{ kind: "Secret", name: "db" }] });
    const target = secret("b", "url", { URL: "edited" }, { annotations: native({ templated }), ...by("argocd") });
    const settings = { controllers: ["mirror", "template"] };
    const { informers, contents, clock } = await loadMirror(
      [...objects, target, urlTemplate("b", { inputs })],
      settings,
    );
    informers.of(SECRET_TEMPLATE).serve("v1");
    informers.of(SECRET_TEMPLATE).hold();
    await clock.advance(0);
    const ref = refOf("Secret/b/url");
    const content = await contents.fingerprint(SECRET, informers.find(ref));
    assert.equal(await awaitsRepair({ informers, contents, settings }, ref, content), expected);
  });
}
