import assert from "node:assert/strict";
import { load } from "js-yaml";
import * as fc from "fast-check";
import * as v from "valibot";
import { kubectlFor, period } from "../../../src/cli/commands/audit.ts";
import { main } from "../../../src/cli/program.ts";
import { progressLine, renderAudit } from "../../../src/cli/render/audit.ts";
import { jsonPieces, yamlPieces } from "../../../src/cli/render/pieces.ts";
import { painter } from "../../../src/cli/render/paint.ts";
import { holds } from "../../support/property.ts";

Deno.test("--within takes days", () => {
  const hours = ["30d", " 2 Days", "1d12h", "1.5d", "12h", "0"].map((text) => v.parse(period, text) / 3600e3);
  assert.deepEqual(hours, [720, 48, 36, 36, 12, 0]);
});

for (
  const [line, message] of [
    ["--within 30", /"30" is not a period.*like "30d"/],
    ["--within=-1d", /is not a period/],
    ["--within 9999d", /up to 3650d/],
    ["--fail-on expring", /did you mean "expiring"/],
    ["-n a --fail-on missing,Copied", /could never fail/],
    ["-n a --exclude-namespaces *", /nothing to audit/],
  ]
) {
  Deno.test(`keywake audit ${line} is refused before it connects`, async () => {
    let said = "";
    assert.equal(await main(["audit", ...line.split(" ")], {}, { writeErr: (text) => said += text }), 1);
    assert.match(said, message);
  });
}

Deno.test("commands name the cluster that was audited", () => {
  assert.equal(kubectlFor({}), "kubectl");
  assert.equal(
    kubectlFor({ kubeconfig: "a/b", context: "it's on" }),
    `kubectl --kubeconfig=a/b --context='it'\\''s on'`,
  );
});

Deno.test("like findings make one line and the rest is counted, unless -o wide is given", () => {
  const finding = (namespace, name) => ({
    type: "missing",
    objects: [{ kind: "Secret", namespace, name }],
    readers: [{ kind: "Deployment", namespace, name: "web" }],
    message: `needs ${name}\x1b[2J`,
  });
  const findings = [..."uvwxyz"].map((name) => finding("a", name)).concat(
    [..."abcd"].map((each) => finding(each, "db")),
  );
  const audit = { findings, checks: ["copied"], read: {}, restarters: [], notChecked: [], ages: [] };
  const [short, full] = [false, true].map((all) => renderAudit(audit, painter(), all));
  assert.equal(short[1], "  Deployment a/web, b/web, c/web and 1 more: needs db [2J");
  assert.equal(short[6], "  … and 2 more");
  assert.match(short.at(-1), /^-o wide/);
  assert.equal(full.filter((line) => line.includes("needs")).length, findings.length);
  assert.doesNotMatch(full.join(), /more|-o wide/);
});

Deno.test("the progress bar is redrawn for each kind, and now and then within one", () => {
  const shown = [];
  const report = progressLine((text) => shown.push(text));
  for (let count = 0; count < 300; count++) report(1, 2, "secrets", count);
  assert.deepEqual(shown.map((text) => text.replace(/^█{12}░{12} /, "")), ["Reading secrets", "Reading secrets: 200"]);
});

Deno.test("JSON in pieces is the text of JSON.stringify", async () => {
  const check = (value) => assert.equal([...jsonPieces(value)].join("\n"), JSON.stringify(value, undefined, 2));
  await holds(fc.jsonValue(), check);
  const large = { gone: undefined, at: new Date(0), items: [undefined, ...Array(5000).fill({ name: "a\nb" })] };
  check(large);
  assert.ok([...jsonPieces(large)].length > 1);
});

Deno.test("YAML in pieces has what JSON has", () => {
  const items = Array.from({ length: 250 }, (_, at) => ({ name: `${at}`, keys: ["no", "a\nb"], gone: undefined }));
  const answer = { gone: undefined, at: new Date(0), none: [], items, read: { pods: 1 } };
  assert.deepEqual(load([...yamlPieces(answer)].join("\n")), JSON.parse(JSON.stringify(answer)));
});
