import assert from "node:assert/strict";
import { certificatesIn } from "../../../../src/api/certificates.ts";
import { webhookTls } from "../../../../src/controllers/webhook_tls/controller.ts";
import { decide } from "../../../../src/controllers/webhook_tls/decide.ts";
import { issue } from "../../../../src/controllers/webhook_tls/issue.ts";
import { readStored } from "../../../../src/model/webhook_tls.ts";
import { loadReconciler } from "../../../support/caches.ts";

const HOUR = 3600_000;
const [names, lifetime, start] = [["keywake.system.svc", "::1"], 3 * HOUR, Date.UTC(2030, 0)];
const [first, second] = [await issue(names, lifetime, start), await issue(names, lifetime, start + 2 * HOUR)];

const encoded = (data) => Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));
const stepOf = ({ changes }) => changes[0]?.desiredHash ?? "wait";
const webhooks = (bundle) => [{ name: "check", clientConfig: { caBundle: btoa(bundle) } }];
const object = { kind: "Secret", namespace: "keywake", name: "keywake-admission-tls" };
const SERVING = { "ca.crt": first.ca, "tls.crt": first.cert, "tls.key": first.key };
const STAGED = {
  ...SERVING,
  "ca.crt": first.ca + second.ca,
  "next.crt": second.cert,
  "next.key": second.key,
};

Deno.test("a certificate is signed by its CA, and holds no more than its own key", () => {
  const [ca, certificate] = certificatesIn(btoa(first.ca + first.cert));
  assert.ok(certificate.verify(ca.publicKey));
  assert.deepEqual([ca.ca, certificate.ca], [true, false]);
});

Deno.test("a certificate is staged after two thirds of its life, and served only once it is trusted", () => {
  const ref = { kind: "ValidatingWebhookConfiguration", namespace: "", name: "keywake" };
  const trusting = (data) => [{ ref, webhooks: webhooks(data["ca.crt"]) }];
  const cases = [
    ["no Secret", {}, 0, {}, "issue"],
    ["a key of another certificate", { ...SERVING, "tls.key": second.key }, 0, {}, "issue"],
    ["no CA", { ...SERVING, "ca.crt": "" }, 0, {}, "issue"],
    ["expired during an outage", STAGED, 3, {}, "issue"],
    ["fresh", SERVING, 1.9, {}, "wait"],
    ["due", SERVING, 2, {}, "stage"],
    ["a new name", SERVING, 0, { names: ["other.system.svc"] }, "stage"],
    ["the next CA was removed", { ...STAGED, "ca.crt": first.ca }, 2.1, {}, "stage"],
    ["not trusted", STAGED, 2.9, {}, "wait"],
    ["only just trusted", STAGED, 2.5, { consumers: trusting(STAGED), trustedFor: 1000 }, "wait"],
    ["trusted for a while", STAGED, 2.5, { consumers: trusting(STAGED), trustedFor: 0.1 * HOUR }, "promote"],
    ["no longer trusted", STAGED, 2.5, { trustedFor: 0.1 * HOUR }, "wait"],
    ["never trusted, and about to expire", STAGED, 2.999, {}, "promote"],
  ];
  for (const [name, data, hours, extra, wanted] of cases) {
    const observed = { ...readStored(encoded(data)), object, names, lifetime, consumers: trusting(SERVING), ...extra };
    assert.equal(stepOf(decide(observed, start + hours * HOUR)), wanted, name);
  }
});

const KEY = "Secret/keywake/keywake-admission-tls";
const settings = { admissionNames: names, admissionCertLifetime: lifetime };

Deno.test("only the leader times the trust, and starts again once a webhook has lost the next CA", async () => {
  const configuration = (data) => ({
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "keywake", annotations: { "keywake.dev/ca-from": "keywake/keywake-admission-tls" } },
    webhooks: webhooks(data["ca.crt"]),
  });
  const metadata = { ...object, labels: { "app.kubernetes.io/managed-by": "keywake" } };
  const objects = [{ kind: "Secret", metadata, data: encoded(STAGED) }, configuration(STAGED)];
  const { clock, evaluate, advance, put } = await loadReconciler(webhookTls, { objects, settings });
  await clock.advance(start + 2.1 * HOUR - clock.now());
  await evaluate(KEY);
  await clock.advance(60_000);
  assert.equal((await advance(KEY)).requeueAfter, 30_000);
  await clock.advance(20_000);
  put(configuration(SERVING));
  assert.equal((await advance(KEY)).conditions[0].reason, "AwaitingTrust");
  put(configuration(STAGED));
  await advance(KEY);
  await clock.advance(29_000);
  assert.equal(stepOf(await advance(KEY)), "wait");
  await clock.advance(1000);
  assert.equal(stepOf(await advance(KEY)), "promote");
});

Deno.test("a trace and a plan issue no certificate, and each real write issues its own", async () => {
  const { evaluate, put } = await loadReconciler(webhookTls, { settings });
  const { changes: [{ writes }] } = await evaluate(KEY);
  const bodyOf = async (dryRun) => (await writes({ dryRun }))[0].body;
  const [one, other] = [readStored((await bodyOf(false)).data), readStored((await bodyOf(false)).data)];
  assert.notEqual(one.current.key, other.current.key);

  const planned = await bodyOf(true);
  assert.deepEqual(await bodyOf(true), planned);
  const { current, bundle } = readStored(planned.data);
  assert.deepEqual([current, bundle.map(({ subject }) => subject)], [undefined, ["CN=keywake plan"]]);
  put({ ...planned, kind: "Secret", metadata: { ...planned.metadata, ...object } });
  assert.deepEqual(await evaluate(KEY), { changes: [], conditions: [] });
});
