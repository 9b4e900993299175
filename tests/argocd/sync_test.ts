// Each Application has the settings that docs/gitops.md prints for it, unless its scenario says otherwise.
import assert from "node:assert/strict";
import { MODES, PATIENT, printedSettings } from "../support/argocd.ts";
import { certificate, keyPair } from "../support/cert_manager.ts";
import { makeCertificates } from "../support/certificates.ts";
import { eventually, native, ref, secret, test } from "../support/mod.ts";
import { rotatingSecret } from "../support/rotating.ts";
import { waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { inPlace } from "../support/staging.ts";
import { urlTemplate } from "../support/templates.ts";
import { BASELINE, deployment, reads, rollout } from "../support/workloads.ts";
import { useStage } from "./stage.ts";

const stage = useStage();
const { admin, argocd, operator, proxy, expectData, expectLanded, expectPods, expectRollouts } = stage;

const inEachMode = (name, scenario) =>
  Object.fromEntries(Object.entries(MODES).map(([mode, options]) => [`${mode}: ${name}`, () => scenario(options)]));

const replaces = (options) => options.includes("Replace=true");
const NO_SELF_HEAL = { syncPolicy: { automated: { selfHeal: false } } };

/** Presses Sync, once Argo CD has seen all that keywake wrote. */
const syncAgain = (...applications) =>
  Promise.all(applications.map((each) => each.expectSynced().then(() => each.sync())));

const withImage = (workload, image) => {
  const copy = structuredClone(workload);
  copy.spec.template.spec.containers[0].image = image;
  return copy;
};

/**
 * Two Applications. `platform` has the Secret `db`, which is pushed to `b`. `shop` has a pull target of the same name
 * in `a`, its reader `puller`, and `pushed`, which reads the copy in `b`.
 */
async function deployed(
  options,
  { forReplace = replaces(options), annotations = {}, inOne = false, placeholder = true } = {},
) {
  const { prefix, home, a, b } = await admin.namespaces("home", "a", "b");
  const sharing = native({ "mirror-to": b, "allow-pull": a, "mirror-annotations": "*", ...annotations });
  const source = (password, more = {}) =>
    secret(home, "db", { password }, { annotations: { ...sharing, ...native(more) } });
  const pulling = { annotations: native({ "mirror-from": `${home}/db` }) };
  const target = secret(a, "db", placeholder ? { password: "placeholder" } : undefined, pulling);
  const password = reads.key(target, "password");
  const workloads = [deployment(a, "puller", password, inPlace(1)), deployment(b, "pushed", password, inPlace(2))];
  const settings = placeholder ? printedSettings(forReplace, { "my-namespace": a, "my-pull-target": "db" }) : {};
  const shop = argocd.application(`${prefix}-shop`, options, settings);
  const platform = inOne ? undefined : argocd.application(`${prefix}-platform`, options);
  const secrets = inOne ? [source("one"), target] : [target];

  // The target is filled before its reader comes, or the first pod might start on the placeholder.
  await Promise.all([platform?.push(source("one")), shop.push(...secrets)]);
  for (const namespace of [a, b]) await expectData(secret(namespace, "db"), { password: "one" });
  await shop.push(...secrets, ...workloads);
  const fleet = await stage.fleetOf(workloads, "one");
  await expectLanded(source(), fleet, "one");
  return { home, a, b, source, target, workloads, platform, shop, fleet, settings };
}

async function everyday(options, more?) {
  const { home, a, b, source, target, workloads, platform, shop, fleet } = await deployed(options, more);
  await platform.push(source("two"));
  await expectLanded(source(), fleet, "two");
  await expectRollouts(fleet, 1, 1);

  const writes = stage.recordWrites(home, a, b);
  await syncAgain(platform, shop);
  await expectLanded(source(), fleet, "two");
  await expectRollouts(fleet, 1, 1);
  // A baseline may note that the values have stood through Argo CD's write.
  assert.ok(writes().length <= 4 && writes().every((name) => name.startsWith("deployments/")), `It wrote ${writes()}`);

  await shop.push(target, ...workloads.map((each) => withImage(each, "app:2")));
  await expectPods(workloads, "two");
  await platform.push(source("three"));
  await expectLanded(source(), fleet, "three");
  await expectRollouts(fleet, 3, 3);

  await shop.push(...workloads.map((each) => withImage(each, "app:2")));
  await stage.cluster.expect.gone(target, PATIENT);
  assert.deepEqual(await admin.data(secret(b, "db")), { password: "three" });
  assert.deepEqual((await platform.refresh()).resources.map(({ namespace }) => namespace), [home]);
}

/** The source has its pull target's name, and Argo CD writes that target while keywake fills it. */
async function allInOneSync() {
  const { source, target, workloads, shop, fleet } = await deployed(MODES["Replace=true"], { inOne: true });
  await shop.push(source("two"), target, ...workloads.map((each) => withImage(each, "app:2")));
  await expectLanded(source(), fleet, "two");
  // The release's own rollout does, if its pods are known to be younger than the value.
  await stage.expectRolloutsUpTo(fleet, 2);
}

async function stagedRollback(options) {
  const annotations = { "rollout-copies": "staged", "rollout-soak": "0s", "on-failure": "rollback" };
  const { home, b, source, target, workloads, platform, shop, fleet } = await deployed(options, { annotations });
  const copy = secret(b, "db");
  await expectData(secret(home, "keywake-last-good-db"), { password: "one" });
  const first = await admin.get(copy);

  await platform.push(source("wrong"));
  const expectRolledBack = async () => {
    await eventually(async () => {
      const { status, text } = await waitFor(operator, source());
      assert.notEqual(status, 200);
      assert.match(text, /"RolledBack"/);
    }, PATIENT);
    await expectPods(workloads, "one");
    await expectRollouts(fleet, 2, 0);
  };
  await expectRolledBack();
  await syncAgain(platform, shop);
  await expectRolledBack();

  // The canary has its turn and is not ready yet when Argo CD writes its pull target and itself.
  await platform.push(source("slow"));
  await eventually(async () => (await stage.valuesOf(workloads[0])).includes("slow"), PATIENT);
  const inTurn = await admin.get(target);
  await syncAgain(shop);
  assert.equal((await waitFor(operator, source(), "wait=1s")).status, 504);
  assert.deepEqual(await stage.passwordsSince(first), ["one"]);
  for (const workload of workloads) {
    await eventually(async () => (await stage.valuesOf(workload)).includes("slow"), PATIENT);
    await stage.markReady(workload);
  }
  await expectLanded(source(), fleet, "slow");
  assert.deepEqual(await stage.passwordsSince(inTurn), ["slow"]);
  await expectRollouts(fleet, 3, 1);
}

async function ownResources(options) {
  const { prefix, a } = await admin.namespaces("a");
  const [rotating, template] = [rotatingSecret(a, "db"), urlTemplate(a)];
  const login = secret(a, "login", { username: "robot", password: "one" });
  const spec = { server: "registry.example.com", credentialsSecretRef: { name: "login" }, serviceAccounts: ["robot"] };
  const registry = { ...ref("Registry", a, "images"), spec };
  const account = { ...ref("ServiceAccount", a, "robot"), imagePullSecrets: [{ name: "from-git" }] };
  const others = [rotating, login, registry, account];
  const app = argocd.application(
    `${prefix}-own`,
    options,
    printedSettings(replaces(options), { "my-account": "robot" }),
  );
  await app.push(template, ...others);
  for (const each of [rotating, template, registry]) await app.expectHealth(each, "Healthy");

  await operator.trigger(rotating);
  await eventually(async () => (await admin.get(rotating)).status.lastRotation?.number === 2, PATIENT);
  const { password } = await admin.data(secret(a, "db"));
  await expectData(secret(a, "url"), { URL: `${password}@db` });
  await eventually(async () => (await admin.get(account)).imagePullSecrets.length === 2, PATIENT);
  await app.expectHealth(rotating, "Healthy");
  await app.expectSynced();
  const writes = stage.recordWrites(a);
  await app.sync();

  await app.push(urlTemplate(a, { data: { URL: "{{ db.absent }}" } }), ...others);
  assert.match(await app.expectHealth(template, "Degraded"), /absent/);
  assert.equal((await app.refresh()).health.status, "Degraded");
  assert.deepEqual(new Set(writes()), new Set(["secrettemplates/url"]));
  assert.deepEqual((await admin.get(account)).imagePullSecrets, [{ name: "from-git" }, { name: "images" }]);

  await app.push(...others);
  await eventually(async () => await admin.get(secret(a, "url")) === null, PATIENT);
  assert.deepEqual(await admin.data(secret(a, "db")), { password });
}

/** The entries of the settings that no other scenario needs. What takes a gateway or a node is written by hand. */
async function otherFields(options) {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  const { ca } = await makeCertificates();
  await admin.create(secret(a, "ca", { "ca.crt": ca }), { keep: true });
  const clientConfig = { service: { namespace: a, name: "never-called" }, caBundle: btoa("placeholder") };
  const webhook = {
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: prefix, annotations: native({ "ca-from": `${a}/ca` }) },
    webhooks: [{ name: "no-rules.example.com", admissionReviewVersions: ["v1"], sideEffects: "None", clientConfig }],
  };
  const issued = certificate(a, "web", native({ "mirror-to": b }));
  const tls = secret(a, "web-tls", keyPair(1), {
    type: "kubernetes.io/tls",
    annotations: { "cert-manager.io/certificate-name": "web" },
  });
  const claim = {
    ...ref("PersistentVolumeClaim", a, "data"),
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  const topic = {
    ...ref("BucketTopic", a, "uploads"),
    spec: { objectStoreName: "none", endpoint: { http: { uri: "https://events.example.com" } } },
  };
  const canary = rollout(a, "canary", [], {});
  const names = { "my-namespace": a, "my-certificate-tls": "web-tls", "my-webhooks": prefix };
  const app = argocd.application(`${prefix}-fields`, options, printedSettings(replaces(options), names));
  await app.push(webhook, issued, tls, claim, topic, canary);

  const asKeywake = { fieldManager: "keywake" };
  const annotations = native({ "accept-backups": "uid", "keep-earlier-snapshots": "true" });
  await admin.patch(claim, { metadata: { annotations } }, asKeywake);
  await admin.patch(topic, { metadata: { finalizers: ["keywake.dev/topic"] } }, asKeywake);
  await admin.patch(canary, { spec: { restartAt: "2026-01-01T00:00:00Z" } }, asKeywake);
  await expectData(secret(b, "web-tls"), keyPair(1));
  const fields = async () => [
    atob((await admin.get(webhook)).webhooks[0].clientConfig.caBundle),
    (await admin.get(tls)).metadata.annotations["keywake.dev/mirror-to"],
    (await admin.get(claim)).metadata.annotations["keywake.dev/accept-backups"],
    (await admin.get(claim)).metadata.annotations["keywake.dev/keep-earlier-snapshots"],
    (await admin.get(topic)).metadata.finalizers,
    (await admin.get(canary)).spec.restartAt,
  ];
  const wanted = [ca, b, "uid", "true", ["keywake.dev/topic"], "2026-01-01T00:00:00Z"];
  await eventually(async () => assert.deepEqual(await fields(), wanted), PATIENT);
  const requests = proxy.record();
  // The first sync may take a field from its manager, which only the second would show.
  for (let round = 0; round < 2; round++) await syncAgain(app);
  assert.deepEqual(await fields(), wanted);
  assert.deepEqual(
    requests(({ write, namespace, name }) =>
      write && [prefix, tls.metadata.name].includes(name) && [undefined, a].includes(namespace)
    ),
    [],
  );
  // No topic controller runs here, so the topic has no status.
  await app.expectHealth(topic, "Progressing");
}

async function healedSource() {
  const { source, target, shop, fleet } = await deployed([], { placeholder: false });
  const filled = await admin.get(target);
  await syncAgain(shop);
  assert.deepEqual(await stage.passwordsSince(filled), ["one"]);
  await expectRollouts(fleet, 0, 0);

  await admin.patch(source(), { data: { password: "by-hand" } });
  await expectData(source(), { password: "one" });
  await expectLanded(source(), fleet, "one");
  // None if the heal comes within the debounce, and otherwise there and back.
  await stage.expectRolloutsUpTo(fleet, 2);
}

async function fightOverPlaceholder() {
  const { source, target, workloads, platform, shop, fleet, settings } = await deployed([]);
  shop.configure([]);
  await shop.push(target, ...workloads);
  await eventually(() => stage.cluster.expect.warning(target, "Reverted", "argocd-controller"), PATIENT);
  await expectRollouts(fleet, 0, 0);

  shop.configure([], settings);
  await shop.commit(target, ...workloads);
  await shop.expectSynced();
  await platform.push(source("two"));
  await expectLanded(source(), fleet, "two");
  await expectRollouts(fleet, 1, 1);
}

async function replacedTwice() {
  const { a, source, target, workloads, platform, shop, fleet, settings } = await deployed(MODES["Replace=true"]);
  await platform.push(source("two"));
  await expectLanded(source(), fleet, "two");

  // The refill and the new pod race. Here the pod wins.
  const refill = proxy.hold({ verb: "patch", resource: "secrets", namespace: a });
  shop.configure(MODES["Replace=true"], NO_SELF_HEAL);
  await shop.push(target, ...workloads);
  await expectPods([workloads[0]], "placeholder");
  refill.release();
  await expectLanded(source(), fleet, "two");
  await expectRollouts(fleet, 3, 2);

  shop.configure(MODES["Replace=true"], settings);
  await shop.commit(target, ...workloads);
}

async function replacedWhileOwed() {
  const { a, b, source, target, workloads, platform, shop, fleet, settings } = await deployed(MODES["Replace=true"]);
  await platform.push(source("two", { hold: "true" }));
  for (const namespace of [a, b]) await expectData(secret(namespace, "db"), { password: "two" });
  shop.configure(MODES["Replace=true"], NO_SELF_HEAL);
  await shop.push(target, ...workloads);
  const versions = await stage.deploymentVersions(fleet[0]);
  assert.ok(versions.some(({ metadata }) => !metadata.annotations[BASELINE]), "The replace has kept the baseline");
  assert.notEqual((await waitFor(operator, source(), "wait=1s")).status, 200);
  await expectRollouts(fleet, 0, 0);

  // Argo CD would not notice the annotation's removal, since a replace records no last applied state.
  await platform.push(source("two", { hold: "false" }));
  await expectLanded(source(), fleet, "two");
  await expectRollouts(fleet, 1, 1);

  shop.configure(MODES["Replace=true"], settings);
  await shop.commit(target, ...workloads);
}

sideBySide("Applications", {
  ...inEachMode("a rotation and a release roll once each, a sync rolls nothing, and a prune is final", everyday),
  ...inEachMode("a rollback stands, and a sync in mid-rotation moves no staged copy", stagedRollback),
  ...inEachMode("keywake's resources have their health, and a sync rotates nothing", ownResources),
  ...inEachMode("a sync keeps the other fields that keywake writes", otherFields),
  "Replace=true: a value that comes in one sync with a release lands": allInOneSync,
  "client-side apply: the entries for Replace=true do no harm": () => everyday([], { forReplace: true }),
  "without the settings, a target with no data stays filled, and self-heal reverts an edit of its source": healedSource,
  "without the settings, self-heal fights over a placeholder and restarts nothing": fightOverPlaceholder,
  "without the settings, Replace=true starts a pod on the placeholder, which is restarted": replacedTwice,
  "without the settings, Replace=true takes the baseline and loses no restart that is owed": replacedWhileOwed,
});

test("in the end neither undoes the other", () => stage.expectPeace());
