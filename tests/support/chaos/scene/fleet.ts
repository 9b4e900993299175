import { configMap, reloader, secret } from "../../objects.ts";
import { deployment, FOLLOW_ALL, reads, statefulSet } from "../../workloads.ts";

const RELOADER_AUTO = reloader({ auto: "true" });
const RELOADER_LIST = { "configmap.reloader.stakater.com/reload": "sett.*" };

/** The workloads, and what their owners do to them. */
export class Fleet {
  #scene;
  #releases = 0;

  constructor(scene) {
    this.#scene = scene;
  }

  /** Call it once the copies are there. One of the Secret's five consumers is a StatefulSet, and one is Reloader's. */
  async deploy(dice) {
    const { database, settings, template, rotating, tenants: { names } } = this.#scene;
    const readings = [
      { input: secret(names[0], "db") },
      { ...template.reading, key: "URL" },
      { input: secret(names[2], "db") },
      { input: database.puller },
      { input: database.ref },
    ];
    const [stateful, reloaded] = [dice.below(readings.length), dice.below(readings.length)];
    for (const [at, reading] of readings.entries()) {
      const build = at === stateful ? statefulSet : deployment;
      await this.#add(
        dice,
        { ...reading, source: database.source },
        build,
        at === reloaded ? RELOADER_AUTO : FOLLOW_ALL,
      );
    }
    const anyKind = () => dice.pick([deployment, statefulSet]);
    await this.#add(
      dice,
      { input: configMap(names[0], "settings"), source: settings.source },
      anyKind(),
      RELOADER_LIST,
    );
    await this.#add(dice, { input: settings.ref, source: settings.source });
    await this.#add(dice, { ...rotating.reading, source: rotating.source }, anyKind());
  }

  /** `chosen` is the workload's place in `model.workloads`. */
  edits(dice, chosen?) {
    const { model, database } = this.#scene;
    const workload = model.workloads[chosen ?? dice.below(model.workloads.length)];
    const [pod] = workload.livePods;
    const edits = {
      "annotate a workload": () => workload.patch({ metadata: { annotations: { note: `${dice.below(1000)}` } } }),
      "deploy a workload": () => workload.rollOut({ release: `${this.#releases++}` }),
      "delete a pod": () => pod && (pod.terminating = true),
      "restart a container": () => {
        database.source.copies.disturbed();
        pod?.crash();
      },
      "have an owner undo restarts": () => workload.undoes = dice.pick([1, 1, 2]),
    };
    const telling = ([name, edit]) => [name, () => (model.tell(`that is ${workload.name}`), edit())];
    return Object.fromEntries(Object.entries(edits).map(telling));
  }

  /** Only plots make this edit: under a fault, it would leave to chance whether the first pods are ever restarted. */
  plottedEdits(dice) {
    const { settings, tenants } = this.#scene;
    const reading = { input: configMap(tenants.names[1], "settings"), source: settings.source };
    return { "add a workload": () => this.#add(dice, reading) };
  }

  #add(dice, reading, build = deployment, annotations = FOLLOW_ALL) {
    const { model } = this.#scene;
    const { input, source, key = source.key } = reading;
    const use = source.whole ? reads.volume(input) : reads.key(input, key);
    const spec = { replicas: dice.pick([1, 1, 1, 2]) };
    return model.deploy(
      build(input.metadata.namespace, `app-${model.workloads.length}`, [use], annotations, spec),
      reading,
    );
  }
}
