import assert from "node:assert/strict";
import { fold } from "../../src/query/fold.ts";
import { useBrowser } from "../support/browser.ts";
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
import { healthyFleet, pathOf, withCopies } from "../support/rotation.ts";
import { deployment } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin } = cluster;
// With a grace, the copies of one test would still count as Pending in the next.
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "0s" });
const open = useBrowser();

const node = (kind, namespace, name, more) => ({ kind, namespace, name, state: "Current", dependents: [], ...more });
const card = (page, text) => page.locator(".card", { hasText: text });
const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

/** With PICTURES set to a folder, the tests leave screenshots there for a person to look at. */
async function picture(page, name) {
  const folder = Deno.env.get("PICTURES");
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true, animations: "disabled" });
}

async function tabTo(page, text) {
  for (let presses = 0; await focused(page) !== text; presses++) {
    assert.ok(presses < 30, `Tab does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

test("the page shows nothing without a token, and keeps the token nowhere", async () => {
  const { headers } = await operator.request("GET", "/", { token: "" });
  assert.match(headers.get("content-security-policy"), /^default-src 'none'; script-src 'self'; /);
  assert.doesNotMatch(headers.get("content-security-policy"), /unsafe|\*/);

  const page = await open(operator, { token: "mistaken" });
  await page.getByRole("alert").getByText(/neither a static token/).waitFor();
  await picture(page, "sign-in");
  await page.keyboard.type(` Bearer ${TOKEN} \n`);
  await page.getByRole("heading", { name: "keywake manages nothing yet" }).waitFor();
  assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
  assert.deepEqual(await page.evaluate(() => [sessionStorage.length, document.querySelector("#token").value]), [0, ""]);

  await page.getByRole("button", { name: "Forget token" }).click();
  assert.deepEqual([await focused(page), await page.locator("main").textContent()], ["token", ""]);
});

test("by keyboard alone, a Secret is found, triggered and watched through a rotation, with the focus kept", async () => {
  const { a, b, c, rotate, password } = await withCopies(cluster, { "rollout-batch": "1", "rollout-soak": "0s" });
  await healthyFleet(
    admin,
    operator,
    deployment(b, "canary", password),
    deployment(b, "api", password, {}),
    deployment(c, "rest", password),
  );
  const page = await open(operator);
  await page.getByRole("heading", { name: "Everything is current" }).waitFor();
  await page.keyboard.type("/DB");
  await page.locator("#results a").nth(2).waitFor();
  await page.keyboard.press("ArrowDown");
  assert.equal(await focused(page), `Secret ${a}/db`);
  await picture(page, "search");
  await page.keyboard.press("Enter");
  await page.getByText("5 of 5 current · 1 left behind").waitFor();

  await tabTo(page, "trigger");
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText(/^Triggered at/).waitFor();
  await operator.logged(({ message, object }) => message === "Triggered" && object === `Secret ${a}/db`);

  // This card moves up as it becomes blocked, and down again.
  await tabTo(page, `${b}/canary`);
  await rotate("wrong-s3cr3t");
  await card(page, /Blocked.*canary.*RolloutStalled/).waitFor();
  await card(page, /Blocked.*rest.*RolloutStopped/).waitFor();
  assert.equal(await focused(page), `${b}/canary`);
  assert.equal(await page.title(), `Blocked: ${a}/db · keywake`);
  await picture(page, "blocked");
  await rotate("s3cr3t-two");
  await page.getByText("5 of 5 current").waitFor();
  assert.equal(await focused(page), `${b}/canary`);

  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: `Deployment ${b}/canary` }).waitFor();
  assert.deepEqual(await page.locator(".card .name").allTextContents(), [`${a}/db`, `${b}/db`, `${b}/canary`]);
  await picture(page, "sources");
  assert.doesNotMatch(await page.content(), /s3cr3t/);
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

  const brightness = {};
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await picture(page, `overview-${colorScheme}`);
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

test("someone who may trace one object sees that, and is told what else needs a right", async () => {
  const { a, db } = await withCopies(cluster);
  const rules = { [a]: [{ ...rule("trace", "secrets", "keywake.dev"), resourceNames: ["db"] }] };
  const page = await open(operator, { token: (await serviceAccount(cluster, { rules })).token });
  await page.getByRole("heading", { name: "Open one object" }).waitFor();
  await page.getByRole("searchbox").fill("db");
  await page.getByText("This token may not search").waitFor();
  await picture(page, "one-object");
  await page.getByRole("searchbox").fill(pathOf(db));
  await page.keyboard.press("Enter");
  await page.getByText("3 of 3 current").waitFor();
  await page.getByRole("button", { name: "Trigger" }).click();
  await page.getByRole("status").getByText(/may not trigger/).waitFor();
});

test("5,000 copies fit on one screen, an open fold stays open, and an outage shows", async () => {
  const crashing = { state: "Blocked", reason: "Crashing", message: "Pod web-6f7d9: app exited with 1; see its logs" };
  const copies = Array.from({ length: 5000 }, (_, at) =>
    node("Secret", `tenant-${at}`, "db", {
      dependents: [node("Deployment", `tenant-${at}`, "web", at === 4321 ? crashing : {})],
    }));
  const object = fold(node("Secret", "platform", "db", { dependents: copies }));
  const json = { state: "Blocked", counts: { Current: 10_000, Pending: 0, Blocked: 1 }, sources: [], object };

  // The reply is made here, since a control plane takes minutes to fill with that many.
  const page = await open(operator, { colorScheme: "dark" });
  let [reachable, answers] = [true, 0];
  await page.route(
    "**/v1/trace/secret/platform/db?fold=true",
    (route) => reachable && ++answers ? route.fulfill({ json }) : route.abort(),
  );
  await page.evaluate(() => location.hash = "#/secret/platform/db");
  await card(page, /Blocked.*tenant-4321\/web/).waitFor();
  await page.getByText("5,000 × db").click();
  const before = answers;
  await eventually(() => answers >= before + 2, { timeout: 60_000 });
  assert.ok(await page.getByRole("link", { name: "tenant-1/db" }).isVisible());
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 900 });
    await picture(page, `large-${width}`);
    const size = await page.evaluate(
      () => [document.documentElement.scrollWidth, document.documentElement.scrollHeight],
    );
    assert.deepEqual(size, [width, 900]);
  }

  reachable = false;
  await page.getByRole("alert").getByText(/does not answer.*out of date/).waitFor();
  assert.equal(await page.locator(".card").count(), 4);
  reachable = true;
  await page.getByText(/does not answer/).waitFor({ state: "detached" });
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
    await page.getByRole("alert").getByText(/last heard from the API server \w+ ago.*out of date/).waitFor();
    assert.match(await page.title(), /^Out of date · /);
  }
  await picture(pages[1], "out-of-reach");
  proxy.thaw();
  for (const page of pages) {
    await pulse(page, /^Updated /);
    assert.equal(await page.locator("#outage").textContent(), "");
  }
});

/** Opens the trace of `platform/db`. `reply(dependents)` sets what every later refresh gets. */
async function openMadeUpTrace() {
  const page = await open(operator);
  let json;
  const reply = (dependents) => {
    const counts = { Current: 1, Pending: 0, Blocked: 0 };
    json = { state: "Current", counts, sources: [], object: node("Secret", "platform", "db", { dependents }) };
  };
  reply([]);
  await page.route("**/v1/trace/secret/platform/db?fold=true", (route) => route.fulfill({ json }));
  await page.evaluate(() => location.hash = "#/secret/platform/db");
  await page.getByText("Nothing that keywake watches depends on it.").waitFor();
  return { page, reply };
}

test("cards that come, go and move leave the focus, an open fold, its scroll offset and typed text alone", async () => {
  const { page, reply } = await openMadeUpTrace();
  const members = Array.from({ length: 20 }, (_, at) => ({ namespace: `tenant-${at}`, name: "f" }));
  async function show(order) {
    reply([...order].map((name) => node("Secret", "x", name, name === "f" ? { count: 20, members } : {})));
    const names = [...order].map((name) => name === "f" ? "20 × f" : `x/${name}`);
    await eventually(async () => assert.deepEqual(await page.locator(".branches .name").allTextContents(), names));
  }
  await show("abfcd");
  await page.getByText("20 × f").click();
  await page.locator(".members").evaluate((list) => list.scrollTop = 100);
  await page.getByRole("searchbox").fill("half typed");
  await page.getByRole("link", { name: "x/b" }).focus();

  for (const order of ["fbadc", "cdabf", "dcfeb", "bgfhdc", "hfgcbd", "fb", "abcdef"]) {
    await show(order);
    assert.equal(await focused(page), "x/b", order);
    assert.equal(await page.locator("[open] .members").evaluate((list) => list.scrollTop), 100, order);
  }
  assert.equal(await page.getByRole("searchbox").inputValue(), "half typed");
  await show("af");
  assert.equal(await focused(page), "view");
});

test("a workload whose old pods are unproven reads as neither current nor on its way", async () => {
  const { page, reply } = await openMadeUpTrace();
  const unproven = { state: "Pending", reason: "Unproven", message: "Its pods are older", advisory: "unproven" };
  reply([node("Deployment", "x", "web", unproven)]);
  await page.getByText("1 of 1 current · 1 unproven").waitFor();
  assert.equal(await card(page, "x/web").locator(".badge").textContent(), "Unproven");
  await picture(page, "unproven");
});

test("a reply that cannot be drawn takes the last answer off the screen, until a good one comes", async () => {
  const { page, reply } = await openMadeUpTrace();
  reply([{ dependents: [] }]);
  await page.getByRole("heading", { name: /Cannot show keywake's reply/ }).waitFor();
  assert.equal(await page.locator(".card").count(), 0);
  reply([node("Secret", "x", "a")]);
  await card(page, "x/a").waitFor();
  assert.equal(await page.getByRole("heading").textContent(), "Secret platform/db");
});

test("each URL of the released page still answers, and no other", async () => {
  const scripts = ["api", "chain", "dom", "main", "overview", "parts", "search"].map((name) => `${name}.js`);
  const statusOf = async (file) => (await operator.request("GET", `/page/${file}`, { token: "" })).status;
  for (const file of ["icon.svg", "style.css", ...scripts]) assert.equal(await statusOf(file), 200, file);
  assert.equal(await statusOf("main.tsx"), 404);
});
