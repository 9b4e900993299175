import assert from "node:assert/strict";
import { configMap, secret } from "../../objects.ts";
import { deployment, reads } from "../../workloads.ts";
import { placeOf } from "../workload.ts";

/** What keywake must never write: objects that have a copy's name, and a reader that has not opted in. */
export class Strangers {
  #scene;
  #objects;

  constructor(scene) {
    this.#scene = scene;
  }

  async build() {
    const { admin, tenants } = this.#scene;
    this.namespaces = tenants.names.slice(-2);
    const [clashing, reading] = this.namespaces;
    this.clashing = clashing;
    this.#objects = await Promise.all([
      secret(clashing, "db", { password: "theirs" }),
      configMap(clashing, "fleeting", { note: "theirs" }),
      deployment(reading, "not-opted-in", [reads.all(secret(reading, "db"))], {}),
    ].map((each) => admin.create(each, { keep: true })));
  }

  async expected() {
    for (const stranger of this.#objects) {
      const version = (await this.#scene.admin.get(stranger))?.metadata.resourceVersion;
      assert.equal(version, stranger.metadata.resourceVersion, `The stranger's ${placeOf(stranger)} was touched`);
    }
    return this.#objects.filter(({ data }) => data);
  }
}
