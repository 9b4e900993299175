import assert from "node:assert/strict";
import { native, secret } from "../../objects.ts";
import { WRONG_VALUES } from "../pod.ts";
import { Source } from "../source.ts";
import { placeOf } from "../workload.ts";
import { DIALECTS } from "./dialects.ts";

const BATCH = 2;
const SOAK = 1000;

/** The Secret `db`, which goes to every tenant in stages, and to one by a pull as well. */
export class Database {
  #scene;
  #dialect;
  #staged;

  /** `staged` is its `on-failure`, if its copies are staged. */
  constructor(scene, { dialect, staged }) {
    [this.#scene, this.#dialect, this.#staged] = [scene, DIALECTS[dialect], staged];
    this.ref = secret(scene.home, "db");
  }

  async build() {
    const { admin, model, tenants: { names }, strangers } = this.#scene;
    // Waits leave out the strangers, whose name clash and reader would fail them all.
    const options = { key: "password", batch: BATCH, soak: SOAK, except: strangers.namespaces, staged: this.#staged };
    this.source = new Source(this.ref, options);
    model.sources.push(this.source);
    const annotations = this.#dialect.pull(placeOf(this.ref));
    this.puller = await admin.create(secret(names[0], "pulled", { own: "mine" }, { annotations }), { keep: true });
    await this.#create();
  }

  get #pushed() {
    const { tenants, strangers } = this.#scene;
    return tenants.names.filter((name) => name !== strangers.clashing).map((name) => secret(name, "db"));
  }

  copies() {
    return [...this.#pushed, this.puller].map((copy) => [this.source, copy]);
  }

  edits(dice) {
    const { ref, source } = this;
    const scene = this.#scene;
    const { admin, model } = scene;
    const setPassword = (password) => scene.setData(source, { password });
    const touch = (patch) => model.touch(ref, () => admin.patch(ref, patch));
    const copy = dice.pick(this.#pushed);
    return {
      "rotate the Secret": () => setPassword(scene.value()),
      "rotate it again": () => setPassword(scene.value()),
      "give the Secret a wrong value": () => setPassword(`${scene.value()}-${dice.pick(Object.keys(WRONG_VALUES))}`),
      "take the Secret's value back": () => setPassword((source.values.at(-2) ?? source.values[0]).value),
      "hold the restarts": () => touch({ metadata: { annotations: native({ hold: "true" }) } }),
      "release the restarts": () => touch({ metadata: { annotations: native({ hold: null }) } }),
      "change a key that nobody reads": () => touch({ data: { spare: scene.value() } }),
      "remove that key": () => touch({ data: { spare: null } }),
      "label the Secret": () => touch({ metadata: { labels: { touched: `${dice.below(1000)}` } } }),
      "create the Secret anew": async () => {
        source.deletedAt = performance.now();
        source.copies.disturbed();
        await admin.delete(ref);
        await this.#create();
      },
      "delete a copy of the Secret": () => scene.deleteCopy(source, copy),
      "edit a copy of the Secret": () =>
        scene.editCopy(source, copy, this.#dialect.copyKeepsOtherKeys || dice.below(2) ? "password" : "extra"),
    };
  }

  async expected() {
    const { admin, home } = this.#scene;
    const source = await admin.get(this.ref);
    const { data } = source;
    assert.equal((await admin.get(this.puller)).metadata.uid, this.puller.metadata.uid, "A pull target was replaced");
    return [
      source,
      ...this.#pushed.map((copy) => ({ ...copy, data, marks: this.#dialect.marks(source) })),
      { ...this.puller, data: this.#dialect.pullReplacesData ? data : { ...data, own: "mine" } },
      ...this.#staged ? [secret(home, "keywake-last-good-db", data)] : [],
    ];
  }

  #create() {
    const { admin, home, tenants: { glob } } = this.#scene;
    const annotations = {
      ...this.#dialect.push([glob]),
      ...this.#dialect.allowPull(glob),
      ...native({
        "rollout-batch": `${BATCH}`,
        "rollout-soak": `${SOAK}ms`,
        ...this.#staged && { "rollout-copies": "staged", "on-failure": this.#staged },
      }),
    };
    const db = secret(home, "db", { password: this.#scene.value() }, { annotations });
    return this.#scene.setData(this.source, db.data, () => admin.create(db, { keep: true }));
  }
}
