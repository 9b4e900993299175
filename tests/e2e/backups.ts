import { releaseIn } from "../support/helm.ts";
import { useOperator, writeKubeconfig } from "../support/mod.ts";

export const IMAGE = "localhost/restic:local";
export const LOGIN = { AWS_ACCESS_KEY_ID: "backup-user", AWS_SECRET_ACCESS_KEY: "backup-secret-key" };
export const PATIENCE = { timeout: 240_000 };

/**
 * MinIO with the bucket "backups", restic's image, and a keywake that runs beside the node, where it can be killed at
 * will, with the rights that the chart gives it. Call it at the top of the file.
 */
export function useBackups(node) {
  let release, kubeconfig;
  Deno.test.beforeAll(async () => {
    const { keywake } = await node.admin.namespaces("keywake");
    await Deno.mkdir(`${node.dir}/minio/backups`, { recursive: true });
    release = releaseIn(node, keywake);
    await Promise.all([
      release.install({ replicaCount: 0, controllers: { backup: true } }),
      node.buildImage(IMAGE, { programs: ["restic"], Entrypoint: ["/usr/bin/restic"] }),
      node.startFixture("minio", ["server", "--quiet", "--address", `${node.address}:9000`, `${node.dir}/minio`], {
        port: 9000,
        env: {
          MINIO_ROOT_USER: LOGIN.AWS_ACCESS_KEY_ID,
          MINIO_ROOT_PASSWORD: LOGIN.AWS_SECRET_ACCESS_KEY,
          MINIO_BROWSER: "off",
          MINIO_UPDATE: "off",
          HOME: node.dir,
        },
      }),
    ]);
    const token = (await node.kubectl("-n", keywake, "create", "token", "keywake")).trim();
    kubeconfig = await writeKubeconfig(node, { token });
  });
  const flags = () => ({
    kubeconfig,
    "system-namespace": release.namespace,
    controllers: "backup",
    "restic-image": IMAGE,
  });
  const operator = useOperator(node, flags);
  Deno.test.afterAll(() => release.uninstall());
  return operator;
}
