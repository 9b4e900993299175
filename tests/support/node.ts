import assert from "node:assert/strict";
import { Admin } from "./admin.ts";
import { run } from "./command.ts";
import { eventually, Hopeless } from "./eventually.ts";
import { expectations } from "./expect.ts";
import { locate, programImage } from "./image.ts";
import { inRepository } from "./paths.ts";
import { onFailure } from "./test.ts";

const SCRIPT = inRepository("scripts/node");
const ACCOUNT = "e2e-admin";

/**
 * The cluster with real pods that the e2e files of a lane share, one file at a time. It stands in for `useCluster`
 * everywhere, so `startOperator(node)` runs keywake beside it. Call it at the top of the file.
 *
 * Namespaces from `admin.namespaces` are deleted when the file ends. Anything cluster-wide, such as a CRD, may be left
 * from an earlier file: apply it, rather than create it.
 */
export function useNode() {
  const node = new Node();
  Deno.test.beforeAll(() => node.connect());
  Deno.test.afterAll(() => node.leave());
  return node;
}

class Node {
  /** Begins every `admin.prefix()` of this file. */
  stem = `e${crypto.randomUUID().slice(0, 4)}n`;
  admin = new Admin(this);
  expect = expectations(this.admin);
  /** Where pods reach a fixture, or a server of the test's own. Image pulls reach it on 127.0.0.1 too. */
  address = "10.244.0.1";
  /** An image with a shell, already loaded. */
  busybox = "localhost/busybox:local";
  /** It is somebody's cluster from E2E_KUBECONFIG, which cannot reach fixtures or this machine's disk. */
  external = Deno.env.has("E2E_KUBECONFIG") && Deno.env.get("E2E_KUBECONFIG") !== "";

  #folder = Deno.env.get("E2E_NODE");
  #fixtures = [];

  async connect() {
    assert.ok(this.external || this.#folder, "Run the e2e tier through scripts/test, which gives it a node");
    this.dir = await Deno.makeTempDir({ prefix: "keywake-test-" });
    this.kubeconfig = this.external ? Deno.env.get("E2E_KUBECONFIG") : `${this.#folder}/state/kubeconfig`;
    const [{ cluster }] = JSON.parse(await this.kubectl("config", "view", "--minify", "--flatten", "-ojson")).clusters;
    this.server = cluster.server;
    this.ca = atob(cluster["certificate-authority-data"]);
    this.httpClient = Deno.createHttpClient({ caCerts: [this.ca] });
    await Deno.writeTextFile(`${this.dir}/ca.crt`, this.ca);
    for (const file of this.external ? [] : ["server.crt", "server.key", "ca.key"]) {
      await Deno.copyFile(`${this.#folder}/state/${file}`, `${this.dir}/${file}`);
    }

    const create = (...args) => this.kubectl("-n", "kube-system", "create", ...args);
    const unlessThere = (error) => assert.match(error.message, /already exists/);
    await create("serviceaccount", ACCOUNT).catch(unlessThere);
    await create(
      "clusterrolebinding",
      ACCOUNT,
      "--clusterrole=cluster-admin",
      `--serviceaccount=kube-system:${ACCOUNT}`,
    )
      .catch(unlessThere);
    this.token = (await create("token", ACCOUNT, "--duration=2h")).trim();
    await eventually(() => this.admin.list("Namespace"));
    await this.buildImage(this.busybox);
  }

  async leave() {
    for (const fixture of this.#fixtures) await fixture.stop();
    for (const namespace of await this.admin.list("Namespace")) {
      if (namespace.metadata.name.startsWith(this.stem)) await this.admin.delete(namespace);
    }
    this.httpClient.close();
    await Deno.remove(this.dir, { recursive: true });
  }

  kubectl(...args) {
    const env = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: `${this.dir}/kubectl-cache`, KUBERC: "off" };
    return run(inRepository(".tools/bin/kubectl"), args, { env });
  }

  /** Runs a program to its end inside the node, where /var/lib and /run are the node's. */
  enter(program, ...args) {
    this.#assertOwn();
    return run(SCRIPT, ["enter", this.#folder, program, ...args]);
  }

  /** Loads a docker-archive or an oci-archive. */
  async loadImage(archive) {
    if (!this.external) return void await run(SCRIPT, ["import", this.#folder, archive]);
    const command = Deno.env.get("E2E_LOAD_IMAGE");
    assert.ok(command, 'E2E_KUBECONFIG needs E2E_LOAD_IMAGE too, such as "kind load image-archive"');
    await run("sh", ["-c", `${command} "$0"`, archive], { env: { KUBECONFIG: this.kubeconfig } });
  }

  /**
   * Makes and loads an image of busybox and this machine's programs, and returns its name:
   * `buildImage("localhost/restic:local", { programs: ["restic"], Entrypoint: ["restic"] })`.
   * For an archive to push to a registry, call `programImage` in image.ts.
   */
  async buildImage(name, options = {}) {
    const dir = await Deno.makeTempDir({ dir: this.dir });
    await this.loadImage(await programImage(dir, name, options));
    await Deno.remove(dir, { recursive: true });
    return name;
  }

  /**
   * Starts a server, such as a registry or MinIO, in the node's own network, where any port will do. It returns once
   * `port` on 127.0.0.1 or `address` takes connections, and runs until `stop()` or the end of the file.
   */
  async startFixture(program, args, { port, env = {} }) {
    this.#assertOwn();
    const log = await Deno.makeTempFile({ dir: this.dir, suffix: ".log" });
    const process = new Deno.Command("sh", {
      args: ["-c", 'exec "$@" >"$0" 2>&1', log, await locate(program), ...args],
      env,
      stdin: "null",
    }).spawn();
    let running = true;
    const ended = process.status.then(() => running = false);
    const output = () => Deno.readTextFileSync(log);
    const stop = async () => {
      if (running) process.kill("SIGKILL");
      await ended;
    };
    const fixture = { output, stop, [Symbol.asyncDispose]: stop };
    this.#fixtures.push(fixture);
    onFailure(() => running && console.log(`${program} logged:\n${output().split("\n").slice(-20).join("\n")}`));

    const connect = (hostname) => Deno.connect({ hostname, port });
    await eventually(async () => {
      if (!running) throw new Hopeless(`${program} has exited:\n${output()}`);
      (await connect("127.0.0.1").catch(() => connect(this.address))).close();
    }, { timeout: 60_000 });
    return fixture;
  }

  /** Runs a command in a new pod, and returns what it printed. A failure throws. `spec` adds to the pod's. */
  async runPod(namespace, command, { image = this.busybox, container = {}, spec = {} } = {}) {
    // It is refused until the namespace has its ServiceAccount.
    const pod = await eventually(() =>
      this.admin.create({
        kind: "Pod",
        metadata: { namespace, generateName: "run-" },
        spec: { restartPolicy: "Never", containers: [{ name: "main", image, command, ...container }], ...spec },
      })
    );
    const phase = await eventually(async () => {
      const { status } = await this.admin.get(pod);
      assert.match(status.phase, /Succeeded|Failed/, JSON.stringify(status));
      return status.phase;
    }, { timeout: 90_000 });
    const output = await this.kubectl("-n", namespace, "logs", pod.metadata.name);
    await this.admin.delete(pod);
    assert.equal(phase, "Succeeded", output);
    return output;
  }

  #assertOwn() {
    assert.ok(!this.external, "This test needs the node of scripts/node; run it without E2E_KUBECONFIG");
  }
}
