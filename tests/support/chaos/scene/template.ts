import { native, secret } from "../../objects.ts";
import { secretTemplate } from "../../templates.ts";
import { assertReady } from "./ready.ts";

/**
 * The SecretTemplate `url`, which has the password in one key and the settings' mode in another. It stands either
 * beside the sources, with its target mirrored to the second tenant, or in that tenant, below their copies.
 */
export class Template {
  #scene;
  #besideSources;
  #note = "0";
  /** The target and its copy, if it has one. */
  #targets = [];

  constructor(scene, { besideSources }) {
    [this.#scene, this.#besideSources] = [scene, besideSources];
  }

  async build() {
    const { admin, home, tenants, database, settings } = this.#scene;
    const tenant = tenants.names[1];
    const namespace = this.#besideSources ? home : tenant;
    database.source.derived.URL = (url) => /^postgres:\/\/app:(.*)@db$/.exec(url)?.[1] ?? url;
    settings.source.derived.MODE = (mode) => JSON.stringify({ mode });
    this.#targets = [...new Set([namespace, tenant])].map((each) => secret(each, "url"));
    /** What a consumer in the tenant reads, and by way of what. */
    this.reading = {
      input: secret(tenant, "url"),
      via: [this.#besideSources ? secret(home, "url") : secret(tenant, "db")],
    };
    this.ref = secretTemplate(namespace, "url", {
      inputs: { db: { secret: "db" }, settings: { configMap: "settings" } },
      data: { URL: "postgres://app:{{ db.password }}@db", MODE: "{{ settings.mode }}", NOTE: this.#note },
      target: this.#besideSources ? { annotations: native({ "mirror-to": tenant }) } : undefined,
    });
    await admin.create(this.ref, { keep: true });
  }

  get #sources() {
    return [this.#scene.database.source, this.#scene.settings.source];
  }

  copies() {
    return this.#sources.flatMap((source) => this.#targets.map((target) => [source, target]));
  }

  edits(dice) {
    const scene = this.#scene;
    const target = dice.pick(this.#targets);
    const [db, settings] = this.#sources;
    return {
      "edit the template": () => {
        this.#note = `${dice.below(1000)}`;
        return scene.admin.patch(this.ref, { spec: { data: { NOTE: this.#note } } });
      },
      "delete the template's target": () => {
        scene.model.deletesTarget(target);
        return settings.copies.spoil(`${target.metadata.namespace}/url`, () => scene.deleteCopy(db, target));
      },
      "edit the template's target": () => scene.editCopy(db, target, "URL"),
    };
  }

  async expected() {
    const [db, settings] = this.#sources;
    await assertReady(this.#scene.admin, this.ref);
    const data = { URL: `postgres://app:${db.value}@db`, MODE: JSON.parse(settings.value).mode, NOTE: this.#note };
    return this.#targets.map((target) => ({ ...target, data }));
  }
}
