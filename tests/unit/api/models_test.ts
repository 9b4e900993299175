import assert from "node:assert/strict";
import { run } from "../../support/command.ts";
import { inRepository } from "../../support/paths.ts";
import { scratch } from "../../support/scratch.ts";

const PRELUDE = `
import type { V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "${inRepository("src/api/kind.ts")}";
import { CERTIFICATE } from "${inRepository("src/api/kinds/certificate.ts")}";
import { CONFIG_MAP, SECRET } from "${inRepository("src/api/kinds/core.ts")}";
import { JOB } from "${inRepository("src/api/kinds/jobs.ts")}";
import { LEASE } from "${inRepository("src/api/kinds/lease.ts")}";
import { MetadataSchema } from "${inRepository("src/api/object.ts")}";
import { createWrite, patchWrite } from "${inRepository("src/kube/api.ts")}";
const at = { namespace: "a", name: "b", uid: "c", resourceVersion: "1" };
const misspelt = { metadata: { annotation: { a: "b" } } };
`;

const pod = (spec) => `builtIn<V1Pod>("Pod")(v.object({ metadata: MetadataSchema, spec: v.nullish(${spec}) }))`;

/** Each statement, and the field that the compiler must name. Without a field it must compile. */
const STATEMENTS = [
  [pod("v.object({ nodeName: v.string(), volumes: v.array(v.looseObject({ name: v.string() })) })")],
  [pod("v.object({ nodename: v.string() })"), ".spec.nodename"],
  [pod("v.object({ priority: v.string() })"), ".spec.priority"],
  [pod("v.object({ volumes: v.object({ name: v.string() }) })"), ".spec.volumes"],
  [pod("v.object({ volumes: v.array(v.looseObject({ secrets: v.unknown() })) })"), ".spec.volumes[].secrets"],
  [pod('v.object({ restartPolicy: v.literal("Never") })'), ".spec.restartPolicy"],
  ['patchWrite(SECRET, at, { metadata: { annotations: { a: null, b: "c" }, finalizers: null }, data: { a: null } })'],
  ['createWrite(LEASE, at, { spec: { renewTime: "2040-01-01T00:00:00Z", leaseTransitions: 1 } })'],
  ["patchWrite(CERTIFICATE, at, { spec: { anything: 1 } })"],
  ["patchWrite(CERTIFICATE, at, misspelt)", ".annotation"],
  ['createWrite(CONFIG_MAP, at, { type: "Opaque" })', ".type"],
  ["patchWrite(SECRET, at, { data: { a: 1 } })", ".data.a"],
  ["patchWrite(SECRET, at, { data: {} as Record<string, number> })", ".data."],
  ['patchWrite(LEASE, at, { spec: { leaseTransitions: "1" } })', ".spec.leaseTransitions"],
  ['createWrite(JOB, at, { spec: { template: { spec: { containers: [{ args: "a" }] } } } })', ".containers[].args"],
];

Deno.test("a misspelt or mistyped field in a schema or a request body fails to compile, and is named", async () => {
  using folder = scratch();
  const path = folder.write("mistakes.ts", PRELUDE + STATEMENTS.map(([code]) => `${code};\n`).join(""));
  const args = ["check", "--quiet", "--config", inRepository("deno.json"), path];
  const { message } = await run(Deno.execPath(), args, { env: { NO_COLOR: "1" } }).catch((error) => error);
  const errors = message.split(/^(?=TS\d+)/m).slice(1);
  const mistakes = STATEMENTS.flatMap(([, field], index) => field ? [[field, PRELUDE.split("\n").length + index]] : []);
  assert.equal(errors.length, mistakes.length, message);
  for (const [field, line] of mistakes) {
    const error = errors.find((error) => error.includes(`mistakes.ts:${line}:`));
    assert.ok(error?.match(/wrongFields: [^;]*/)?.[0].includes(field), `${field} in ${error}`);
  }
});
