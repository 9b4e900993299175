import assert from "node:assert/strict";
import { native } from "../../../support/objects.ts";
import { cronJob, deployment, FOLLOW_ALL, job, reads } from "../../../support/workloads.ts";
import { consumerOf, DB, followedIn } from "./fixtures.ts";

const AUTO = "reloader.stakater.com/auto";
const subPath = (path) => (_pod, container) => container.volumeMounts[0].subPath = path;

function follows(uses, annotations, settings?, marks?) {
  const consumer = consumerOf(deployment("a", "web", uses, annotations), settings);
  const [followed] = followedIn(consumer, { "Secret/db": {} }, marks).filter(({ muted }) => !muted);
  return followed && (followed.keys ?? "whole");
}

Deno.test("the keys that are followed are those that pods can see", () => {
  for (
    const [name, uses, wanted, annotations = FOLLOW_ALL] of [
      ["several keys", [reads.key(DB, "b"), reads.volume(DB, { keys: ["a", "b"] })], ["a", "b"]],
      ["one file of a volume", [reads.volume(DB), subPath("a")], ["a"]],
      ["the volume's own folder", [reads.volume(DB), subPath("..data")], "whole"],
      ["a volume that a sidecar may mount", reads.volume(DB, { mounted: false }), "whole"],
      ["the same for Reloader", reads.volume(DB, { mounted: false }), undefined, { [AUTO]: "true" }],
      ["an exception within a list", [], undefined, native({ "restart-on": "secret/*, !secret/db" })],
      ["both lists", [], undefined, native({ "restart-on": "secret/db", "restart-except": "secret/d?" })],
    ]
  ) assert.deepEqual(follows(uses, annotations), wanted, name);
});

Deno.test("search needs match, and ignore outranks everything", () => {
  const [match, ignore] = ["match", "ignore"].map((mark) => ({ [`reloader.stakater.com/${mark}`]: "true" }));
  const search = { "reloader.stakater.com/search": "true" };
  assert.equal(follows(reads.all(DB), search, {}, match), "whole");
  assert.equal(follows(reads.all(DB), search, {}, {}), undefined);
  assert.equal(follows(reads.all(DB), { ...search, ...FOLLOW_ALL }, {}, { ...match, ...ignore }), undefined);
});

Deno.test("who has opted in", () => {
  for (
    const [build, annotations, settings, wanted] of [
      [deployment, {}, {}, false],
      [deployment, {}, { restartAll: true }, true],
      [deployment, native({ restart: "False" }), { restartAll: true }, false],
      [deployment, { [AUTO]: "false" }, { restartAll: true }, false],
      [deployment, { [AUTO]: "" }, { restartAll: true }, true],
      [deployment, { [AUTO]: "yes" }, {}, false],
      [deployment, { [AUTO]: "true" }, { compat: [] }, false],
      [deployment, { [AUTO]: "false", ...FOLLOW_ALL }, {}, true],
      [deployment, native({ "restart-on": " " }), {}, false],
      [deployment, native({ "restart-except": "secret/db" }), {}, false],
      [cronJob, {}, { restartAll: true }, false],
      [job, {}, { restartAll: true }, false],
    ]
  ) {
    const { rules } = consumerOf(build("a", "web", [], annotations), settings);
    assert.equal(rules.optedIn, wanted, JSON.stringify([annotations, settings]));
  }
});

Deno.test("an annotation that can have no effect says so", () => {
  for (
    const [annotations, onTemplate, wanted] of [
      [{}, FOLLOW_ALL, /move it to the Deployment's own metadata/],
      [{ "secretproviderclass.reloader.stakater.com/auto": "true" }, {}, /only with --csi/],
    ]
  ) assert.match(consumerOf(deployment("a", "web", [], annotations, { onTemplate })).rules.issues[0].message, wanted);
});
