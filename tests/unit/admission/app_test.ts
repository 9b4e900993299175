import assert from "node:assert/strict";
import { createAdmissionApp, MOST_JSON_CONTAINERS } from "../../../src/admission/app.ts";
import { SUBJECTS, validate } from "../../../src/admission/validate.ts";
import { CARRIERS } from "../../../src/api/annotations/read.ts";
import { readSettings } from "../../../src/cli/settings.ts";

const settings = readSettings({ excludeNamespaces: "unseen" }, {})();
const app = createAdmissionApp({
  validate: (request) => validate(request, settings),
  broken: () => Promise.reject(new Error("a fault")),
});

const post = (path, body) => app(new Request(`https://keywake.test${path}`, { method: "POST", body }));

async function review(annotations, { kind = "Secret", group = "", namespace = "a", path = "/validate" } = {}) {
  const object = { metadata: { name: "x", namespace, annotations }, type: "Opaque" };
  const reply = await post(path, JSON.stringify({ request: { uid: "1", kind: { group, kind }, namespace, object } }));
  const { response: { allowed, status, warnings = [] } } = await reply.json();
  return [allowed ? "allowed" : `refused: ${status.message}`, ...warnings].join(" | ");
}

Deno.test("mistakes are refused, and what is only doubtful or another tool's gets a warning", async () => {
  const certificate = { kind: "Certificate", group: "cert-manager.io" };
  const role = { kind: "Role", group: "rbac.authorization.k8s.io" };
  const cases = [
    [{ "keywake.dev/hold": "x", "keywake.dev/mirror-as": "_" }, {}, /^refused: keywake.dev\/hold: .*mirror-as/],
    [{ "keywake.dev/hold": "true", "keywake.dev/Hold": "true" }, {}, /^refused: .*given twice/],
    [{ "keywake.dev/on-failure": "rollback" }, {}, /^refused: .*add keywake.dev\/rollout-copies: staged/],
    [{ "keywake.dev/on-failure": "rollback", "keywake.dev/rollout-copies": "staged" }, {}, /^allowed$/],
    [{ "keywake.dev/restart-window": "0 2 * * *" }, {}, /^refused: [^;]*is no window; [^;]*$/],
    [{ "keywake.dev/mirror-keys": "other" }, certificate, /^refused: .*no key that cert-manager writes/],
    [{ "keywake.dev/restart": "true" }, {}, /^allowed \| .*belongs on a workload/],
    [{ "keywake.dev/attach-to": "default" }, {}, /^allowed \| .*no effect/],
    [{ "keywake.dev/attach-to": "default" }, { kind: "ServiceAccount" }, /^allowed \| .*belongs on a Secret/],
    [{ "reflector.v1.k8s.emberstack.com/reflects": "x" }, {}, /^allowed \| .*reflects/],
    [
      { "keywake.dev/mirror-to": "b" },
      { kind: "ServiceAccount" },
      /^allowed \| .*add serviceaccounts to .*--mirror-kinds$/,
    ],
    [{ "keywake.dev/allow-bindings": "a.*b" }, role, /^refused: keywake.dev\/allow-bindings: /],
    [{ "keywake.dev/mirror-keys": "x" }, role, /^allowed \| .*not to a Role; remove it$/],
    [{ "keywake.dev/allow-bindings": "b" }, {}, /^allowed \| .*belongs on a Role/],
    [{ "keywake.dev/hold": "x" }, { namespace: "unseen" }, /^allowed$/],
    [{ "keywake.dev/hold": "x" }, { kind: "Secret", group: "other.example" }, /^allowed$/],
    [{ "keywake.dev/hold": "x" }, { path: "/broken" }, /^allowed$/],
  ];
  for (const [annotations, options, wanted] of cases) assert.match(await review(annotations, options), wanted);
});

Deno.test("a Job is not kept from running by a mistake that its CronJob handed down", () => {
  const job = (controller, annotations) => ({
    metadata: {
      name: "x",
      uid: "",
      resourceVersion: "",
      annotations,
      ownerReferences: [{ kind: "CronJob", name: "nightly", uid: "1", controller }],
    },
    spec: {},
  });
  const ruling = (object, oldObject?) =>
    validate({ uid: "1", kind: { group: "batch", kind: "Job" }, namespace: "a", object, oldObject }, settings);
  const mistake = { "keywake.dev/restart": "y?" };
  const { refusal, warnings } = ruling(job(true, mistake));
  assert.equal(refusal, undefined);
  assert.match(warnings[0], /^keywake.dev\/restart/);
  assert.equal(ruling(job(false, mistake)).refusal, warnings[0]);
  assert.equal(ruling(job(true, mistake), job(true, {})).refusal, warnings[0]);
});

Deno.test("a body that is no review, or too large, is refused without being repeated", async () => {
  const request = { uid: "1", kind: { group: "", kind: "Secret" } };
  assert.equal((await post("/validate", JSON.stringify({ request }).padEnd(7 << 20))).status, 200);
  for (const [body, status] of [["hunter2", 400], ['{"request":"hunter2"}', 400], [" ".repeat((7 << 20) + 1), 413]]) {
    const reply = await post("/validate", body);
    assert.equal(reply.status, status);
    assert.doesNotMatch(await reply.text(), /hunter2/);
  }
});

Deno.test("a review with more objects than any real one is refused, and brackets in a text do not count", async () => {
  const request = { uid: "1", kind: { group: "", kind: "Secret" } };
  const status = async (extra) => (await post("/validate", JSON.stringify({ request, extra }))).status;
  assert.equal(await status(Array(MOST_JSON_CONTAINERS - 4).fill({})), 200);
  assert.equal(await status(["\\", Array(MOST_JSON_CONTAINERS - 4).fill({})]), 413);
  assert.equal(await status('"' + "{".repeat(MOST_JSON_CONTAINERS)), 200);
});

Deno.test("every carrier of an annotation is reviewed, but for the one that the API server exempts", () => {
  const unreviewed = Object.keys(CARRIERS).filter((name) => !SUBJECTS.some(({ carrier }) => carrier === name));
  assert.deepEqual(unreviewed, ["webhook configuration"]);
});
