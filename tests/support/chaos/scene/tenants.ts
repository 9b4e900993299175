import { ref } from "../../objects.ts";

/** So many hold workloads and strangers, and are never deleted. */
const PERMANENT = 7;

/** The namespaces that get copies. Each has the label `<prefix>`, with the value "a" or "b". */
export class Tenants {
  /** The label's value, by name. */
  labels = new Map();
  #scene;
  #count = 0;

  constructor(scene) {
    this.#scene = scene;
    this.glob = `${scene.prefix}-n*`;
  }

  get names() {
    return [...this.labels.keys()];
  }

  async build(dice) {
    for (let count = 0; count < PERMANENT; count++) await this.#add(dice);
  }

  edits(dice) {
    const { admin, prefix } = this.#scene;
    return {
      "relabel a namespace": () => {
        const [name, label] = [dice.pick(this.names), dice.pick(["a", "b"])];
        this.labels.set(name, label);
        return this.#scene.retarget(() => admin.label(ref("Namespace", name), { [prefix]: label }));
      },
      "add a namespace": () => this.#add(dice),
      "delete a namespace": () => this.names.length > PERMANENT ? this.#remove(this.names[PERMANENT]) : this.#add(dice),
    };
  }

  async #add(dice) {
    const { admin, prefix } = this.#scene;
    const [name, label] = [`${prefix}-n${this.#count++}`, dice.pick(["a", "b"])];
    this.labels.set(name, label);
    await this.#scene.retarget(() => admin.namespace(name, { labels: { [prefix]: label } }));
  }

  /** No controller manager empties it. */
  async #remove(name) {
    const { admin } = this.#scene;
    const path = `/api/v1/namespaces/${name}`;
    this.labels.delete(name);
    await this.#scene.retarget(() => admin.request("DELETE", path));
    for (const resource of ["secrets", "configmaps"]) await admin.request("DELETE", `${path}/${resource}`);
    await admin.request("PUT", `${path}/finalize`, { metadata: { name }, spec: { finalizers: [] } });
  }
}
