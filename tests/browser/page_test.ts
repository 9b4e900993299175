import assert from "node:assert/strict";
import { configuration } from "../support/backups.ts";
import { button, card, confirm, expectActions, focused, inspect, region, useBrowser } from "../support/browser.ts";
import { installCrds } from "../support/crds.ts";
import {
  eventually,
  native,
  rule,
  secret,
  serviceAccount,
  startOperator,
  startProxy,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { TOKEN } from "../support/operator.ts";
import { call, healthyFleet, pathOf, withCopies } from "../support/rotation.ts";
import { ONE, withStagedSource } from "../support/staging.ts";
import { afterThisTest } from "../support/test.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin } = cluster;
// With a grace, the copies of one test would still count as Pending in the next.
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "0s" });
const open = useBrowser();

async function tabTo(page, text) {
  for (let presses = 0; await focused(page) !== text; presses++) {
    assert.ok(presses < 30, `Tab does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

test("the page shows nothing without a token, and keeps one through a reload of that tab alone", async () => {
  const { headers } = await operator.request("GET", "/", { token: "" });
  assert.match(headers.get("content-security-policy"), /^default-src 'none'; script-src 'self'; /);
  assert.doesNotMatch(headers.get("content-security-policy"), /unsafe|\*/);

  const page = await open(operator, { token: "mistaken" });
  await page.getByRole("alert").getByText(/neither a static token/).waitFor();
  await inspect(page, "sign-in");
  await page.keyboard.type(` Bearer ${TOKEN} \n`);
  await page.getByRole("heading", { name: "keywake manages nothing yet" }).waitFor();
  assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
  assert.equal(await page.locator("#token").inputValue(), "");
  await page.reload();
  await page.getByRole("heading", { name: "keywake manages nothing yet" }).waitFor();
  const other = await page.context().newPage();
  await other.goto(operator.url);
  await other.getByLabel("Token").waitFor();

  await button(page, "Sign out").click();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  assert.deepEqual([await focused(page), await page.locator("main").textContent()], ["token", ""]);
});

test("by keyboard alone, a Secret is found, triggered and watched through a rotation, with the focus kept", async () => {
  const { a, b, c, db, rotate, password } = await withCopies(cluster, { "rollout-batch": "1", "rollout-soak": "0s" });
  await healthyFleet(
    admin,
    operator,
    deployment(b, "canary", password),
    deployment(b, "api", password, {}),
    deployment(c, "rest", password),
  );
  const page = await open(operator);
  await page.getByRole("heading", { name: "Nothing is blocked or pending" }).waitFor();
  await page.keyboard.type("/DB");
  await page.locator("#results a").nth(2).waitFor();
  await page.keyboard.press("ArrowDown");
  assert.equal(await focused(page), `Secret ${a}/db`);
  await inspect(page, "search");
  await page.keyboard.press("Enter");
  await page.getByText("5 of 6 current · 1 left behind").waitFor();

  await tabTo(page, "Trigger");
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText(/^Triggered:/).waitFor();
  await operator.logged(({ message, object }) => message === "Triggered" && object === `Secret ${a}/db`);

  // This card moves up as it becomes blocked, and down again.
  await tabTo(page, `${b}/canary`);
  await rotate("wrong-s3cr3t");
  await card(page, /Blocked.*canary.*RolloutStalled/).waitFor();
  await card(page, /Blocked.*rest.*RolloutStopped/).waitFor();
  assert.equal(await focused(page), `${b}/canary`);
  assert.equal(await page.title(), `Blocked: ${a}/db · keywake`);
  await inspect(page, "blocked");
  await rotate("s3cr3t-two");
  await page.getByText("5 of 6 current").waitFor();
  assert.equal(await focused(page), `${b}/canary`);
  await region(page, "Revision 2").getByText("Landed in part").waitFor();

  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: `Deployment ${b}/canary` }).waitFor();
  assert.deepEqual(await page.locator(".card .name").allTextContents(), [`${a}/db`, `${b}/db`, `${b}/canary`]);
  await inspect(page, "sources");
  assert.doesNotMatch(await page.content(), /s3cr3t/);

  // A trace has no pod of a deleted workload, nor of one that keywake cannot judge.
  for (const pod of await admin.list("Pod", { namespace: c })) {
    await admin.patch(pod, { metadata: { finalizers: ["example.com/slow"] } });
    afterThisTest(() => admin.patch(pod, { metadata: { finalizers: null } }).catch(() => {}));
  }
  await admin.delete(deployment(c, "rest"));
  await admin.annotate(deployment(b, "canary"), native({ "rollout-order": "soon" }));
  await rotate("s3cr3t-three");
  await page.goto(`${operator.url}/#/${pathOf(db)}`);
  await card(page, /Pending.*rest.*PodsRemain/).waitFor();
  await page.getByText("3 of 6 current · 1 pending · 1 blocked · 1 left behind").waitFor();
  await region(page, "Pods that are not proven").getByText(/^Not listed: 3 workloads /).waitFor();
});

test("the overview says what is blocked and why, in the cluster's words as text, in light and dark", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await admin.createAll([
    secret(a, "odd", {}, { annotations: native({ "mirror-to": "<img/src=x/onerror=alert(1)>" }) }),
    secret(b, "taken"),
    secret(b, "early", {}, { annotations: native({ "mirror-from": `${a}/absent` }) }),
    secret(a, "taken", { key: "value" }, { annotations: native({ "mirror-to": b }) }),
  ]);
  const page = await open(operator);
  await page.getByRole("heading", { name: "2 objects are blocked" }).waitFor();
  await page.getByText("<img/src=x/onerror=alert(1)>").waitFor();
  await page.locator(".tile", { hasText: "1 Pending" }).waitFor();
  assert.equal(await page.locator("main img").count(), 0);

  await inspect(page, "overview", { audit: true });
  const brightness = {};
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const { color, backgroundColor } = await page.evaluate(() => ({ ...getComputedStyle(document.body) }));
    brightness[colorScheme] = [color, backgroundColor].map((rgb) => rgb.match(/\d+/)[0] > 128 ? "bright" : "dark");
  }
  assert.deepEqual(brightness, { light: ["dark", "bright"], dark: ["bright", "dark"] });

  await page.getByRole("link", { name: `Secret ${a}/taken` }).click();
  await card(page, /Blocked.*taken.*NameClash/).waitFor();
  await page.getByRole("searchbox").fill("objectstore/-/absent");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Cannot trace objectstore absent" }).waitFor();
  await page.getByText(/ObjectStore absent does not exist/).waitFor();
});

test("someone who may trace one object sees that, is offered no action, and is told what else needs a right", async () => {
  const { a, db } = await withCopies(cluster);
  const rules = { [a]: [{ ...rule("trace", "secrets", "keywake.dev"), resourceNames: ["db"] }] };
  const page = await open(operator, { token: (await serviceAccount(cluster, { rules })).token });
  await page.getByRole("heading", { name: "Choose a namespace" }).waitFor();
  await page.getByRole("searchbox").fill("db");
  await page.getByText("This token may not search").waitFor();
  await inspect(page, "one-object");
  await page.getByRole("searchbox").fill(pathOf(db));
  await page.keyboard.press("Enter");
  await page.getByText("3 of 3 current").waitFor();
  await expectActions(page);
});

test("a tenant gets its own namespace at once, can name another, and searches only there", async () => {
  const { a, b, c } = await withCopies(cluster);
  await admin.create(secret(b, "early", {}, { annotations: native({ "mirror-from": `${a}/absent` }) }));
  const reader = [rule("get list", "secrets")];
  // The account is in `default`.
  const { token } = await serviceAccount(cluster, { rules: { default: reader, [b]: reader } });
  const page = await open(operator, { token });
  await page.getByRole("heading", { name: "Nothing is blocked or pending in default" }).waitFor();
  async function show(namespace) {
    await page.getByRole("textbox", { name: "Namespace" }).fill(namespace);
    await page.keyboard.press("Enter");
  }
  await show(c);
  await page.getByRole("heading", { name: `Cannot show the namespace ${c}` }).waitFor();
  await show(` ${b.toUpperCase()} `);
  await page.getByRole("heading", { name: `1 object is on the way in ${b}` }).waitFor();
  await page.getByRole("searchbox").fill("db");
  await page.getByText(`Only in ${b}.`).waitFor();
  assert.deepEqual(await page.locator("#results a").allTextContents(), [`Secret ${b}/db`]);
  await inspect(page, "tenant");
  await page.getByRole("link", { name: "keywake" }).click();
  await page.reload();
  await page.getByRole("heading", { name: `1 object is on the way in ${b}` }).waitFor();

  const statusOf = async (path) => (await operator.request("GET", `/v1/${path}`, { token })).status;
  const elsewhere = ["search?q=db", `search?kind=secret&namespace=${a}`, "rotations", `rotations?namespace=${a}`];
  for (const path of [...elsewhere, `describe/secret/${a}/db`]) assert.equal(await statusOf(path), 403, path);
});

test("a search reaches every result, and finds kind/name and a Secret that is only expected", async () => {
  const { a } = await admin.namespaces("a");
  await admin.createAll([
    ...Array.from({ length: 55 }, (_, at) => secret(a, `many-${at}`)),
    deployment(a, "many-web", reads.all(secret(a, "awaited")), undefined, { replicas: 0 }),
  ]);
  await operator.settled();
  const page = await open(operator);
  const expectResults = (...wanted) =>
    eventually(async () => assert.deepEqual(await page.locator("#results a").allTextContents(), wanted));
  await page.getByRole("searchbox").fill("many-");
  await button(page, "Show more (6 not shown)").press("Enter");
  await page.locator("#results a").nth(55).waitFor();
  assert.equal(await focused(page), await page.locator("#results a").nth(50).textContent());
  assert.equal(await page.locator("#results button").count(), 0);

  await page.getByRole("searchbox").fill("Deploy/many");
  await expectResults(`Deployment ${a}/many-web`);
  await page.getByRole("searchbox").fill("secret/awaited");
  await expectResults(`Secret ${a}/awaited · missing, but expected`);
  await page.keyboard.press("Enter");
  await card(page, /many-web/).waitFor();

  await page.goto(`${operator.url}/#/Secret/${a}/many-1/`);
  await page.getByRole("heading", { name: `Secret ${a}/many-1` }).waitFor();
  await page.goto(`${operator.url}/#/secret/many-1`);
  await page.getByRole("heading", { name: "Nothing is at #/secret/many-1" }).waitFor();
});

test("a confirmation is for the revision that was shown, and only those who may steer are offered one", async () => {
  const { home, a, b, db, rotate, expectHistory, expectCopies } = await withStagedSource(cluster, operator, {
    "rollout-soak": "1h",
  });
  const { token } = await serviceAccount(cluster, {
    rules: { [home]: [rule("trace trigger", "secrets", "keywake.dev")] },
  });
  // This browser's date is a day ahead.
  const prepare = (page) => page.clock.setSystemTime(Date.now() + 24 * 3600_000);
  const [page, watcher] = [await open(operator, { prepare }), await open(operator, { token, at: pathOf(db) })];
  await rotate("s3cr3t-two");
  await region(page, "Rotations that have not landed").getByRole("link", { name: `${home}/db` }).click();
  for (const each of [page, watcher]) await each.getByRole("timer").getByText(/^5\dm(\d+s)? left$/).waitFor();
  await expectActions(page, "Promote", "Abort", "Trigger");
  await expectActions(watcher, "Trigger");
  await region(page, "Pods that are not proven").getByText(/^Not listed: 1 workload /).waitFor();
  assert.deepEqual(await page.locator(".stage .name").allTextContents(), [
    `${a}/canary`,
    `${b}/last`,
    `${a}/neighbour`,
  ]);
  await inspect(page, "soaking", { audit: true });

  // A right for one kind finds that kind's names. One for the overview alone does not show a rotation's details.
  const ask = async (path, token) => (await call(operator, "GET", `/v1/${path}namespace=${home}`, { token })).body;
  assert.deepEqual((await ask("search?kind=secrets&", token)).objects.map(({ name }) => name), ["db"]);
  assert.equal((await ask("search?q=db&", token)).reason, "Forbidden");
  const overseer = await serviceAccount(cluster, { rules: { [home]: [rule("trace", "all", "keywake.dev")] } });
  const [{ rotation }] = (await ask("rotations?", overseer.token)).rotations;
  assert.deepEqual(Object.keys(rotation), ["number", "began", "durationSeconds", "outcome"]);

  await button(page, "Promote").press("Enter");
  await page.getByRole("dialog", { name: `Promote revision 1 of Secret ${home}/db?` }).getByText(/2 do not/).waitFor();
  assert.equal(await focused(page), "Cancel");
  await inspect(page, "promote");
  await admin.annotate(db, native({ hold: "true" }));
  await page.getByRole("dialog").getByText("The rotation has changed since you opened this").waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await focused(page), "Promote");

  // The page hears nothing of the next value, so only keywake can refuse.
  await page.route("**/v1/describe/**", (route) => route.abort());
  await page.getByText(/does not answer/).waitFor();
  await rotate("s3cr3t-three");
  await expectHistory("InProgress", "Superseded");
  await confirm(page, "Promote");
  await page.getByRole("alert").getByText(/^Promote failed: .* another value.* nothing was done/).waitFor();
  await expectCopies("s3cr3t-two", ONE, ONE);
  await page.unroute("**/v1/describe/**");
  await region(page, "Copies").getByText("1 copy on revision 1").waitFor();
  await inspect(page, "refused");

  await button(page, "Promote").click();
  await call(operator, "POST", `/v1/rollout/${pathOf(db)}/abort`);
  await page.getByRole("dialog").getByText("The rotation has changed since you opened this").waitFor();
  assert.ok(await button(page.getByRole("dialog"), "Promote").isDisabled());
  await button(page, "Cancel").click();
  await expectActions(page, "Promote", "Retry", "Trigger");
  assert.match(await confirm(page, "Promote"), /revision 2 .*This value was rejected.*is on hold/);
  await expectCopies("s3cr3t-three", "s3cr3t-three", "s3cr3t-three");
});

test("a BackupConfiguration offers a backup by that name, and names the run", async () => {
  await installCrds(cluster, "Repository", "BackupConfiguration", "BackupSession", "RestoreSession");
  const { a } = await admin.namespaces("a");
  const db = await admin.create(configuration(a, { target: { kind: "PersistentVolumeClaim", name: "data" } }));
  const page = await open(operator, { at: pathOf(db) });
  await button(page, "Back up now").dblclick();
  const run = await page.getByRole("status").getByRole("link").textContent();
  const sessions = await admin.list("BackupSession", { namespace: a });
  assert.deepEqual(sessions.map(({ metadata }) => `BackupSession ${a}/${metadata.name}`), [run]);
  await inspect(page, "backup");
});

test("while the API server is out of reach, the page says how old its answer is", async () => {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db"));
  await using proxy = await startProxy(cluster);
  await using cutOff = await startOperator(cluster, { kubeconfig: proxy.kubeconfig, namespaces: a });
  const pages = [await open(cutOff), await open(cutOff, { at: pathOf(db) })];
  const pulse = (page, text) => page.locator("#pulse").getByText(text).waitFor();
  for (const page of pages) await pulse(page, /^Updated /);

  proxy.refuse();
  for (const page of pages) {
    await pulse(page, /^Out of date since /);
    await page.getByRole("alert").getByText(/^Out of date.*last heard from the API server \w+ ago/).waitFor();
    assert.match(await page.title(), /^Out of date · /);
  }
  await inspect(pages[1], "out-of-reach");
  proxy.thaw();
  for (const page of pages) {
    await pulse(page, /^Updated /);
    assert.equal(await page.locator("#outage").textContent(), "");
  }
});

test("each URL of the released page still answers, and no other", async () => {
  const scripts = ["api", "chain", "dom", "main", "overview", "parts", "search"].map((name) => `${name}.js`);
  const statusOf = async (file) => (await operator.request("GET", `/page/${file}`, { token: "" })).status;
  for (const file of ["icon.svg", "style.css", ...scripts]) assert.equal(await statusOf(file), 200, file);
  assert.equal(await statusOf("main.tsx"), 404);
});
