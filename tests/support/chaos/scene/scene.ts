import assert from "node:assert/strict";
import { diceFor, shareOf } from "../dice.ts";
import { VALUE_MARK } from "../model.ts";
import { wrongnessOf } from "../pod.ts";
import { placeOf, RESTARTED_BY_HAND } from "../workload.ts";
import { Crowd } from "./crowd.ts";
import { Database } from "./database.ts";
import { DIALECTS } from "./dialects.ts";
import { Fleet } from "./fleet.ts";
import { Registry } from "./registry.ts";
import { Rotating } from "./rotating.ts";
import { Settings } from "./settings.ts";
import { Strangers } from "./strangers.ts";
import { Template } from "./template.ts";
import { Tenants } from "./tenants.ts";

/** keywake's own kinds that the scene uses. */
export const RESOURCES = ["SecretTemplate", "RotatingSecret", "Registry"];

/**
 * The objects of one run, and the edits that users make to them. Both depend on the seed alone.
 *
 * Each part may have `build(dice)`; `edits(dice)` by name; `copies()`, the pairs of a source and an object that must
 * carry its value; and `expected()`, which checks what it can and returns its Secrets and ConfigMaps as they must be.
 */
export class Scene {
  /** The arguments of each call of `edit` so far. */
  edited = [];
  #seed;
  #parts;
  #values = 0;
  #isBuilt = false;

  /** `crowded` are the kinds of which there are many other objects. */
  constructor(admin, model, seed, crowded = []) {
    const dice = diceFor(`${seed} scene`);
    const prefix = admin.prefix();
    Object.assign(this, { admin, model, prefix, home: `${prefix}-home` });
    this.#seed = seed;
    const [[staged], [dialect]] = [[undefined, "hold", "rollback"], ["keywake", "Reflector", "replicator"]]
      .map((choices) => shareOf(choices, seed));
    this.description = `${dialect}'s annotations${staged ? `, staged copies, and ${staged}` : ""}`;
    const parts = {
      crowd: new Crowd(this, { kinds: crowded }),
      tenants: new Tenants(this),
      strangers: new Strangers(this),
      database: new Database(this, { dialect, staged }),
      settings: new Settings(this, { dialect: dice.pick(Object.keys(DIALECTS)) }),
      template: new Template(this, { besideSources: seed % 2 === 1 }),
      registry: new Registry(this),
      rotating: new Rotating(this),
      fleet: new Fleet(this),
    };
    Object.assign(this, parts);
    this.#parts = Object.values(parts);
  }

  async build() {
    const dice = diceFor(`${this.#seed} build`);
    await this.admin.namespace(this.home);
    for (const part of this.#parts) await part.build?.(dice);
    this.#isBuilt = true;
    await this.retarget();
  }

  /** Once the copies are there. */
  deploy() {
    return this.fleet.deploy(diceFor(`${this.#seed} deploy`));
  }

  /** Makes the edit of this name, or any. `workload` is a place in `model.workloads`, for an edit that is to one. */
  async edit(wanted?, workload?) {
    // Dice of its own, so that nothing but the number of earlier edits bears on its choices.
    const dice = diceFor(`${this.#seed} edit ${this.edited.length}`);
    this.edited.push([wanted, workload]);
    const edits = Object.assign({}, ...this.#parts.map((part) => part.edits?.(dice, workload)));
    const name = wanted ?? dice.pick(Object.keys(edits));
    this.model.tell(`EDIT: ${name}`);
    try {
      await { ...edits, ...this.fleet.plottedEdits(dice) }[name]();
    } catch (error) {
      // A copy may be missing for the moment.
      if (error.code !== 404) throw error;
    }
  }

  /** The edits after which the last values can land. */
  async putRight() {
    const { value, values } = this.database.source;
    if (wrongnessOf(value)) {
      const mayGoBack = !wrongnessOf(values.at(-2).value) && diceFor(`${this.#seed} ${value}`).below(2);
      await this.edit(mayGoBack ? "take the Secret's value back" : "rotate the Secret");
    }
    await this.edit("release the restarts");
    await this.stopUndoing();
  }

  /** Owners undo no more, and restart by hand what keywake has given up on. That depends on timing, so is no edit. */
  async stopUndoing() {
    for (const workload of this.model.workloads) {
      workload.undoes = 0;
      const lastTwo = workload.restarts.slice(-2);
      if (lastTwo.length < 2 || !lastTwo.every(({ undone }) => undone)) continue;
      await workload.rollOut({ [RESTARTED_BY_HAND]: new Date().toISOString() });
    }
  }

  /** Throws unless every Secret and ConfigMap is as it must be, there is no other, and no rotation is open. */
  async assertRight() {
    const { admin, home, tenants, crowd } = this;
    const expected = (await Promise.all(this.#parts.map((part) => part.expected?.() ?? []))).flat();
    const objects = (await Promise.all(["Secret", "ConfigMap"].map((kind) => admin.list(kind, crowd.leftOut)))).flat();
    const found = objects.filter(({ metadata: { namespace } }) => namespace === home || tenants.labels.has(namespace));
    const dataByPlace = (objects) => Object.fromEntries(objects.map((each) => [placeOf(each), each.data]));
    assert.deepEqual(dataByPlace(found), dataByPlace(expected));
    for (const { marks, ...copy } of expected.filter((each) => each.marks)) {
      const { labels, annotations } = found.find((each) => placeOf(each) === placeOf(copy)).metadata;
      const metadata = { ...labels, ...annotations };
      assert.deepEqual(metadata, { ...metadata, ...marks });
    }
    // A copy can get a record while its source is gone. That one lingers, like the record of a deleted source.
    const sources = found.filter(({ metadata }) => !metadata.labels?.["keywake.dev/mirror"]);
    const open = objects.flatMap(({ metadata }) => JSON.parse(metadata.annotations?.["keywake.dev/rotation"] ?? "[]"))
      .filter(({ source, ended }) => !ended && sources.some((each) => source === `${each.kind}/${placeOf(each)}`));
    assert.deepEqual(open, [], "A rotation is still open");
  }

  /** A value that was never used before. */
  value() {
    return `${VALUE_MARK}-${this.prefix}-${this.#values++}`;
  }

  /** Gives a source this data, by a patch or else by `write`. */
  setData(source, data, write = () => this.admin.patch(source.ref, { data })) {
    this.model.tell(`${placeOf(source.ref)} gets ${source.valueIn(data)}`);
    return source.change(data, () => this.model.writeData(source.ref, data, write));
  }

  /** Calls `write`, after which the copies belong where the parts now say. */
  async retarget(write = () => {}) {
    const copies = this.#isBuilt ? this.#parts.flatMap((part) => part.copies?.() ?? []) : [];
    const placesOf = (source) => copies.filter(([each]) => each === source).map(([, copy]) => placeOf(copy));
    await this.model.sources.reduce((next, source) => () => source.copies.want(placesOf(source), next), write)();
  }

  deleteCopy(source, copy) {
    this.model.tell(`that is ${placeOf(copy)}`);
    return source.copies.spoil(placeOf(copy), () => this.admin.delete(copy));
  }

  editCopy(source, copy, key) {
    const { admin, model } = this;
    const data = { [key]: this.value() };
    const write = () => model.writeData(copy, data, () => admin.patch(copy, { data }));
    model.tell(`that is ${placeOf(copy)}, whose ${key} gets ${data[key]}`);
    model.editsCopy(copy);
    if (source.valueIn(data)) return source.copies.spoil(placeOf(copy), write);
    source.copies.meddledWith(placeOf(copy));
    return write();
  }
}
