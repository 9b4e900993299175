import { native, reflector, replicator } from "../../objects.ts";

const asPattern = (names) => names.join().replaceAll("*", ".*");

/**
 * How each tool's users ask for copies. `push` takes names or globs and optionally a selector, whose namespaces count
 * too. `marks` is the metadata by which the tool could take a pushed copy back.
 */
export const DIALECTS = {
  keywake: {
    push: (names, selector?) => native({ "mirror-to": names.join(), "mirror-to-selector": selector }),
    allowPull: (glob) => native({ "allow-pull": glob }),
    pull: (place) => native({ "mirror-from": place }),
    marks: () => ({}),
  },
  Reflector: {
    push: (names, selector?) =>
      reflector({
        "reflection-allowed": "true",
        "reflection-auto-enabled": "true",
        "reflection-auto-namespaces": asPattern(names),
        "reflection-auto-namespaces-selector": selector,
      }),
    allowPull: (glob) => reflector({ "reflection-allowed-namespaces": asPattern([glob]) }),
    pull: (place) => reflector({ reflects: place }),
    marks: ({ metadata: { namespace, name } }) =>
      reflector({ "reflects": `${namespace}/${name}`, "auto-reflects": "True" }),
    pullReplacesData: true,
  },
  replicator: {
    push: (names, selector?) => replicator({ "replicate-to": asPattern(names), "replicate-to-matching": selector }),
    allowPull: (glob) =>
      replicator({ "replication-allowed": "true", "replication-allowed-namespaces": asPattern([glob]) }),
    pull: (place) => replicator({ "replicate-from": place }),
    marks: ({ data }) => replicator({ "replicated-keys": Object.keys(data).sort().join() }),
    copyKeepsOtherKeys: true,
  },
  /** It has one selector and nothing else, so it takes names or a selector, and no glob. */
  kubed: {
    push: (names, selector?) => ({
      "kubed.appscode.com/sync": selector ?? `kubernetes.io/metadata.name in (${names})`,
    }),
    marks: ({ metadata: { namespace, name } }) => ({
      "kubed.appscode.com/origin.name": name,
      "kubed.appscode.com/origin.namespace": namespace,
    }),
    onlySelects: true,
  },
};
