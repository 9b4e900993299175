import assert from "node:assert/strict";
import { ref, secret } from "../../objects.ts";
import { account, entriesOf, registry } from "../../pull_secrets.ts";
import { Source } from "../source.ts";
import { placeOf } from "../workload.ts";
import { assertReady } from "./ready.ts";

const SERVER = "registry.example.com";
const KEY = ".dockerconfigjson";
const ACCOUNTS = ["default", "builder"];

/** The Registry `harbor`: its login, its pull Secret in every tenant, and the ServiceAccounts of two tenants. */
export class Registry {
  #scene;
  /** The names of the accounts that are to have the pull Secret. */
  #chosen = ["default"];
  /** `{ ref, own }`, where `own` has the entries that its user has surely put there. */
  #accounts;
  #entries = 0;

  constructor(scene) {
    this.#scene = scene;
  }

  async build() {
    const scene = this.#scene;
    const { admin, model, home, tenants } = scene;
    const login = secret(home, "login", { username: "robot", token: scene.value() });
    const derived = { [KEY]: (text) => text.startsWith("{") ? JSON.parse(text).auths[SERVER].password : text };
    this.source = new Source(secret(home, "login"), { key: "token", derived });
    model.sources.push(this.source);
    model.witnesses.push((write, forward) => this.#witness(write, forward));
    await scene.setData(this.source, login.data, () => admin.create(login, { keep: true }));
    this.#accounts = tenants.names.slice(0, 2).flatMap((namespace) =>
      ACCOUNTS.map((name) => ({ ref: ref("ServiceAccount", namespace, name), own: ["own"] }))
    );
    await Promise.all(this.#accounts.map((each) => this.#createAccount(each)));
    this.ref = registry(home, "harbor", {
      server: SERVER,
      credentialsSecretRef: { name: "login", passwordKey: "token" },
      namespaces: [tenants.glob],
      serviceAccounts: this.#chosen,
    });
    await admin.create(this.ref, { keep: true });
  }

  get #pullSecrets() {
    const { home, tenants } = this.#scene;
    return [home, ...tenants.names].map((namespace) => secret(namespace, "harbor"));
  }

  copies() {
    return this.#pullSecrets.map((copy) => [this.source, copy]);
  }

  edits(dice) {
    const scene = this.#scene;
    const { admin } = scene;
    const [chosen, pullSecret] = [dice.pick(this.#accounts), dice.pick(this.#pullSecrets)];
    return {
      "change the registry's password": () => scene.setData(this.source, { token: scene.value() }),
      "delete a pull Secret": () => scene.deleteCopy(this.source, pullSecret),
      "choose other ServiceAccounts": () => {
        this.#chosen = dice.pick(
          [["default"], ["builder"], ACCOUNTS].filter((each) => `${each}` !== `${this.#chosen}`),
        );
        return admin.patch(this.ref, { spec: { serviceAccounts: this.#chosen } });
      },
      "add an entry to the ServiceAccounts": async () => {
        const name = `own-${this.#entries++}`;
        const patch = [{ op: "add", path: "/imagePullSecrets/-", value: { name } }];
        for (const { ref, own } of this.#accounts) {
          await admin.request("PATCH", await admin.path(ref), patch, "application/json-patch+json");
          own.push(name);
        }
      },
      "deploy a ServiceAccount without keywake's entry": () =>
        admin.patch(chosen.ref, { imagePullSecrets: chosen.own.map((name) => ({ name })) }),
    };
  }

  async expected() {
    const { admin } = this.#scene;
    await assertReady(admin, this.ref);
    for (const { ref, own } of this.#accounts) {
      const wanted = [...own, ...this.#chosen.includes(ref.metadata.name) ? ["harbor"] : []];
      assert.deepEqual(entriesOf(await admin.get(ref)).sort(), wanted.sort(), `The entries of ${placeOf(ref)}`);
    }
    const { data } = await admin.get(this.#pullSecrets[0]);
    const password = this.source.value;
    assert.deepEqual(JSON.parse(data[KEY]).auths, {
      [SERVER]: { username: "robot", password, auth: btoa(`robot:${password}`) },
    });
    return [await admin.get(this.source.ref), ...this.#pullSecrets.map((each) => ({ ...each, data }))];
  }

  #createAccount({ ref: { metadata: { namespace, name } }, own }) {
    return this.#scene.admin.create(account(namespace, name, ...own), { keep: true });
  }

  /** A patch replaces the list whole, so one from a stale cache would drop what a user has added since. */
  async #witness({ resource, object, body }, forward) {
    const { own } = resource === "serviceaccounts" && "imagePullSecrets" in body &&
        this.#accounts.find(({ ref }) => placeOf(ref) === placeOf(object)) || { own: [] };
    const dropped = own.filter((entry) => !body.imagePullSecrets?.some(({ name }) => name === entry));
    const response = await forward();
    if (response.ok && dropped.length > 0) this.#scene.model.violated(`keywake took ${dropped} off ${placeOf(object)}`);
    return response;
  }
}
