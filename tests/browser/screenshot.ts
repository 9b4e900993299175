// Run by scripts/screenshot, which names the file to write.
import { region, useBrowser } from "../support/browser.ts";
import { startKubelet } from "../support/kubelet.ts";
import { native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { healthyFleet } from "../support/rotation.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });
const open = useBrowser();

test("a staged rotation is pictured half way", async () => {
  const shops = ["shop-api", "shop-web", "warehouse"];
  const tenants = Array.from({ length: 120 }, (_, index) => `tenant-${index + 1}`);
  await admin.createAll(["platform", ...shops, ...tenants].map((name) => ({ kind: "Namespace", metadata: { name } })));
  const annotations = native({
    "mirror-to": "shop-*, tenant-*, warehouse",
    "rollout-copies": "staged",
    "on-failure": "rollback",
    "rollout-soak": "0s",
  });
  const db = await admin.create(secret("platform", "database", { password: "old" }, { annotations }));
  for (const namespace of shops) await expect.data(secret(namespace, "database"), db.data);

  startKubelet(admin, shops);
  const password = reads.key(db, "password");
  const inPlace = (order) => native({ "restart": "true", "rollout-order": `${order}` });
  await healthyFleet(
    admin,
    operator,
    deployment("shop-web", "storefront", password, inPlace(1)),
    deployment("shop-api", "checkout", password, inPlace(2), { replicas: 3 }),
    deployment("warehouse", "stock", password, inPlace(3)),
  );

  const page = await open(operator, { at: "secret/platform/database", viewport: { width: 1200, height: 900 } });
  const rotate = (password) => admin.patch(db, { data: { password } }, { fieldManager: "external-secrets" });
  await rotate("second");
  await region(page, "Revision 1").getByText("Landed").waitFor();
  await rotate("wrong");
  await region(page, "Revision 2").getByText("Rolled back", { exact: true }).waitFor();
  await admin.annotate(db, native({ "rollout-soak": "30s" }));
  await rotate("third");
  await page.locator(".turn", { hasText: "checkout" }).getByText(/^1\ds left/).waitFor({ timeout: 120_000 });
  const { y } = await region(page, "Chain").boundingBox();
  await page.screenshot({ path: Deno.args[0], clip: { x: 0, y: 0, width: 1200, height: y - 4 } });
});
