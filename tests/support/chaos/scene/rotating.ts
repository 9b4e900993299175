import assert from "node:assert/strict";
import { native, secret } from "../../objects.ts";
import { hook, HOOKS, rotatingSecret } from "../../rotating.ts";
import { Issuer } from "../issuer.ts";
import { Source } from "../source.ts";
import { assertReady } from "./ready.ts";

/** The RotatingSecret `api`, with both hooks, whose Secret is mirrored to the third and fourth tenant. */
export class Rotating {
  #scene;
  #issuer;
  #mirrored = [];

  constructor(scene) {
    this.#scene = scene;
  }

  async build() {
    const { admin, model, home, tenants } = this.#scene;
    const namespaces = tenants.names.slice(2, 4);
    this.#mirrored = namespaces.map((namespace) => secret(namespace, "api"));
    this.ref = rotatingSecret(home, "api", {
      generate: { key: {} },
      hooks: HOOKS,
      target: { annotations: native({ "mirror-to": namespaces.join() }) },
    });
    this.source = new Source(secret(home, "api"), { key: "key" });
    this.#issuer = this.source.owner = new Issuer(admin, model, this.ref, this.source);
    model.sources.push(this.source);
    model.witnesses.push((write, forward) => this.#issuer.witness(write, forward));
    model.play(this.#issuer);
    for (const name of Object.keys(HOOKS)) {
      await admin.create(hook(home, name, native({ "hook-for": "api" })), { keep: true });
    }
    await admin.create(this.ref, { keep: true });
    this.reading = { input: this.#mirrored[0] };
  }

  copies() {
    return this.#mirrored.map((copy) => [this.source, copy]);
  }

  edits(dice) {
    const scene = this.#scene;
    const { admin } = scene;
    return {
      "ask for a rotation": () =>
        this.#issuer.request((number) => admin.annotate(this.ref, native({ rotate: `${number}` }))),
      "delete the generated Secret": () => admin.delete(this.source.ref),
      "delete a copy of the generated Secret": () => scene.deleteCopy(this.source, dice.pick(this.#mirrored)),
    };
  }

  async expected() {
    const { admin, home } = this.#scene;
    const { phase, rotation, lastRotation } = await assertReady(admin, this.ref);
    const { length } = this.source.values;
    assert.deepEqual([phase, rotation, lastRotation.revoked], ["Ready", length, length > 1 || undefined]);
    assert.equal(this.#issuer.whyUnfinished(Infinity), undefined);
    const data = { key: this.source.value };
    assert.deepEqual(this.#issuer.valid, [data.key]);
    return [
      ...[this.source.ref, ...this.#mirrored].map((each) => ({ ...each, data })),
      secret(home, "keywake-store-api", { "present.key": data.key }),
    ];
  }
}
