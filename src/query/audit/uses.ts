import { posix } from "node:path";
import * as v from "valibot";
import { list, struct, text } from "../../api/kinds/fields.ts";
import { isRequired, READING_FIELDS, referencesOf } from "../../api/kinds/pod_template.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";

/**
 * One way in which a pod gets at an object. The kubelet refreshes a `volume`, and neither `env` nor a `subPath`. What a
 * `mount` needs, such as a storage driver's login, no container sees.
 */
export interface Use {
  id: Id;
  via: "env" | "subPath" | "volume" | "mount" | "pull";
  /** Absent for every key. */
  keys?: string[];
  /** The pod cannot start without the object, and is broken without one of `keys`. */
  required: boolean;
}

const named = v.nullish(v.object({ name: text }));
const Driver = v.nullish(
  v.object({ secretRef: named, nodePublishSecretRef: named, secretName: v.optional(v.string()) }),
);
const DRIVERS = ["azureFile", "cephfs", "cinder", "csi", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"] as const;

const { containers: { wrapped: Containers }, volumes: { wrapped: Volumes } } = READING_FIELDS;
const Container = v.object({
  ...Containers.item.entries,
  volumeMounts: list(v.object({ name: text, subPath: text, subPathExpr: text })),
});

export const PodSpecSchema = struct({
  containers: list(Container),
  initContainers: list(Container),
  volumes: list(v.object({ ...Volumes.item.entries, ...v.entriesFromList(DRIVERS, Driver) })),
  imagePullSecrets: list(v.object({ name: text })),
});

type Spec = v.InferOutput<typeof PodSpecSchema>;
type Volume = Spec["volumes"][number];
type Mount = Spec["containers"][number]["volumeMounts"][number];

/** Kubernetes and OpenShift put these into every namespace, and project them into every pod. */
export const EVERYWHERE: readonly Id[] = ["ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt"];

export function usesOf({ containers, initContainers, volumes, imagePullSecrets }: Spec): Use[] {
  const mounts = [...initContainers, ...containers].flatMap(({ volumeMounts }) => volumeMounts);
  return trimmed([
    ...referencesOf({ containers, initContainers, volumes: [] })
      .map((each): Use => ({ id: idOf(each), via: "env", keys: each.keys, required: isRequired(each) })),
    ...volumes.flatMap((volume) => {
      const own = mounts.filter(({ name }) => name === volume.name);
      // The kubelet skips a volume that nothing mounts.
      return own.length === 0 ? [] : [...filesOf(volume, own), ...loginsOf(volume)];
    }),
    ...imagePullSecrets.flatMap(({ name }) => byKubelet(name, "pull")),
  ].filter(({ id }) => !EVERYWHERE.includes(id)));
}

function byKubelet(name: string | undefined, via: "mount" | "pull"): Use[] {
  return name ? [{ id: idOf({ kind: "Secret", name }), via, keys: [], required: via === "mount" }] : [];
}

function loginsOf(volume: Volume): Use[] {
  return DRIVERS.flatMap((driver) => {
    const { secretRef, nodePublishSecretRef, secretName } = volume[driver] ?? {};
    return byKubelet((secretRef ?? nodePublishSecretRef)?.name ?? secretName, "mount");
  });
}

function filesOf({ secret, configMap, projected }: Volume, mounts: Mount[]): Use[] {
  const own = { secret: secret && { ...secret, name: secret.secretName }, configMap };
  const sources = [own, ...projected?.sources ?? []].flatMap(({ secret, configMap }) => [
    ...secret?.name ? [{ ...secret, kind: "Secret" }] : [],
    ...configMap?.name ? [{ ...configMap, kind: "ConfigMap" }] : [],
  ]);
  return sources.flatMap(({ kind, name, optional, items }) => {
    const use = (via: Use["via"], keys?: string[], required = !optional): Use => (
      { id: idOf({ kind, name }), via, keys, required }
    );
    const listed = items.length > 0 ? items.map(({ key }) => key) : undefined;
    return mounts.flatMap(({ subPath, subPathExpr }) => {
      const path = tidy(subPath);
      // Which file an expression names is not known, and so in a projection not even whose it is.
      if (subPathExpr) return [use(projected ? "volume" : "subPath", listed)];
      if (path === ".") return [use("volume", listed)];
      if (listed) {
        const shown = items.filter((item) => `${tidy(item.path)}/`.startsWith(`${path}/`)).map(({ key }) => key);
        return [use("subPath", shown), ...shown.length < listed.length ? [use("mount", listed)] : []];
      }
      if (path === "..data") return [use("subPath")];
      // The pod starts without that key, and finds an empty folder. In a projection, another source may have the file.
      return projected ? [use("mount", []), use("subPath", [path], false)] : [use("subPath", [path])];
    });
  });
}

/** The whole volume is ".". */
function tidy(path: string): string {
  return posix.join(path, ".").replace(/^\.\.data\//, "");
}

/** A list that grew by `push` or `filter` has room for 16 more. Its copy has none, which counts if thousands are kept. */
export function trimmed<T>(list: T[]): T[] {
  return list.slice();
}

/** A running container keeps what it got in this way, whatever becomes of the object. */
export function isFixed({ via }: Use): boolean {
  return via === "env" || via === "subPath";
}

/** Those of an object's keys that these uses of it read. */
export function keysRead(uses: Use[], present: string[]): string[] {
  return present.filter((key) => uses.some(({ via, keys }) => via !== "mount" && (keys?.includes(key) ?? true)));
}
