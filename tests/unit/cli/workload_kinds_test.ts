import assert from "node:assert/strict";
import { kindSpelled, transform } from "../../../src/api/kind.ts";
import { JOB } from "../../../src/api/kinds/jobs.ts";
import { readSettings } from "../../../src/cli/settings.ts";

const APP = { group: "example.com", kind: "App", template: "spec.template", condition: "Ready" };
const declare = (text) => readSettings({ workloadKinds: text }, {})().workloadKinds;
const json = (changes) => JSON.stringify({ ...APP, ...changes });

Deno.test("a declaration is YAML or JSON, alone, in a list or repeated", () => {
  const block = "group: Example.com\r\nkind: App\r\ntemplate: /spec/template\r\ncondition: Ready\r\n";
  for (const text of [json({}), `[${json({})}]`, json({ template: ".spec.template" }), block, `- ${json({})}`]) {
    const [{ kind, plural, path }, ...more] = declare(text);
    assert.deepEqual([kind, plural, path, more], ["App.example.com", "apps", ["spec", "template"], []], text);
  }
  assert.equal(declare(`${json({})},[${json({ kind: "Other" })}]`).length, 2);
});

Deno.test("a mistake in a declaration is named with its fix", () => {
  for (
    const [text, message] of [
      ["example.com/App", /is no declaration; write it like \{group/],
      ["{group: example.com", /not YAML/],
      [json({ group: "example.com/v1" }), /group: .* without a version/],
      [json({ group: "apps" }), /group: .* custom resource/],
      [json({ kind: "app" }), /kind: .* with its capitals/],
      [json({ template: "spec.pools[0].template" }), /template: .* path of a pod template/],
      [json({ condition: undefined }), /condition: it is missing/],
      [json({ podlabel: "app" }), /did you mean "?podLabel/],
      [json({ group: "argoproj.io", kind: "Rollout" }), /knows Rollout.argoproj.io already/],
      [`${json({})},${json({})}`, /twice/],
      [Array.from({ length: 17 }, (_, at) => json({ kind: `App${at}` })).join(), /16 kinds/],
      ["[".repeat(20_000), /16384 characters/],
    ]
  ) assert.throws(() => declare(text), message);
});

Deno.test("a declared kind takes no name from one of Kubernetes' own", () => {
  const kinds = [...declare(json({ kind: "Job" })), JOB];
  assert.deepEqual(["job", "jobs.example.com"].map((each) => kindSpelled(each, kinds).kind), [
    "Job",
    "Job.example.com",
  ]);
});

Deno.test("a declared workload is healthy only by a true condition that is about its present generation", () => {
  const [kind] = declare(json({}));
  const metadata = { name: "web", uid: "u", resourceVersion: "1", generation: 2 };
  const spec = { template: { spec: { containers: [] } } };
  const ready = { type: "Ready", status: "True" };
  for (
    const [status, doubt, leastPods] of [
      [undefined, "It has no condition Ready", 1],
      [{ observedGeneration: 2, conditions: [{ ...ready, status: "Unknown" }] }, "Its condition Ready is Unknown", 0],
      [{ observedGeneration: 1, conditions: [ready] }, "Its condition Ready is from before its last change", 0],
      [
        { observedGeneration: 2, conditions: [{ ...ready, observedGeneration: 1 }] },
        "Its condition Ready is from before its last change",
        0,
      ],
      [{ observedGeneration: 2, conditions: [ready] }, undefined, 0],
      [{ conditions: [ready] }, undefined, 1],
    ]
  ) assert.deepEqual(transform(kind, { metadata, spec, status }).declared, { kind, doubt, leastPods });
  assert.equal(transform(kind, { metadata, spec: { ...spec, replicas: 3 } }).declared.leastPods, 3);
});
