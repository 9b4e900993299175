// The page against replies that are made here, for sizes, delays and faults that a control plane is too slow to give.
import assert from "node:assert/strict";
import { pageFile } from "../../src/http/routes/page.ts";
import { fold, foldItems } from "../../src/query/fold.ts";
import { button, card, confirm, focused, inspect, region, useBrowser } from "../support/browser.ts";
import { eventually } from "../support/eventually.ts";
import { afterThisTest, test } from "../support/test.ts";

const open = useBrowser();

const node = (kind, namespace, name, more) => ({ kind, namespace, name, state: "Current", dependents: [], ...more });
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const badge = (page) => page.locator(".title > .badge");

/** The description of `platform/db`. */
const described = (dependents = [], more = {}) => ({
  state: "Current",
  counts: { Current: 1, Pending: 0, Blocked: 0 },
  advisories: { unmanaged: 0, unhealthy: 0, unproven: 0 },
  sources: [],
  object: node("Secret", "platform", "db", { dependents }),
  pods: { count: 0, members: [] },
  now: new Date().toISOString(),
  ...more,
});

/** `replies` has a function for each route, which gets how many members are asked for. A test may replace them. */
async function openWith(given, options = {}) {
  const replies = {
    access: () => ({ caller: "static token", verbs: ["trace", "trigger", "rollout"] }),
    rotations: () => ({ rotations: [] }),
    describe: () => described(),
    ...given,
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    if (!pathname.startsWith("/v1/")) return pageFile(pathname);
    const reply = await replies[pathname.split("/")[2]](searchParams.has("members") ? Infinity : 20);
    return reply instanceof Response ? reply : Response.json(reply);
  });
  afterThisTest(() => server.shutdown());
  const page = await open({ url: `http://127.0.0.1:${server.addr.port}` }, { at: "secret/platform/db", ...options });
  /** Asks again without the pause. */
  const refresh = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  return { page, replies, refresh };
}

test("5,000 copies fit on one screen, and each can be reached, by a filter or in steps", async () => {
  const crashing = { state: "Blocked", reason: "Crashing", message: "Pod web-6f7d9: app exited with 1; see its logs" };
  const copies = times(5000, (at) =>
    node("Secret", `tenant-${at}`, "db", {
      dependents: [node("Deployment", `tenant-${at}`, "web", at === 4321 ? crashing : {})],
    }));
  const counts = { Current: 10_000, Pending: 0, Blocked: 1 };
  const { page } = await openWith({
    describe: (most) => described([], { state: "Blocked", counts, object: fold(described(copies).object, most) }),
  });
  await card(page, /Blocked.*tenant-4321\/web/).waitFor();
  await page.getByText("5,000 × db").click();
  await button(page, "Show 100 of 4,980 more").click();
  await page.getByRole("link", { name: "tenant-119/db" }).waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollHeight), 800);
  await inspect(page, "large");

  await page.getByLabel("Filter by name").pressSequentially(" Tenant-4999");
  await page.getByRole("link", { name: "tenant-4999/db" }).waitFor();
  assert.equal(await page.locator(".card .members li").count(), 1);
});

test("workloads that miss different Secrets have rows of their own, and Back returns to the same place", async () => {
  const missing = (at, name) =>
    node("Deployment", `tenant-${at}`, "web", {
      state: "Blocked",
      reason: "MissingSecret",
      message: `Secret ${name} does not exist, so no new pod can start; create it`,
    });
  const items = [...times(30, (at) => missing(at, "db")), ...times(15, (at) => missing(100 + at, `api-${at}`))];
  const status = (most) => ({ counts: { Current: 0, Pending: 0, Blocked: 45 }, items: foldItems(items, most) });
  const { page } = await openWith({ status }, { at: "" });
  await page.locator(".entry", { hasText: /30 × web.*Secret db does not exist/ }).waitFor();
  await page.locator(".entry", { hasText: /tenant-101\/web.*Secret api-1 does not exist/ }).waitFor();
  await page.locator(".entry", { hasText: /5 × web.*Their causes differ/ }).getByText("5 × web").click();
  await page.getByText("Secret api-14 does not exist").waitFor();
  await inspect(page, "causes");

  const link = page.getByRole("link", { name: "tenant-110/web" });
  await link.scrollIntoViewIfNeeded();
  const top = await page.evaluate(() => scrollY);
  assert.ok(top > 0);
  await link.click();
  await region(page, "Chain").waitFor();
  await page.goBack();
  await link.waitFor();
  assert.equal(await page.evaluate(() => scrollY), top);
});

test("a slow answer is followed by a short pause, and an old one has a mark that stays in view", async () => {
  const answer = (count) => described(times(count, (at) => node("Secret", "x", `copy-${at}`)));
  const { page, replies } = await openWith({ describe: () => answer(40) }, { prepare: (page) => page.clock.install() });
  await card(page, "x/copy-39").scrollIntoViewIfNeeded();
  const held = [];
  replies.describe = () => new Promise((resolve) => held.push(() => resolve(answer(41))));
  afterThisTest(() => held.forEach((release) => release()));
  await eventually(() => held.length === 1);
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 9000));
  held[0]();
  await card(page, "x/copy-40").waitFor();
  await page.clock.runFor(5000);
  await eventually(() => held.length === 2);

  const mark = page.getByRole("alert").getByText(/^Out of date.*over 10s old/);
  assert.ok(await page.evaluate(() => scrollY) > 1000);
  assert.equal((await mark.boundingBox()).y, 0);
  assert.equal(await badge(page).textContent(), "Last known: Current");
  held.at(-1)();
  await mark.waitFor({ state: "detached" });

  // A machine that has slept has a later date, and its timers have not run.
  await page.clock.setSystemTime(await page.evaluate(() => Date.now() + 3600_000));
  await page.clock.runFor(250);
  await mark.waitFor();
});

test("the headline is green only if every card is", async () => {
  const { page, replies, refresh } = await openWith({});
  const none = { unmanaged: 0, unhealthy: 0, unproven: 0 };
  const web = (state, reason, advisory) => node("Deployment", "x", "web", { state, reason, message: "Why", advisory });
  const unhealthy = web("Blocked", "Crashing", "unhealthy");
  const feeder = { ...node("Secret", "far", "db", { state: "Blocked" }), feeds: described().object };
  const underWay = { number: 1, began: described().now, durationSeconds: 1, outcome: "InProgress" };
  const alone = { object: unhealthy, counts: { Current: 0, Pending: 0, Blocked: 0 } };
  for (
    const [dependents, more, label, tally] of [
      [[], { ...alone, advisories: { ...none, unhealthy: 1 } }, "Unhealthy", "0 of 1 current · 1 unhealthy"],
      [
        [web("Pending", "Unproven", "unproven")],
        { advisories: { ...none, unproven: 1 } },
        "Partly unproven",
        "1 of 2 current · 1 unproven",
      ],
      [[], { sources: [feeder] }, "Blocked upstream", "1 of 1 current"],
      [[], { sources: [{ ...feeder, state: "Current", reason: "Kept" }] }, "Left behind upstream", "1 of 1 current"],
      [[], { source: { rotations: [underWay], stages: [], copies: [] } }, "In progress", "1 of 1 current"],
      [[], {}, "Current", "1 of 1 current"],
    ]
  ) {
    replies.describe = () => described(dependents, more);
    await refresh();
    await badge(page).getByText(label, { exact: true }).waitFor();
    assert.equal(await page.locator(".tally").textContent(), tally);
    assert.equal(await page.locator(".title > .badge.current").count(), Number(label === "Current"));
    await inspect(page, label);
  }
});

test("an action that fails is an alert that can be dismissed, and a rotation is not started unasked", async () => {
  const object = node("RotatingSecret", "platform", "db");
  let triggers = 0;
  const trigger = () => ++triggers && Response.json({ error: "<b>not you</b>" }, { status: 403 });
  const { page, replies } = await openWith({ describe: () => described([], { object }), trigger });
  await button(page, "Rotate now").click();
  await button(page, "Cancel").click();
  assert.match(await confirm(page, "Rotate now"), /old value is revoked/);
  await page.getByRole("alert").getByText("Rotate now failed: <b>not you</b>").waitFor();
  assert.deepEqual([triggers, await page.getByRole("status").textContent()], [1, ""]);
  await inspect(page, "failed", { audit: true });
  await button(page, "Dismiss").click();
  assert.deepEqual([await page.locator(".notes").textContent(), await focused(page)], ["", "view"]);

  replies.trigger = () => new Response("", { status: 502 });
  await confirm(page, "Rotate now");
  await page.getByRole("alert").getByText("Rotate now may not have been carried out: The answer was 502").waitFor();
});

test("cards that come, go and move leave the focus, an open fold, its scroll offset and typed text alone", async () => {
  const { page, replies, refresh } = await openWith({});
  const members = times(20, (at) => ({ namespace: `tenant-${at}`, name: "f" }));
  async function show(order) {
    const cards = [...order].map((name) => node("Secret", "x", name, name === "f" ? { count: 20, members } : {}));
    replies.describe = () => described(cards);
    await refresh();
    const names = [...order].map((name) => name === "f" ? "20 × f" : `x/${name}`);
    await eventually(async () => assert.deepEqual(await page.locator(".branches .name").allTextContents(), names));
  }
  await show("abfcd");
  await page.getByText("20 × f").click();
  await page.locator(".members").evaluate((list) => list.scrollTop = 100);
  await page.getByRole("searchbox").fill("secret/half/typed");
  await page.getByRole("link", { name: "x/b" }).focus();

  for (const order of ["fbadc", "cdabf", "dcfeb", "bgfhdc", "hfgcbd", "fb", "abcdef"]) {
    await show(order);
    assert.equal(await focused(page), "x/b", order);
    assert.equal(await page.locator("[open] .members").evaluate((list) => list.scrollTop), 100, order);
  }
  assert.equal(await page.getByRole("searchbox").inputValue(), "secret/half/typed");
  await show("af");
  assert.equal(await focused(page), "view");
});

test("a reply that cannot be drawn takes the last answer off the screen, until a good one comes", async () => {
  const { page, replies, refresh } = await openWith({});
  await card(page, "platform/db").waitFor();
  replies.describe = () => described([{ dependents: [] }]);
  await refresh();
  await page.getByRole("heading", { name: /Cannot show keywake's reply/ }).waitFor();
  assert.equal(await page.locator(".card").count(), 0);
  replies.describe = () => described([node("Secret", "x", "a")]);
  await card(page, "x/a").waitFor();
  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), "Secret platform/db");
});
