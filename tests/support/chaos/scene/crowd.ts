import { configMap, ref, secret } from "../../objects.ts";
import { deployment } from "../../workloads.ts";

/** Enough that a wait lists the chain's namespaces one by one, and not the whole kind. */
const SIZES = { Secret: 350, ConfigMap: 250, Deployment: 250, Pod: 250 };
const AT_ONCE = 25;

const BUILDERS = {
  Secret: secret,
  ConfigMap: configMap,
  Deployment: (namespace, name) => deployment(namespace, name, [], {}),
  Pod: (namespace, name) => ({
    ...ref("Pod", namespace, name),
    spec: { containers: [{ name: "app", image: "app:1" }], automountServiceAccountToken: false },
  }),
};

/** Objects of some kinds that have nothing to do with any source, in a namespace of their own. */
export class Crowd {
  #scene;
  #kinds;

  constructor(scene, { kinds }) {
    [this.#scene, this.#kinds] = [scene, kinds];
    this.namespace = `${scene.prefix}-crowd`;
    /** The query for a list without them. */
    this.leftOut = { fieldSelector: `metadata.namespace!=${this.namespace}` };
  }

  async build() {
    const { admin } = this.#scene;
    await admin.namespace(this.namespace);
    await admin.create(ref("ServiceAccount", this.namespace, "default"), { keep: true });
    const objects = this.#kinds.flatMap((kind) =>
      Array.from({ length: SIZES[kind] }, (_, at) => BUILDERS[kind](this.namespace, `other-${at}`))
    );
    while (objects.length > 0) {
      await Promise.all(objects.splice(0, AT_ONCE).map((each) => admin.create(each, { keep: true })));
    }
  }
}
