import { Admin } from "./admin.ts";
import { run } from "./command.ts";
import { expectations } from "./expect.ts";
import { inRepository } from "./paths.ts";
import { afterThisTest } from "./test.ts";

const SCRIPT = inRepository("scripts/cluster");

/**
 * A control plane of this test file's own. Call it at the top of the file: `admin` and `expect` can be taken from it
 * at once, while `dir`, `server`, `token`, `ca`, `kubeconfig` and `etcdUrl` are there by the time a test runs.
 */
export function useCluster({ controllerManager = false, audit = false, watchCache = true } = {}) {
  const cluster = new Cluster();
  const flags = [controllerManager && "--controller-manager", audit && "--audit", !watchCache && "--no-watch-cache"]
    .filter(Boolean);
  Deno.test.beforeAll(() => cluster.up(flags));
  Deno.test.afterAll(() => cluster.down());
  return cluster;
}

/** A control plane for one test, which has to begin with an unused etcd or needs other `flags` of scripts/cluster. */
export async function startCluster(...flags) {
  const cluster = new Cluster();
  afterThisTest(() => cluster.down());
  await cluster.up(flags);
  return cluster;
}

class Cluster {
  admin = new Admin(this);
  expect = expectations(this.admin);

  /** Runs kubectl as the administrator, and returns what it printed. */
  kubectl = (...args) =>
    run(inRepository(".tools/bin/kubectl"), args, {
      env: { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: `${this.dir}/kubectl-cache`, KUBERC: "off" },
    });

  async up(flags) {
    this.dir = await Deno.makeTempDir({ prefix: "keywake-test-" });
    // `afterAll` does not run when a `beforeAll` fails or an error goes uncaught.
    globalThis.addEventListener("unload", () => this.down());
    await run(SCRIPT, ["up", this.dir, ...flags]);
    const env = await Deno.readTextFile(`${this.dir}/env`);
    const variable = (name) => env.match(new RegExp(`\\b${name}=["']?([^"'\\n]*)`))[1];
    this.server = variable("KUBE_SERVER");
    this.token = variable("KUBE_TOKEN");
    this.etcdUrl = variable("ETCD_URL");
    this.kubeconfig = `${this.dir}/kubeconfig`;
    this.ca = await Deno.readTextFile(`${this.dir}/ca.crt`);
    this.httpClient = Deno.createHttpClient({ caCerts: [this.ca] });
  }

  down() {
    if (!this.dir) return;
    this.httpClient?.close();
    new Deno.Command(SCRIPT, { args: ["down", this.dir] }).outputSync();
    try {
      Deno.removeSync(this.dir, { recursive: true });
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
    this.dir = undefined;
  }

  /** Its garbage collector knows the CRDs that exist by now at once, and later ones only after half a minute. */
  async startControllerManager() {
    await run(SCRIPT, ["controller-manager", this.dir]);
  }

  /** Returns once it serves again, at the same address. */
  async restartApiServer() {
    await run(SCRIPT, ["restart-apiserver", this.dir]);
  }

  /** Saves a snapshot of etcd. Returns a function that restores it, and leaves the API server running. */
  async snapshot() {
    const file = `${this.dir}/${crypto.randomUUID()}.db`;
    await run(inRepository(".tools/bin/etcdctl"), ["--endpoints", this.etcdUrl, "snapshot", "save", file]);
    return () => run(SCRIPT, ["restore-etcd", this.dir, file]);
  }

  /** The operator's finished requests as the API server recorded them. It needs `audit`. */
  async auditLog() {
    const lines = (await Deno.readTextFile(`${this.dir}/audit.log`)).split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line))
      .filter(({ stage, userAgent }) => stage === "ResponseComplete" && userAgent?.startsWith("keywake"));
  }
}
