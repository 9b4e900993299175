import assert from "node:assert/strict";
import { Command } from "commander";
import { parse } from "valibot";
import { addFlags, flagName, readFlags, variableName } from "../../../src/cli/flag.ts";
import { ALL_FLAGS, ELECTION_FLAGS, HTTP_FLAGS, LOG_FLAGS } from "../../../src/cli/flags.ts";
import { readHttpSetup, triggerHint } from "../../../src/cli/http_setup.ts";
import { misspeltVariables } from "../../../src/cli/logging.ts";
import { readSettings } from "../../../src/cli/settings.ts";
import { someOf } from "../../../src/cli/values.ts";
import { CONTROLLERS } from "../../../src/controllers/all.ts";
import { inRepository } from "../../support/paths.ts";

const given = (args) => addFlags(new Command(), ALL_FLAGS).exitOverride().parse(args, { from: "user" }).opts();
const settings = (args, env = {}, podNamespace?) => readSettings(given(args), env)(podNamespace);

Deno.test("the defaults", () => {
  assert.deepEqual(settings([]), {
    systemNamespace: "keywake-system",
    controllers: CONTROLLERS.map(({ name }) => name),
    namespaces: undefined,
    excludeNamespaces: undefined,
    sourceNamespaces: undefined,
    mirrorKinds: undefined,
    compat: new Set(["reflector", "replicator", "reloader"]),
    topicCheckInterval: 300_000,
    variables: {},
    restarts: "enforce",
    restartAll: false,
    restartDebounce: 2000,
    defaultRolloutBatch: undefined,
    triggerCronjobs: false,
    rotationHooks: true,
    evictPods: false,
    csi: false,
    workloadKinds: undefined,
    plainHttpRegistries: undefined,
    admissionNames: undefined,
    admissionCertLifetime: 480 * 3600_000,
    resticImage: "docker.io/restic/restic:0.18.1",
    concurrency: 32,
    namespaceMemoryLimit: 64,
    watchTimeout: 30_000,
    deleteGrace: 60_000,
  });
  assert.deepEqual(readFlags(HTTP_FLAGS, {}, {}).listen, { hostname: "127.0.0.1", port: 8080 });
});

Deno.test("a flag wins over its variable, and an empty variable is unset", () => {
  assert.equal(settings([], { KEYWAKE_CONCURRENCY: " 4\r\n" }).concurrency, 4);
  assert.equal(settings(["--concurrency=8"], { KEYWAKE_CONCURRENCY: "junk" }).concurrency, 8);
  assert.equal(settings([], { KEYWAKE_CONCURRENCY: "" }).concurrency, 32);
  assert.throws(() => settings([], { KEYWAKE_CONCURRENCY: "0" }), /Invalid KEYWAKE_CONCURRENCY: "0" is not/);
});

Deno.test("the system namespace is the pod's unless one is given", () => {
  assert.equal(settings([], {}, "operators").systemNamespace, "operators");
  assert.equal(settings(["--system-namespace", "Ops"], {}, "operators").systemNamespace, "ops");
});

Deno.test("a list may be repeated, and typed loosely", () => {
  assert.deepEqual(settings(["--namespaces", "a, B,", "--namespaces=c a"]).namespaces, ["a", "b", "c"]);
});

Deno.test("a list of choices takes all, none and exclusions", () => {
  const schema = someOf(["a", "b", "c"]);
  for (const [text, chosen] of [["C,a", "ac"], ["*", "abc"], ["all,!a", "bc"], ["!b", "ac"], ["None", ""]]) {
    assert.equal(parse(schema, text).join(""), chosen);
  }
});

Deno.test("none or nothing turns every dialect off", () => {
  for (
    const { compat } of [settings(["--compat=none"]), settings(["--compat="]), settings([], { KEYWAKE_COMPAT: "" })]
  ) {
    assert.equal(compat.size, 0);
  }
});

Deno.test("Reflector's timeout is a default, and its exclusions are added", () => {
  const env = { ES_Reflector__Watcher__Timeout: "3600", ES_REFLECTOR__WATCHER__EXCLUDEDNAMESPACES: "Tmp-*, ci-?" };
  const { watchTimeout, excludeNamespaces } = settings(["--exclude-namespaces=old"], env);
  assert.equal(watchTimeout, 3_600_000);
  assert.deepEqual(["old", "tmp-1", "ci-1", "ci-12"].filter(excludeNamespaces.matches), ["old", "tmp-1", "ci-1"]);
  assert.equal(settings(["--watch-timeout=5s"], env).watchTimeout, 5000);
  assert.equal(settings([], { ES_Reflector__Watcher__Timeout: "" }).watchTimeout, 30_000);
  assert.throws(() => settings([], { ES_Reflector__Watcher__Timeout: "1h" }), /ES_Reflector__Watcher__Timeout: "1h"/);
});

Deno.test("--leader-elect takes a value or none", () => {
  const cases = [[[], true], [["--leader-elect"], true], [["--leader-elect=False"], false], [
    ["--leader-elect", "0"],
    false,
  ]];
  for (const [args, wanted] of cases) assert.equal(readFlags(ELECTION_FLAGS, given(args), {}).leaderElect, wanted);
});

Deno.test("--listen takes the usual forms", () => {
  for (
    const [listen, hostname, port] of [
      ["localhost:0", "localhost", 0],
      ["[::1]:9090", "::1", 9090],
      [":9090", "0.0.0.0", 9090],
      ["9090", "127.0.0.1", 9090],
    ]
  ) assert.deepEqual(readFlags(HTTP_FLAGS, { listen }, {}).listen, { hostname, port });
});

Deno.test("log flags ignore letter case", () => {
  assert.deepEqual(readFlags(LOG_FLAGS, { logLevel: "Warning", logFormat: "JSON" }, {}), {
    logLevel: "warn",
    logFormat: "json",
  });
});

Deno.test("a misspelt variable is noticed, and those that Kubernetes injects are not", () => {
  const env = {
    KEYWAKE_NAMESPACE: "a",
    KEYWAKE_LOG_LEVEL: "info",
    KEYWAKE_PORT: "tcp://10.96.0.9:8080",
    KEYWAKE_PORT_8080_TCP_ADDR: "10.96.0.9",
    KEYWAKE_SERVICE_HOST: "10.96.0.9",
    KEYWAKE_LOG_PORT: "tcp://10.96.0.10:80",
  };
  assert.deepEqual(misspeltVariables(env), [["KEYWAKE_NAMESPACE", "KEYWAKE_NAMESPACES"]]);
});

Deno.test("every flag is in the manual, and has a variable that no Service can set", () => {
  const manual = ["configuration", "reloader"].map((page) => Deno.readTextFileSync(inRepository(`docs/${page}.md`)))
    .join();
  for (const [key, { name = flagName(key) }] of ALL_FLAGS.flatMap(({ flags }) => Object.entries(flags))) {
    assert.ok(manual.includes(`\`${name}\``), `${name} is not documented`);
    assert.doesNotMatch(variableName(key), /_(PORT|SERVICE_HOST)$/);
  }
});

Deno.test("a one-off token is made only on a terminal with no token set, and it works", async () => {
  assert.equal((await readHttpSetup({}, {}, false)).staticTokens.configured, false);
  assert.equal((await readHttpSetup({}, { KEYWAKE_TOKEN: "mine" }, true)).oneOffToken, undefined);
  const { oneOffToken, staticTokens } = await readHttpSetup({}, {}, true);
  assert.ok(await staticTokens.includes(oneOffToken));
  const line = `curl -X POST -H 'Authorization: Bearer ${oneOffToken}' http://127.0.0.1:80/v1/trigger`;
  assert.ok(triggerHint("http://0.0.0.0:80", oneOffToken).includes(line));
});

Deno.test("hosts are taken as people write them, and the webhooks' two flags go together", async () => {
  const { plainHttpRegistries, admissionNames, controllers } = settings([
    "--plain-http-registries=http://A.test:80/, [::1]:5000 b.test",
    "--admission-names=Keywake.system.svc,::1",
    "--controllers=pull_secret",
  ]);
  assert.deepEqual(plainHttpRegistries, ["a.test:80", "[::1]:5000", "b.test"]);
  assert.deepEqual([admissionNames, controllers], [["keywake.system.svc", "::1"], ["pull-secret"]]);
  assert.throws(() => settings(["--plain-http-registries=*"]), /is not a host/);
  assert.throws(() => settings(["--admission-names=a.test:443"]), /is not a host/);
  await assert.rejects(readHttpSetup({ admissionListen: ":9443" }, {}, false), /need --admission-names too/);
});

Deno.test("quotes that no shell removed are dropped from flags and variables", () => {
  const env = { KEYWAKE_NAMESPACES: '"a,b"\r', KEYWAKE_CONCURRENCY: '""', ES_Reflector__Watcher__Timeout: "'5'" };
  assert.partialDeepStrictEqual(settings(['--restic-image="restic:1"', "--restart-all='Yes'"], env), {
    namespaces: ["a", "b"],
    concurrency: 32,
    watchTimeout: 5000,
    resticImage: "restic:1",
    restartAll: true,
  });
  assert.throws(() => settings(['--namespaces=""']), /--namespaces is empty/);
});

Deno.test("the webhooks' certificate may last a year", () => {
  assert.equal(settings(["--admission-cert-lifetime=8760h"]).admissionCertLifetime, 8760 * 3600e3);
});
