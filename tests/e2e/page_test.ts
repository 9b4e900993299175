import assert from "node:assert/strict";
import { confirm, expectActions, inspect, region, useBrowser } from "../support/browser.ts";
import { native, startOperator, startProxy, test, useNode } from "../support/mod.ts";
import { pathOf } from "../support/rotation.ts";
import { consumersOfSecret } from "./apps.ts";

const node = useNode();
const open = useBrowser();

test("on the page, a wrong value stalls, is aborted and retried, an outage shows, and a right value lands", async () => {
  await using proxy = await startProxy(node);
  await using operator = await startOperator(node, {
    "kubeconfig": proxy.kubeconfig,
    "system-namespace": `${node.stem}-system`,
    "restart-debounce": "0s",
  });
  const { source, apps: [canary, web], rotate } = await consumersOfSecret(node, ["canary", "web"], {
    annotations: { "rollout-copies": "staged", "rollout-soak": "1s" },
  });
  await node.admin.annotate(canary, native({ "rollout-order": "1" }));
  await operator.settled();
  const page = await open(operator);
  const revision = (number, outcome) => region(page, `Revision ${number}`).locator(".heading").getByText(outcome);
  const expectTurn = (name, label) =>
    page.locator(".turn", { hasText: name }).getByText(label, { exact: true }).waitFor();
  const green = page.locator(".title > .badge.current");

  await rotate("bad");
  const row = region(page, "Rotations that have not landed").locator(".entry", { hasText: source.metadata.namespace });
  await row.getByText("Stalled", { exact: true }).waitFor();
  await inspect(page, "first-screen");
  await row.getByRole("link").first().click();
  assert.ok(page.url().endsWith(pathOf(source)));
  await expectTurn("/canary", "Blocked");
  await expectTurn("/web", "Not reached");
  const [{ metadata: oldPod }] = await web.pods();
  await region(page, "Pods that are not proven").getByText(oldPod.name).waitFor();
  await region(page, "Copies").getByText("1 copy on revision 1").waitFor();
  await expectActions(page, "Promote", "Abort", "Trigger");
  await inspect(page, "stalled");

  assert.match(await confirm(page, "Abort"), /^Abort revision 1 .*go back to the last good value/);
  await revision(1, "Rolled back").waitFor();
  await region(page, "Copies").getByText("Last good value").waitFor();
  await region(page, "History").getByText(/aborted by static token/).waitFor();
  await canary.runsOn("one");
  await expectActions(page, "Promote", "Retry", "Trigger");
  await inspect(page, "rolled-back");

  await confirm(page, "Retry");
  await revision(2, "Stalled").waitFor();
  assert.equal(await green.count(), 0);

  await rotate("two");
  await revision(3, "Landed").waitFor();
  await green.waitFor();
  // Green has to mean that no process is left on another value, so this does not wait.
  assert.equal(await node.kubectl("-n", web.metadata.namespace, "logs", "-l", "app"), "two\ntwo\n");
  await expectActions(page, "Trigger");
  assert.deepEqual(await page.locator(".timeline b").allTextContents(), ["Landed", "Superseded", "Rolled back"]);
  await inspect(page, "landed");

  proxy.refuse();
  await page.getByRole("alert").getByText(/last heard from the API server/).waitFor();
  await rotate("bad");
  await page.reload();
  await page.getByText("Last known: Current").waitFor();
  assert.deepEqual([await green.count(), await revision(3, "Landed earlier").count()], [0, 1]);
  await inspect(page, "outage");
  proxy.thaw();
  await revision(4, /In progress|Stalled/).waitFor();
  await page.getByText(/last heard from the API server/).waitFor({ state: "detached" });
});
