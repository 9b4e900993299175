import assert from "node:assert/strict";
import { load } from "js-yaml";
import { run } from "./command.ts";
import { eventually, Hopeless } from "./eventually.ts";
import { apiVersionOf } from "./kinds.ts";
import { tokensOf } from "./markdown.ts";
import { inRepository } from "./paths.ts";
import { onFailure } from "./test.ts";

const SCRIPT = inRepository("scripts/argocd");
const REFRESH = "argocd.argoproj.io/refresh";
const GIT = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };

/** The tier runs beside the others, and its Applications beside each other, so polls are patient and few. */
export const PATIENT = { timeout: 120_000, pauses: [200, 1000] };

/** The options for each way in which Argo CD writes an object. */
export const MODES = {
  "client-side apply": [],
  "server-side apply": ["ServerSideApply=true"],
  "Replace=true": ["Replace=true"],
};

/**
 * The part of an Application's spec that docs/gitops.md prints, with `names` in place of the page's. `forReplace` adds
 * the entries of its second block.
 */
export function printedSettings(forReplace, names) {
  const blocks = tokensOf("docs/gitops.md", "code").filter(({ text }) => text.includes("ignoreDifferences:"));
  assert.equal(blocks.length, 2);
  const [always, more] = blocks.map(({ text }) =>
    load(text.replace(/\bmy-[-\w]+/g, (name) => names[name] ?? name)).spec
  );
  return { ...always, ignoreDifferences: [...always.ignoreDifferences, ...forReplace ? more.ignoreDifferences : []] };
}

/** A real Argo CD of this test file's own. Call it after `useCluster`, and after whatever installs CRDs. */
export function useArgoCd(cluster) {
  const argocd = new ArgoCd(cluster);
  Deno.test.beforeAll(() => argocd.up());
  Deno.test.afterAll(() => argocd.down());
  return argocd;
}

class ArgoCd {
  applications = [];

  constructor(private cluster) {}

  async up() {
    this.dir = Deno.makeTempDirSync({ prefix: "keywake-argocd-" });
    globalThis.addEventListener("unload", () => this.down());
    await run(SCRIPT, ["up", this.dir, this.cluster.kubeconfig]);
    onFailure(() => {
      const lines = Deno.readTextFileSync(`${this.dir}/controller.log`).split("\n");
      console.log(lines.filter((line) => /"level":"(error|fatal)"/.test(line)).slice(-20).join("\n"));
    });
  }

  down() {
    if (!this.dir) return;
    new Deno.Command(SCRIPT, { args: ["down", this.dir] }).outputSync();
    Deno.removeSync(this.dir, { recursive: true });
    this.dir = undefined;
  }

  /** An Application with a repository of its own, which prunes and heals by itself. Its first `push` creates it. */
  application(name, options = [], settings = {}) {
    const application = new Application(this.cluster.admin, name, `${this.dir}/git/${name}`);
    application.configure(options, settings);
    this.applications.push(application);
    return application;
  }
}

class Application {
  #revision;
  #spec;

  constructor(private admin, name, private folder) {
    this.ref = { apiVersion: "argoproj.io/v1alpha1", kind: "Application", metadata: { namespace: "argocd", name } };
  }

  /** Takes effect with the next `push`. */
  configure(options, { syncPolicy, ignoreDifferences } = {}) {
    this.#spec = {
      project: "default",
      source: { repoURL: `file://${this.folder}`, path: ".", targetRevision: "main" },
      destination: { server: "https://kubernetes.default.svc" },
      syncPolicy: {
        automated: { prune: true, selfHeal: true, ...syncPolicy?.automated },
        syncOptions: [...options, ...syncPolicy?.syncOptions ?? []],
      },
      ignoreDifferences,
    };
  }

  /** Commits exactly these objects, and waits until Argo CD has synced that commit. */
  async push(...objects) {
    await this.commit(...objects);
    await this.#expectOperation(({ syncResult }) => syncResult?.revision === this.#revision);
  }

  /** Commits exactly these objects, and tells Argo CD, as a Git server's webhook would. */
  async commit(...objects) {
    await Deno.mkdir(this.folder, { recursive: true });
    await Deno.writeTextFile(`${this.folder}/all.yaml`, objects.map(manifestOf).join("\n---\n"));
    const script = "git init -q -b main && git add . && " +
      "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change && git rev-parse HEAD";
    this.#revision = (await run("sh", ["-c", script], { cwd: this.folder, env: GIT })).trim();
    await this.admin.apply({ ...this.ref, spec: this.#spec }, { force: true });
    await this.refresh();
  }

  /** Presses Sync, which writes every object though none differs. */
  async sync() {
    const info = [{ name: "request", value: crypto.randomUUID() }];
    const sync = { revision: this.#revision, prune: true, syncOptions: this.#spec.syncPolicy.syncOptions };
    await eventually(async () => {
      const { metadata: { resourceVersion }, operation } = await this.admin.get(this.ref);
      assert.equal(operation, undefined, "Another sync is under way");
      await this.admin.patch(this.ref, { metadata: { resourceVersion }, operation: { sync, info } });
    }, PATIENT);
    await this.#expectOperation(({ operation }) => operation.info?.[0].value === info[0].value);
  }

  /** Has Argo CD compare the last commit with the cluster now, and returns the Application's status. */
  refresh() {
    return eventually(async () => {
      await this.admin.annotate(this.ref, { [REFRESH]: "normal" });
      const status = await eventually(async () => {
        const { metadata, status } = await this.admin.get(this.ref);
        return metadata.annotations?.[REFRESH] === undefined && status;
      }, PATIENT);
      assert.equal(status.sync.revision, this.#revision, JSON.stringify(status.conditions));
      return status;
    }, PATIENT);
  }

  /** Waits until Argo CD sees no difference, and returns its record of the last sync. */
  expectSynced() {
    return eventually(async () => {
      const { sync, resources, operationState } = await this.refresh();
      assert.equal(sync.status, "Synced", JSON.stringify(resources.filter(({ status }) => status !== "Synced")));
      assert.equal(operationState.phase, "Succeeded", operationState.message);
      return operationState;
    }, PATIENT);
  }

  /** Waits until Argo CD gives the object this health, unprompted, and returns the message. */
  expectHealth({ kind, metadata }, wanted) {
    return eventually(async () => {
      const { resources } = (await this.admin.get(this.ref)).status;
      const { health } = resources.find((each) => each.kind === kind && each.name === metadata.name);
      assert.equal(health?.status, wanted, `${kind} ${metadata.name} is ${JSON.stringify(health)}`);
      return health.message;
    }, PATIENT);
  }

  #expectOperation(isWanted) {
    return eventually(async () => {
      const { status: { operationState: state, sync, conditions } } = await this.admin.get(this.ref);
      assert.ok(state && isWanted(state), `The sync has not begun: ${JSON.stringify({ sync, conditions })}`);
      if (["Failed", "Error"].includes(state.phase)) throw new Hopeless(state.message);
      assert.equal(state.phase, "Succeeded", state.message);
    }, PATIENT);
  }
}

function manifestOf(object) {
  const data = object.kind === "Secret" && object.data
    ? Object.fromEntries(Object.entries(object.data).map(([key, value]) => [key, btoa(value)]))
    : object.data;
  return JSON.stringify({ apiVersion: apiVersionOf(object.kind), ...object, data });
}
