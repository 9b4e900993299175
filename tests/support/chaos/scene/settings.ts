import { configMap } from "../../objects.ts";
import { Source } from "../source.ts";
import { DIALECTS } from "./dialects.ts";

/** The ConfigMap `settings`, whose targets change, and the ConfigMap `fleeting`, which comes and goes. */
export class Settings {
  #scene;
  #dialect;
  #fleetingDialect;
  /** The tenants that `settings` names. The first two always are. */
  #named = [];
  #hasFleeting = false;

  constructor(scene, { dialect }) {
    this.#scene = scene;
    [this.#dialect, this.#fleetingDialect] = [DIALECTS[dialect], DIALECTS[dialect === "kubed" ? "keywake" : "kubed"]];
    this.ref = configMap(scene.home, "settings");
    this.fleeting = configMap(scene.home, "fleeting");
  }

  async build(dice) {
    const scene = this.#scene;
    this.source = new Source(this.ref, { key: "mode", whole: true });
    scene.model.sources.push(this.source);
    const settings = configMap(scene.home, "settings", { mode: scene.value() }, { annotations: this.#retarget(dice) });
    await scene.setData(this.source, settings.data, () => scene.admin.create(settings, { keep: true }));
  }

  get #pushed() {
    const isTarget = ([name, label]) => this.#named.includes(name) || (label === "a" && !this.#dialect.onlySelects);
    return [...this.#scene.tenants.labels].filter(isTarget).map(([name]) => configMap(name, "settings"));
  }

  copies() {
    return this.#pushed.map((copy) => [this.source, copy]);
  }

  edits(dice) {
    const { ref, source } = this;
    const scene = this.#scene;
    const { admin, model } = scene;
    const touch = (metadata) => model.touch(ref, () => admin.patch(ref, { metadata }));
    const copy = dice.pick(this.#pushed);
    return {
      "change the ConfigMap": () => scene.setData(source, { mode: scene.value() }),
      "take the ConfigMap's value back": () =>
        scene.setData(source, JSON.parse((source.values.at(-2) ?? source.values[0]).value)),
      "label the ConfigMap": () => touch({ labels: { touched: `${dice.below(1000)}` } }),
      "change the targets": () => {
        const annotations = this.#retarget(dice);
        return scene.retarget(() => touch({ annotations }));
      },
      "create or delete a source": () => this.#toggleFleeting(),
      "delete a copy of the ConfigMap": () => scene.deleteCopy(source, copy),
      "edit a copy of the ConfigMap": () =>
        scene.editCopy(source, copy, this.#dialect.copyKeepsOtherKeys || dice.below(2) ? "mode" : "extra"),
    };
  }

  async expected() {
    const { admin, tenants, strangers } = this.#scene;
    const withCopies = (source, dialect, copies) =>
      source ? [source, ...copies.map((copy) => ({ ...copy, data: source.data, marks: dialect.marks(source) }))] : [];
    const everywhere = tenants.names.filter((name) => name !== strangers.clashing);
    return [
      ...withCopies(await admin.get(this.ref), this.#dialect, this.#pushed),
      ...withCopies(
        await admin.get(this.fleeting),
        this.#fleetingDialect,
        everywhere.map((name) => configMap(name, "fleeting")),
      ),
    ];
  }

  /** Chooses other tenants, and returns the annotations for them. */
  #retarget(dice) {
    const { prefix, tenants } = this.#scene;
    this.#named = tenants.names.slice(0, 2 + dice.below(3));
    return this.#dialect.push(this.#named, this.#dialect.onlySelects ? undefined : `${prefix}=a`);
  }

  #toggleFleeting() {
    const { admin, home, prefix, tenants } = this.#scene;
    this.#hasFleeting = !this.#hasFleeting;
    if (!this.#hasFleeting) return admin.delete(this.fleeting);
    const annotations = this.#fleetingDialect.push([tenants.glob], prefix);
    return admin.create(configMap(home, "fleeting", { note: this.#scene.value() }, { annotations }), { keep: true });
  }
}
