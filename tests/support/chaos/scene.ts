import assert from "node:assert/strict";
import { configMap, native, ref, secret } from "../objects.ts";
import { deployment, FOLLOW_ALL, reads } from "../workloads.ts";
import { VALUE_MARK } from "./model.ts";
import { WRONG_VALUES, wrongnessOf } from "./pod.ts";
import { Source } from "./source.ts";
import { placeOf } from "./workload.ts";

const BATCH = 2;
const SOAK = 1000;
/** The control plane goes as a whole. */
const KEEP = { keep: true };

/** The objects of one run, and the edits that users make to them. */
export class Scene {
  tenants = [];
  #values = 0;
  #deployments = 0;
  #namespaces = 0;

  /** `staged` is the Secret's `on-failure`, if its copies are staged. */
  constructor(admin, dice, model, staged) {
    Object.assign(this, { admin, dice, model, staged, prefix: admin.prefix() });
  }

  async build() {
    const { admin, prefix } = this;
    const home = await admin.namespace(`${prefix}-home`);
    this.db = secret(home, "db");
    this.settings = configMap(home, "settings");
    this.fleeting = configMap(home, "fleeting");
    for (let count = 0; count < 5; count++) await this.#addTenant();
    // Waits for the Secret leave out the strangers, whose name clash and reader would fail them all.
    const namespaces = [home, ...this.tenants].join();
    this.sources = [
      new Source(this.db, { key: "password", batch: BATCH, soak: SOAK, namespaces, staged: this.staged }),
      new Source(this.settings),
    ];
    [this.model.mirrored] = this.sources;
    const theirs = await this.#addTenant();
    this.strangers = await Promise.all([
      secret(theirs, "db", { password: "theirs" }),
      configMap(theirs, "fleeting", { mode: "theirs" }),
      deployment(await this.#addTenant(), "not-opted-in", [reads.all(this.db)], {}),
    ].map((each) => admin.create(each, KEEP)));
    this.puller = await admin.create(
      secret(this.tenants[0], "pulled", { own: "mine" }, { annotations: native({ "mirror-from": `${home}/db` }) }),
      KEEP,
    );
    await this.#createDb();
    const data = { mode: this.#value() };
    const settings = configMap(home, "settings", data, { annotations: this.#settingsAnnotations() });
    await this.sources[1].change(data, () => admin.create(settings, KEEP));
  }

  /** Once the copies are there. */
  async deploy() {
    const [db, settings] = this.sources;
    const copies = this.tenants.slice(0, 3).map((namespace) => secret(namespace, "db"));
    for (const input of [...copies, this.puller, db.ref]) await this.#addWorkload(input, db);
    for (const input of [configMap(this.tenants[0], "settings"), settings.ref]) {
      await this.#addWorkload(input, settings);
    }
  }

  /** Makes the edit of this name, or any. Some are to one workload. */
  async edit(wanted?, workload = this.dice.pick(this.model.workloads)) {
    const { admin, dice, model, db, settings, fleeting } = this;
    const tenant = dice.pick(this.tenants);
    const copy = tenant === this.strangers[0].metadata.namespace || dice.below(2)
      ? configMap(tenant, "settings")
      : secret(tenant, "db");
    const pod = workload.pods.find(({ terminating }) => !terminating);
    const change = (source, data) => this.#change(source, data, () => admin.patch(source.ref, { data }));
    const setPassword = (password) => change(this.sources[0], { password });
    const valueBefore = ({ values }) => (values.at(-2) ?? values[0]).value;
    const touch = (source, patch) => model.touch(source, () => admin.patch(source, patch));
    const annotate = (source, annotations) => touch(source, { metadata: { annotations } });
    const edits = {
      "rotate the Secret": () => setPassword(this.#value()),
      "rotate it again": () => setPassword(this.#value()),
      "give the Secret a wrong value": () => setPassword(`${this.#value()}-${dice.pick(Object.keys(WRONG_VALUES))}`),
      "take the Secret's value back": () => setPassword(valueBefore(this.sources[0])),
      "hold the restarts": () => annotate(db, native({ hold: "true" })),
      "release the restarts": () => annotate(db, native({ hold: null })),
      "change a key that nobody reads": () => touch(db, { data: { spare: this.#value() } }),
      "remove that key": () => touch(db, { data: { spare: null } }),
      "change the ConfigMap": () => change(this.sources[1], { mode: this.#value() }),
      "take the ConfigMap's value back": () => change(this.sources[1], JSON.parse(valueBefore(this.sources[1]))),
      "touch a source": () =>
        touch(dice.pick([db, settings]), { metadata: { labels: { touched: `${dice.below(1000)}` } } }),
      "create the Secret anew": async () => {
        this.sources[0].deletedAt = performance.now();
        model.mirrored.copies.disturbed();
        await admin.delete(db);
        await this.#createDb();
      },
      "change the targets": () => annotate(settings, this.#settingsAnnotations()),
      "relabel a namespace": () => admin.label(ref("Namespace", tenant), { [this.prefix]: dice.pick(["a", "b"]) }),
      "add a namespace": () => this.#addTenant(),
      "delete a namespace": () => this.#removeTenant(),
      "create or delete a source": async () => {
        if (await admin.get(fleeting)) return await admin.delete(fleeting);
        const metadata = { ...fleeting.metadata, annotations: native({ "mirror-to": `${this.prefix}-n*` }) };
        await admin.create({ ...fleeting, metadata, data: { mode: this.#value() } }, KEEP);
      },
      "delete a copy": () => {
        model.mirrored.copies.meddledWith(placeOf(copy));
        return admin.delete(copy);
      },
      "edit a copy": () => {
        const data = { [dice.pick(["password", "mode", "extra"])]: this.#value() };
        model.editsCopy(copy);
        model.mirrored.copies.meddledWith(placeOf(copy));
        return model.writeData(copy, data, () => admin.patch(copy, { data }));
      },
      "annotate a workload": () => workload.patch({ metadata: { annotations: { note: `${dice.below(1000)}` } } }),
      "deploy a workload": () =>
        workload.patch({ spec: { template: { metadata: { annotations: { release: `${this.#deployments++}` } } } } }),
      "delete a pod": () => pod && (pod.terminating = true),
      "restart a container": () => {
        model.mirrored.copies.disturbed();
        pod?.crash();
      },
      "have an owner undo restarts": () => workload.undoes = dice.pick([1, 1, 2]),
    };
    const name = wanted ?? dice.pick(Object.keys(edits));
    const subject = /a copy/.test(name)
      ? placeOf(copy)
      : /workload|pod|container|owner/.test(name)
      ? workload.name
      : "";
    model.tell(`${name} ${subject}`);
    try {
      await edits[name]();
    } catch (error) {
      if (error.code !== 404) throw error;
    }
  }

  /** Does what keywake leaves to a person, so that the last values can land. */
  async putRight() {
    const [{ value, values }] = this.sources;
    if (wrongnessOf(value)) {
      const mayGoBack = !wrongnessOf(values.at(-2).value) && this.dice.below(2);
      await this.edit(mayGoBack ? "take the Secret's value back" : "rotate the Secret");
    }
    await this.edit("release the restarts");
    for (const workload of this.model.workloads) {
      workload.undoes = 0;
      const lastTwo = workload.restarts.slice(-2);
      if (lastTwo.length === 2 && lastTwo.every(({ undone }) => undone)) await this.edit("deploy a workload", workload);
    }
  }

  /** Throws unless every copy is right, and none is orphaned. */
  async assertMirrored() {
    const { admin, prefix, db, settings, fleeting, strangers, puller, tenants } = this;
    const [password, options] = [await admin.get(db), await admin.get(settings)];
    const listed = options.metadata.annotations["keywake.dev/mirror-to"].split(",");
    const labelled = (await admin.list("Namespace", { labelSelector: `${prefix}=a` })).map(({ metadata }) =>
      metadata.name
    );
    const passing = await admin.data(fleeting);
    const wanted = { [placeOf(puller)]: { ...password.data, own: "mine" } };
    for (const stranger of strangers) if (stranger.data) wanted[placeOf(stranger)] = stranger.data;
    for (const namespace of tenants) {
      wanted[`${namespace}/db`] ??= password.data;
      if (passing) wanted[`${namespace}/fleeting`] ??= passing;
      if ([...listed, ...labelled].includes(namespace)) wanted[`${namespace}/settings`] = options.data;
    }
    const found = [...await admin.list("Secret"), ...await admin.list("ConfigMap")].filter(({ metadata }) =>
      tenants.includes(metadata.namespace)
    );
    assert.deepEqual(Object.fromEntries(found.map((each) => [placeOf(each), each.data])), wanted);
    const lastGood = await admin.data(secret(db.metadata.namespace, "keywake-last-good-db"));
    assert.deepEqual(lastGood || undefined, this.staged && password.data);
  }

  async assertStrangersUntouched() {
    const { admin, strangers, puller } = this;
    for (const stranger of strangers) {
      const version = (await admin.get(stranger))?.metadata.resourceVersion;
      assert.equal(version, stranger.metadata.resourceVersion, `The stranger's ${placeOf(stranger)} was touched`);
    }
    assert.equal((await admin.get(puller)).metadata.uid, puller.metadata.uid, "A pull target was replaced");
  }

  #value() {
    return `${VALUE_MARK}-${this.prefix}-${this.#values++}`;
  }

  #change(source, data, write) {
    this.model.tell(`${placeOf(source.ref)} gets ${source.valueIn(data)}`);
    return source.change(data, () => this.model.writeData(source.ref, data, write));
  }

  #createDb() {
    const everywhere = `${this.prefix}-n*`;
    const annotations = native({
      "mirror-to": everywhere,
      "allow-pull": everywhere,
      "rollout-batch": `${BATCH}`,
      "rollout-soak": `${SOAK}ms`,
      ...this.staged && { "rollout-copies": "staged", "on-failure": this.staged },
    });
    const db = secret(this.db.metadata.namespace, "db", { password: this.#value() }, { annotations });
    return this.#change(this.sources[0], db.data, () => this.admin.create(db, KEEP));
  }

  #settingsAnnotations() {
    return native({
      "mirror-to": this.tenants.slice(0, 2 + this.dice.below(3)).join(),
      "mirror-to-selector": `${this.prefix}=a`,
    });
  }

  async #addTenant() {
    const name = await this.admin.namespace(`${this.prefix}-n${this.#namespaces++}`, {
      labels: { [this.prefix]: this.dice.pick(["a", "b"]) },
    });
    this.tenants.push(name);
    return name;
  }

  /** One that an edit added, since the first seven hold workloads and strangers. No controller manager empties it. */
  async #removeTenant() {
    const [name] = this.tenants.splice(7, 1);
    if (name === undefined) return await this.#addTenant();
    const path = `/api/v1/namespaces/${name}`;
    await this.admin.request("DELETE", path);
    for (const resource of ["secrets", "configmaps"]) await this.admin.request("DELETE", `${path}/${resource}`);
    await this.admin.request("PUT", `${path}/finalize`, { metadata: { name }, spec: { finalizers: [] } });
  }

  async #addWorkload(input, source) {
    const use = source.key ? reads.key(input, source.key) : reads.volume(input);
    const spec = { replicas: this.dice.pick([1, 1, 1, 2]) };
    const manifest = deployment(input.metadata.namespace, `app-${this.#deployments++}`, [use], FOLLOW_ALL, spec);
    await this.model.deploy(manifest, input, source);
  }
}
