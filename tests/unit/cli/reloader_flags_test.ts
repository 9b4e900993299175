import assert from "node:assert/strict";
import { Command } from "commander";
import { RELOADER_KEYS } from "../../../src/api/dialects/reloader_options.ts";
import { addFlags, readFlags } from "../../../src/cli/flag.ts";
import { ALL_FLAGS, LOG_FLAGS } from "../../../src/cli/flags.ts";
import { readHooks, unneededSettings } from "../../../src/cli/reloader_setup.ts";
import { readSettings } from "../../../src/cli/settings.ts";
import { hookBody } from "../../../src/model/notification/hook_formats.ts";
import { readRules } from "../../../src/model/workload/rules.ts";
import { optionsIn } from "../../../src/query/plan/reloader_options.ts";
import { differs } from "../../support/differences.ts";

const given = (args) => addFlags(new Command(), ALL_FLAGS).exitOverride().parse(args, { from: "user" }).opts();
const settings = (args, env = {}) => readSettings(given(args), env)();
const URL_WITH_TOKEN = "https://hooks.example.com/t0ken";

Deno.test("the arguments that Reloader's chart renders are taken, and the Lease gives them back without a URL", () => {
  const args = [
    ...["--log-format=", "--log-level=trace", "--resources-to-ignore=configMaps", "--enable-pprof"],
    ...["--ignored-workload-types=jobs,cronjobs", "--namespaces-to-ignore=a,b", '--namespace-selector="x:1,y:*"'],
    ...["--resource-label-selector=tier in (a,b)", "--pprof-addr=:6060", "--auto-annotation", "my.example.com/Auto"],
    ...["--webhook-url", URL_WITH_TOKEN, "--is-Argo-Rollouts=true", "--reload-on-create=true"],
    ...["--reload-on-delete", "false", "--sync-after-restart=true", "--reload-strategy=annotations"],
    ...["--enable-ha=true", "--auto-reload-all=true"],
  ];
  const { variables } = settings(args);
  assert.doesNotMatch(JSON.stringify(variables), /t0ken/);
  for (const read of [settings(args), settings([], variables)]) {
    assert.partialDeepStrictEqual(read, {
      ...{ restarts: "external", autoReloadAll: true, reloadOnCreate: true },
      ...{ resourcesToIgnore: ["configmaps"], ignoredWorkloadTypes: ["cronjobs", "jobs"] },
      ...{ namespacesToIgnore: { entries: ["a", "b"] }, namespaceSelector: { text: "x=1,y" } },
      reloaderKeys: { ...RELOADER_KEYS, autoAnnotation: "my.example.com/Auto" },
    });
    assert.deepEqual([read.reloadOnDelete, read.excludeNamespaces], [undefined, undefined]);
  }
  assert.deepEqual(readFlags(LOG_FLAGS, given(args), {}), { logLevel: "debug", logFormat: undefined });
  assert.deepEqual(unneededSettings(given(args), {}).map((line) => line.split(/[ :]/)[1]).sort(), [
    ...["--enable-ha", "--enable-pprof", "--is-Argo-Rollouts", "--pprof-addr", "--reload-strategy"],
    "--sync-after-restart",
  ]);
  assert.equal(settings(["--restarts=observe", "--webhook-url", URL_WITH_TOKEN]).restarts, "observe");
});

Deno.test("a selector takes the old forms, and a repeated flag narrows it", () => {
  const labels = [{}, { k: "v" }, { k: "w" }, { k: "v", j: "" }];
  for (
    const [terms, wanted] of [
      [["k:v"], "1,3"],
      [["k: v"], "1,3"],
      [["k:*"], "1,2,3"],
      [["k=*"], "1,2,3"],
      [['"k=*"', '"j:*"'], "3"],
      [["k in (v,w),!j"], "1,2"],
      [["k!=v"], "0,2"],
    ]
  ) {
    const { matches } = settings(terms.map((term) => `--namespace-selector=${term}`)).namespaceSelector;
    assert.equal([0, 1, 2, 3].filter((at) => matches(labels[at])).join(), wanted, terms.join());
  }
  assert.equal(settings(['--namespace-selector=""']).namespaceSelector, undefined);
});

Deno.test("a wrong value is refused by name, and a URL is not quoted", () => {
  for (
    const [arg, message] of [
      ["--namespace-selector=k!=*", /--namespace-selector.*not a label selector/],
      ["--resource-label-selector=,", /commas but no term/],
      ["--resources-to-ignore=secrets,configmaps", /with both/],
      ["--resources-to-ignore=secret", /did you mean "secrets"/],
      ["--ignored-workload-types=deployments", /not one of jobs, cronjobs/],
      ["--ignored-workload-types=jobs,deployments", /not one of jobs, cronjobs/],
      ["--alert-on-reload=https://t0ken", /Invalid --alert-on-reload: write "true" or "false"$/],
      ["--auto-annotation=a b", /not the key of an annotation/],
      ["--auto-annotation=", /is empty/],
      ["--ignore-annotation=keywake.dev/ignore", /are keywake's/],
      ["--webhook-url=ftp://t0ken", /Invalid --webhook-url: it is no http or https URL; correct it$/],
    ]
  ) assert.throws(() => settings([arg]), message);
});

Deno.test("KUBERNETES_NAMESPACE narrows restarts only where it is Reloader's, and a doubt is put to the user", () => {
  const [downward, pasted] = [{ KUBERNETES_NAMESPACE: "ops" }, {
    KUBERNETES_NAMESPACE: "ops",
    RELOADER_NAMESPACE: "ops",
  }];
  assert.deepEqual(settings(["--restart-all"], downward), settings(["--restart-all"]));
  const read = settings(["--enable-ha"], pasted);
  assert.deepEqual([read.restartNamespaces.entries, read.namespaces], [["ops"], undefined]);
  assert.deepEqual(settings([], read.variables).restartNamespaces.entries, ["ops"]);
  assert.equal(settings(["--namespaces=a"], pasted).restartNamespaces, undefined);
  assert.throws(() => settings(["--auto-reload-all"], downward), /say what you mean with --restart-namespaces/);
  assert.ok(settings(["--auto-reload-all", "--restart-namespaces=*"], downward).restartNamespaces.matches("a"));
  // A command that runs in some pod takes the installed flags as variables.
  assert.equal(settings([], { ...downward, KEYWAKE_AUTO_RELOAD_ALL: "true" }).restartNamespaces, undefined);
});

Deno.test("alerts are on as in Reloader, and each sink gets its body", () => {
  const on = { ALERT_ON_RELOAD: "true", ALERT_WEBHOOK_URL: ` ${URL_WITH_TOKEN}\n` };
  for (const env of [{ ALERT_WEBHOOK_URL: URL_WITH_TOKEN }, { ALERT_ON_RELOAD: "true" }]) {
    assert.partialDeepStrictEqual([readHooks({}, env).hooks.length, readHooks({}, env).warnings.length], [0, 1]);
  }
  assert.equal(readHooks(given(["--alert-webhook-url", URL_WITH_TOKEN]), {}).hooks.length, 1);
  assert.throws(() => readHooks({}, { ...on, ALERT_WEBHOOK_URL: "t0ken" }), /Invalid ALERT_WEBHOOK_URL: it is no http/);

  const [object, related] = [{ kind: "Deployment", namespace: "a", name: "web" }, [{ kind: "Secret", name: "db" }]];
  const notice = { id: "i", event: "restarted", at: "t", object, related, title: "Title", cause: "Cause.", next: "" };
  const body = (env) => hookBody(readHooks({}, { ...on, ALERT_ADDITIONAL_INFO: "<eu>", ...env }).hooks[0], notice).body;
  assert.equal(body({}), "<eu> : Title. Cause.");
  assert.equal(body({ ALERT_SINK: "constructor" }), body({}));
  assert.equal(JSON.parse(body({ ALERT_SINK: " Slack " })).attachments[0].text, "&lt;eu&gt; : Title. Cause.");
  assert.deepEqual(JSON.parse(body({ ALERT_SINK: "gchat" })), { text: "<eu> : Title. Cause." });
  assert.match(body({ ALERT_SINK: "teams" }), /AdaptiveCard.*<eu> : Title/);
  assert.partialDeepStrictEqual(JSON.parse(body({ ALERT_STRUCTURED: "true" })), {
    ...{ event: "reload", workloadKind: "Deployment", workloadName: "web" },
    ...{ resourceKind: "Secret", resourceName: "db", additional: "<eu>" },
  });
});

Deno.test("the flags from Reloader 2's options are in force once they are given, and junk gives none", () => {
  const config = JSON.stringify({
    annotations: { auto: RELOADER_KEYS.autoAnnotation, secretProviderClassExclude: "x.io/skip" },
    ...{ reloadOnDelete: true, ignoredResources: ["configMaps"], ignoredWorkloads: ["jobs", "cronjobs"] },
    ...{ ignoredNamespaces: ["b", "a"], resourceSelectors: ["a in (b", "c)"], watchedNamespaces: ["ops"] },
    alerting: { enabled: true, webhookUrl: URL_WITH_TOKEN },
  });
  const before = optionsIn({ config }, settings([]));
  assert.deepEqual([before.length, before.some(({ inForce }) => inForce)], [7, false]);
  const after = optionsIn({ config }, settings(before.map(({ flag }) => flag)));
  assert.deepEqual(after, before.map((option) => ({ ...option, inForce: true })));
  const junk = ["", "null", "{", '{"reloaderAutoAnnotation":"a; rm b"}', '{"namespaceSelectors":[1]}'];
  for (const reloaderOptions of junk) assert.equal(optionsIn({ reloaderOptions }, settings([])), undefined);
});

Deno.test("each ignored type of workload is left out by itself, and an empty or repeated value does no harm", () => {
  const metadata = { annotations: { "reloader.stakater.com/auto": "true" } };
  const object = { metadata, template: { annotations: {}, labels: {}, references: [] } };
  for (
    const [value, optedIn] of [
      ["", ["Deployment", "Job", "CronJob"]],
      ["jobs", ["Deployment", "CronJob"]],
      ["cronjobs,cronjobs", ["Deployment", "Job"]],
      ["jobs,cronjobs", ["Deployment"]],
    ]
  ) {
    const inForce = settings([`--ignored-workload-types=${value}`, "--resources-to-ignore="]);
    assert.deepEqual(
      ["Deployment", "Job", "CronJob"].filter((kind) => readRules(kind, object, inForce).optedIn),
      optedIn,
    );
    assert.equal(inForce.resourcesToIgnore, undefined);
  }
  differs("Reloader", "The rights for an ignored kind");
});

Deno.test("without the notification controller, leftover alert variables give a remark, and --webhook-url an error", () => {
  const { hooks, warnings } = readHooks(
    {},
    { ALERT_ON_RELOAD: "true", ALERT_WEBHOOK_URL: "https://example.com" },
    false,
  );
  assert.deepEqual(hooks, []);
  assert.match(warnings.join(), /No alert is sent without the notification controller/);
  assert.throws(() => readHooks({ webhookUrl: "https://example.com" }, {}, false), /needs the notification controller/);
});
