import assert from "node:assert/strict";
import { readReplicator } from "../../../../src/model/mirror/replicator.ts";
import { replicator } from "../../../support/objects.ts";

const NAMES = ["dev", "dev-2", "my-dev", "team-a"];
const read = (annotations) => readReplicator({ annotations: replicator(annotations) });
const passing = (test) => NAMES.filter((name) => test?.({ name, labels: { name } }));
const levels = (reading) => reading.issues().map(({ level }) => level);

for (
  const [annotations, reached, issues] of [
    [{ "replicate-to": "*" }, NAMES, []],
    [{ "replicate-to": "dev" }, ["dev"], []],
    [{ "replicate-to": " dev ,\r\n team-.,," }, ["dev", "team-a"], []],
    [{ "replicate-to": "*-dev" }, ["my-dev"], []],
    [{ "replicate-to": "team-*" }, [], []],
    [{ "replicate-to": "(?i)DEV" }, ["dev"], []],
    [{ "replicate-to": "" }, [], []],
    [{ "replicate-to": "dev|team-a" }, ["dev", "team-a"], ["different"]],
    [{ "replicate-to": "(?!dev).*, dev" }, ["dev"], ["doubtful"]],
    [{ "replicate-to": "dev", "replicate-to-matching": "name=team-a\n" }, ["dev", "team-a"], []],
    [{ "replicate-to": "dev", "replicate-to-matching": "name in" }, ["dev"], ["doubtful"]],
    [{ "replicate-to": "dev", "replicate-from": "a/b" }, [], ["ignored"]],
    [{ "replicate-too": "dev" }, [], ["ignored"]],
  ]
) {
  Deno.test(`where ${JSON.stringify(annotations)} pushes`, () => {
    const reading = read(annotations);
    assert.deepEqual([passing(reading.push?.reaches), levels(reading)], [reached, issues]);
  });
}

for (
  const [allowed, namespaces, granted, issues] of [
    ["true", "dev.*", ["dev", "dev-2"], []],
    ["1", "*", NAMES, []],
    ["true", undefined, [], []],
    ["true", "", [], []],
    ["False", "*", [], []],
    ["true\n", "dev", ["dev"], ["different"]],
    ["yes", "*", [], ["ignored"]],
  ]
) {
  Deno.test(`who may pull under ${JSON.stringify([allowed, namespaces])}`, () => {
    const reading = read({ "replication-allowed": allowed, "replication-allowed-namespaces": namespaces });
    assert.deepEqual([passing(reading.grant), levels(reading)], [granted, issues]);
  });
}

for (
  const [annotations, copyOf, pull, issues] of [
    [{}, "unnamed", undefined, []],
    [{ "replicate-to": "dev" }, undefined, undefined, []],
    [{ "replicate-from": "a/b" }, undefined, { namespace: "a", name: "b" }, []],
    [{ "replicate-from": " a/b" }, undefined, { namespace: "a", name: "b" }, ["different"]],
    [{ "replicate-from": "b" }, undefined, undefined, ["invalid"]],
  ]
) {
  Deno.test(`whether an object that replicator wrote, with ${JSON.stringify(annotations)}, is its copy`, () => {
    const reading = read({ "replicated-from-version": "1", ...annotations });
    assert.deepEqual([reading.copyOf, reading.pull, levels(reading)], [copyOf, pull, issues]);
  });
}
