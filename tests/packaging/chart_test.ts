import assert from "node:assert/strict";
import { basename, dirname } from "node:path";
import { parseDestinations } from "../../src/api/notifications.ts";
import { CONTROLLERS } from "../../src/controllers/all.ts";
import { readSettings } from "../../src/cli/settings.ts";
import { REVIEW_RBAC } from "../../src/http/auth/reviewer.ts";
import { rbacOf, RUNTIME_RBAC } from "../../src/runtime/rbac.ts";
import { CHART, helm, render } from "../support/helm.ts";

const only = (...names) => Object.fromEntries(CONTROLLERS.map(({ name }) => [name, names.includes(name)]));
const ALL = only(...CONTROLLERS.map(({ name }) => name));
const OWN = "keywake-system";

const containerOf = (objects) => objects.find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0];

function flagsOf(objects) {
  const flags = containerOf(objects).args.slice(1).map((flag) => {
    const [, name, value] = /^--([^=]+)=(.*)$/.exec(flag);
    return [name.replace(/-(.)/g, (_, letter) => letter.toUpperCase()), value];
  });
  return Object.fromEntries(flags);
}

/** The settings that keywake would read from the rendered arguments. */
const settingsOf = (objects) => readSettings(flagsOf(objects), {})();

/** Each right of keywake's ServiceAccount, as "place verb resource.group". */
function granted(objects) {
  const roles = objects.filter(({ kind, metadata }) => /Role$/.test(kind) && metadata.name !== "keywake-trigger");
  return new Set(
    roles.flatMap(({ metadata: { namespace = "cluster" }, rules }) =>
      rules.flatMap(({ verbs, resources, apiGroups }) =>
        verbs.map((verb) => `${namespace} ${verb} ${resources}.${apiGroups}`)
      )
    ),
  );
}

function declared(settings) {
  const enabled = CONTROLLERS.filter(({ name }) => settings.controllers.includes(name));
  const access = [...RUNTIME_RBAC, ...REVIEW_RBAC, ...enabled.flatMap((each) => rbacOf(each, settings))];
  return new Set(access.flatMap(({ kind, verbs, subresource, ownNamespace }) => {
    const inRoles = kind.namespaced || kind.kind === "Namespace";
    const places = ownNamespace ? [OWN] : !settings.namespaces ? ["cluster"] : inRoles ? settings.namespaces : [];
    const resource = [kind.plural, subresource].filter(Boolean).join("/");
    return places.flatMap((place) => verbs.map((verb) => `${place} ${verb} ${resource}.${kind.group}`));
  }));
}

Deno.test("each declared kind of workload gets the rights of a Deployment, on the resource that keywake asks for", async () => {
  const workloadKinds = [{ kind: "Service" }, { kind: "Proxy" }, { kind: "Class" }, {
    kind: "Gateway",
    plural: "gateways",
  }]
    .map((each) => ({ group: "example.com", template: "spec.template", condition: "Ready", ...each }));
  const [plain, objects] = await Promise.all([render(), render({ settings: { workloadKinds } })]);
  const plurals = settingsOf(objects).workloadKinds.map(({ plural }) => plural);
  assert.deepEqual(plurals, ["services", "proxies", "classes", "gateways"]);
  const verbs = ["get", "list", "watch", "patch"];
  assert.deepEqual(
    granted(objects).difference(granted(plain)),
    new Set(plurals.flatMap((plural) => verbs.map((verb) => `cluster ${verb} ${plural}.example.com`))),
  );
  const off = await render({ settings: { workloadKinds }, controllers: { workload: false } });
  assert.doesNotMatch([...granted(off)].join(), /example\.com/);
  await assert.rejects(render({ settings: { workloadKinds: [{ ...workloadKinds[0], plural: "*" }] } }), /plural/);
});

Deno.test("the webhook sees Roles and their bindings only where those are mirrored", async () => {
  const seesRoles = async (settings) =>
    (await render({ admission: { enabled: true }, settings })).flatMap(({ webhooks = [] }) => webhooks)
      .some(({ rules }) => rules.some(({ resources }) => resources.includes("roles")));
  assert.deepEqual([await seesRoles({}), await seesRoles({ mirrorKinds: ["roles"], sourceNamespaces: ["infra"] })], [
    false,
    true,
  ]);
});

Deno.test("the chart passes helm lint", async () => {
  assert.match(await helm(["lint", "--strict", CHART]), /0 chart\(s\) failed/);
});

Deno.test("the roles hold what the enabled controllers declare for the rendered flags, and no wildcard", async () => {
  for (
    const values of [
      {},
      ...CONTROLLERS.map(({ name }) => ({ controllers: only(name) })),
      { controllers: ALL, settings: { triggerCronjobs: true } },
      { settings: { evictPods: true } },
      { settings: { csi: true } },
      { settings: { rotationHooks: true } },
      { settings: { mirrorKinds: "Roles; serviceaccounts", sourceNamespaces: ["infra"] } },
      { settings: { mirrorKinds: ["rolebindings"], sourceNamespaces: "*, infra" }, namespaces: ["infra", "a"] },
      { admission: { enabled: true } },
      { controllers: only("workload"), settings: { namespaceSelector: "reload" } },
      { controllers: only("workload"), reloader: { args: ["--namespace-selector=a:b", "--namespaces=a,b"] } },
      { controllers: ALL, namespaces: ["a", "123", OWN], settings: { triggerCronjobs: false } },
    ]
  ) {
    const objects = await render(values);
    assert.deepEqual(granted(objects), declared(settingsOf(objects)), JSON.stringify(values));
    assert.doesNotMatch(JSON.stringify(objects.filter(({ kind }) => /Role$/.test(kind))), /\*/);
  }
});

Deno.test("for mirrored bindings keywake may bind the roles that are named, and nothing lets it escalate", async () => {
  const settings = { mirrorKinds: "all", sourceNamespaces: ["infra"] };
  const grantable = (objects) =>
    objects.flatMap(({ rules = [] }) => rules).filter(({ verbs }) =>
      verbs.includes("bind") || verbs.includes("escalate")
    )
      .map(({ verbs, resources, resourceNames }) => `${verbs} ${resources} ${resourceNames}`);
  assert.deepEqual(grantable(await render({ settings })), []);
  assert.deepEqual(
    grantable(await render({ settings, rbac: { bindClusterRoles: ["view", "system:x"], bindRoles: ["ci"] } })),
    [
      "bind clusterroles view,system:x",
      "bind roles ci",
    ],
  );
  const holding = (apiGroups, verbs) => ({
    settings,
    rbac: { mirroredRules: [{ apiGroups, resources: ["*"], verbs }] },
  });
  for (
    const [values, message] of [
      [{ settings: { mirrorKinds: ["roles"] } }, /needs settings\.sourceNamespaces/],
      [{ settings: { mirrorKinds: ["roles"], sourceNamespaces: "*, !tenant" } }, /needs settings\.sourceNamespaces/],
      [{ settings: { ...settings, mirrorKinds: ["role"] } }, /"role"; choose from rolebindings, roles/],
      [{ rbac: { bindClusterRoles: ["view"] } }, /need rolebindings in settings\.mirrorKinds/],
      [{ settings, rbac: { bindClusterRoles: ["*"] } }, /bindClusterRoles/],
      [holding(["rbac.authorization.k8s.io"], ["escalate"]), /may not give keywake escalate/],
      [holding(["*"], ["*"]), /may not give keywake escalate/],
    ]
  ) await assert.rejects(render(values), message);
});

Deno.test("keywake may create Jobs for hooks only once that is turned on", async () => {
  const mayCreateJobs = async (values) =>
    [...granted(await render(values))].some((right) => right.includes("create jobs"));
  assert.deepEqual([await mayCreateJobs({}), await mayCreateJobs({ settings: { rotationHooks: true } })], [
    false,
    true,
  ]);
});

Deno.test("with mirroring alone keywake cannot touch workloads, and with restarts alone it cannot edit Secrets", async () => {
  const [mirror, workload] = [
    await render({ controllers: only("mirror") }),
    await render({ controllers: only("workload") }),
  ];
  assert.deepEqual([...granted(mirror)].filter((right) => /apps|pods|jobs/.test(right)), []);
  assert.deepEqual([...granted(workload)].filter((right) => /(create|patch|delete) secrets/.test(right)), [
    `${OWN} create secrets.`,
  ]);
});

Deno.test("the namespaced mode renders nothing cluster-wide but the CRDs, which can be left out", async () => {
  const objects = await render({ namespaces: ["a", "b", "a"], crds: { install: false } });
  assert.deepEqual(objects.filter(({ metadata }) => !metadata.namespace), []);
  assert.deepEqual(settingsOf(objects).namespaces, ["a", "b"]);
});

Deno.test("values reach keywake as flags that it accepts", async () => {
  const objects = await render({
    image: { repository: "registry.example.com:5000/keywake", tag: 20260101 },
    settings: {
      sourceNamespaces: ["platform", "cert-*"],
      excludeNamespaces: "kube-*, !kube-public",
      compat: [],
      defaultRolloutBatch: 1_000_000,
      deleteGrace: "90s",
      restartAll: true,
      restartDebounce: 0,
      restarts: "Observe",
    },
  });
  const { sourceNamespaces, excludeNamespaces, compat, defaultRolloutBatch, deleteGrace, restartAll } = settingsOf(
    objects,
  );
  assert.deepEqual(
    [sourceNamespaces.entries, excludeNamespaces.entries, compat.size, defaultRolloutBatch, deleteGrace, restartAll],
    [["platform", "cert-*"], ["kube-*", "!kube-public"], 0, 1_000_000, 90_000, true],
  );
  assert.partialDeepStrictEqual(settingsOf(objects), { restartDebounce: 0, restarts: "observe" });
  assert.equal(containerOf(objects).image, "registry.example.com:5000/keywake:20260101");
});

Deno.test("Reloader's pasted args and env reach keywake as they are, and decide its roles and controllers", async () => {
  const workload = { controllers: only("workload") };
  const listsNamespaces = (objects) => granted(objects).has("cluster list namespaces.");
  for (
    const [args, wanted] of [
      [['--namespace-selector="team in (a,b)"', "--enable-pprof"], true],
      [["--enable-ha", "--namespace-selector", "no"], true],
      [["--namespace-selector=", "--is-Argo-Rollouts=true"], false],
      [["--namespace-selector", '""', "--resource-label-selector=a"], false],
    ]
  ) {
    const objects = await render({ ...workload, reloader: { args } });
    assert.deepEqual(containerOf(objects).args.slice(1, 1 + args.length), args);
    assert.equal(listsNamespaces(objects), wanted, args.join(" "));
    assert.ok(containerOf(objects).args.includes("--controllers=workload"));
  }
  const fromSecret = { valueFrom: { secretKeyRef: { name: "alerts", key: "url" } } };
  for (
    const values of [
      { reloader: { args: ["--webhook-url", "https://ci.example.com/hook"] } },
      { extraEnv: [{ name: "ALERT_WEBHOOK_URL", ...fromSecret }] },
    ]
  ) {
    assert.ok(
      containerOf(await render({ ...workload, ...values })).args.includes("--controllers=notification,workload"),
    );
  }
  await assert.rejects(render({ reloader: { args: ["stray"] } }), /belongs to no flag/);
});

Deno.test("a mistake in the values stops the install and is named", async () => {
  for (
    const [values, message] of [
      [{ replicas: 3 }, /replicas/],
      [{ controllers: { miror: true } }, /miror/],
      [{ controllers: only() }, /every controller is off/],
      [{ settings: { "delete-grace": "1m" } }, /delete-grace/],
      [{ settings: { triggerCronjobs: "false" } }, /triggerCronjobs/],
      [{ settings: { sourceNamespaces: [] } }, /would allow all/],
      [{ namespaces: ["team-*"] }, /team-\*/],
      [{ namespaces: ["a"], rbac: { triggerSubjects: [{ kind: "User", name: "ci" }] } }, /http\.tokenSecret/],
      [{ image: { repository: "example.com/keywake:1" } }, /image\.tag/],
      [{ namespaces: ["a"], admission: { enabled: true } }, /admission needs cluster-wide/],
      [{ image: { tag: 1.10 } }, /image\.tag.*quotes/],
      [{ settings: { restarts: "observ" } }, /settings\.restarts.*enforce, observe/],
      [{ settings: { concurrency: 0 } }, /concurrency/],
      [{ admission: { enabled: true, port: 8080 } }, /admission\.port/],
      [{ rbac: { create: false, triggerSubjects: [{ kind: "User", name: "ci" }] } }, /rbac\.create/],
      [{ podLabels: { "app.kubernetes.io/name": "mine" } }, /podLabels/],
      [{ serviceAccount: { create: false } }, /serviceAccount\.name/],
    ]
  ) await assert.rejects(render(values), message);
});

Deno.test("with every option on, each object has the standard labels, none is a Secret, and a second render is equal", async () => {
  const on = { enabled: true };
  const values = { controllers: ALL, admission: on, networkPolicy: on, serviceMonitor: on, alerts: on, dashboard: on };
  const objects = await render(values, { release: "prod" });
  const kinds = objects.map(({ kind }) => kind);
  for (const kind of ["NetworkPolicy", "ServiceMonitor", "PrometheusRule", "ConfigMap", "PodDisruptionBudget"]) {
    assert.ok(kinds.includes(kind), kind);
  }
  assert.ok(!kinds.includes("Secret"));
  for (const { kind, metadata: { labels } } of objects) {
    assert.equal(labels["app.kubernetes.io/name"], "keywake", kind);
    if (kind !== "CustomResourceDefinition") assert.equal(labels["app.kubernetes.io/instance"], "prod", kind);
  }
  assert.deepEqual(await render(values, { release: "prod" }), objects);
});

Deno.test("a label of the user's replaces a standard one", async () => {
  const labels = { "app.kubernetes.io/part-of": "monitoring" };
  const on = { enabled: true, labels };
  const objects = await render({ podLabels: labels, serviceMonitor: on, alerts: on, dashboard: on });
  for (const wanted of ["Deployment", "ServiceMonitor", "PrometheusRule", "ConfigMap"]) {
    const object = objects.find(({ kind }) => kind === wanted);
    assert.partialDeepStrictEqual((object.spec?.template ?? object).metadata.labels, labels);
  }
});

Deno.test("the webhooks are off by default; when on they cannot block, and name a port and a name that keywake serves", async () => {
  const configurations = (objects) => objects.filter(({ kind }) => kind.endsWith("WebhookConfiguration"));
  assert.deepEqual(configurations(await render()), []);
  const without = await render({ admission: { enabled: true, mutating: false } });
  assert.deepEqual(configurations(without).map(({ kind }) => kind), ["ValidatingWebhookConfiguration"]);

  const objects = await render({ admission: { enabled: true, port: 10250 } }, { release: "prod" });
  const { ports } = objects.find(({ kind }) => kind === "Service").spec;
  const webhooks = configurations(objects).flatMap(({ webhooks }) => webhooks);
  assert.equal(webhooks.length, 3);
  assert.ok(containerOf(objects).args.includes("--admission-listen=:10250"));
  for (const { failurePolicy, timeoutSeconds, clientConfig: { service } } of webhooks) {
    assert.deepEqual([failurePolicy, timeoutSeconds], ["Ignore", 3]);
    assert.deepEqual(settingsOf(objects).admissionNames, [`${service.name}.${service.namespace}.svc`]);
    const { targetPort } = ports.find(({ port }) => port === service.port);
    assert.equal(containerOf(objects).ports.find(({ name }) => name === targetPort).containerPort, 10250);
  }
});

Deno.test("destinations reach keywake as a file with their controller's rights, and a change replaces the pods", async () => {
  const withEvents = (...events) =>
    render({ notifications: { destinations: [{ name: "ops", type: "slack", secret: "no", events }] } });
  const objects = await withEvents("stalled");
  const templateOf = (all) => all.find(({ kind }) => kind === "Deployment").spec.template;
  const { notifyFile } = flagsOf(objects);
  const mount = containerOf(objects).volumeMounts.find(({ mountPath }) => mountPath === dirname(notifyFile));
  const { configMap } = templateOf(objects).spec.volumes.find(({ name }) => name === mount.name);
  const { data } = objects.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === configMap.name);
  assert.partialDeepStrictEqual(parseDestinations(data[basename(notifyFile)], notifyFile), [{ secret: "no" }]);
  assert.ok(settingsOf(objects).controllers.includes("notification"));
  assert.deepEqual(granted(objects), declared(settingsOf(objects)));
  assert.notDeepEqual(templateOf(await withEvents("landed")).metadata, templateOf(objects).metadata);
  await assert.rejects(withEvents("stall"), /events/);
  const withUrl = { name: "ops", type: "slack", secret: "ops", url: "https://hooks.example" };
  await assert.rejects(render({ notifications: { destinations: [withUrl] } }), /url/);
});
