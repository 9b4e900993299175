import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { DEPLOYMENT } from "../../../../src/api/kinds/workloads.ts";
import { settingsReader } from "../../../../src/cli/commands/audit.ts";
import { Restarters, whyNotRestarted } from "../../../../src/query/audit/restarters.ts";
import { native, reloader, secret } from "../../../support/objects.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { content } from "./objects.ts";

const read = settingsReader({}, {});
const keywake = (variables) => [{ tool: "keywake", settings: read.ofKeywake(variables) }];
const reloading = (args = [], variables = {}) => [{ tool: "Reloader", settings: read.ofReloader(args, variables) }];
const [RESTART, AUTO] = [native({ restart: "true" }), reloader({ auto: "true" })];
const baseline = JSON.stringify({ v: 1, key: "k", template: "", reads: "", lists: "", objects: {} });
const FOLLOWED = { ...RESTART, ...native({ baseline }) };
const [HIDDEN, PAUSED] = [{ isComplete: false }, { spec: { paused: true } }];
const IGNORED = { onSecret: reloader({ ignore: "true" }) };

function verdict(annotations, found, { isComplete = true, spec, onSecret } = {}) {
  const raw = deployment("a", "web", [reads.all(secret("a", "db"))], annotations, spec);
  const workload = transform(DEPLOYMENT, { ...raw, metadata: { ...raw.metadata, uid: "1", resourceVersion: "1" } });
  const { following } = new Restarters({ found, isComplete }, read.ofKeywake(), new Map()).examine(
    "Deployment",
    workload,
  );
  const why = whyNotRestarted(following, "Secret/db", content("a/db", {}, { annotations: onSecret }).object);
  return why?.cause ? `${why.cause}${why.optingInHelps ? " +fix" : ""}` : why ?? "follows";
}

for (
  const [name, wanted, ...given] of [
    ["no annotation", /^no annotation asks for a restart \+fix$/, {}, []],
    ["an opt-out gets no fix", /restart$/, native({ restart: "false" }), keywake()],
    ["nor does an object that restarts nothing", /restart$/, {}, keywake(), IGNORED],
    ["keywake", /^follows$/, RESTART, keywake()],
    ["keywake for Reloader", /^follows$/, AUTO, keywake()],
    ["--restart-all", /^follows$/, {}, keywake({ KEYWAKE_RESTART_ALL: "true" })],
    ["a keywake that observes", /restarts are off$/, RESTART, keywake({ KEYWAKE_RESTARTS: "observe" })],
    ["one for other namespaces", /does not serve/, RESTART, keywake({ KEYWAKE_NAMESPACES: "b" })],
    ["a typo", /neither true nor false$/, native({ restart: "yess" }), keywake()],
    [
      "an exception",
      /leave out what it reads$/,
      { ...RESTART, ...native({ "restart-except": "secret/db" }) },
      keywake(),
    ],
    ["a pause", /it is paused$/, RESTART, keywake(), PAUSED],
    ["Reloader", /^follows$/, AUTO, reloading()],
    ["Reloader does not read keywake's", /no running keywake/, RESTART, reloading()],
    ["Reloader's ignore", /leave out what it reads$/, AUTO, reloading(), IGNORED],
    ["a renamed key", /^follows$/, { "x.io/auto": "true" }, reloading(["--auto-annotation", "x.io/auto", "--novel"])],
    ["a Reloader for one namespace", /leaves it out/, AUTO, reloading([], { KUBERNETES_NAMESPACE: "b" })],
    ["one that only posts", /restarts are off$/, AUTO, reloading(["--webhook-url=https://example.com/x"])],
    ["nothing runs", /no running keywake or Reloader/, AUTO, []],
    ["a tenant cannot see what runs", /^unknown$/, AUTO, [], HIDDEN],
    ["but sees keywake's baseline", /^follows$/, FOLLOWED, [], HIDDEN],
    ["also under --restart-all", /^follows$/, native({ baseline }), [], HIDDEN],
    ["a baseline and no Lease", /^unknown$/, FOLLOWED, []],
  ]
) {
  Deno.test(`who restarts: ${name}`, () => assert.match(verdict(...given), wanted));
}
