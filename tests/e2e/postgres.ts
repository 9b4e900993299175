import assert from "node:assert/strict";
import { run } from "../support/command.ts";
import { PATIENCE } from "../support/installed.ts";
import { eventually, native } from "../support/mod.ts";
import { BASELINE } from "../support/workloads.ts";

const BIN = "/usr/lib/postgresql/15/bin";
const PORT = 5432;
/** PostgreSQL refuses to run as root. */
const UNPRIVILEGED = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"];

/** Debian's PostgreSQL in the node's network, and an image with its client. Call it at the top of the file. */
export function usePostgres(node) {
  const postgres = new Postgres(node);
  Deno.test.beforeAll(() => postgres.start());
  Deno.test.afterAll(() => postgres.stop());
  return postgres;
}

class Postgres {
  image = "localhost/psql:local";
  #node;
  #folder;
  #server;

  constructor(node) {
    this.#node = node;
  }

  async start() {
    // Not under the run's own folder, which only root may enter.
    const folder = this.#folder = await Deno.makeTempDir({ dir: "/tmp", prefix: "keywake-postgres-" });
    await run("chown", ["nobody", folder]);
    const initdb = [`${BIN}/initdb`, "-D", folder, "-U", "postgres", "--no-sync", "--auth-local=trust"];
    await run("setpriv", [...UNPRIVILEGED, ...initdb], { cwd: folder });
    await Deno.writeTextFile(`${folder}/pg_hba.conf`, "local all all trust\nhost all all all scram-sha-256\n");
    const settings = {
      listen_addresses: this.#node.address,
      unix_socket_directories: folder,
      log_connections: "on",
      log_line_prefix: "[%d] ",
      lc_messages: "C",
      fsync: "off",
    };
    const flags = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    this.#server = await this.#node.startFixture(
      "setpriv",
      [...UNPRIVILEGED, `${BIN}/postgres`, "-D", folder, ...flags],
      { port: PORT },
    );
    await eventually(() => this.sql("SELECT 1"));
    await this.#node.buildImage(this.image, {
      programs: ["psql", "pg_dump", "pg_restore"].map((name) => `${BIN}/${name}`),
    });
  }

  async stop() {
    await run("setpriv", [...UNPRIVILEGED, `${BIN}/pg_ctl`, "stop", "-D", this.#folder, "-m", "immediate"]);
    await Deno.remove(this.#folder, { recursive: true });
  }

  sql(statement, database = "postgres") {
    return run(`${BIN}/psql`, ["-h", this.#folder, "-U", "postgres", "-d", database, "-XAtqc", statement]);
  }

  urlOf(role, password) {
    return `postgresql://${role}:${password}@${this.#node.address}:${PORT}`;
  }

  /** Creates a role, and returns the URL that logs in as it. */
  async createRole(role, password) {
    await this.sql(`CREATE ROLE "${role}" LOGIN PASSWORD '${password}'`);
    return this.urlOf(role, password);
  }

  /** Tries a login to the database postgres. */
  accepts(role, password) {
    return run(`${BIN}/psql`, [`${this.urlOf(role, password)}/postgres`, "-Xqc", ""]).then(() => true, (error) => {
      assert.match(error.message, /password authentication failed/);
      return false;
    });
  }

  /** How many logins to a database the server has logged. */
  logins(database) {
    const count = (pattern) => this.#logged(database).filter((line) => pattern.test(line)).length;
    return { accepted: count(/connection authorized/), failed: count(/FATAL/) };
  }

  refusedUsers(database) {
    return [...new Set(this.#logged(database).flatMap((line) => /FATAL.*?"(.*?)"/.exec(line)?.[1] ?? []))];
  }

  #logged(database) {
    return this.#server.output().split("\n").filter((line) => line.startsWith(`[${database}] `));
  }
}

const SCRIPT = `
trap 'exit 0' TERM
login() { psql "\${URL:-$(cat /db/url)}/$DATABASE" -Xqc ''; }
login || exit 1
httpd -p 8080
while :; do sleep 2 & wait; login; done`;

/**
 * A Deployment that logs in to a database of its own when it starts, and again every two seconds. It exits if the first
 * login fails. The URL comes from the Secret `db`: by its environment, or by a file that it reads for each login.
 */
export class DatabaseApp {
  kind = "Deployment";
  #node;
  #postgres;
  #database;

  constructor(node, postgres, namespace, name) {
    [this.#node, this.#postgres, this.#database] = [node, postgres, `${namespace}-${name}`];
    this.metadata = { namespace, name };
  }

  get logins() {
    return this.#postgres.logins(this.#database);
  }

  async create({ order, readsFile = false, strategy = "RollingUpdate" }) {
    const { admin } = this.#node;
    await this.#postgres.sql(`CREATE DATABASE "${this.#database}"`);
    const labels = { app: this.metadata.name };
    const url = { name: "URL", valueFrom: { secretKeyRef: { name: "db", key: "url" } } };
    const container = {
      name: "main",
      image: this.#postgres.image,
      command: ["sh", "-c", SCRIPT],
      env: [{ name: "DATABASE", value: this.#database }, ...readsFile ? [] : [url]],
      volumeMounts: readsFile ? [{ name: "db", mountPath: "/db" }] : [],
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
    };
    const annotations = { items: [{ path: "annotations", fieldRef: { fieldPath: "metadata.annotations" } }] };
    const projected = { sources: [{ secret: { name: "db" } }, { downwardAPI: annotations }] };
    const volumes = readsFile ? [{ name: "db", projected }] : [];
    const spec = { containers: [container], volumes, automountServiceAccountToken: false };
    await admin.create({
      kind: this.kind,
      metadata: { ...this.metadata, annotations: native({ "restart": "true", "rollout-order": `${order}` }) },
      spec: {
        selector: { matchLabels: labels },
        strategy: { type: strategy },
        template: { metadata: { labels }, spec },
      },
    });
    await this.isReady();
    await eventually(async () => BASELINE in (await admin.get(this)).metadata.annotations, PATIENCE);
    return this;
  }

  async pods() {
    const { namespace, name } = this.metadata;
    return await this.#node.admin.list("Pod", { namespace, labelSelector: `app=${name}` });
  }

  /** Waits until it has all its replicas, each ready, and none of the pods `without`. */
  isReady({ without = [] } = {}) {
    return eventually(async () => {
      const { spec: { replicas } } = await this.#node.admin.get(this);
      const isNew = ({ metadata }) => !without.some((pod) => pod.metadata.uid === metadata.uid);
      const states = (await this.pods()).map((pod) => isNew(pod) && pod.status.containerStatuses?.[0].ready);
      assert.deepEqual(states, Array(replicas).fill(true), `The pods of ${this.metadata.name}`);
    }, PATIENCE);
  }

  async evict() {
    const { admin } = this.#node;
    const [pod] = await this.pods();
    const { namespace, name } = pod.metadata;
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } };
    await admin.request("POST", `${await admin.path(pod)}/eviction`, eviction);
    return [pod];
  }

  /** Makes the kubelet write its volume afresh, which the annotation's file in that volume shows, and logs in with it. */
  async rereadsFile() {
    const [pod] = await this.pods();
    const { namespace, name } = pod.metadata;
    await this.#node.admin.annotate(pod, { refreshed: "yes" });
    const grep = ["grep", "refreshed", "/db/annotations"];
    await eventually(() => this.#node.kubectl("-n", namespace, "exec", name, "--", ...grep), PATIENCE);
    await this.triesAgain();
  }

  /** Waits until the server has seen two more attempts, of which the second began after this call. */
  async triesAgain() {
    const attempts = () => this.logins.accepted + this.logins.failed;
    const wanted = attempts() + 2 * (await this.pods()).length;
    await eventually(() => attempts() >= wanted, PATIENCE);
  }
}
