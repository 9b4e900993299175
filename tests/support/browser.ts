import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { run } from "./command.ts";
import { eventually } from "./eventually.ts";
import { TOKEN } from "./operator.ts";
import { afterThisTest } from "./test.ts";

const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };

/**
 * One Chromium for a test file: the one on PATH, unless CHROMIUM names another. It returns a function that opens the
 * status page and gives it a token. The test fails if the page throws, breaks its policy or asks another origin.
 * `prepare` gets the page before it loads.
 */
export function useBrowser() {
  let browser;
  Deno.test.beforeAll(async () => {
    const executablePath = Deno.env.get("CHROMIUM") ?? (await run("sh", ["-c", "command -v chromium"])).trim();
    browser = await chromium.launch({ executablePath, args: QUIET });
  });
  Deno.test.afterAll(() => browser?.close());

  return async ({ url }, { at = "", token = TOKEN, prepare = (_page) => {}, ...options } = {}) => {
    const context = await browser.newContext({ viewport: DESKTOP, ...options });
    const page = await context.newPage();
    const faults = [];
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => {
      if (!request.url().startsWith(url) || (token && request.url().includes(token))) faults.push(request.url());
    });
    afterThisTest(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    await prepare(page);
    await page.goto(`${url}/${at && `#/${at}`}`);
    if (token) {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    }
    return page;
  };
}

export const card = (page, text) => page.locator(".card", { hasText: text });
export const region = (page, name) => page.getByRole("region", { name });
export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

/** Waits until these are the actions that the page offers. */
export function expectActions(page, ...labels) {
  return eventually(async () => assert.deepEqual(await page.locator(".actions button").allTextContents(), labels));
}

/** Presses an action's button and confirms. Returns what the dialog said. */
export async function confirm(page, label) {
  await button(page.locator(".actions"), label).click();
  const text = await page.getByRole("dialog").textContent();
  await button(page.getByRole("dialog"), label).click();
  return text;
}

/**
 * Checks that what is shown fits a phone. With `audit`, axe checks its contrast and markup too, in light and dark.
 * With PICTURES set to a folder, it leaves screenshots there for a person to look at.
 */
export async function inspect(page, name, { audit = false } = {}) {
  const folder = Deno.env.get("PICTURES");
  if (audit) await page.evaluate(axe.source);
  const looks = { phone: [PHONE, "light"], dark: [DESKTOP, "dark"], desktop: [DESKTOP, "light"] };
  for (const [look, [viewport, colorScheme]] of Object.entries(looks)) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    if (folder) await page.screenshot({ path: `${folder}/${name}-${look}.png`, fullPage: true });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, `${name}, ${look}`);
    if (!audit || viewport === PHONE) continue;
    const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
    assert.deepEqual(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)), [], look);
  }
}
